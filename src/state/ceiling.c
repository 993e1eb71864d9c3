/*
 * ceiling.c
 *	  The greatest key in a table whose keys begin with a time.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/itup.h"
#include "access/relscan.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "compat.h"
#include "state/ceiling.h"

/* A small batch would not repay the search for it. */
#define QUESTIONS_UNANSWERED 16

static bool
is_greater(IndexKey a, IndexKey b)
{
	if (a.time_is_null != b.time_is_null)
		return a.time_is_null;
	return a.time != b.time ? a.time > b.time : (int32) a.hash > (int32) b.hash;
}

/* The last entry of the index will do, whether or not its row is still there. */
static void
find(Ceiling *ceiling, Relation table, Relation index)
{
	IndexScanDesc scan = compat_index_beginscan(table, index, SnapshotSelf, 0);

	ceiling->key = (IndexKey){DT_NOBEGIN, (uint32) PG_INT32_MIN};
	ceiling->is_known = true;
	scan->xs_want_itup = true;
	scan->ignore_killed_tuples = false;
	index_rescan(scan, NULL, 0, NULL, 0);
	if (index_getnext_tid(scan, BackwardScanDirection) != NULL)
	{
		Datum values[INDEX_MAX_KEYS];
		bool nulls[INDEX_MAX_KEYS];

		index_deform_tuple(scan->xs_itup, scan->xs_itupdesc, values, nulls);
		ceiling->key = (IndexKey){nulls[0] ? 0 : DatumGetTimestampTz(values[0]),
								  (uint32) DatumGetInt32(values[1]), nulls[0]};
	}
	index_endscan(scan);
}

bool
ceiling_is_below(Ceiling *ceiling, IndexKey key, Relation table, Relation index)
{
	if (!ceiling->is_known && ++ceiling->nquestions > QUESTIONS_UNANSWERED)
		find(ceiling, table, index);
	return ceiling->is_known && is_greater(key, ceiling->key);
}

void
ceiling_raise(Ceiling *ceiling, IndexKey key)
{
	if (is_greater(key, ceiling->key))
		ceiling->key = key;
}
