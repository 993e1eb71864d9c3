/*
 * reader.c
 *	  One view's reading of one stream, for the length of one batch.
 */
#include "postgres.h"

#include "utils/builtins.h"

#include "catalog/dead_letters.h"
#include "catalog/replays.h"
#include "catalog/tables.h"
#include "sources/senders.h"
#include "staging/segments.h"
#include "workers/reader.h"

#define MANY_ROWS 16384
#define BACKLOG_ROWS 524288

Cursor *
reader_find_cursor(const Reader *reader, const char *topic, int32 partition)
{
	Position *position = positions_find(reader->positions, topic, partition);

	for (int i = 0; position && i < reader->ncursors; i++)
		if (reader->cursors[i].position == position)
			return &reader->cursors[i];
	return NULL;
}

/* NULL unless the cursor has a position, in a partition whose offsets are known. */
static const PartitionReport *
known_report(const Reader *reader, const Cursor *cursor)
{
	if (cursor->position == NULL || cursor->slot < 0 ||
		reader->report.partitions[cursor->slot].low == OFFSET_UNKNOWN)
		return NULL;
	return &reader->report.partitions[cursor->slot];
}

static void
limit_cursors(Reader *reader, List *bounds)
{
	ListCell *cell;

	foreach (cell, bounds)
	{
		Bound *bound = lfirst(cell);
		Cursor *cursor = reader_find_cursor(reader, bound->topic, bound->partition);

		if (cursor)
			cursor->limit = Min(cursor->limit, bound->offset);
	}
}

Reader *
reader_open(const Stream *stream, int32 view, StreamReport report, List *targets)
{
	Reader *reader = palloc0(sizeof(Reader));
	ListCell *cell;

	if (source_of(stream)->survey)
		source_of(stream)->survey(stream, &report);
	reader->stream = stream;
	reader->report = report;
	reader->replayed_until = DT_NOBEGIN;
	reader->indivisible = source_of(stream)->indivisible;
	reader->input = input_load(stream->object->id, view);
	reader->saved_watermark = reader->input->watermark;
	if (!reader->input->admitted)
		return reader;

	reader->replaying = replays_exist(reader->input, DT_NOBEGIN);
	reader->positions = positions_load(reader->input);
	reader->cursors =
		palloc(sizeof(Cursor) * (report.npartitions + list_length(reader->positions)));
	for (int slot = 0; slot < report.npartitions; slot++)
	{
		PartitionReport *partition = &report.partitions[slot];

		reader->cursors[reader->ncursors++] =
			(Cursor){positions_find(reader->positions, partition->topic, partition->partition),
					 slot, partition->end};
	}

	/* A partition that is not reported may yet come back, so it still holds the watermark. */
	foreach (cell, reader->positions)
	{
		Position *position = lfirst(cell);

		if (reader_find_cursor(reader, position->topic, position->partition) == NULL)
			reader->cursors[reader->ncursors++] = (Cursor){position, -1, OFFSET_UNKNOWN};
	}
	limit_cursors(reader, targets);
	return reader;
}

void
reader_stop_at_marks(Reader *reader)
{
	if (!reader->input->admitted)
		return;
	reader->marks = marks_above(reader->stream->object->id, reader->input->watermark);
	limit_cursors(reader, reader->marks);
}

static bool
has_rows(const Cursor *cursor)
{
	return cursor->position && cursor->position->next_offset < cursor->limit;
}

/* Reading the partition that is furthest behind in event time keeps the fewest windows open. */
static Cursor *
choose_cursor(const Reader *reader)
{
	Cursor *chosen = NULL;

	for (int i = 0; i < reader->ncursors; i++)
	{
		Cursor *cursor = &reader->cursors[i];

		if (has_rows(cursor) && !cursor->starved &&
			(chosen == NULL ||
			 cursor->position->max_event_time < chosen->position->max_event_time ||
			 (cursor->position->max_event_time == chosen->position->max_event_time &&
			  cursor->position->next_offset < chosen->position->next_offset)))
			chosen = cursor;
	}
	return chosen;
}

TimestampTz
reader_time_at_hand(const Reader *reader)
{
	const Cursor *cursor = choose_cursor(reader);

	return reader->replaying ? DT_NOBEGIN : cursor ? cursor->position->max_event_time : DT_NOEND;
}

