/*
 * pacing.c
 *	  When a feed must wait for its readers, and when staging moves on to its next segment.
 */
#include "postgres.h"

#include "utils/timestamp.h"

#include "sources/kafka/kafka.h"

/* How long a slow reader may hold up the others before it has to read Kafka again for itself. */
#define PATIENCE_MS 1000

/* A little short of its size, since a turn overshoots. */
int64
pacing_segment_limit(void)
{
	return kafka_segment_size() * 15 / 16;
}

bool
pacing_segment_is_full(const KafkaIntake *kafka)
{
	return kafka->segment_bytes[kafka->segment] >= pacing_segment_limit();
}

/* A feed runs at most a segment ahead of its foremost reader. */
bool
pacing_is_throttled(const KafkaIntake *kafka, int feed)
{
	double row_size = (double) kafka->total_bytes / (double) Max(kafka->total_rows, 1);

	return kafka->feeds[feed].nreaders > 0 &&
		   (double) kafka->feeds[feed].lead * row_size >= (double) kafka_segment_size();
}

/* Moves on to the oldest segment, whose rows are lost to readers that have not got that far. */
bool
pacing_rotate(KafkaIntake *kafka, const Feed *feed)
{
	int next = (kafka->segment + 1) % STAGING_SEGMENTS;
	TimestampTz now = GetCurrentTimestamp();

	if (kafka->blocked_since == 0)
		kafka->blocked_since = now;
	if ((feed->wants_next_segment &&
		 !TimestampDifferenceExceeds(kafka->blocked_since, now, PATIENCE_MS)) ||
		!segment_recycle(kafka->intake->stream, next, kafka_segment_size() * 9 / 8))
		return false;

	for (int slot = 0; slot < kafka_npartitions(kafka); slot++)
		for (int i = 0; i < MAX_FEEDS; i++)
		{
			StagedRange *range = &kafka_report(kafka, slot)->staged[i];

			range->low = Max(range->low, range->segment_end[next]);
			range->segment_end[next] = 0;
		}
	kafka->segment = next;
	kafka->segment_bytes[next] = 0;
	kafka->blocked_since = 0;
	return true;
}
