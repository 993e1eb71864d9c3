/*
 * segments.c
 *	  The unlogged tables in which a Kafka stream's chunks wait for its views.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/heapam.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/index.h"
#include "storage/bufmgr.h"
#include "storage/lmgr.h"
#include "storage/smgr.h"
#include "utils/fmgroids.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "catalog/seal.h"
#include "catalog/tables.h"
#include "staging/segments.h"

#define CHUNKS_PER_READ 32

enum
{
	COLUMN_FEED,
	COLUMN_FIRST_OFFSET,
	COLUMN_NEXT_OFFSET,
	COLUMN_SLOT,
	COLUMN_CHUNK,
	NCOLUMNS
};

struct SegmentWriter
{
	Relation table;
	Relation index;
	IndexInfo *index_info;
	BlockNumber nblocks;
};

static char *
segment_name(const Object *stream, int segment)
{
	return psprintf("staging_%d_%d", stream->id, segment);
}

static Oid
segment_relid(const Object *stream, int segment, bool missing_ok)
{
	return catalog_relation(segment_name(stream, segment), missing_ok);
}

static Oid
segment_index(Relation table)
{
	return linitial_oid(RelationGetIndexList(table));
}

/*
 * As members of the extension they are left out of dumps.  That matters, because pg_dump's lock
 * would keep us from emptying them for as long as it runs.
 */
void
segments_create(const Stream *stream)
{
	for (int segment = 0; segment < STAGING_SEGMENTS; segment++)
	{
		char *name = segment_name(stream->object, segment);

		if (OidIsValid(catalog_relation(name, true)))
			continue;
		catalog_execute(psprintf(
			"CREATE UNLOGGED TABLE streaming.%1$s "
			"(feed bigint, first_offset bigint, next_offset bigint, slot integer, chunk bytea) "
			"WITH (autovacuum_enabled = off, toast.autovacuum_enabled = off, "
			"toast_tuple_target = %2$d);"
			"ALTER TABLE streaming.%1$s ALTER chunk SET STORAGE EXTERNAL;"
			"CREATE INDEX ON streaming.%1$s (feed, slot, next_offset);"
			"ALTER EXTENSION streaming ADD TABLE streaming.%1$s",
			name, (int) MaxHeapTupleSize));
		seal_relation(catalog_relation(name, false));
	}
}

void
segments_drop(const Object *stream)
{
	for (int segment = 0; segment < STAGING_SEGMENTS; segment++)
		if (OidIsValid(segment_relid(stream, segment, true)))
			catalog_execute(psprintf("ALTER EXTENSION streaming DROP TABLE streaming.%1$s;"
									 "DROP TABLE streaming.%1$s",
									 segment_name(stream, segment)));
}

void
segments_truncate(const Object *stream)
{
	for (int segment = 0; segment < STAGING_SEGMENTS; segment++)
		if (OidIsValid(segment_relid(stream, segment, true)))
			catalog_execute(psprintf("TRUNCATE streaming.%s", segment_name(stream, segment)));
}

static BlockNumber
toast_blocks(Relation table)
{
	Relation toast = table_open(table->rd_rel->reltoastrelid, AccessShareLock);
	BlockNumber blocks = RelationGetNumberOfBlocks(toast);

	table_close(toast, AccessShareLock);
	return blocks;
}

bool
segment_empty(const Stream *stream, int segment)
{
	Oid relid = segment_relid(stream->object, segment, false);
	Relation table = table_open(relid, RowExclusiveLock);
	bool is_empty = RelationGetNumberOfBlocks(table) == 0;

	table_close(table, NoLock);
	if (is_empty)
		return true;
	if (!ConditionalLockRelationOid(relid, AccessExclusiveLock))
		return false;
	catalog_execute(psprintf("TRUNCATE streaming.%s", segment_name(stream->object, segment)));
	return true;
}

