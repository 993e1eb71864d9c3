/*
 * view.c
 *	  The definition of a continuous view.
 */
#include "postgres.h"

#include "access/relation.h"
#include "rewrite/rewriteHandler.h"
#include "utils/rel.h"

#include "catalog/view.h"

static void parse_trigger(const OptionSpec *spec, const char *text, void *field);

const char *const view_modes[] = {"", "append", "update", "complete", NULL};

#define FIELD(name) offsetof(ContinuousOptions, name)

const OptionSpec view_options[] = {
	{"mode", option_parse_choice, FIELD(mode), .choices = view_modes},
	{"trigger", parse_trigger, FIELD(trigger), .alterable = true},
	{"max_batch_rows", option_parse_count, FIELD(max_batch_rows), .alterable = true},
	{"watermark_delay", option_parse_duration, FIELD(watermark_delay), .alterable = true},
	{"starting_offsets", starting_offsets_parse, FIELD(starting_offsets)},
	{"on_error", option_parse_choice, FIELD(on_error), "skip", true, option_policies},
	{"state_ttl"},
	{"retention"},
	{"lookup"},
	{"parallelism"},
	{NULL},
};

ContinuousOptions
view_parse_options(List *options)
{
	ContinuousOptions parsed = {.max_batch_rows = OPTION_OFF, .watermark_delay = OPTION_OFF};

	options_parse(view_options, options, &parsed);
	return parsed;
}

View *
view_load(Object *object)
{
	View *view = palloc(sizeof(View));
	Relation results = relation_open(object->relid, AccessShareLock);

	object_check_format(object);
	view->object = object;
	view->relid = object->relid;
	view->owner = results->rd_rel->relowner;
	view->name = pstrdup(RelationGetRelationName(results));
	view->options = view_parse_options(object->options);
	view->query = view_query(linitial_oid(object->parts));
	view->state_tables = list_copy_tail(object->parts, 1);
	relation_close(results, NoLock);
	return view;
}

Query *
view_query(Oid relid)
{
	Relation definition = relation_open(relid, AccessShareLock);
	Query *query = copyObject(get_view_query(definition));

	relation_close(definition, NoLock);
	return query;
}

static void
parse_trigger(const OptionSpec *spec, const char *text, void *field)
{
	if (pg_strcasecmp(text, "manual") == 0)
		*(int64 *) field = TRIGGER_MANUAL;
	else if (pg_strcasecmp(text, "immediate") == 0)
		*(int64 *) field = TRIGGER_IMMEDIATE;
	else if (strpbrk(text, "0123456789"))
		option_parse_duration(spec, text, field);
	else
		option_reject(spec, text, "Give an interval such as '1 minute', 'manual' or 'immediate'.");
}
