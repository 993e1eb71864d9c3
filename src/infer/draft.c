/*
 * draft.c
 *	  Writes the CREATE STREAM that fits what a study has found.
 */
#include "postgres.h"

#include <math.h>

#include "catalog/heap.h"
#include "commands/defrem.h"
#include "common/string.h"
#include "utils/builtins.h"

#include "infer/draft.h"

/* With more, an object is more likely a map than a record. */
#define MAX_NESTED_MEMBERS 32
#define MAX_COLUMNS 1500

/* From 2000 to 2100, in seconds since 1970 */
#define EARLIEST_EPOCH 946684800.0
#define LATEST_EPOCH 4102444800.0

typedef struct Column
{
	const Shape *shape;
	List *path; /* names, outermost first */
	char *name;
	const char *type;
	const char *epoch_unit; /* or NULL */
	double disorder;		/* of a time, in seconds */
} Column;

static bool
is_record(const Shape *shape)
{
	return shape->type == NULL && !shape->is_key && shape->nscalars + shape->narrays == 0 &&
		   shape->members != NIL && list_length(shape->members) <= MAX_NESTED_MEMBERS;
}

static List *
flatten(List *columns, const Shape *object, List *path)
{
	ListCell *cell;

	foreach (cell, object->members)
	{
		Shape *member = lfirst(cell);
		Column column = {member, lappend(list_copy(path), member->name)};

		if (is_record(member))
			columns = flatten(columns, member, column.path);
		else if (list_length(columns) < MAX_COLUMNS)
			columns = lappend(columns, memcpy(palloc(sizeof(Column)), &column, sizeof(Column)));
	}
	return columns;
}

static const char *
scalar_type(const Shape *shape)
{
	static const char *const names[] = {"bigint",	   "numeric", "boolean",
										"timestamptz", "uuid",	  "text"};
	Guess guess = shape_guess(shape);

	if (guess == GUESS_NUMERIC && shape->has_long_number)
		return "double precision";
	return guess == GUESS_TIME && !shape->has_time_of_day ? "date" : names[guess];
}

static const char *
type_of(const Shape *shape)
{
	const Shape *element = shape->element;

	/* A schema calls a time or a UUID a string, if that is how its producer writes them. */
	if (shape->type && (strcmp(shape->type, "text") != 0 || shape_guess(shape) < GUESS_TIME))
		return shape->type;
	if (shape->members != NIL)
		return "jsonb";
	if (shape->nobjects + shape->narrays == 0)
		return scalar_type(shape);
	if (shape->nobjects + shape->nscalars > 0 || element->nobjects + element->narrays > 0 ||
		element->nscalars == 0)
		return "jsonb";
	return psprintf("%s[]", scalar_type(element));
}

/* In lower case, with an underscore before each word: "eventTime" gives "_event_time". */
static char *
words_of(const char *name)
{
	StringInfoData words;

	initStringInfo(&words);
	appendStringInfoChar(&words, '_');
	for (const char *at = name; *at; at++)
	{
		bool is_upper = *at >= 'A' && *at <= 'Z';

		if (is_upper && at > name && at[-1] >= 'a' && at[-1] <= 'z')
			appendStringInfoChar(&words, '_');
		appendStringInfoChar(&words, strchr(" -.@", *at) ? '_' : (char) pg_ascii_tolower(*at));
	}
	return words.data;
}

/* How surely the name is that of the event's own time; 0 if it is not that of a time at all. */
static int
rank_name(const Column *column)
{
	static const char *const endings[] = {
		"_date", "_at",		  "_epoch", "_ms",	  "_millis",	"_created",		"_created_at",
		"_time", "_datetime", "_ts",	"_ts_ms", "_timestamp", "_occurred_at", "_event_time",
	};
	char *words = words_of(llast(column->path));
	int rank = 0;

	for (int i = 0; i < (int) lengthof(endings); i++)
		if (pg_str_endswith(words, endings[i]))
			rank = i + 1 + (strcmp(words, endings[i]) == 0 ? (int) lengthof(endings) : 0);
	return rank;
}

