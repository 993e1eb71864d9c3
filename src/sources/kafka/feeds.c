/*
 * feeds.c
 *	  Deciding where to read the topics, and how fast, from where the views are.
 */
#include "postgres.h"

#include "catalog/view.h"
#include "sources/kafka/kafka.h"

/* A reader that is at most this many offsets ahead of a feed waits for it. */
#define WORTH_WAITING 100000

/* With no view to serve, a feed goes back this far in each partition, for SELECT to show. */
#define RECENT_OFFSETS 1000

/* A reader that wants rows now. */
typedef struct Demand
{
	Position **positions; /* by slot; NULL where it has none */
	bool *parked;		  /* by slot: it is at a mark, and reads on only when all partitions are */
	int feed;			  /* that serves it, or -1 */
} Demand;

Position **
feeds_positions_by_slot(const KafkaIntake *kafka, const Input *input)
{
	List *positions = positions_load(input);
	Position **by_slot = palloc(sizeof(Position *) * kafka_npartitions(kafka));

	for (int slot = 0; slot < kafka_npartitions(kafka); slot++)
		by_slot[slot] = positions_find(positions, kafka_report(kafka, slot)->topic,
									   kafka_report(kafka, slot)->partition);
	return by_slot;
}

static bool
lacks_positions(const KafkaIntake *kafka, const Input *input)
{
	Position **positions = feeds_positions_by_slot(kafka, input);

	for (int slot = 0; slot < kafka_npartitions(kafka); slot++)
		if (positions[slot] == NULL && kafka_report(kafka, slot)->low != OFFSET_UNKNOWN)
			return true;
	return false;
}

/* A new reader's "earliest" and "latest" must come from a probe that began after it was made. */
void
feeds_admit_readers(KafkaIntake *kafka)
{
	ListCell *cell;

	foreach (cell, inputs_of_stream(kafka->intake->stream->object->id))
	{
		Input *input = lfirst(cell);

		if (!input->admitted)
		{
			Object *reader = object_by_id(input->reader);

			if (reader == NULL)
				continue;
			kafka->newcomers_seen =
				Max(kafka->newcomers_seen, Min(reader->created_at, shared_ticket()));
			if (!kafka->listed || kafka->surveyed < reader->created_at)
				continue;
		}
		else if (!lacks_positions(kafka, input))
			continue;
		if (!intake_admit(kafka->intake, input, survey_offset_at, false))
			kafka->replan = true;
	}
}

static bool
wants_rows(const Input *input)
{
	Object *view = object_by_id(input->reader);
	Card *card;
	bool reading;

	if (view == NULL || !input->admitted || !object_is_running(view))
		return false;
	if (view->kind == KIND_SINK || view_parse_options(view->options).trigger == TRIGGER_IMMEDIATE)
		return true;
	card = board_lock(view->relid);
	reading = card->reading;
	board_unlock(card);
	return reading;
}

/* A reader outside what the brokers hold can have what is staged, and then deals with its loss. */
static bool
can_fetch_for(const KafkaIntake *kafka, const Demand *demand)
{
	for (int slot = 0; slot < kafka_npartitions(kafka); slot++)
	{
		const PartitionReport *report = kafka_report(kafka, slot);
		const Position *position = demand->positions[slot];

		if (position && report->low != OFFSET_UNKNOWN &&
			(position->next_offset < report->low || position->next_offset > report->end))
			return false;
	}
	return true;
}

/* How many offsets the reader is ahead of the feed; -1 if it needs some that are not coming. */
static int64
distance_ahead(const KafkaIntake *kafka, int feed, const Demand *demand)
{
	int64 ahead = 0;

	for (int slot = 0; slot < kafka_npartitions(kafka); slot++)
	{
		const StagedRange *range = &kafka_report(kafka, slot)->staged[feed];
		const Position *position = demand->positions[slot];

		if (position == NULL || range->feed == 0 || demand->parked[slot])
			continue;
		if (position->next_offset < range->low)
			return -1;
		ahead += Max(position->next_offset - range->next, 0);
	}
	return ahead;
}

/* The oldest that will do, so that readers gather on one feed and the others can close. */
static int
find_feed(const KafkaIntake *kafka, const Demand *demand, int64 most_ahead)
{
	int found = -1;

	for (int feed = 0; feed < MAX_FEEDS; feed++)
	{
		int64 ahead = kafka->feeds[feed].id != 0 ? distance_ahead(kafka, feed, demand) : -1;

		if (ahead >= 0 && ahead <= most_ahead &&
			(found < 0 || kafka->feeds[feed].id < kafka->feeds[found].id))
			found = feed;
	}
	return found;
}

