/*
 * decimal.c
 *	  Reads decimal numbers, exactly, without the detour through a C string.
 */
#include "postgres.h"

#include <float.h>

#include "access/htup_details.h"
#include "common/int.h"

#include "formats/decimal.h"

/* More than any text has digits, so that capping an exponent here changes no result. */
#define EXPONENT_CAP 200000000

/* The greatest powers of ten that these types hold exactly. */
#define DOUBLE_EXACT_POWER 22
#define LONG_DOUBLE_EXACT_POWER 27

/* Is long double an IEEE type that holds any uint64? */
#define LONG_DOUBLE_IS_WIDE (LDBL_MANT_DIG == 64 || LDBL_MANT_DIG == 113)

/*
 * The short form of numeric.  The server keeps its declaration private, but cannot change it: it
 * is on disk, and pg_upgrade keeps such pages.  Writing it is several times as fast as numeric_in.
 */
#define GROUP_DIGITS 4
#define GROUP_BASE 10000
#define MAX_GROUPS 6
#define HEADER_SHORT 0x8000
#define HEADER_NEGATIVE 0x2000
#define HEADER_SCALE_SHIFT 7
#define HEADER_MAX_SCALE 63
#define HEADER_WEIGHT_MASK 0x7F

typedef struct ShortNumeric
{
	int32 vl_len_;
	uint16 header;
	int16 groups[MAX_GROUPS]; /* most significant first; neither end is zero */
} ShortNumeric;

static inline const char *read_digits(const char *p, const char *end, uint64 *value);
static bool read_exponent(const char *p, const char *end, int *exponent);
static Exactness scale_digit_by_digit(const Decimal *decimal, int exponent, uint64 *result);
static bool to_float8_by_long_double(const Decimal *decimal, float8 *result);
static Datum make_short_numeric(bool negative, uint64 mantissa, int places, int scale,
								Scratch *scratch);

static const uint64 integer_powers[DECIMAL_SHORT_DIGITS + 1] = {
	1e0,  1e1,	1e2,  1e3,	1e4,  1e5,	1e6,  1e7,	1e8, 1e9,
	1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18};

static const double double_powers[DOUBLE_EXACT_POWER + 1] = {
	1e0,  1e1,	1e2,  1e3,	1e4,  1e5,	1e6,  1e7,	1e8,  1e9,	1e10, 1e11,
	1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22};

bool
decimal_parse(Bytes text, Decimal *decimal)
{
	const char *p = text.data;
	const char *end = p + text.length;
	const char *digits;
	uint64 mantissa = 0;
	int places = 0;
	int exponent = 0;

	if (p == end)
		return false;
	decimal->negative = *p == '-';
	digits = p + (*p == '-' || *p == '+');
	p = read_digits(digits, end, &mantissa);
	if (p == digits)
		return false;
	decimal->digits = digits;
	decimal->ndigits = (int) (p - digits);

	if (p < end && *p == '.')
	{
		digits = p + 1;
		p = read_digits(digits, end, &mantissa);
		places = (int) (p - digits);
		if (places == 0)
			return false;
	}
	if (p < end && !read_exponent(p, end, &exponent))
		return false;
	decimal->ndigits += places;
	decimal->exponent = exponent - places;
	decimal->mantissa = mantissa;
	return true;
}

Exactness
decimal_to_int64(const Decimal *decimal, int power, int64 *result)
{
	int exponent = decimal->exponent + power;
	Exactness exactness = DECIMAL_EXACT;
	uint64 magnitude;

	if (likely(exponent >= 0 && decimal->ndigits + exponent <= DECIMAL_SHORT_DIGITS))
		magnitude = decimal->mantissa * integer_powers[exponent];
	else
	{
		exactness = scale_digit_by_digit(decimal, exponent, &magnitude);
		if (exactness == DECIMAL_OVERFLOW || magnitude > (uint64) PG_INT64_MAX + decimal->negative)
			return DECIMAL_OVERFLOW;
	}
	*result = (int64) (decimal->negative ? 0 - magnitude : magnitude);
	return exactness;
}

/*
 * Rounding twice, to a wide type and then to a narrow one, is wrong only if the first lands just
 * halfway between two narrow values.  Then the narrow result's mirror image is narrow too.
 */
bool
decimal_to_float4(const Decimal *decimal, float4 *result)
{
	float8 wide;
	float8 mirror;

	if (decimal->ndigits + decimal->exponent >= FLT_MAX_10_EXP ||
		!decimal_to_float8(decimal, &wide))
		return false;
	*result = (float4) wide;
	mirror = wide + (wide - *result);
	return mirror == wide || mirror != (float4) mirror;
}

/* One operation on two exact operands is correctly rounded. */
bool
decimal_to_float8(const Decimal *decimal, float8 *result)
{
	int exponent = decimal->exponent;
	float8 value;

	if (decimal->ndigits > DECIMAL_SHORT_DIGITS + 1)
		return false;
	if (FLT_EVAL_METHOD == 0 && decimal->mantissa <= UINT64CONST(1) << DBL_MANT_DIG &&
		abs(exponent) <= DOUBLE_EXACT_POWER)
	{
		value = (float8) (int64) decimal->mantissa;
		value = exponent < 0 ? value / double_powers[-exponent] : value * double_powers[exponent];
	}
	else if (!to_float8_by_long_double(decimal, &value))
		return false;
	*result = decimal->negative ? -value : value;
	return true;
}

