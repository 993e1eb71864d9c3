/*
 * wall_clock.h
 *	  What the clocks of a time zone read, and when.
 *
 * A "reading" is a local date and time, held as a timestamp without zone.  Clock changes skip some
 * readings and repeat others.  Nothing here depends on the session's settings.
 */
#ifndef STREAMING_WALL_CLOCK_H
#define STREAMING_WALL_CLOCK_H

#include "common/int.h"
#include "datatype/timestamp.h"

/* It belongs to the memory context that it was made in. */
typedef struct WallClock WallClock;

/* Raises an error, with a hint, for an unknown zone. */
extern WallClock *wall_clock_create(const char *time_zone);

/* The greatest reading up to this time.  It stands still while the clock repeats itself. */
extern Timestamp wall_clock_greatest_reading(WallClock *clock, TimestampTz time);

/* When the clock first shows this reading, or jumps over it.  May be out of the valid range. */
extern TimestampTz wall_clock_first_reaches(WallClock *clock, Timestamp reading);

/*
 * A clock "ticks" each time that it shows, or jumps forward over, a reading of phase plus a
 * multiple of period; so twice for a reading that is repeated.  The period is under a day.
 * These give the first tick after the time, and the last one at or before it.
 */
extern TimestampTz wall_clock_next_tick(WallClock *clock, TimestampTz time, int64 period,
										int64 phase);
extern TimestampTz wall_clock_last_tick(WallClock *clock, TimestampTz time, int64 period,
										int64 phase);

/* Times can be negative, and C's division rounds those the wrong way.  The divisor is positive. */
static inline int64
floor_mod(int64 value, int64 divisor)
{
	int64 remainder = value % divisor;

	return remainder < 0 ? remainder + divisor : remainder;
}

static inline int64
floor_div(int64 value, int64 divisor)
{
	return value / divisor - (value % divisor < 0);
}

/* The last valid timestamp is only days short of overflow; the first is far from it. */
static inline int64
add_or_infinity(int64 time, int64 span)
{
	int64 sum;

	return time == DT_NOEND || pg_add_s64_overflow(time, span, &sum) ? DT_NOEND : sum;
}

#endif
