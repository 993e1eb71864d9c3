/*
 * spread.c
 *	  Variance and standard deviation from a count, a sum and a sum of squares.
 *
 * The arithmetic is exact up to the one division, so the digits are those of the server's own
 * aggregates over integers and numerics.
 */
#include "postgres.h"

#include "utils/fmgrprotos.h"
#include "utils/numeric.h"

/* Enough that rounding the root twice does not change its last digit. */
#define GUARD_DIGITS 30

PG_FUNCTION_INFO_V1(streaming_spread);

static Datum
numeric_of(int64 value)
{
	return NumericGetDatum(int64_to_numeric(value));
}

static Datum
times(Datum a, Datum b)
{
	return DirectFunctionCall2(numeric_mul, a, b);
}

static Datum
root_at_same_scale(Datum variance)
{
	Datum scale = DirectFunctionCall1(numeric_scale, variance);
	Datum padded = DirectFunctionCall2(numeric_round, variance,
									   Int32GetDatum(DatumGetInt32(scale) + GUARD_DIGITS));

	return DirectFunctionCall2(numeric_round, DirectFunctionCall1(numeric_sqrt, padded), scale);
}

Datum
streaming_spread(PG_FUNCTION_ARGS)
{
	int64 count = PG_GETARG_INT64(0);
	Datum sum = PG_GETARG_DATUM(1);
	Datum sum_of_squares = PG_GETARG_DATUM(2);
	int64 degrees = PG_GETARG_BOOL(3) ? count - 1 : count;
	Datum excess;
	Datum variance;

	if (count < 1 || degrees < 1)
		PG_RETURN_NULL();
	excess =
		DirectFunctionCall2(numeric_sub, times(numeric_of(count), sum_of_squares), times(sum, sum));
	if (DatumGetBool(DirectFunctionCall2(numeric_le, excess, numeric_of(0))))
		return numeric_of(0);
	variance =
		DirectFunctionCall2(numeric_div, excess, times(numeric_of(count), numeric_of(degrees)));
	if (!PG_GETARG_BOOL(4) || numeric_is_nan(DatumGetNumeric(variance)) ||
		numeric_is_inf(DatumGetNumeric(variance)))
		return variance;
	return root_at_same_scale(variance);
}
