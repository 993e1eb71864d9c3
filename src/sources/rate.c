/*
 * rate.c
 *	  The rate source: so many rows a second, from the moment that the stream was made.
 *
 * A row is a function of its offset, so nothing is staged, and any reader can begin anywhere.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/timestamp.h"

#include "sources/source.h"

#define SHORTEST_TICK_MS 50
#define ROWS_PER_FETCH 4096
#define RECENT_ROWS 1000

/* Both are done in whole seconds and a remainder, which keeps the products small. */
static TimestampTz
time_of(const Stream *stream, int64 offset)
{
	int64 rate = stream->rows_per_second;

	return stream->object->created_at + offset / rate * USECS_PER_SEC +
		   offset % rate * USECS_PER_SEC / rate;
}

static int64
rows_before(const Stream *stream, TimestampTz time)
{
	int64 rate = stream->rows_per_second;
	int64 elapsed = Max(time - stream->object->created_at, 0);

	return elapsed / USECS_PER_SEC * rate +
		   (elapsed % USECS_PER_SEC * rate + USECS_PER_SEC - 1) / USECS_PER_SEC;
}

static int64
offset_at(Intake *intake, int slot, TimestampTz time)
{
	return rows_before(intake->stream, Min(time, intake->report.as_of));
}

static bool
is_time_column(const Stream *stream, int column)
{
	return strcmp(NameStr(TupleDescAttr(stream->desc, column)->attname), "ts") == 0;
}

static void
rate_create(const Stream *stream, Object *object)
{
	for (int i = 0; i < stream->desc->natts; i++)
	{
		Form_pg_attribute column = TupleDescAttr(stream->desc, i);
		bool is_value = strcmp(NameStr(column->attname), "value") == 0;

		if (!(is_value && column->atttypid == INT8OID) &&
			!(is_time_column(stream, i) && column->atttypid == TIMESTAMPTZOID))
			ereport(ERROR, errcode(ERRCODE_INVALID_TABLE_DEFINITION),
					errmsg("a rate stream cannot fill column \"%s\"", NameStr(column->attname)),
					errhint("Its columns are ts timestamptz and value bigint."));
	}
}

static void
rate_work(Intake *intake)
{
	const Stream *stream = intake->stream;
	Counters counters = counters_load(stream->object->id);
	Ticket now = shared_ticket();
	Input *own;
	ListCell *cell;

	/* The end stays put if the clock is set back. */
	int64 end = Max(rows_before(stream, now), counters.rows_in);

	if (end > counters.rows_in)
	{
		counters.rows_in = end;
		counters.watermark = time_of(stream, end - 1) - stream->watermark_delay;
		counters_save(&counters);
	}
	intake->report.as_of = now;
	intake_report_sole_partition(intake, 0, end, offset_at);
	own = input_load(stream->object->id, stream->object->id);
	foreach (cell, positions_load(own))
	{
		Position *position = lfirst(cell);

		if (position->next_offset >= end)
			continue;
		position->next_offset = end;
		position_save(own, position);
	}
	intake_due_in(intake, Max((time_of(stream, end) - now) / 1000 + 1, SHORTEST_TICK_MS));
}

static List *
generate(const Stream *stream, int64 first, int64 end)
{
	ChunkWriter writer;
	bool nulls[2] = {0};

	chunk_writer_init(&writer, chunk_codec(stream));
	for (int64 offset = first; offset < end; offset++)
	{
		TimestampTz time = time_of(stream, offset);
		Datum values[2];

		/* The columns may have been renamed, but their types tell them apart. */
		for (int i = 0; i < stream->desc->natts; i++)
			values[i] = TupleDescAttr(stream->desc, i)->atttypid == INT8OID ?
							Int64GetDatum(offset) :
							TimestampTzGetDatum(time);
		chunk_add_row(&writer, (uint32) (offset - first), values, nulls, time);
	}
	return list_make1(chunk_open(stream, chunk_finish(&writer), first, end));
}

static List *
rate_fetch(const Stream *stream, const StreamReport *report, int slot, int64 offset)
{
	return generate(stream, offset, Min(report->partitions[slot].end, offset + ROWS_PER_FETCH));
}

static List *
rate_peek(Peek *peek)
{
	int64 end = rows_before(peek->stream, GetCurrentTimestamp());

	if (peek->state)
		return NIL;
	peek->state = peek;
	return generate(peek->stream, Max(end - RECENT_ROWS, 0), end);
}

static void
rate_mark(const Stream *stream, TimestampTz watermark)
{
	Bound bound = {"", 0, rows_before(stream, GetCurrentTimestamp()), watermark};

	mark_create(stream->object->id, &bound);
}

const Source rate_source = {
	.create = rate_create,
	.work = rate_work,
	.fetch = rate_fetch,
	.peek = rate_peek,
	.mark = rate_mark,
};