void
feeds_close(KafkaIntake *kafka, int feed)
{
	if (kafka->held_up == &kafka->feeds[feed])
		ingest_release_messages(kafka);
	if (kafka->feeds[feed].id != 0)
		fetchers_close(kafka->feeds[feed].fetchers);
	kafka->feeds[feed] = (Feed){0};
	for (int slot = 0; slot < kafka_npartitions(kafka); slot++)
		kafka_report(kafka, slot)->staged[feed] = (StagedRange){0};
}

static void
open_feed(KafkaIntake *kafka, int feed)
{
	feeds_close(kafka, feed);
	kafka->feeds[feed].fetchers = fetchers_open(kafka->memory, kafka->connection,
												kafka_npartitions(kafka), kafka->parallelism);
	kafka->feeds[feed].id = shared_ticket();
}

static int64
total_offset(const KafkaIntake *kafka, const Demand *demand)
{
	int64 total = 0;

	for (int slot = 0; slot < kafka_npartitions(kafka); slot++)
		total += demand->positions[slot] ? demand->positions[slot]->next_offset : 0;
	return total;
}

/* Where a feed should begin in a partition: at the hindmost of its readers. */
static int64
starting_point(const KafkaIntake *kafka, int feed, int slot, List *demands, const Tally *tally)
{
	const PartitionReport *report = kafka_report(kafka, slot);
	const Position *own = tally->positions[slot];
	int64 offset = PG_INT64_MAX;
	ListCell *cell;

	foreach (cell, demands)
	{
		Demand *demand = lfirst(cell);

		if (demand->feed == feed && demand->positions[slot])
			offset = Min(offset, demand->positions[slot]->next_offset);
	}
	if (offset == PG_INT64_MAX)
		offset = Max(own->start_offset, own->next_offset - RECENT_OFFSETS);
	return Min(Max(offset, report->low), report->end);
}

static void
start_partitions(KafkaIntake *kafka, int feed, List *demands, const Tally *tally)
{
	for (int slot = 0; slot < kafka_npartitions(kafka); slot++)
	{
		PartitionReport *report = kafka_report(kafka, slot);
		const Partition *partition = &kafka->partitions[slot];
		KafkaClient *client = fetchers_client_for(kafka->feeds[feed].fetchers, slot);
		int64 offset;

		if (report->staged[feed].feed != 0 || report->low == OFFSET_UNKNOWN ||
			tally->positions[slot] == NULL || partition->absent_since != 0)
			continue;
		offset = starting_point(kafka, feed, slot, demands, tally);
		client_name_topic(client, partition->topic, report->topic);
		client_start(client, partition->topic, report->partition, offset);
		report->staged[feed] = (StagedRange){kafka->feeds[feed].id, offset, offset};
	}
}

/* A feed that has no reader, or else the one that was opened last. */
static int
spare_feed(const KafkaIntake *kafka, List *demands, bool *in_use)
{
	int newest = 0;

	for (int feed = 0; feed < MAX_FEEDS; feed++)
	{
		ListCell *cell;

		*in_use = false;
		foreach (cell, demands)
			*in_use |= ((Demand *) lfirst(cell))->feed == feed;
		if (!*in_use)
			return feed;
		if (kafka->feeds[feed].id > kafka->feeds[newest].id)
			newest = feed;
	}
	return newest;
}

/*
 * Opens a feed for a reader that has none, and for others like it nearby.  When all feeds are
 * taken, it waits for any that is behind it; failing that, the newest goes back, and its readers
 * wait.
 */
static void
provide_feed(KafkaIntake *kafka, Demand *first, List *demands, const Tally *tally)
{
	bool in_use;
	int feed = spare_feed(kafka, demands, &in_use);
	ListCell *cell;

	if (in_use && (first->feed = find_feed(kafka, first, PG_INT64_MAX)) >= 0)
		return;
	open_feed(kafka, feed);
	foreach (cell, demands)
	{
		Demand *demand = lfirst(cell);

		if (demand->feed < 0 && can_fetch_for(kafka, demand) &&
			llabs(total_offset(kafka, demand) - total_offset(kafka, first)) <= WORTH_WAITING)
			demand->feed = feed;
	}
	start_partitions(kafka, feed, demands, tally);
}

