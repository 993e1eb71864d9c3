/*
 * engine.h
 *	  A view made ready to run, and the running of rows through it.
 */
#ifndef STREAMING_ENGINE_H
#define STREAMING_ENGINE_H

#include "operators/pipeline.h"
#include "sources/changelog.h"
#include "workers/reader.h"

/* A little more than a turn of a Kafka stream's intake stages, with the default settings. */
#define MAX_RUN_BYTES (INT64CONST(18) * 1024 * 1024)

typedef struct Engine
{
	View *view;
	ViewPlan *plan;
	Pipeline *pipeline;
	ChunkCodec **codecs;		 /* parallel to the plan's streams */
	Stream *output;				 /* the view, as its readers see it */
	ChangeWriter *changes;		 /* of the batch at hand; NULL if nobody reads them */
	struct Spreading *spreading; /* NULL unless it uses aides */
	int64 run_bytes;			 /* how much input is thought to fit in one run */
	int64 last_run_bytes;
} Engine;

/* What the runs of one batch have done. */
typedef struct Outcome
{
	int64 rows_out;
	int64 late_rows;
	int64 state_rows; /* the change in their number */
	TimestampTz next_close;
	TimestampTz next_alarm;
	bool overflowed; /* a run has ended early for want of memory */
} Outcome;

/*
 * Plans and compiles a view, in the current memory context.  This and engine_run() must be called
 * as the view's owner and under its settings.
 */
extern Engine *engine_build(View *view);

/* Has the runs of this batch log their changes, or with NULL, not. */
extern void engine_log_changes(Engine *engine, ChangeWriter *changes);

/*
 * Runs rows through the view, judging them by the first watermark and closing windows up to the
 * second.  Rows that are late or raise an error are recorded as dead letters.
 *
 * Under on_error = 'stop', it returns why it has stopped, and the transaction must be rolled back.
 * Otherwise it returns NULL.
 */
extern char *engine_run(Engine *engine, InputRow *rows, int nrows, TimestampTz watermark,
						TimestampTz closing, Outcome *outcome);

#endif