TimestampTz
reader_time_awaited(const Reader *reader)
{
	TimestampTz least = DT_NOEND;

	for (int i = 0; i < reader->ncursors; i++)
		if (reader->cursors[i].starved)
			least = Min(least, reader->cursors[i].position->max_event_time);
	return least;
}

/* A transaction that would fit in a batch of its own is not split to fill this one. */
static bool
may_begin(const Reader *reader, const Chunk *chunk, const Cursor *cursor,
		  const Gathering *gathering)
{
	if (reader->in_transaction)
		return true;
	return !gathering->winding_up && gathering->room > 0 &&
		   (cursor->position->next_offset != chunk->first_offset ||
			chunk->transaction_rows <= gathering->room || chunk->transaction_rows > gathering->cap);
}

/* Many rows mean a backlog.  Room for all of its run saves copies, and costs only if it is used. */
void
gathering_grow(Gathering *gathering)
{
	gathering->capacity *= 2;
	if (gathering->capacity > MANY_ROWS)
		gathering->capacity = Max(gathering->capacity, BACKLOG_ROWS);
	gathering->rows = repalloc(gathering->rows, sizeof(InputRow) * gathering->capacity);
}

/* Returns whether it took the chunk to its end. */
static bool
take_chunk(Reader *reader, int index, Cursor *cursor, const Chunk *chunk, Gathering *gathering)
{
	Position *position = cursor->position;
	bool begins = !reader->in_transaction;

	for (const char *at = chunk->entries; at < chunk->end; at += ((const ChunkEntry *) at)->size)
	{
		const ChunkEntry *entry = (const ChunkEntry *) at;
		int64 offset = chunk->first_offset + entry->offset;

		if (offset < position->next_offset)
			continue;
		if (offset >= cursor->limit)
			break;
		if (gathering->room <= 0 && !reader->indivisible)
			return false;
		position->next_offset = offset + 1;
		if (unlikely(entry->flags & ENTRY_NOTE))
		{
			senders_hear(reader->stream, position, entry);
			continue;
		}
		gathering_add(gathering, entry, cursor, offset, index, begins);
		begins = false;
		position->max_event_time = Max(position->max_event_time, entry->event_time);
	}
	position->next_offset = Max(position->next_offset, Min(chunk->next_offset, cursor->limit));
	reader->in_transaction = chunk->continued;
	return chunk->next_offset < cursor->limit;
}

/* They end with a transaction if they can, since only there may another stream have a turn. */
static List *
fetch(const Reader *reader, const Cursor *cursor)
{
	List *chunks =
		source_of(reader->stream)
			->fetch(reader->stream, &reader->report, cursor->slot, cursor->position->next_offset);
	int count = list_length(chunks);

	while (count > 0 && ((Chunk *) list_nth(chunks, count - 1))->continued)
		count--;
	return count > 0 ? list_truncate(chunks, count) : chunks;
}

bool
reader_take(Reader *reader, int index, Gathering *gathering)
{
	bool must_finish = reader->in_transaction && reader->indivisible;
	Cursor *cursor;

	if ((gathering->room <= 0 && !must_finish) ||
		(gathering->winding_up && !reader->in_transaction))
		return false;
	if (reader->replaying)
		return reader_take_replays(reader, index, gathering);
	while ((cursor = choose_cursor(reader)) != NULL)
	{
		int64 before = cursor->position->next_offset;
		List *chunks = fetch(reader, cursor);
		ListCell *cell;

		if ((cursor->starved = chunks == NIL))
			continue;
		foreach (cell, chunks)
			gathering->bytes += ((Chunk *) lfirst(cell))->end - ((Chunk *) lfirst(cell))->entries;
		foreach (cell, chunks)
			if (!may_begin(reader, lfirst(cell), cursor, gathering) ||
				!take_chunk(reader, index, cursor, lfirst(cell), gathering))
				break;
		cursor->moved |= cursor->position->next_offset > before;
		return cursor->position->next_offset > before;
	}
	return false;
}

static bool
has_reached(const Reader *reader, const Bound *bound)
{
	Position *position = positions_find(reader->positions, bound->topic, bound->partition);

	return position && position->next_offset >= bound->offset;
}

bool
reader_has_reached(const Reader *reader, List *bounds)
{
	ListCell *cell;

	foreach (cell, bounds)
		if (!has_reached(reader, lfirst(cell)))
			return false;
	return reader->input->admitted && !reader->replaying;
}

