/*
 * kafka.h
 *	  The state of a Kafka stream's intake, which its files share.  See the README.
 */
#ifndef STREAMING_KAFKA_H
#define STREAMING_KAFKA_H

#include "envelopes/envelope.h"
#include "parallel/handout.h"
#include "sources/kafka/fetchers.h"
#include "sources/source.h"
#include "staging/segments.h"
#include "streaming.h"

#define MESSAGES_PER_CONSUME 1024
#define MESSAGES_PER_HANDOUT 8192

typedef struct Topic
{
	char *name;
	List *slots; /* of each partition, or -1 */
	bool probed; /* false once a topic that the pattern matched is gone */
} Topic;

typedef struct Lineage
{
	Witness witness;   /* of the log that the readers' positions are in */
	Witness latest;	   /* a recent record from a feed, which may be of a later log */
	Witness successor; /* what that was when the last probe began */
	int64 checked_end; /* of the log, when the witness was last found in it */
	bool broken;
} Lineage;

/* What we know of a partition beyond its report, which has the same index, its "slot". */
typedef struct Partition
{
	int topic;			 /* index among the stream's topics */
	bool confirmed;		 /* the last probe reached it, and nothing has gone wrong since */
	Ticket end_moved_at; /* when its end was last seen to move */
	int64 at_time;		 /* the last probe's answer for probed_time */
	int64 resumed_at;	 /* the stream's own position when the intake began */
	Ticket absent_since; /* the brokers have not had it since then; or 0 */
	bool gone;			 /* and that is long enough */
	Lineage lineage;
} Partition;

/* One pass through the topics, and how far it is ahead of the readers that it serves. */
typedef struct Feed
{
	Ticket id; /* 0 if it is not open */
	Fetchers *fetchers;
	int nreaders;
	int64 lead;				 /* over the foremost of them, in offsets; never too low */
	bool wants_next_segment; /* one of its readers still needs what emptying that would lose */
} Feed;

/* The last error that a feed has brought in place of a message. */
typedef struct FetchFailure
{
	int slot;
	int64 offset;
	bool repeated; /* the one before it was at the same place */
	char error[BOARD_TEXT_SIZE / 2];
} FetchFailure;

typedef struct KafkaIntake
{
	Intake *intake;
	MemoryContext memory; /* of all this, and of the report's partitions */
	Connection *connection;
	int parallelism; /* that its feeds are opened for */

	/* roster.c */
	List *topics;
	Partition *partitions;

	/* survey.c */
	KafkaClient *prober;
	Probe *probe;			 /* finished, and not yet looked at */
	Ticket probe_begun;		 /* the latest */
	Ticket surveyed;		 /* when the last that has finished was begun */
	Ticket doubted;			 /* when a client last met an error */
	TimestampTz time_wanted; /* find the offsets for this, or DT_NOBEGIN */
	TimestampTz probing_time;
	TimestampTz probed_time;
	bool listed;	 /* the last probe found out which partitions exist */
	bool reachable;	 /* and the offsets of them all */
	bool incomplete; /* it found topics that it was not asked about */
	char client_error[BOARD_TEXT_SIZE / 2];
	FetchFailure fetch_failure;

	/* lineage.c */
	Ticket suspected;		/* when a feed was last seen to have sought its leaders */
	TimestampTz held_since; /* messages wait for a probe begun after that; or 0 */

	/* feeds.c */
	Feed feeds[MAX_FEEDS];
	Ticket feed_lost; /* when one was last closed by an error */
	bool has_views;
	Ticket newcomers_seen; /* when the last reader to need a probe was made */
	bool replan;		   /* look at the readers in the next turn, news or not */

	/* ingest.c and pacing.c */
	MemoryContext decoder_memory;
	Envelope *envelope; /* used instead of the decoder, if the stream has one */
	Decoder *decoder;
	ChunkCodec *codec;
	Ticket edition; /* of those, for aides */
	int segment;	/* the one being filled */
	int64 segment_bytes[STAGING_SEGMENTS];
	int64 total_bytes; /* and rows, of all that has been staged, for the size of a row */
	int64 total_rows;
	TimestampTz blocked_since; /* waiting to empty the next segment, or 0 */
	rd_kafka_message_t *messages[MESSAGES_PER_HANDOUT];
	int nmessages;
	int next_message;	 /* the first that has not been handled */
	const Feed *held_up; /* the feed of these messages, if they are kept for a later turn */
} KafkaIntake;

