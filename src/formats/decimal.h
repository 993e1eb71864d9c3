/*
 * decimal.h
 *	  Reads decimal numbers, exactly, without the detour through a C string.
 */
#ifndef STREAMING_DECIMAL_H
#define STREAMING_DECIMAL_H

#include "formats/decoder.h"
#include "formats/scratch.h"

/* As many digits as always fit in an int64. */
#define DECIMAL_SHORT_DIGITS 18

/* The value is the digits, taken as a whole number, times ten to the exponent. */
typedef struct Decimal
{
	bool negative;
	const char *digits; /* with the point among them, if there is one */
	int ndigits;
	int exponent;
	uint64 mantissa; /* the digits' value; it has wrapped around if there are more than 19 */
} Decimal;

typedef enum Exactness
{
	DECIMAL_EXACT,
	DECIMAL_ROUNDED,
	DECIMAL_OVERFLOW
} Exactness;

/* Returns false unless the text is a JSON number, or would be but for a plus or leading zeros. */
extern bool decimal_parse(Bytes text, Decimal *decimal);

/* The number times ten to the power, rounded to the nearest integer and ties to even. */
extern Exactness decimal_to_int64(const Decimal *decimal, int power, int64 *result);

/* Each gives just what the type's input function would, or returns false to leave it to that. */
extern bool decimal_to_float4(const Decimal *decimal, float4 *result);
extern bool decimal_to_float8(const Decimal *decimal, float8 *result);
extern bool decimal_to_numeric(const Decimal *decimal, int32 typmod, Scratch *scratch,
							   Datum *result);

static inline bool
is_digit(char c)
{
	return c >= '0' && c <= '9';
}

/* A short cut for the commonest number of all: a few digits, and nothing else. */
static inline bool
decimal_parse_plain(Bytes text, int64 *result)
{
	int64 value = 0;

	if (text.length == 0 || text.length > DECIMAL_SHORT_DIGITS)
		return false;
	for (size_t i = 0; i < text.length; i++)
	{
		if (!is_digit(text.data[i]))
			return false;
		value = value * 10 + (text.data[i] - '0');
	}
	*result = value;
	return true;
}

#endif
