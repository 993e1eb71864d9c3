/*
 * view_parts.h
 *	  Making the relations of a continuous view, and registering it.
 */
#ifndef STREAMING_VIEW_PARTS_H
#define STREAMING_VIEW_PARTS_H

#include "operators/pipeline.h"

/* What a view is to be. */
typedef struct Blueprint
{
	Query *query;
	ViewPlan *plan;
	List *options; /* DefElems, as they are to be stored */
	List *settings;
} Blueprint;

/* That of a view that exists. */
extern Blueprint blueprint_of(Object *object);

/* Its stages, were its results in this relation.  They have no tables. */
extern Pipeline *blueprint_pipeline(const Blueprint *blueprint, Oid relid);

/* Describes a table with the query's columns. */
extern CreateStmt *view_describe_table(RangeVar *name, const Query *query);

/* Both return the new relation.  The id and the number only go into its name. */
extern Oid view_create_definition(int32 id, const Query *query);
extern Oid view_create_state_table(int32 id, int number, const StoreLayout *layout);

/* Gives a table of results the index by which its rows are found again, if it needs one. */
extern void view_index_results(Oid relid, const StoreLayout *layout);

/* Makes an empty table a continuous view, which reads from these Starts (change/replay.h). */
extern Object *view_create(Oid relid, const Blueprint *blueprint, List *starts);

/*
 * Gives an empty view the rows that it has before any input, as an aggregate without GROUP BY does.
 */
extern void view_run_on_no_rows(Object *object);

#endif
