/*
 * store.h
 *	  A table of state or results, in which rows are found by key.
 *
 * Keys are indexed by their hash, so they may be of any size and type.  A window's time, if there
 * is one, leads the index: that keeps a batch's changes close together, and lets the windows that
 * close be found without a scan.
 *
 * A store has one writer, who holds the view's object lock, so it simply sees the latest version of
 * every row.  Nothing is remembered about a row from one opening to the next.
 */
#ifndef STREAMING_STORE_H
#define STREAMING_STORE_H

#include "access/genam.h"
#include "datatype/timestamp.h"
#include "executor/tuptable.h"

typedef struct StoreLayout
{
	TupleDesc desc;
	bool keyed;		 /* else rows are only ever added */
	int time_column; /* index of a timestamp that is part of the key, or -1 */
	List *keys;		 /* indexes of the other columns of the key */
	bool exact;		 /* keys match only their exact copies: 1.0 is not 1.00 */

	/* SQL for further indexes, from the column list on. */
	List *indexes;
} StoreLayout;

typedef struct Store Store;

/* SQL that makes a table for a layout, and that gives a table the indexes that it needs. */
extern char *store_table_sql(const StoreLayout *layout, const char *table);
extern char *store_indexes_sql(const StoreLayout *layout, Oid relid);

/*
 * Keeps ANALYZE from looking at the values in a table and its indexes.  It would call functions
 * that any user can supply, such as a range's subtype_diff, as the table's owner.
 */
extern char *store_no_statistics_sql(Oid relid);

/* Open it and close it in the same subtransaction. */
extern Store *store_open(Oid relid, const StoreLayout *layout);
extern void store_close(Store *store);

/* An empty slot for composing a row, the same for each call. */
extern TupleTableSlot *store_scratch(Store *store);

/*
 * The functions that return a stored row return the same slot each time, with all its values
 * extracted; or NULL.  store_find() looks for the key of the row given.
 */
extern TupleTableSlot *store_find(Store *store, const Datum *values, const bool *nulls);
extern TupleTableSlot *store_fetch(Store *store, ItemPointer tid);

/* Scans by time from just after this one, or in the order of one of the further indexes. */
extern IndexScanDesc store_scan_after(Store *store, TimestampTz time);
extern IndexScanDesc store_scan_index(Store *store, int index);
extern TupleTableSlot *store_next(Store *store, IndexScanDesc scan);
extern void store_end_scan(IndexScanDesc scan);

extern void store_insert(Store *store, const Datum *values, const bool *nulls);

/* These act on the stored row that was returned last. */
extern void store_update(Store *store, const Datum *values, const bool *nulls);
extern void store_delete(Store *store);

/* Are these columns of two rows exact copies?  NIL compares none. */
extern bool store_rows_match(TupleDesc desc, List *columns, const Datum *a, const bool *a_nulls,
							 const Datum *b, const bool *b_nulls);

#endif