/* The decoder never guesses a unit.  Here the user sees the guess before it takes effect. */
static void
choose_type(Column *column)
{
	static const char *const units[] = {"s", "ms", "us", "ns"};
	const Shape *shape = column->shape;

	column->type = type_of(shape);
	column->disorder = shape->disorder;
	if (shape->nobjects + shape->narrays > 0 || shape_guess(shape) > GUESS_NUMERIC ||
		(shape->type && strcmp(shape->type, "bigint") != 0) || rank_name(column) == 0)
		return;
	for (int i = 0; i < (int) lengthof(units); i++)
	{
		double per_second = pow(1000, i);

		if (shape->least >= EARLIEST_EPOCH * per_second &&
			shape->greatest < LATEST_EPOCH * per_second)
		{
			column->type = "timestamptz";
			column->epoch_unit = units[i];
			column->disorder /= per_second;
		}
	}
}

static bool
is_taken(List *columns, const char *name)
{
	ListCell *cell;

	foreach (cell, columns)
		if (((Column *) lfirst(cell))->name && strcmp(((Column *) lfirst(cell))->name, name) == 0)
			return true;
	return name[0] == '\0' || SystemAttributeByName(name) != NULL;
}

static void
choose_name(List *columns, Column *column)
{
	StringInfoData wanted;
	ListCell *cell;

	initStringInfo(&wanted);
	foreach (cell, column->path)
		appendStringInfo(&wanted, "%s%s", wanted.len > 0 ? "_" : "", (char *) lfirst(cell));
	for (int number = 1; column->name == NULL; number++)
	{
		char *suffix = number > 1 ? psprintf("_%d", number) : "";
		int length = pg_mbcliplen(wanted.data, wanted.len, NAMEDATALEN - 1 - (int) strlen(suffix));
		char *name = psprintf("%.*s%s", length, wanted.data, suffix);

		if (!is_taken(columns, name))
			column->name = name;
	}
}

/* One that is mostly there, and is either named so or the only one and roughly in order. */
static const Column *
choose_event_time(List *columns, int nrecords)
{
	const Column *best = NULL;
	int ntimes = 0;
	int nbest = 0;
	ListCell *cell;

	foreach (cell, columns)
	{
		const Column *column = lfirst(cell);
		int lead;

		if (strcmp(column->type, "timestamptz") != 0 || column->shape->nscalars < nrecords * 0.9)
			continue;
		ntimes++;
		lead = best ? rank_name(column) - rank_name(best) : 1;
		if (lead == 0)
			lead = list_length(best->path) - list_length(column->path);
		nbest = lead > 0 ? 1 : nbest + (lead == 0);
		if (lead > 0)
			best = column;
	}
	if (nbest != 1 || (rank_name(best) == 0 && (ntimes > 1 || best->disorder > SECS_PER_DAY)))
		return NULL;
	return best;
}

/* A round interval that is above the disorder seen. */
static char *
choose_delay(double disorder)
{
	static const struct
	{
		int seconds;
		char *text;
	} steps[] = {{10, "10 seconds"}, {60, "1 minute"}, {600, "10 minutes"}, {3600, "1 hour"}};

	for (size_t i = 0; i < lengthof(steps); i++)
		if (disorder < steps[i].seconds)
			return steps[i].text;
	return psprintf("%.0f hours", floor(disorder / SECS_PER_HOUR) + 1);
}

static const char *
quote_always(const char *name)
{
	const char *quoted = quote_identifier(name);

	return quoted == name ? psprintf("\"%s\"", name) : quoted;
}

/*
 * These words begin something else in a list of columns, though the server does not reserve them.
 */
static const char *
quote_column(const char *name)
{
	return strcmp(name, "watermark") == 0 || strcmp(name, "exclude") == 0 ? quote_always(name) :
																			quote_identifier(name);
}

