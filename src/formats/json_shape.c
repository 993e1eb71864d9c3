/*
 * json_shape.c
 *	  Recognizing a message that differs from an earlier one only in its values.
 *
 * A producer writes the same keys in the same order, message after message.  Once the scanner has
 * vouched for what stands between the values of one, the next needs only its values checked, and
 *its keys need not be matched with columns again.  Whatever is not plain is left to the scanner.
 */
#include "postgres.h"

#ifdef __SSE2__
#include <emmintrin.h>
#endif

#include "formats/fields.h"
#include "formats/json_shape.h"

void
json_shape_learn(JsonShape *shape, const JsonNode *object)
{
	int nmembers = (int) object->span - 1;
	const char *at = object->text;
	size_t used = 0;

	shape->nmembers = 0;
	if (nmembers > SHAPE_MAX_MEMBERS)
		return;
	for (int i = 0; i <= nmembers; i++)
	{
		const JsonNode *member = i < nmembers ? &object[i + 1] : NULL;
		uint32 length = (member ? member->text : object->text + object->length) - at;

		if (used + length > SHAPE_MAX_TEXT ||
			(member && (*member->text == '{' || *member->text == '[')))
			return;
		memcpy(shape->text + used, at, length);
		used += length;
		if (member == NULL)
			shape->tail_length = length;
		else
		{
			shape->gaps[i] = (ShapeGap){length, member->key - at, member->key_length};
			at = member->text + member->length;
		}
	}
	shape->nmembers = nmembers;
}

/* Both stop at the text's terminator at the latest. */
#ifdef __SSE2__

/* To the first quote, backslash, control character or byte beyond ASCII. */
static inline const char *
skip_plain(const char *at)
{
	for (;; at += sizeof(__m128i))
	{
		__m128i bytes = _mm_loadu_si128((const __m128i *) at);
		int stops = _mm_movemask_epi8(
			_mm_or_si128(_mm_cmplt_epi8(bytes, _mm_set1_epi8(' ')),
						 _mm_or_si128(_mm_cmpeq_epi8(bytes, _mm_set1_epi8('"')),
									  _mm_cmpeq_epi8(bytes, _mm_set1_epi8('\\')))));

		if (stops != 0)
			return at + __builtin_ctz(stops);
	}
}

static inline const char *
skip_digits(const char *at)
{
	for (;; at += sizeof(__m128i))
	{
		__m128i bytes = _mm_loadu_si128((const __m128i *) at);
		int stops = _mm_movemask_epi8(_mm_or_si128(_mm_cmplt_epi8(bytes, _mm_set1_epi8('0')),
												   _mm_cmpgt_epi8(bytes, _mm_set1_epi8('9'))));

		if (stops != 0)
			return at + __builtin_ctz(stops);
	}
}

#else

static inline const char *
skip_plain(const char *at)
{
	while (*at != '"' && *at != '\\' && (signed char) *at >= ' ')
		at++;
	return at;
}

static inline const char *
skip_digits(const char *at)
{
	return at + strspn(at, "0123456789");
}

#endif

/* Returns what follows the value, or NULL.  It is for the next gap to refuse any leftovers. */
static inline const char *
skip_scalar(const char *at)
{
	const char *digits;

	if (*at == '"')
	{
		at = skip_plain(at + 1);
		return *at == '"' ? at + 1 : NULL;
	}
	digits = at + (*at == '-');
	if (*digits >= '0' && *digits <= '9')
	{
		at = *digits == '0' ? digits + 1 : skip_digits(digits);
		return at[0] == '.' && at[1] >= '0' && at[1] <= '9' ? skip_digits(at + 1) : at;
	}
	if (memcmp(at, "null", 4) == 0 || memcmp(at, "true", 4) == 0)
		return at + 4;
	return memcmp(at, "false", 5) == 0 ? at + 5 : NULL;
}

bool
json_shape_match(const JsonShape *shape, const char *text, size_t length, JsonNode *nodes)
{
	const char *expected = shape->text;
	const char *end = text + length;
	const char *at = text;
	int nmembers = shape->nmembers;

	for (int i = 0; i < nmembers; i++)
	{
		ShapeGap gap = shape->gaps[i];
		const char *key = at + gap.key_start;
		const char *value = at + gap.length;

		if (gap.length > end - at ||
			!fields_equal((Bytes){at, gap.length}, (Bytes){expected, gap.length}) ||
			(at = skip_scalar(value)) == NULL)
			return false;
		nodes[i + 1] = (JsonNode){value, key, at - value, gap.key_length, 1};
		expected += gap.length;
	}
	nodes[0] = (JsonNode){text, NULL, length, 0, nmembers + 1};
	return nmembers > 0 &&
		   fields_equal((Bytes){at, end - at}, (Bytes){expected, shape->tail_length});
}