static void
wipe_pages(Relation table)
{
	BlockNumber blocks = RelationGetNumberOfBlocks(table);

	for (BlockNumber block = 0; block < blocks; block++)
	{
		Buffer buffer = ReadBufferExtended(table, MAIN_FORKNUM, block, RBM_ZERO_AND_LOCK, NULL);

		PageInit(BufferGetPage(buffer), BLCKSZ, 0);
		MarkBufferDirty(buffer);
		UnlockReleaseBuffer(buffer);
	}
}

/*
 * Growing a file costs about as much as decoding what goes into it, so the pages are kept.  Like
 * TRUNCATE this ignores snapshots, and needs the same lock.  It cannot be rolled back, but after an
 * error the intake starts over and truncates; until then, the old index leads to empty pages.
 *
 * A visibility map means that vacuum has been here, and would go on vouching for the pages.
 */
bool
segment_recycle(const Stream *stream, int segment, int64 size)
{
	Oid relid = segment_relid(stream->object, segment, false);
	Relation table;
	bool is_plain;

	if (!ConditionalLockRelationOid(relid, AccessExclusiveLock))
		return false;
	table = table_open(relid, NoLock);
	is_plain = toast_blocks(table) == 0 &&
			   !smgrexists(RelationGetSmgr(table), VISIBILITYMAP_FORKNUM) &&
			   (int64) RelationGetNumberOfBlocks(table) * BLCKSZ <= size;
	if (is_plain)
		wipe_pages(table);
	table_close(table, NoLock);
	if (!is_plain)
		return segment_empty(stream, segment);
	catalog_execute(psprintf("REINDEX TABLE streaming.%s", segment_name(stream->object, segment)));
	return true;
}

SegmentWriter *
segment_open(const Stream *stream, int segment, bool is_empty)
{
	SegmentWriter *writer = palloc(sizeof(SegmentWriter));

	writer->table = table_open(segment_relid(stream->object, segment, false), RowExclusiveLock);
	writer->index = index_open(segment_index(writer->table), RowExclusiveLock);
	writer->index_info = BuildIndexInfo(writer->index);
	writer->nblocks = RelationGetNumberOfBlocks(writer->table);

	/*
	 * Should the server forget which block we are at, we go on from the last, and so rotate early.
	 */
	if (writer->nblocks > 0 &&
		(is_empty || !BlockNumberIsValid(RelationGetTargetBlock(writer->table))))
		RelationSetTargetBlock(writer->table, is_empty ? 0 : writer->nblocks - 1);
	return writer;
}

/* Left to itself, heap_insert() would go from a full page to the end of the file. */
static void
aim_at_room(SegmentWriter *writer, Size size)
{
	BlockNumber block = RelationGetTargetBlock(writer->table);
	Buffer buffer;

	if (!BlockNumberIsValid(block) || block + 1 >= writer->nblocks)
		return;
	buffer = ReadBuffer(writer->table, block);
	LockBuffer(buffer, BUFFER_LOCK_SHARE);
	if (PageGetHeapFreeSpace(BufferGetPage(buffer)) < MAXALIGN(size))
		RelationSetTargetBlock(writer->table, block + 1);
	UnlockReleaseBuffer(buffer);
}

void
segment_append(SegmentWriter *writer, Ticket feed, int slot, int64 first_offset, int64 next_offset,
			   Datum packed)
{
	Datum values[] = {Int64GetDatum(feed), Int64GetDatum(first_offset), Int64GetDatum(next_offset),
					  Int32GetDatum(slot), packed};
	Datum key[] = {values[COLUMN_FEED], values[COLUMN_SLOT], values[COLUMN_NEXT_OFFSET]};
	bool nulls[NCOLUMNS] = {0};
	HeapTuple tuple = heap_form_tuple(RelationGetDescr(writer->table), values, nulls);

	aim_at_room(writer, tuple->t_len);
	heap_insert(writer->table, tuple, GetCurrentCommandId(true), HEAP_INSERT_SKIP_FSM, NULL);
	index_insert(writer->index, key, nulls, &tuple->t_self, writer->table, UNIQUE_CHECK_NO, false,
				 writer->index_info);
	heap_freetuple(tuple);
}