/* The stream's own progress, during one turn. */
typedef struct Tally
{
	Input *input;
	Position **positions; /* by slot; NULL where it has none yet */
	bool *moved;
	Counters counters;
} Tally;

static inline PartitionReport *
kafka_report(const KafkaIntake *kafka, int slot)
{
	return &kafka->intake->report.partitions[slot];
}

static inline Topic *
kafka_topic(const KafkaIntake *kafka, int topic)
{
	return list_nth(kafka->topics, topic);
}

static inline int
kafka_npartitions(const KafkaIntake *kafka)
{
	return kafka->intake->report.npartitions;
}

static inline int64
kafka_segment_size(void)
{
	return (int64) streaming_staging_size * 1024 / STAGING_SEGMENTS;
}

/* roster.c */
extern void roster_load(KafkaIntake *kafka);
extern int roster_slot(const KafkaIntake *kafka, int topic, int32 partition);
extern int roster_enrol(KafkaIntake *kafka, int topic, int32 partition);
extern bool roster_match(KafkaIntake *kafka, const rd_kafka_metadata_t *listing);
extern void roster_note_absence(KafkaIntake *kafka, int slot, bool is_expected);

/* lineage.c */
extern void lineage_forget(Lineage *lineage);
extern void lineage_load(KafkaIntake *kafka, int slot, const Position *own);
extern bool lineage_store(const Lineage *lineage, Position *own);
extern void lineage_note(Lineage *lineage, const rd_kafka_message_t *message);
extern Inquiry lineage_ask(Lineage *lineage, bool thorough);
extern void lineage_hear(Lineage *lineage, const ProbedPartition *probed);
extern void lineage_review(KafkaIntake *kafka);
extern bool lineage_holds_feeds(KafkaIntake *kafka);

/* survey.c */
extern bool survey_poll(KafkaIntake *kafka);
extern bool survey_apply_probe(KafkaIntake *kafka);
extern void survey_note_end(KafkaIntake *kafka, int slot, int64 end, Ticket now);
extern void survey_note_failed_fetch(KafkaIntake *kafka, int slot, int64 offset, const char *error);
extern void survey_conclude(KafkaIntake *kafka);
extern int64 survey_offset_at(Intake *intake, int slot, TimestampTz time);

/* feeds.c */
extern Position **feeds_positions_by_slot(const KafkaIntake *kafka, const Input *input);
extern void feeds_admit_readers(KafkaIntake *kafka);
extern void feeds_plan(KafkaIntake *kafka, const Tally *tally);
extern void feeds_close(KafkaIntake *kafka, int feed);

/* pacing.c */
extern int64 pacing_segment_limit(void);
extern bool pacing_segment_is_full(const KafkaIntake *kafka);
extern bool pacing_is_throttled(const KafkaIntake *kafka, int feed);
extern bool pacing_rotate(KafkaIntake *kafka, const Feed *feed);

/* The parts of a message that cost something to read. */
typedef struct MessageNeeds
{
	bool timestamp;
	bool headers;
} MessageNeeds;

/* messages.c.  Reading leaves a message's topic, partition and arrival alone. */
extern MessageNeeds messages_needs(const Stream *stream);
extern void messages_read(const rd_kafka_message_t *raw, MessageNeeds needs, Message *message);
extern Handout *messages_hand_out(const KafkaIntake *kafka, TimestampTz arrival);

/* ingest.c */
extern void ingest_turn(KafkaIntake *kafka, Tally *tally);
extern void ingest_release_messages(KafkaIntake *kafka);

#endif