bool
reader_has_more(const Reader *reader)
{
	return choose_cursor(reader) != NULL || reader->passed_mark || reader->replaying;
}

bool
reader_is_starved(const Reader *reader)
{
	for (int i = 0; i < reader->ncursors; i++)
	{
		const Cursor *cursor = &reader->cursors[i];
		bool is_coming = false;

		for (int feed = 0; cursor->starved && feed < MAX_FEEDS; feed++)
		{
			const StagedRange *range = &reader->report.partitions[cursor->slot].staged[feed];

			is_coming |= range->feed != 0 && range->next == cursor->position->next_offset;
		}
		if (cursor->starved && !is_coming)
			return true;
	}
	return false;
}

bool
reader_is_drained(const Reader *reader)
{
	for (int i = 0; i < reader->ncursors; i++)
	{
		const Cursor *cursor = &reader->cursors[i];
		const PartitionReport *report = known_report(reader, cursor);

		if (report == NULL || cursor->position->next_offset < report->end)
			return false;
	}
	return reader->ncursors > 0 && !reader->replaying;
}

int64
reader_lag(const Reader *reader)
{
	int64 lag = 0;

	for (const Cursor *cursor = reader->cursors; cursor < reader->cursors + reader->ncursors;
		 cursor++)
		if (cursor->position && cursor->slot >= 0)
			lag +=
				Max(reader->report.partitions[cursor->slot].end - cursor->position->next_offset, 0);
	return lag;
}

Horizon
reader_horizon(const Reader *reader)
{
	Horizon horizon = HORIZON_EMPTY;

	for (int i = 0; i < reader->ncursors; i++)
	{
		const Cursor *cursor = &reader->cursors[i];
		const PartitionReport *report =
			cursor->slot >= 0 ? &reader->report.partitions[cursor->slot] : NULL;

		horizon_add_position(&horizon, i, reader->stream, cursor->position,
							 cursor->position && report && report->idle &&
								 cursor->position->next_offset >= report->end);
	}
	return horizon;
}

/* A source that has a watermark of its own has one partition, whose event time that stands for. */
static void
follow_source_watermark(Reader *reader)
{
	Cursor *cursor = reader->cursors;
	TimestampTz watermark =
		source_of(reader->stream)->watermark_at(reader->stream, cursor->position->next_offset);

	cursor->moved |= watermark > cursor->position->max_event_time;
	cursor->position->max_event_time = Max(cursor->position->max_event_time, watermark);
}

static TimestampTz
find_watermark(Reader *reader, int64 delay, List *marks)
{
	Horizon horizon;
	TimestampTz watermark;
	bool reached = true;

	if (reader->replaying)
		return DT_NOBEGIN;
	if (source_of(reader->stream)->watermark_at)
		follow_source_watermark(reader);
	horizon = reader_horizon(reader);
	watermark = horizon_watermark(&horizon, delay);
	for (int i = 0; i < list_length(marks); i++)
	{
		Bound *bound = list_nth(marks, i);
		Bound *next = i + 1 < list_length(marks) ? list_nth(marks, i + 1) : NULL;

		reached &= has_reached(reader, bound);
		if (next && next->watermark == bound->watermark)
			continue;
		if (reached)
			watermark = Max(watermark, bound->watermark);
		reached = true;
	}
	return watermark;
}

TimestampTz
reader_find_watermark(Reader *reader, int64 delay, TimestampTz known)
{
	TimestampTz found =
		find_watermark(reader, delay, marks_above(reader->stream->object->id, known));

	return Max(known, found);
}

void
reader_advance_watermark(Reader *reader, int64 delay)
{
	TimestampTz *watermark = &reader->input->watermark;
	TimestampTz found = find_watermark(reader, delay, reader->marks);

	*watermark = Max(*watermark, found);
	reader->passed_mark =
		reader->marks != NIL && ((Bound *) linitial(reader->marks))->watermark <= *watermark;
}

Ticket
reader_idle_as_of(const Reader *reader)
{
	const Stream *stream = reader->stream;
	const StreamReport *report = &reader->report;

	if (!reader_is_drained(reader) || stream->senders > 0)
		return 0;
	if (stream->source == SOURCE_VIEW)
		return report->idle_as_of;
	if (stream->source == SOURCE_KAFKA)
	{
		for (int slot = 0; slot < report->npartitions; slot++)
			if (!report->partitions[slot].idle)
				return 0;
	}
	else if (stream->idle_timeout == OPTION_OFF ||
			 report->quiet_since > report->as_of - stream->idle_timeout)
		return 0;
	return report->as_of;
}

