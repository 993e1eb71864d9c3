/*
 * wall_clock.c
 *	  What the clocks of a time zone read, and when.
 *
 * The zone library can only tell the next clock change, so each question is answered by walking
 * forward, one stretch of constant offset at a time, from an instant that is surely early enough.
 */
#include "postgres.h"

#include "pgtime.h"
#include "utils/timestamp.h"

#include "operators/wall_clock.h"

/* More than any zone's distance from UTC: a POSIX specification can ask for a week. */
#define OFFSET_BOUND (8 * USECS_PER_DAY)

#define UNIX_SECONDS_AT_EPOCH ((int64) (POSTGRES_EPOCH_JDATE - UNIX_EPOCH_JDATE) * SECS_PER_DAY)

/* A time during which the clock is not changed. */
typedef struct Stretch
{
	TimestampTz from;
	TimestampTz until; /* the next change, or infinity */
	int64 offset;	   /* reading less time */
} Stretch;

struct WallClock
{
	pg_tz *zone;
	Stretch recent; /* saves nearly all look-ups */
};

static Stretch stretch_at(WallClock *clock, TimestampTz time);
static bool find_next_change(pg_tz *zone, pg_time_t after, long *offset, pg_time_t *change);
static int64 time_since_tick(TimestampTz time, int64 offset, int64 period, int64 phase);

WallClock *
wall_clock_create(const char *time_zone)
{
	WallClock *clock = palloc0(sizeof(WallClock));

	/* Abbreviations are not looked up, because settings decide what they mean. */
	clock->zone = pg_tzset(time_zone);
	if (clock->zone == NULL || !pg_tz_acceptable(clock->zone))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("time zone \"%s\" not recognized", time_zone),
				errhint("Use a name from pg_timezone_names, such as 'Europe/Paris'."));
	return clock;
}

Timestamp
wall_clock_greatest_reading(WallClock *clock, TimestampTz time)
{
	Stretch stretch = stretch_at(clock, time - 2 * OFFSET_BOUND);
	Timestamp greatest = DT_NOBEGIN;

	while (stretch.until <= time)
	{
		greatest = Max(greatest, stretch.until - 1 + stretch.offset);
		stretch = stretch_at(clock, stretch.until);
	}
	return Max(greatest, time + stretch.offset);
}

TimestampTz
wall_clock_first_reaches(WallClock *clock, Timestamp reading)
{
	TimestampTz from = reading - OFFSET_BOUND;

	for (;;)
	{
		Stretch stretch = stretch_at(clock, from);
		TimestampTz time = add_or_infinity(reading, -stretch.offset);

		if (time < stretch.until || stretch.until == DT_NOEND)
			return Max(time, from);
		from = stretch.until;
	}
}

TimestampTz
wall_clock_next_tick(WallClock *clock, TimestampTz time, int64 period, int64 phase)
{
	for (;;)
	{
		Stretch stretch = stretch_at(clock, time);
		TimestampTz due = time + period - time_since_tick(time, stretch.offset, period, phase);
		int64 new_offset;

		if (due < stretch.until)
			return due;

		/* The clock is changed first.  Does that take it past the tick, or back onto another? */
		time = stretch.until;
		new_offset = stretch_at(clock, time).offset;
		if (new_offset - stretch.offset >= due - time ||
			time_since_tick(time, new_offset, period, phase) == 0)
			return time;
	}
}

TimestampTz
wall_clock_last_tick(WallClock *clock, TimestampTz time, int64 period, int64 phase)
{
	TimestampTz from = time;
	TimestampTz tick;
	TimestampTz next;

	/* A clock change can put ticks further apart than the period, or closer together. */
	do
	{
		from -= period;
		tick = wall_clock_next_tick(clock, from, period, phase);
	} while (tick > time);

	while ((next = wall_clock_next_tick(clock, tick, period, phase)) <= time)
		tick = next;
	return tick;
}

static Stretch
stretch_at(WallClock *clock, TimestampTz time)
{
	Stretch *stretch = &clock->recent;
	pg_time_t second;
	pg_time_t change;
	long offset;
	bool changes;

	if (time >= stretch->from && time < stretch->until)
		return *stretch;

	/*
	 * The library extends a zone's rules by repeating its table, but reports no further change
	 * when asked at the very second of the table's last entry.  So ask twice.
	 */
	second = floor_div(time, USECS_PER_SEC) + UNIX_SECONDS_AT_EPOCH;
	changes = find_next_change(clock->zone, second, &offset, &change) ||
			  find_next_change(clock->zone, second + 1, &offset, &change);

	stretch->from = time;
	stretch->offset = offset * USECS_PER_SEC;
	if (changes && change - UNIX_SECONDS_AT_EPOCH < END_TIMESTAMP / USECS_PER_SEC)
		stretch->until = (change - UNIX_SECONDS_AT_EPOCH) * USECS_PER_SEC;
	else
		stretch->until = DT_NOEND;
	return *stretch;
}

/* Sets *offset to the one in force, whether or not a change follows. */
static bool
find_next_change(pg_tz *zone, pg_time_t after, long *offset, pg_time_t *change)
{
	long new_offset;
	int is_dst;
	int new_is_dst;
	int found;

	found = pg_next_dst_boundary(&after, offset, &is_dst, change, &new_offset, &new_is_dst, zone);
	if (found < 0)
		ereport(ERROR, errcode(ERRCODE_DATETIME_VALUE_OUT_OF_RANGE),
				errmsg("timestamp out of range for time zone \"%s\"", pg_get_timezone_name(zone)));
	return found > 0;
}

/* As if the offset had always been this one. */
static int64
time_since_tick(TimestampTz time, int64 offset, int64 period, int64 phase)
{
	return floor_mod(time % period + offset - phase, period);
}
