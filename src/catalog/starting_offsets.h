/*
 * starting_offsets.h
 *	  The option that says where a reader begins.
 */
#ifndef STREAMING_STARTING_OFFSETS_H
#define STREAMING_STARTING_OFFSETS_H

#include "datatype/timestamp.h"

#include "catalog/options.h"

/* Stand-ins for an offset.  The first two are numbered as in Kafka and Spark. */
#define START_LATEST (-1)
#define START_EARLIEST (-2)
#define START_AT_TIME (-3)

typedef struct ListedOffset
{
	char *topic; /* NULL for any */
	int32 partition;
	int64 offset;
} ListedOffset;

typedef struct StartingOffsets
{
	List *listed;	  /* ListedOffsets */
	int64 otherwise;  /* a stand-in, for the partitions that are not listed */
	TimestampTz time; /* for START_AT_TIME */
} StartingOffsets;

/* An OptionParser for a field of type StartingOffsets *. */
extern void starting_offsets_parse(const OptionSpec *spec, const char *text, void *field);

/* The offset, or the stand-in, for one partition. */
extern int64 starting_offsets_for(const StartingOffsets *start, const char *topic, int32 partition);

static inline bool
starting_offsets_are_earliest(const StartingOffsets *start)
{
	return start->listed == NIL && start->otherwise == START_EARLIEST;
}

/* Refuses offsets listed for a topic that is not among these. */
extern void starting_offsets_check_topics(const StartingOffsets *start, List *topics);

#endif
