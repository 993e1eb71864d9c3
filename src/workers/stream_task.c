/*
 * stream_task.c
 *	  Running a stream's intake, and publishing what it has committed.
 */
#include "postgres.h"

#include "access/xact.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "failure_point.h"
#include "monitor/sampler.h"
#include "sources/source.h"
#include "workers/task.h"

typedef struct StreamTask
{
	Intake intake;
	MemoryContext definition;
	Sampler sampler;
	Ticket served; /* the last question that the intake has been told of */
} StreamTask;

static void
load_definition(Task *task, StreamTask *self)
{
	MemoryContext definition =
		AllocSetContextCreate(task->memory, "stream definition", ALLOCSET_SMALL_SIZES);

	task->stale = false;
	MemoryContextSwitchTo(definition);
	task->relations = list_make1_oid(task->relid);
	self->intake.stream = stream_load(task->relid);
	self->intake.redefined = true;
	MemoryContextSwitchTo(task->turn_memory);
	if (self->definition)
		MemoryContextDelete(self->definition);
	self->definition = definition;
}

static bool
differs(const StreamReport *a, const StreamReport *b)
{
	return a->npartitions != b->npartitions || a->quiet_since != b->quiet_since ||
		   a->throttled != b->throttled ||
		   (a->npartitions > 0 &&
			memcmp(a->partitions, b->partitions, sizeof(PartitionReport) * a->npartitions) != 0);
}

static void
prepare_to_publish(const Task *task)
{
	Card *card = board_lock(task->relid);

	card->report_is_behind = true;
	board_unlock(card);
}

/* Readers are woken only for news, so that an idle stream costs them nothing. */
static void
publish(const Task *task, const Intake *intake, bool is_news)
{
	Card *card = board_lock(task->relid);
	StreamReport previous = board_read_report(card);

	is_news |= differs(&previous, &intake->report) ||
			   (previous.as_of < card->asked && previous.as_of != intake->report.as_of);
	board_write_report(card, &intake->report);
	card->report_is_behind = false;
	card->health = intake->obstacle[0] ? HEALTH_RETRYING : intake->health;
	board_set_text(card->error, intake->obstacle[0] ? intake->obstacle : intake->error);
	board_answer(card, intake->report.as_of);
	if (is_news)
		board_announce(card);
	else
		board_unlock(card);
}

static bool
has_work(Task *task, StreamTask *self)
{
	Intake *intake = &self->intake;
	Card *card = board_lock(task->relid);

	intake->pokes |= card->pokes | (task->reassigned ? POKE_INPUT | POKE_READERS : 0);
	intake->asked = card->asked;
	card->pokes = 0;
	board_unlock(card);
	task->reassigned = false;

	/* The poll comes first, since it is also what empties the source's queues. */
	return (intake->state && source_of(intake->stream)->poll &&
			source_of(intake->stream)->poll(intake)) ||
		   intake->pokes != 0 || intake->asked > self->served ||
		   intake->due <= GetCurrentTimestamp();
}

static void
stream_turn(Task *task)
{
	StreamTask *self = task->state;
	Intake *intake;
	Object *object;
	bool is_news;

	if (self == NULL)
	{
		task->state = self = MemoryContextAllocZero(task->memory, sizeof(StreamTask));
		self->intake.memory = task->memory;
		self->intake.report.quiet_since = DT_NOEND;
		task->stale = task->reassigned = true;
	}
	intake = &self->intake;
	task->due = intake->due;
	if (!has_work(task, self))
		return;
	intake->due = 0;
	if ((object = task_begin(task)) == NULL)
		return;
	if (task->stale)
		load_definition(task, self);

	intake->due = DT_NOEND;
	sampler_begin(&self->sampler, intake->stream);
	source_of(intake->stream)->work(intake);
	sampler_measure(&self->sampler, intake);
	intake->report.arrived = shared_ticket();
	if (intake->failure)
		task_fail(object, intake->failure);
	is_news = (intake->pokes & (POKE_INPUT | POKE_CLOCK)) || intake->durable;
	prepare_to_publish(task);
	FAILURE_POINT("intake-before-commit");
	task_commit(task, intake->durable || intake->failure);
	FAILURE_POINT("intake-after-commit");
	sampler_publish(&self->sampler, task->relid);
	publish(task, intake, is_news);

	self->served = intake->asked;
	intake->pokes = 0;
	intake->redefined = intake->durable = false;
	intake->failure = NULL;

	/*
	 * Look again before the worker sleeps: a source only signals once its queue has been emptied.
	 */
	task->due = 0;
}

static void
stream_stop(Task *task)
{
	Intake *intake = &((StreamTask *) task->state)->intake;

	if (intake->state && source_of(intake->stream)->stop)
		source_of(intake->stream)->stop(intake);
}

const TaskMethods stream_task = {stream_turn, stream_stop};
