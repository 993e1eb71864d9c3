/*
 * store.h
 *	  A table of state or results, in which rows are found by key.
 *
 * A store has one writer, who holds the view's object lock, so it simply sees the latest version of
 * every row.  That includes its own changes: a scan may meet again a row that was updated during
 * it.  Only its filters last from one opening to the next.
 */
#ifndef STREAMING_STORE_H
#define STREAMING_STORE_H

#include "access/sdir.h"
#include "datatype/timestamp.h"
#include "executor/tuptable.h"

#include "state/key_filter.h"
#include "state/layout.h"

typedef struct Store Store;
typedef struct StoreScan StoreScan;

/* Both ends are included. */
typedef struct TimeSpan
{
	TimestampTz first;
	TimestampTz last;
} TimeSpan;

#define ALL_TIME ((TimeSpan){DT_NOBEGIN, DT_NOEND})

/* Open it and close it in the same subtransaction. */
extern Store *store_open(Oid relid, const StoreLayout *layout);
extern void store_close(Store *store);

/* For one who opens a table again and again.  Give them to the store before any other use of it. */
extern KeyFilters *store_make_filters(const StoreLayout *layout);
extern void store_use_filters(Store *store, KeyFilters *filters);

/* A slot of nulls for composing a row, the same for each call. */
extern TupleTableSlot *store_scratch(Store *store);

/*
 * The functions that return a stored row return the same slot each time, with all its values
 * extracted; or NULL.  store_find() looks for the key of the row given.
 */
extern TupleTableSlot *store_find(Store *store, const Datum *values, const bool *nulls);
extern TupleTableSlot *store_fetch(Store *store, ItemPointer tid);

/*
 * A scan needs no ending, and lasts until the next of the same index.  The keys are parallel to the
 * index's hashed columns, and must last as long.
 */
extern StoreScan *store_scan(Store *store, int index, const NullableDatum *keys, TimeSpan span,
							 ScanDirection direction);
extern StoreScan *store_scan_expiring(Store *store, TimestampTz after);
extern StoreScan *store_scan_all(Store *store); /* of a keyed table */
extern TupleTableSlot *store_next(StoreScan *scan);

extern void store_insert(Store *store, const Datum *values, const bool *nulls);

/*
 * Inserts more cheaply, by waiting for other rows.  Searches find the row all the same, but an
 * error that it raises may come from any later call, up to store_settle().
 */
extern void store_append(Store *store, const Datum *values, const bool *nulls);
extern void store_settle(Store *store);

/* These act on the stored row that was returned last. */
extern void store_update(Store *store, const Datum *values, const bool *nulls);
extern void store_delete(Store *store);

/* Are these columns of two rows exact copies?  NIL compares none. */
extern bool store_rows_match(TupleDesc desc, List *columns, const Datum *a, const bool *a_nulls,
							 const Datum *b, const bool *b_nulls);

#endif
