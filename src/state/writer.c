/*
 * writer.c
 *	  Changing a table's rows, so that users' indexes, constraints and row triggers all work.
 */
#include "postgres.h"

#include "access/sysattr.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "catalog/pg_trigger.h"
#include "commands/trigger.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "compat.h"
#include "state/writer.h"

#define MAX_PENDING_ROWS 500
#define MAX_PENDING_BYTES (64 * 1024)

/* A row's place in an index has usually just been searched, and should still be in the caches. */
#define MAX_PENDING_INDEXED_ROWS 50

struct Writer
{
	Relation table;
	WriteObserver observer;
	void *argument;
	EState *estate;
	ResultRelInfo *target;
	EPQState recheck;
	TupleTableSlot *changed;

	bool can_wait;
	int max_pending;
	int npending;
	Size pending_bytes;
	TupleTableSlot *pending[MAX_PENDING_ROWS]; /* each is made when it is first needed */
};

static bool
can_wait(const ResultRelInfo *target)
{
	const TriggerDesc *triggers = target->ri_TrigDesc;
	Relation table = target->ri_RelationDesc;

	for (int i = 0; i < target->ri_NumIndices; i++)
		if (target->ri_IndexRelationInfo[i]->ii_Unique ||
			target->ri_IndexRelationInfo[i]->ii_ExclusionOps)
			return false;
	for (int i = 0; triggers && i < triggers->numtriggers; i++)
		if (TRIGGER_FOR_ROW(triggers->triggers[i].tgtype))
			return false;
	return RelationGetDescr(table)->constr == NULL && !table->rd_rel->relispartition;
}

Writer *
writer_open(Relation table, WriteObserver observer, void *argument)
{
	Writer *self = palloc0(sizeof(Writer));
	RangeTblEntry *entry = makeNode(RangeTblEntry);

	self->table = table;
	self->observer = observer;
	self->argument = argument;
	self->estate = CreateExecutorState();
	entry->rtekind = RTE_RELATION;
	entry->relid = RelationGetRelid(table);
	entry->relkind = RELKIND_RELATION;
	entry->rellockmode = RowExclusiveLock;
	compat_init_range_table(self->estate, entry);
	self->estate->es_snapshot = GetActiveSnapshot();

	self->target = makeNode(ResultRelInfo);
	ExecInitResultRelation(self->estate, self->target, 1);
	ExecOpenIndices(self->target, false);
	compat_init_recheck(&self->recheck, self->estate);
	self->changed = table_slot_create(table, &self->estate->es_tupleTable);
	self->can_wait = can_wait(self->target);
	self->max_pending =
		self->target->ri_NumIndices > 0 ? MAX_PENDING_INDEXED_ROWS : MAX_PENDING_ROWS;
	AfterTriggerBeginQuery();
	return self;
}

void
writer_close(Writer *self)
{
	writer_settle(self);
	AfterTriggerEndQuery(self->estate);
	EvalPlanQualEnd(&self->recheck);
	ExecCloseResultRelations(self->estate);
	ExecCloseRangeTableRelations(self->estate);
	ExecResetTupleTable(self->estate->es_tupleTable, false);
	FreeExecutorState(self->estate);
}

/*
 * Switches to the executor's memory, and returns the caller's.  The executor keeps what it first
 * allocates, such as a trigger's function, for longer than our callers' memory lasts.
 */
static MemoryContext
begin_write(Writer *self, TupleTableSlot *old)
{
	bool null;

	ResetPerTupleExprContext(self->estate);

	/* A row cannot be changed by the command that made it. */
	if (old && TransactionIdIsCurrentTransactionId(DatumGetTransactionId(
				   slot_getsysattr(old, MinTransactionIdAttributeNumber, &null))))
		CommandCounterIncrement();
	self->estate->es_output_cid = GetCurrentCommandId(true);
	return MemoryContextSwitchTo(self->estate->es_query_cxt);
}

static TupleTableSlot *
fill(TupleTableSlot *row, const Datum *values, const bool *nulls)
{
	int natts = row->tts_tupleDescriptor->natts;

	ExecClearTuple(row);
	memcpy(row->tts_values, values, sizeof(Datum) * natts);
	memcpy(row->tts_isnull, nulls, sizeof(bool) * natts);
	return ExecStoreVirtualTuple(row);
}

/* A user's trigger may have skipped the row. */
static void
report(const Writer *self, TupleTableSlot *row)
{
	if (ItemPointerIsValid(&row->tts_tid))
		self->observer(self->argument, row);
}

void
writer_insert(Writer *self, const Datum *values, const bool *nulls)
{
	MemoryContext caller = begin_write(self, NULL);

	ExecSimpleRelationInsert(self->target, self->estate, fill(self->changed, values, nulls));
	report(self, self->changed);
	MemoryContextSwitchTo(caller);
}

void
writer_update(Writer *self, TupleTableSlot *old, const Datum *values, const bool *nulls)
{
	MemoryContext caller = begin_write(self, old);

	ExecSimpleRelationUpdate(self->target, self->estate, &self->recheck, old,
							 fill(self->changed, values, nulls));
	report(self, self->changed);
	MemoryContextSwitchTo(caller);
}

void
writer_delete(Writer *self, TupleTableSlot *old)
{
	MemoryContext caller = begin_write(self, old);

	ExecSimpleRelationDelete(self->target, self->estate, &self->recheck, old);
	MemoryContextSwitchTo(caller);
}

void
writer_append(Writer *self, const Datum *values, const bool *nulls)
{
	TupleTableSlot **row = &self->pending[self->npending];

	if (!self->can_wait)
	{
		writer_insert(self, values, nulls);
		return;
	}
	if (*row == NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(self->estate->es_query_cxt);

		*row = ExecAllocTableSlot(&self->estate->es_tupleTable, RelationGetDescr(self->table),
								  &TTSOpsHeapTuple);
		MemoryContextSwitchTo(caller);
	}
	self->pending_bytes += ExecFetchSlotHeapTuple(fill(*row, values, nulls), true, NULL)->t_len;
	if (++self->npending == self->max_pending || self->pending_bytes >= MAX_PENDING_BYTES)
		writer_settle(self);
}

void
writer_settle(Writer *self)
{
	MemoryContext caller;

	if (self->npending == 0)
		return;
	caller = begin_write(self, NULL);
	MemoryContextSwitchTo(GetPerTupleMemoryContext(self->estate));
	table_multi_insert(self->table, self->pending, self->npending, self->estate->es_output_cid, 0,
					   NULL);
	MemoryContextSwitchTo(self->estate->es_query_cxt);
	for (int i = 0; self->target->ri_NumIndices > 0 && i < self->npending; i++)
	{
		compat_index_new_row(self->target, self->pending[i], self->estate);
		report(self, self->pending[i]);
		ResetPerTupleExprContext(self->estate);
	}
	self->npending = 0;
	self->pending_bytes = 0;
	MemoryContextSwitchTo(caller);
}

int
writer_count_pending(const Writer *self)
{
	return self->npending;
}
