/*
 * register.c
 *	  What creating streams, views and sinks has in common, and adopting them in a copy.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/dependency.h"
#include "catalog/namespace.h"
#include "catalog/pg_depend.h"
#include "catalog/pg_rewrite.h"
#include "fmgr.h"
#include "miscadmin.h"
#include "rewrite/rewriteSupport.h"
#include "utils/fmgroids.h"

#include "catalog/progress.h"
#include "catalog/tables.h"
#include "commands/commands.h"
#include "compat.h"
#include "sources/changelog.h"
#include "sources/table/table.h"
#include "sources/table/watch.h"
#include "streaming.h"
#include "workers/pool.h"

PG_FUNCTION_INFO_V1(streaming_resume_all);

bool
command_prepare_create(const Command *command)
{
	RangeVar *name = linitial(command->statement->names);
	Oid existing;

	RangeVarGetAndCheckCreationNamespace(name, NoLock, &existing);
	if (name->relpersistence != RELPERSISTENCE_PERMANENT)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("a %s cannot be temporary", object_noun(command->kind)),
				errhint("Create it in an ordinary schema, where the workers can reach it."));
	if (!OidIsValid(existing) || !command->statement->conditional)
		return true;
	ereport(NOTICE, errcode(ERRCODE_DUPLICATE_TABLE),
			errmsg("relation \"%s\" already exists, skipping", name->relname));
	return false;
}

/*
 * What is temporary goes with its session, unseen by the event trigger that tidies up after DROP.
 */
static void
check_nothing_temporary(const Object *object, Oid class, Oid dependent)
{
	Relation catalog = table_open(DependRelationId, AccessShareLock);
	ScanKeyData keys[2];
	SysScanDesc scan;
	HeapTuple tuple;

	ScanKeyInit(&keys[0], Anum_pg_depend_classid, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(class));
	ScanKeyInit(&keys[1], Anum_pg_depend_objid, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(dependent));
	scan = systable_beginscan(catalog, DependDependerIndexId, true, NULL, 2, keys);
	while ((tuple = systable_getnext(scan)) != NULL)
	{
		Form_pg_depend dependency = (Form_pg_depend) GETSTRUCT(tuple);
		ObjectAddress used = {dependency->refclassid, dependency->refobjid, 0};

		if (is_objectclass_supported(used.classId) &&
			isAnyTempNamespace(get_object_namespace(&used)))
			ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
					errmsg("a %s cannot use a temporary object", object_noun(object->kind)),
					errdetail("It depends on %s.", getObjectDescription(&used, false)),
					errhint("Create that in an ordinary schema."));
	}
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
}

void
command_check_nothing_temporary(const Object *object)
{
	check_nothing_temporary(object, RelationRelationId, object->relid);
	if (object->kind != KIND_STREAM)
		check_nothing_temporary(
			object, RewriteRelationId,
			get_rewrite_oid(linitial_oid(object->parts), ViewSelectRuleName, false));
}

void
command_register(Object *object)
{
	command_check_nothing_temporary(object);
	object_bind_parts(object);
	object_save(object);
	counters_create(object->id);
	pool_notify_at_commit();
}

/* The lock keeps the view from changing until its next batch can see that it has a reader. */
int64
command_follow_view(const Stream *view, const Object *reader, bool with_rows)
{
	Object *object;

	if (view->source == SOURCE_TABLE)
		return table_source_add_reader(view, reader->id, with_rows);
	object_lock(view->relid, true);
	object = object_by_id(view->object->id);
	changelog_create(object);
	object_save(object);
	return changelog_add_reader(view, reader->id, with_rows);
}

/* Dumps do not carry the dependencies that we make by hand, so they are made again here. */
void
command_adopt(Object *object)
{
	if (object_is_copy(object))
	{
		object_bind_parts(object);
		watch_adopt(object);
	}
	object_adopt(object);
}

Datum
streaming_resume_all(PG_FUNCTION_ARGS)
{
	ListCell *cell;

	streaming_require_preload();
	PreventCommandIfReadOnly("streaming.resume_all");
	foreach (cell, object_list())
	{
		Object *object = lfirst(cell);

		if (!object_is_copy(object) || !compat_owns_relation(object->relid, GetUserId()))
			continue;
		object_lock(object->relid, true);
		if ((object = object_by_id(object->id)) == NULL)
			continue;
		command_adopt(object);
		object_save(object);
	}
	pool_notify_at_commit();
	PG_RETURN_VOID();
}
