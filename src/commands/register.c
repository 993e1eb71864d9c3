/*
 * register.c
 *	  What creating a stream and creating a view have in common, and adopting them in a copy.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/dependency.h"
#include "catalog/namespace.h"
#include "fmgr.h"
#include "miscadmin.h"

#include "catalog/progress.h"
#include "catalog/tables.h"
#include "commands/commands.h"
#include "compat.h"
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
	if (OidIsValid(existing) && command->statement->or_replace)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("replacing a continuous view is not supported yet"),
				errhint("Drop \"%s\" and create it again, in one transaction.", name->relname));
	if (!OidIsValid(existing) || !command->statement->conditional)
		return true;
	ereport(NOTICE, errcode(ERRCODE_DUPLICATE_TABLE),
			errmsg("relation \"%s\" already exists, skipping", name->relname));
	return false;
}

void
command_bind_parts(const Object *object)
{
	ObjectAddress whole;
	ListCell *cell;

	ObjectAddressSet(whole, RelationRelationId, object->relid);
	foreach (cell, object->parts)
	{
		ObjectAddress part;

		ObjectAddressSet(part, RelationRelationId, lfirst_oid(cell));
		deleteDependencyRecordsForClass(RelationRelationId, part.objectId, RelationRelationId,
										DEPENDENCY_INTERNAL);
		recordDependencyOn(&part, &whole, DEPENDENCY_INTERNAL);
	}
}

void
command_register(Object *object)
{
	command_bind_parts(object);
	object_save(object);
	counters_create(object->id);
	pool_notify_at_commit();
}

/* Dumps do not carry the dependencies that we make by hand, so they are made again here. */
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
		command_bind_parts(object);
		object->home = object_current_home();
		object_save(object);
	}
	pool_notify_at_commit();
	PG_RETURN_VOID();
}