bool
decimal_to_numeric(const Decimal *decimal, int32 typmod, Scratch *scratch, Datum *result)
{
	int places = -decimal->exponent;
	int scale = places;

	if (decimal->ndigits > DECIMAL_SHORT_DIGITS || places < 0 || places > DECIMAL_SHORT_DIGITS)
		return false;
	if (typmod >= VARHDRSZ)
	{
		int precision = (typmod - VARHDRSZ) >> 16;
		int room;

		/* A negative scale looks very large here. */
		scale = (typmod - VARHDRSZ) & 0xFFFF;
		room = precision - scale + places;
		if (places > scale || scale > HEADER_MAX_SCALE || room < 0 ||
			decimal->mantissa >= integer_powers[Min(room, DECIMAL_SHORT_DIGITS)])
			return false;
	}
	*result = make_short_numeric(decimal->negative, decimal->mantissa, places, scale, scratch);
	return true;
}

static inline const char *
read_digits(const char *p, const char *end, uint64 *value)
{
	for (; p < end && is_digit(*p); p++)
		*value = *value * 10 + (*p - '0');
	return p;
}

/* Reads all the rest of the text. */
static bool
read_exponent(const char *p, const char *end, int *exponent)
{
	bool negative;
	int value = 0;

	if ((*p != 'e' && *p != 'E') || ++p == end)
		return false;
	negative = *p == '-';
	if ((*p == '-' || *p == '+') && ++p == end)
		return false;
	for (; p < end; p++)
	{
		if (!is_digit(*p))
			return false;
		value = Min(value * 10 + (*p - '0'), EXPONENT_CAP);
	}
	*exponent = negative ? -value : value;
	return true;
}

static Exactness
scale_digit_by_digit(const Decimal *decimal, int exponent, uint64 *result)
{
	int whole = decimal->ndigits + exponent;
	const char *p = decimal->digits;
	uint64 value = 0;
	int tenths = 0;
	bool beyond_tenths = false;

	for (int i = 0; i < decimal->ndigits; i++, p++)
	{
		int digit = (*p == '.' ? *++p : *p) - '0';

		if (i > whole)
			beyond_tenths |= digit != 0;
		else if (i == whole)
			tenths = digit;
		else if (value > PG_INT64_MAX / 10)
			return DECIMAL_OVERFLOW;
		else
			value = value * 10 + digit;
	}
	for (; exponent > 0 && value != 0; exponent--)
		if (pg_mul_u64_overflow(value, 10, &value))
			return DECIMAL_OVERFLOW;

	*result = value + (tenths > 5 || (tenths == 5 && (beyond_tenths || value % 2 == 1)));
	return tenths != 0 || beyond_tenths ? DECIMAL_ROUNDED : DECIMAL_EXACT;
}

/* For the 17 digits in which most programs print a double.  See decimal_to_float4 on rounding. */
static bool
to_float8_by_long_double(const Decimal *decimal, float8 *result)
{
	int distance = abs(decimal->exponent);
	long double power;
	long double wide = decimal->mantissa;
	long double mirror;

	if (!LONG_DOUBLE_IS_WIDE || distance > LONG_DOUBLE_EXACT_POWER)
		return false;
	power = (long double) double_powers[distance / 2] * double_powers[distance - distance / 2];
	wide = decimal->exponent < 0 ? wide / power : wide * power;
	*result = (float8) wide;
	mirror = wide + (wide - *result);
	return mirror == wide || mirror != (float8) mirror;
}

/* The value is mantissa / 10^places, and it is shown with "scale" places. */
static Datum
make_short_numeric(bool negative, uint64 mantissa, int places, int scale, Scratch *scratch)
{
	ShortNumeric *numeric = scratch_alloc(scratch, sizeof(ShortNumeric));
	int16 groups[MAX_GROUPS]; /* least significant first */
	int count = 0;
	int lowest = 0;
	int weight = 0;

	if (mantissa != 0)
	{
		/* Groups are aligned on the point, so the last one may need filling up with zeros. */
		int filling = -places & (GROUP_DIGITS - 1);
		uint64 divisor = integer_powers[GROUP_DIGITS - filling];

		groups[count++] = (int16) (mantissa % divisor * integer_powers[filling]);
		for (mantissa /= divisor; mantissa != 0; mantissa /= GROUP_BASE)
			groups[count++] = (int16) (mantissa % GROUP_BASE);
		weight = count - 1 - (places + filling) / GROUP_DIGITS;
		while (lowest < count && groups[lowest] == 0)
			lowest++;
	}
	for (int i = 0; i < count - lowest; i++)
		numeric->groups[i] = groups[count - 1 - i];
	numeric->header = HEADER_SHORT | (negative && count > 0 ? HEADER_NEGATIVE : 0) |
					  scale << HEADER_SCALE_SHIFT | (weight & HEADER_WEIGHT_MASK);
	SET_VARSIZE(numeric, offsetof(ShortNumeric, groups) + (count - lowest) * sizeof(int16));
	return PointerGetDatum(numeric);
}