static char *
write_path(List *names)
{
	StringInfoData path;
	ListCell *cell;

	initStringInfo(&path);
	foreach (cell, names)
	{
		const char *name = lfirst(cell);
		bool is_plain = name[0] != '\0' && !strpbrk(name, ".\"[*$ \t\n\r\f\v");

		appendStringInfo(&path, "%s%s", path.len > 0 ? "." : "",
						 is_plain ? name : quote_always(name));
	}
	return path.data;
}

static void
write_column(StringInfo sql, const Column *column, List *outer, int width)
{
	const char *name = quote_column(column->name);
	bool has_path = outer != NIL || list_length(column->path) > 1 ||
					strcmp(column->name, linitial(column->path)) != 0;

	appendStringInfo(sql, "    %s%*s %s", name, Max(width - pg_mbstrlen(name), 0), "",
					 column->type);
	if (!has_path && column->epoch_unit == NULL)
		return;
	appendStringInfoString(sql, " OPTIONS (");
	if (has_path)
		appendStringInfo(sql, "path %s%s",
						 quote_literal_cstr(write_path(list_concat_copy(outer, column->path))),
						 column->epoch_unit ? ", " : "");
	if (column->epoch_unit)
		appendStringInfo(sql, "epoch_unit '%s'", column->epoch_unit);
	appendStringInfoChar(sql, ')');
}

static void
write_key(StringInfo sql, List *columns)
{
	const char *before = ",\n    PRIMARY KEY (";
	ListCell *cell;

	foreach (cell, columns)
	{
		if (!((Column *) lfirst(cell))->shape->is_key)
			continue;
		appendStringInfo(sql, "%s%s", before, quote_column(((Column *) lfirst(cell))->name));
		before = ", ";
	}
	appendStringInfoChar(sql, ')');
}

/* An envelope finds the payload by itself, and has no use for a watermark. */
static void
write_columns(StringInfo sql, const Study *study, const Shape *row)
{
	bool has_envelope = study->stream->envelope != ENVELOPE_NONE;
	List *outer = study->is_wrapped && !has_envelope ? list_make1("payload") : NIL;
	List *columns = flatten(NIL, row, NIL);
	const Column *time;
	int width = 0;
	ListCell *cell;

	/* A field keeps its own name, even if a nested one that comes before it would take that. */
	foreach (cell, columns)
		if (list_length(((Column *) lfirst(cell))->path) == 1)
			choose_name(columns, lfirst(cell));
	foreach (cell, columns)
	{
		choose_name(columns, lfirst(cell));
		choose_type(lfirst(cell));
		width = Max(width, pg_mbstrlen(quote_column(((Column *) lfirst(cell))->name)));
	}
	foreach (cell, columns)
	{
		appendStringInfoString(sql, cell == list_head(columns) ? "" : ",\n");
		write_column(sql, lfirst(cell), outer, Min(width, NAMEDATALEN / 2));
	}
	if (has_envelope)
		write_key(sql, columns);
	else if ((time = choose_event_time(columns, study->root.nobjects)) != NULL)
		appendStringInfo(sql, ",\n    WATERMARK FOR %1$s AS %1$s - INTERVAL '%2$s'",
						 quote_column(time->name), choose_delay(time->disorder));
}

char *
draft_statement(const char *name, List *options, const Study *study, const Shape *row)
{
	StringInfoData sql;
	ListCell *cell;

	initStringInfo(&sql);
	appendStringInfo(&sql, "CREATE STREAM %s (\n", name);
	if (study)
		write_columns(&sql, study, row);
	else if (options_get(options, "envelope"))
		appendStringInfoString(
			&sql, "    key   text OPTIONS (metadata 'key') PRIMARY KEY,\n    value text");
	else
		appendStringInfoString(&sql, "    value text");
	appendStringInfoString(&sql, "\n) WITH (");
	foreach (cell, options)
		appendStringInfo(&sql, "%s%s = %s", cell == list_head(options) ? "" : ", ",
						 lfirst_node(DefElem, cell)->defname,
						 quote_literal_cstr(defGetString(lfirst(cell))));
	appendStringInfoString(&sql, ");");
	return sql.data;
}
