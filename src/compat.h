/*
 * compat.h
 *	  The differences between the server versions that we support.
 */
#ifndef STREAMING_COMPAT_H
#define STREAMING_COMPAT_H

#include "access/genam.h"
#include "catalog/pg_class.h"
#include "catalog/pg_database.h"
#include "catalog/pg_foreign_data_wrapper.h"
#include "catalog/pg_foreign_server.h"
#include "catalog/pg_proc.h"
#include "executor/executor.h"
#include "lib/dshash.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "parser/parse_relation.h"
#include "rewrite/rewriteManip.h"
#include "storage/latch.h"
#include "storage/lock.h"
#include "utils/acl.h"

#if PG_VERSION_NUM < 150000
#error "streaming needs PostgreSQL 15 or later"
#endif

#if PG_VERSION_NUM >= 160000
#include "varatt.h"
#define compat_owns_relation(relid, role) object_ownercheck(RelationRelationId, relid, role)
#define compat_owns_database(dbid, role) object_ownercheck(DatabaseRelationId, dbid, role)
#define compat_function_aclcheck(oid, role)                                                        \
	object_aclcheck(ProcedureRelationId, oid, role, ACL_EXECUTE)
#define compat_wrapper_aclcheck(oid, role)                                                         \
	object_aclcheck(ForeignDataWrapperRelationId, oid, role, ACL_USAGE)
#define compat_server_aclcheck(oid, role)                                                          \
	object_aclcheck(ForeignServerRelationId, oid, role, ACL_USAGE)
#define compat_flatten_join_aliases(query, node) flatten_join_alias_vars(NULL, query, node)
#define compat_init_recheck(state, estate) EvalPlanQualInit(state, estate, NULL, NIL, -1, NIL)
#else
#define compat_owns_relation(relid, role) pg_class_ownercheck(relid, role)
#define compat_owns_database(dbid, role) pg_database_ownercheck(dbid, role)
#define compat_function_aclcheck(oid, role) pg_proc_aclcheck(oid, role, ACL_EXECUTE)
#define compat_wrapper_aclcheck(oid, role) pg_foreign_data_wrapper_aclcheck(oid, role, ACL_USAGE)
#define compat_server_aclcheck(oid, role) pg_foreign_server_aclcheck(oid, role, ACL_USAGE)
#define compat_flatten_join_aliases(query, node) flatten_join_alias_vars(query, node)
#define compat_init_recheck(state, estate) EvalPlanQualInit(state, estate, NULL, NIL, -1)
#endif

#if PG_VERSION_NUM >= 170000
#define COMPAT_DSHASH_FUNCTIONS dshash_memcmp, dshash_memhash, dshash_memcpy
#define compat_create_lasting_wait_set(nevents) CreateWaitEventSet(NULL, nevents)
#define compat_holds_lock(tag, mode) LockHeldByMe(tag, mode, false)
#define compat_wait_event(name) WaitEventExtensionNew(name)
#define compat_sets_expression(change) ((change)->subtype == AT_SetExpression)
#else
#define COMPAT_DSHASH_FUNCTIONS dshash_memcmp, dshash_memhash
#define compat_create_lasting_wait_set(nevents) CreateWaitEventSet(TopMemoryContext, nevents)
#define compat_holds_lock(tag, mode) LockHeldByMe(tag, mode)
#define compat_wait_event(name) PG_WAIT_EXTENSION
#define compat_sets_expression(change) false
#endif

#if PG_VERSION_NUM >= 180000
#define compat_flatten_grouping(query, node) flatten_group_exprs(NULL, query, node)
#define compat_index_beginscan(table, index, snapshot, nkeys)                                      \
	index_beginscan(table, index, snapshot, NULL, nkeys, 0)
#else
#define compat_flatten_grouping(query, node) (node)
#define compat_index_beginscan(table, index, snapshot, nkeys)                                      \
	index_beginscan(table, index, snapshot, nkeys, 0)
#endif

/* Makes one relation the whole range table of an executor state. */
static inline void
compat_init_range_table(EState *estate, RangeTblEntry *entry)
{
#if PG_VERSION_NUM >= 160000
	List *permissions = NIL;

	addRTEPermissionInfo(&permissions, entry);
#endif
#if PG_VERSION_NUM >= 180000
	ExecInitRangeTable(estate, list_make1(entry), permissions, bms_make_singleton(1));
#elif PG_VERSION_NUM >= 160000
	ExecInitRangeTable(estate, list_make1(entry), permissions);
#else
	ExecInitRangeTable(estate, list_make1(entry));
#endif
}

static inline void
compat_index_new_row(ResultRelInfo *target, TupleTableSlot *row, EState *estate)
{
#if PG_VERSION_NUM >= 160000
	ExecInsertIndexTuples(target, row, estate, false, false, NULL, NIL, false);
#else
	ExecInsertIndexTuples(target, row, estate, false, false, NULL, NIL);
#endif
}

/* Lets a query that has some of another's range table find the rights that those need. */
static inline void
compat_share_permissions(Query *query, const Query *original)
{
#if PG_VERSION_NUM >= 160000
	query->rteperminfos = original->rteperminfos;
#endif
}

/*
 * A view's query, fit to be stored again: before PostgreSQL 16, two entries name the view itself.
 */
static inline Query *
compat_query_as_written(const Query *stored)
{
	Query *query = copyObjectImpl(stored);

#if PG_VERSION_NUM < 160000
	OffsetVarNodes((Node *) query, -2, 0);
	query->rtable = list_copy_tail(query->rtable, 2);
#endif
	return query;
}

static inline void
compat_set_nulling_joins(Var *var, Bitmapset *joins)
{
#if PG_VERSION_NUM >= 160000
	var->varnullingrels = joins;
#endif
}

static inline Path *
compat_foreign_path(PlannerInfo *root, RelOptInfo *rel, Cost cost)
{
#if PG_VERSION_NUM >= 180000
	return (Path *) create_foreignscan_path(root, rel, NULL, rel->rows, 0, 0, cost, NIL,
											rel->lateral_relids, NULL, NIL, NIL);
#elif PG_VERSION_NUM >= 170000
	return (Path *) create_foreignscan_path(root, rel, NULL, rel->rows, 0, cost, NIL,
											rel->lateral_relids, NULL, NIL, NIL);
#else
	return (Path *) create_foreignscan_path(root, rel, NULL, rel->rows, 0, cost, NIL,
											rel->lateral_relids, NULL, NIL);
#endif
}

#endif