static void
measure_lead(KafkaIntake *kafka, const Demand *demand)
{
	Feed *feed = &kafka->feeds[demand->feed];
	int next_segment = (kafka->segment + 1) % STAGING_SEGMENTS;
	int64 lead = 0;

	for (int slot = 0; slot < kafka_npartitions(kafka); slot++)
	{
		const StagedRange *range = &kafka_report(kafka, slot)->staged[demand->feed];
		const Position *position = demand->positions[slot];

		if (position == NULL || range->feed == 0 || demand->parked[slot])
			continue;
		lead += Max(range->next - position->next_offset, 0);
		feed->wants_next_segment |= position->next_offset < range->segment_end[next_segment];
	}
	feed->lead = feed->nreaders++ == 0 ? lead : Min(feed->lead, lead);
}

/* A feed that waited for these partitions to be read would never fetch the rest of the others. */
static bool *
find_parked(const KafkaIntake *kafka, const Input *input, Position **positions)
{
	bool *parked = palloc0(sizeof(bool) * kafka_npartitions(kafka));
	ListCell *cell;

	foreach (cell, marks_above(input->stream, input->watermark))
	{
		const Bound *mark = lfirst(cell);

		for (int slot = 0; slot < kafka_npartitions(kafka); slot++)
			parked[slot] |= positions[slot] && positions[slot]->partition == mark->partition &&
							strcmp(positions[slot]->topic, mark->topic) == 0 &&
							positions[slot]->next_offset >= mark->offset;
	}
	return parked;
}

/* Such a reader must first deal with its loss. */
static bool
is_in_lost_log(const KafkaIntake *kafka, Position **positions)
{
	for (int slot = 0; slot < kafka_npartitions(kafka); slot++)
		if (positions[slot] && positions[slot]->generation != kafka_report(kafka, slot)->generation)
			return true;
	return false;
}

static List *
collect_demands(KafkaIntake *kafka)
{
	List *inputs = inputs_of_stream(kafka->intake->stream->object->id);
	List *demands = NIL;
	ListCell *cell;

	kafka->has_views = list_length(inputs) > 1;
	for_each_from (cell, inputs, 1)
	{
		Demand *demand = palloc(sizeof(Demand));

		if (!wants_rows(lfirst(cell)))
			continue;
		demand->positions = feeds_positions_by_slot(kafka, lfirst(cell));
		if (is_in_lost_log(kafka, demand->positions))
			continue;
		demand->parked = find_parked(kafka, lfirst(cell), demand->positions);
		demand->feed = find_feed(kafka, demand, WORTH_WAITING);
		demands = lappend(demands, demand);
	}
	return demands;
}

/* One feed stays open even with no reader, for the stream's own counters and recent rows. */
static void
close_idle_feeds(KafkaIntake *kafka)
{
	int keep = -1;

	for (int feed = 0; feed < MAX_FEEDS; feed++)
		if (kafka->feeds[feed].id != 0 && (keep < 0 || kafka->feeds[feed].nreaders > 0))
			keep = feed;
	if (keep < 0)
		open_feed(kafka, keep = 0);
	for (int feed = 0; feed < MAX_FEEDS; feed++)
		if (feed != keep && kafka->feeds[feed].id != 0 && kafka->feeds[feed].nreaders == 0)
			feeds_close(kafka, feed);
}

void
feeds_plan(KafkaIntake *kafka, const Tally *tally)
{
	List *demands = collect_demands(kafka);
	ListCell *cell;

	if (kafka_npartitions(kafka) == 0)
		return;
	foreach (cell, demands)
		if (((Demand *) lfirst(cell))->feed < 0 && can_fetch_for(kafka, lfirst(cell)))
			provide_feed(kafka, lfirst(cell), demands, tally);

	for (int feed = 0; feed < MAX_FEEDS; feed++)
		kafka->feeds[feed] = (Feed){kafka->feeds[feed].id, kafka->feeds[feed].fetchers};
	foreach (cell, demands)
		if (((Demand *) lfirst(cell))->feed >= 0)
			measure_lead(kafka, lfirst(cell));
	close_idle_feeds(kafka);
	for (int feed = 0; feed < MAX_FEEDS; feed++)
		if (kafka->feeds[feed].id != 0)
			start_partitions(kafka, feed, demands, tally);
}
