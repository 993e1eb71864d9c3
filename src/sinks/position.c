/*
 * position.c
 *	  A sink's position as text, for a target to keep.
 *
 * It reads "version token batches rows_in rows_out stamp", and then
 * "partition:generation:offset:topic" for each partition.  A sender adds "@time" to that, the
 * latest event time that it has read there.
 *
 * After a failover or a restore, a log may have been cut short and written anew past the target's
 * position.  The stamp tells: it is the ticket of the logged chunk that holds the last row sent.
 */
#include "postgres.h"

#include "lib/stringinfo.h"

#include "sinks/position.h"
#include "sources/chunk_log.h"

#define POSITION_VERSION 1

typedef struct ParsedPosition
{
	long long batches;
	long long rows_in;
	long long rows_out;
	long long stamp;
	List *positions;
} ParsedPosition;

/* 0 if the source has no log, or that no longer has the row. */
static Ticket
stamp_before(const Stream *source, int64 offset)
{
	Ticket stamp = 0;
	LoggedChunk chunk;
	CatalogScan scan;

	if (!stream_is_logged(source))
		return 0;
	chunk_log_scan_after(&scan, source->object, offset - 1);
	if (chunk_log_next(&scan, &chunk) && chunk.next_offset - chunk.nrows <= offset)
		stamp = chunk.written;
	catalog_end(&scan);
	return stamp;
}

char *
position_format(const Sink *sink, const Counters *counters, List *positions)
{
	StringInfoData text;
	ListCell *cell;

	initStringInfo(&text);
	appendStringInfo(
		&text, "%d %s %lld %lld %lld %lld", POSITION_VERSION, sink->token,
		(long long) counters->batches, (long long) counters->rows_in,
		(long long) counters->rows_out,
		(long long) stamp_before(sink->source, ((Position *) linitial(positions))->next_offset));
	foreach (cell, positions)
	{
		const Position *position = lfirst(cell);

		appendStringInfo(&text, " %d:%d:%lld:%s", position->partition, position->generation,
						 (long long) position->next_offset, position->topic);
		if (sink->options.sender > 0)
			appendStringInfo(&text, "@%lld", (long long) position->max_event_time);
	}
	return text.data;
}

static bool
read_number(const char **at, char terminator, long long *number)
{
	char *end;

	errno = 0;
	*number = strtoll(*at, &end, 10);
	if (errno != 0 || end == *at || *end != terminator || *number < 0)
		return false;
	*at = end + 1;
	return true;
}

static bool
parse(const Sink *sink, const char *at, ParsedPosition *parsed)
{
	char *prefix = psprintf("%d %s ", POSITION_VERSION, sink->token);

	if (strncmp(at, prefix, strlen(prefix)) != 0)
		return false;
	at += strlen(prefix);
	if (!read_number(&at, ' ', &parsed->batches) || !read_number(&at, ' ', &parsed->rows_in) ||
		!read_number(&at, ' ', &parsed->rows_out) || !read_number(&at, ' ', &parsed->stamp))
		return false;
	do
	{
		Position *stored = palloc(sizeof(Position));
		long long partition;
		long long generation;
		long long offset;

		if (!read_number(&at, ':', &partition) || !read_number(&at, ':', &generation) ||
			!read_number(&at, ':', &offset))
			return false;
		*stored = (Position){.topic = pnstrdup(at, strcspn(at, " @")),
							 .partition = (int32) partition,
							 .generation = (int32) generation,
							 .next_offset = offset};
		parsed->positions = lappend(parsed->positions, stored);
		at += strlen(stored->topic);
		stored->max_event_time = *at == '@' ? strtoll(at + 1, NULL, 10) : DT_NOBEGIN;
		at += strcspn(at, " ");
	} while (*at++ != '\0');
	return true;
}

/* A restored catalog may not have heard of a partition yet. */
static Position *
position_for(List *positions, const Position *stored)
{
	Position *position = positions_find(positions, stored->topic, stored->partition);

	if (position == NULL)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("the target has rows of partition %d of topic \"%s\", which the stream has "
					   "not found yet",
					   stored->partition, stored->topic));
	return position;
}

char *
position_adopt(const Sink *sink, const char *text)
{
	Input *input = input_load(sink->source->object->id, sink->object->id);
	List *positions = positions_load(input);
	Counters counters = counters_load(sink->object->id);
	ParsedPosition parsed = {0};
	ListCell *cell;

	if (!parse(sink, text, &parsed))
		return psprintf("its target holds a position that this sink did not write: \"%.200s\". "
						"Drop the sink and create it again.",
						text);
	foreach (cell, parsed.positions)
	{
		const Position *stored = lfirst(cell);
		Position *position = position_for(positions, stored);

		if (stored->generation == position->generation ?
				stored->next_offset <= position->next_offset :
				stored->generation < position->generation)
			continue;
		if (stamp_before(sink->source, stored->next_offset) != parsed.stamp)
			return psprintf("its target has rows that \"%s\" has lost, as after a restore or an "
							"asynchronous failover. Drop the sink and create it again.",
							sink->source->name);
		position->generation = stored->generation;
		position->next_offset = stored->next_offset;
		position->max_event_time = Max(position->max_event_time, stored->max_event_time);
		position_save(input, position);
	}
	if (parsed.batches > counters.batches)
	{
		counters.batches = parsed.batches;
		counters.rows_in = parsed.rows_in;
		counters.rows_out = parsed.rows_out;
		counters_save(&counters);
	}
	return NULL;
}

bool
position_is_outrun(const Sink *sink, const char *text)
{
	ParsedPosition parsed = {0};

	return parse(sink, text, &parsed) && parsed.batches < counters_load(sink->object->id).batches;
}
