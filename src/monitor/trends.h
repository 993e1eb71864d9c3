/*
 * trends.h
 *	  The summaries, of fixed size, that a card keeps of a reader's lag and of a stream's disorder.
 */
#ifndef STREAMING_TRENDS_H
#define STREAMING_TRENDS_H

#include "datatype/timestamp.h"

/* More than a second's worth of samples for each second of the longest streaming.health_window. */
#define LAG_SAMPLES 128

/* Eight for each doubling from a millisecond on, which reaches seven weeks. */
#define BUCKETS_PER_DOUBLING 8
#define LATENESS_BUCKETS 256

typedef struct LagSample
{
	TimestampTz at;
	int64 rows; /* the least that a batch left behind, in the second from then on */
} LagSample;

typedef struct LagTrail
{
	int64 count;
	LagSample samples[LAG_SAMPLES]; /* a ring */
} LagTrail;

extern void lag_note(LagTrail *trail, TimestampTz at, int64 rows);

/* If the lag has grown over so many microseconds, returns true, with the first and last samples. */
extern bool lag_is_growing(const LagTrail *trail, int64 window, LagSample *first, LagSample *last);

/* Of how far events were behind the latest before them, in microseconds. */
typedef struct Histogram
{
	double rows[LATENESS_BUCKETS];
	int64 greatest[LATENESS_BUCKETS];
} Histogram;

/* The current hour, and the last before it that had rows. */
typedef struct Lateness
{
	TimestampTz began;
	Histogram current;
	Histogram previous;
} Lateness;

extern void histogram_add(Histogram *histogram, int64 behind, double rows);
extern void lateness_note(Lateness *lateness, TimestampTz at, const Histogram *more);

/*
 * A value that was seen, and that at least this part of the rows did not exceed; -1 without rows.
 */
extern int64 lateness_quantile(const Lateness *lateness, double part);

#endif
