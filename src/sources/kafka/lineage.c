/*
 * lineage.c
 *	  Noticing that a partition's log is no longer the one that was read.  See the README.
 */
#include "postgres.h"

#include "utils/timestamp.h"

#include "catalog/tables.h"
#include "sources/kafka/kafka.h"

/* One broker that does not answer a probe must not stop what comes from the others. */
#define LONGEST_HOLD_MS 1000

void
lineage_forget(Lineage *lineage)
{
	*lineage = (Lineage){NO_WITNESS, NO_WITNESS, NO_WITNESS, OFFSET_UNKNOWN};
}

void
lineage_load(KafkaIntake *kafka, int slot, const Position *own)
{
	kafka_report(kafka, slot)->generation = own->generation;
	kafka->partitions[slot].lineage.witness = (Witness){own->witness_offset, own->witness_digest};
}

/* Returns whether the stream's own position has changed. */
bool
lineage_store(const Lineage *lineage, Position *own)
{
	bool changed = own->witness_offset != lineage->witness.offset;

	own->witness_offset = lineage->witness.offset;
	own->witness_digest = lineage->witness.digest;
	return changed;
}

/* A feed has brought this record. */
void
lineage_note(Lineage *lineage, const rd_kafka_message_t *message)
{
	if (message->offset <= Max(lineage->latest.offset, lineage->witness.offset))
		return;
	lineage->latest = witness_of(message);
	if (lineage->witness.offset < 0)
		lineage->witness = lineage->latest;
}

/* A log that ends where it did is taken on trust, unless we are to be thorough. */
Inquiry
lineage_ask(Lineage *lineage, bool thorough)
{
	lineage->successor = lineage->latest;
	if (thorough)
		lineage->checked_end = OFFSET_UNKNOWN;
	return (Inquiry){true, lineage->witness, lineage->checked_end};
}

void
lineage_hear(Lineage *lineage, const ProbedPartition *probed)
{
	if (probed->verdict == VERDICT_NONE)
		return;
	if (probed->verdict == VERDICT_OTHER_LOG)
	{
		lineage_forget(lineage);
		lineage->broken = true;
	}
	else
		lineage->checked_end = probed->end;
	if (lineage->successor.offset > lineage->witness.offset)
		lineage->witness = lineage->successor;
	else if (probed->found.offset > lineage->witness.offset)
		lineage->witness = probed->found;
}

/* Readers stop at a new generation, but the stream shows what there is. */
static void
begin_generation(KafkaIntake *kafka, int slot, const Input *input, Position *own)
{
	PartitionReport *report = kafka_report(kafka, slot);

	own->generation = ++report->generation;
	own->start_offset = own->next_offset = report->low;
	kafka->partitions[slot].resumed_at = report->low;
	lineage_store(&kafka->partitions[slot].lineage, own);
	position_save(input, own);
	kafka->intake->durable = true;

	/* Staged rows and marks go by the offsets of the old log. */
	for (int feed = 0; feed < MAX_FEEDS; feed++)
		feeds_close(kafka, feed);
	catalog_delete("marks", "stream", input->stream);
}

/* Acts on what a probe has found, before any reader is admitted by it. */
void
lineage_review(KafkaIntake *kafka)
{
	int32 id = kafka->intake->stream->object->id;
	Input *input = input_load(id, id);
	Position **positions = feeds_positions_by_slot(kafka, input);

	for (int slot = 0; slot < kafka_npartitions(kafka); slot++)
	{
		const PartitionReport *report = kafka_report(kafka, slot);
		Lineage *lineage = &kafka->partitions[slot].lineage;
		Position *own = positions[slot];
		bool has_shrunk = own && report->low != OFFSET_UNKNOWN &&
						  own->next_offset > Max(report->end, own->start_offset);

		if (has_shrunk)
			lineage_forget(lineage);
		if (has_shrunk || (own && lineage->broken))
			begin_generation(kafka, slot, input, own);
		lineage->broken = false;
	}
}

/* A feed that has lost its place may have found it again in another log, so a probe goes first. */
bool
lineage_holds_feeds(KafkaIntake *kafka)
{
	TimestampTz now = GetCurrentTimestamp();
	TimestampTz since = kafka->held_since != 0 ? kafka->held_since : now;
	bool has_messages = false;

	for (Feed *feed = kafka->feeds; feed < kafka->feeds + MAX_FEEDS; feed++)
	{
		if (feed->id != 0 && fetchers_have_sought_leaders(feed->fetchers, true))
			kafka->suspected = shared_ticket();
		has_messages |= feed->id != 0 && fetchers_have_messages(feed->fetchers);
	}
	kafka->held_since = 0;
	if (kafka->suspected < kafka->surveyed || !kafka->reachable ||
		TimestampDifferenceExceeds(since, now, LONGEST_HOLD_MS))
	{
		kafka->suspected = 0;
		return false;
	}
	if (has_messages)
	{
		kafka->held_since = since;
		intake_due_in(kafka->intake, INTAKE_RETRY_MS);
	}
	return true;
}