static char *
name_partition(const Reader *reader, const Position *position)
{
	if (position->topic[0] == '\0')
		return psprintf("%s \"%s\"", object_noun(reader->stream->object->kind),
						reader->stream->name);
	return psprintf("partition %d of topic \"%s\"", position->partition, position->topic);
}

char *
reader_name_cursor(const Reader *reader, int index)
{
	const Cursor *cursor = &reader->cursors[index];
	const PartitionReport *report;

	if (cursor->position)
		return name_partition(reader, cursor->position);
	report = &reader->report.partitions[cursor->slot];
	return name_partition(
		reader, &(Position){.topic = (char *) report->topic, .partition = report->partition});
}

bool
reader_is_past_end(const Reader *reader)
{
	for (int i = 0; i < reader->ncursors; i++)
	{
		const Position *position = reader->cursors[i].position;
		const PartitionReport *report = known_report(reader, &reader->cursors[i]);

		if (report && (position->generation == report->generation ?
						   position->next_offset > report->end :
						   position->generation > report->generation))
			return true;
	}
	return false;
}

/* NULL if the source has what the cursor needs next. */
static char *
describe_loss(const Reader *reader, int index, const PartitionReport *report)
{
	const Position *position = reader->cursors[index].position;
	long long next = position->next_offset;

	if (position->generation != report->generation)
		return psprintf("%s has been created anew or truncated; what it held from offset %lld on "
						"was not read",
						reader_name_cursor(reader, index), next);
	if (next < report->low && segments_range_for(report, next) == NULL)
		return psprintf("offsets %lld to %lld of %s have expired, and were not read", next,
						(long long) report->low - 1, reader_name_cursor(reader, index));
	if (next > report->end)
		return psprintf("%s ends at offset %lld, before the next to read, %lld; it may have been "
						"truncated or created anew",
						reader_name_cursor(reader, index), (long long) report->end, next);
	return NULL;
}

static char *
explain_loss(const Reader *reader, const Object *object, const char *loss)
{
	const char *keyword = object_keyword(object->kind);
	const char *name = catalog_qualified_name(object->relid);

	return psprintf(
		"%s. To go on from the earliest offset that is left, run ALTER STREAM %s SET "
		"(on_data_loss = 'skip') and then ALTER %s %s RESUME.%s",
		loss, catalog_qualified_name(reader->stream->relid), keyword, name,
		object->kind == KIND_VIEW ?
			psprintf(" To empty the view and start over, run ALTER %s %s RESTART.", keyword, name) :
			"");
}

char *
reader_check_for_loss(Reader *reader, const Object *object)
{
	for (int i = 0; i < reader->ncursors; i++)
	{
		Cursor *cursor = &reader->cursors[i];
		const PartitionReport *report = known_report(reader, cursor);
		char *loss = report ? describe_loss(reader, i, report) : NULL;

		if (loss == NULL)
			continue;
		if (reader->stream->on_data_loss != POLICY_SKIP)
			return explain_loss(reader, object, loss);
		dead_letter_record(&(DeadLetter){object, REASON_ERROR, loss, (bytea *) cstring_to_text(""),
										 reader->stream->object, report->topic, report->partition,
										 cursor->position->next_offset});
		if (cursor->position->generation != report->generation)
			cursor->position->start_offset = report->low;
		cursor->position->generation = report->generation;
		cursor->position->next_offset = report->low;
		cursor->moved = true;
	}
	return NULL;
}

void
reader_record_undecodable(const Reader *reader, const Object *object, const InputRow *row)
{
	const Position *position = row->cursor->position;

	dead_letter_record_undecodable(reader->stream->object, object, position->topic,
								   position->partition, row->offset, row->entry);
}

bool
reader_save(Reader *reader)
{
	bool changed = reader->input->watermark != reader->saved_watermark;

	if (changed)
		input_save(reader->input);
	for (int i = 0; i < reader->ncursors; i++)
	{
		if (reader->cursors[i].moved)
			position_save(reader->input, reader->cursors[i].position);
		changed |= reader->cursors[i].moved;
	}
	return changed || reader->replayed_until != DT_NOBEGIN;
}