int64
segment_close(SegmentWriter *writer)
{
	BlockNumber block = RelationGetTargetBlock(writer->table);
	int64 blocks = BlockNumberIsValid(block) ? block + 1 : RelationGetNumberOfBlocks(writer->table);

	blocks += (int64) RelationGetNumberOfBlocks(writer->index) + toast_blocks(writer->table);
	index_close(writer->index, NoLock);
	table_close(writer->table, NoLock);
	return blocks * BLCKSZ;
}

const StagedRange *
segments_range_for(const PartitionReport *partition, int64 offset)
{
	const StagedRange *best = NULL;

	for (int feed = 0; feed < MAX_FEEDS; feed++)
	{
		const StagedRange *range = &partition->staged[feed];

		if (range->feed != 0 && range->low <= offset && offset < range->next &&
			(best == NULL || range->next > best->next))
			best = range;
	}
	return best;
}

/*
 * The upper bound is what makes an old report safe.  If the segment has been emptied and filled
 * again, all that this feed has put there since lies beyond it.
 */
static List *
read_segment(const Stream *stream, Relation table, Ticket feed, int slot, int64 offset, int64 end)
{
	Snapshot snapshot = RegisterSnapshot(catalog_latest_snapshot(table));
	Relation index = index_open(segment_index(table), AccessShareLock);
	ScanKeyData keys[4];
	SysScanDesc scan;
	HeapTuple tuple;
	List *chunks = NIL;
	Size bytes = 0;

	ScanKeyInit(&keys[0], COLUMN_FEED + 1, BTEqualStrategyNumber, F_INT8EQ, Int64GetDatum(feed));
	ScanKeyInit(&keys[1], COLUMN_SLOT + 1, BTEqualStrategyNumber, F_INT4EQ, Int32GetDatum(slot));
	ScanKeyInit(&keys[2], COLUMN_NEXT_OFFSET + 1, BTGreaterStrategyNumber, F_INT8GT,
				Int64GetDatum(offset));
	ScanKeyInit(&keys[3], COLUMN_NEXT_OFFSET + 1, BTLessEqualStrategyNumber, F_INT8LE,
				Int64GetDatum(end));
	scan = systable_beginscan_ordered(table, index, snapshot, lengthof(keys), keys);
	while (bytes < CHUNKS_PER_READ * SEGMENT_CHUNK_SIZE &&
		   (tuple = systable_getnext_ordered(scan, ForwardScanDirection)) != NULL)
	{
		Datum values[NCOLUMNS];
		bool nulls[NCOLUMNS];
		Chunk *chunk;

		heap_deform_tuple(tuple, RelationGetDescr(table), values, nulls);
		chunk = chunk_open(stream, values[COLUMN_CHUNK], DatumGetInt64(values[COLUMN_FIRST_OFFSET]),
						   DatumGetInt64(values[COLUMN_NEXT_OFFSET]));
		chunks = lappend(chunks, chunk);
		bytes += chunk->end - chunk->entries;
	}
	systable_endscan_ordered(scan);
	index_close(index, AccessShareLock);
	UnregisterSnapshot(snapshot);
	return chunks;
}

int
segments_holding(const StagedRange *range, int64 offset)
{
	const int64 *ends = range->segment_end;
	int segment = -1;

	for (int i = 0; i < STAGING_SEGMENTS; i++)
		if (ends[i] > offset && (segment < 0 || ends[i] < ends[segment]))
			segment = i;
	return segment;
}

List *
segments_read(const Stream *stream, const StagedRange *range, int slot, int64 offset)
{
	int segment = segments_holding(range, offset);
	Relation table;
	List *chunks;

	/* The offsets after the last row are transaction markers, tombstones and the like. */
	if (segment < 0)
	{
		Chunk *gap = palloc0(sizeof(Chunk));

		gap->first_offset = offset;
		gap->next_offset = range->next;
		return list_make1(gap);
	}

	/* The lock is dropped at once, so that no reader keeps a segment from being emptied. */
	table = table_open(segment_relid(stream->object, segment, false), AccessShareLock);
	chunks = read_segment(stream, table, range->feed, slot, offset, range->segment_end[segment]);
	table_close(table, AccessShareLock);
	return chunks;
}
