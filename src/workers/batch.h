/*
 * batch.h
 *	  One micro-batch of a view: its input, its results and its progress, in one transaction.
 */
#ifndef STREAMING_BATCH_H
#define STREAMING_BATCH_H

#include "workers/engine.h"

/* What the view's task knows of one of its streams.  It lasts from batch to batch. */
typedef struct Supply
{
	Oid relid;
	Ticket news;			  /* the last that a batch has seen */
	StreamReport report;	  /* for the batch at hand */
	List *targets;			  /* Bounds to be reached in the current round */
	TimestampTz gained_until; /* the watermark has gained the idle time up to here */
	Ticket doubted;			  /* when a position was seen past the reported end; else 0 */
	bool needs_intake;		  /* its intake must hear that this batch has committed */
} Supply;

typedef struct Batch
{
	Engine *engine;
	Supply *supplies; /* parallel to the plan's streams */
	bool bounded;	  /* stop at the targets, unless that would block an intake */

	/* Set by batch_run(). */
	char *failure;	 /* the view must stop, and the transaction be rolled back */
	bool counts;	 /* it has consumed rows or closed windows */
	bool more;		 /* another batch could go on at once */
	bool reached;	 /* the targets have been reached */
	TimestampTz due; /* if the silence lasts until then, the watermark should gain it */
	char *waiting_for;
	BatchReport report;
} Batch;

/* Call it as the view's owner, under its settings, and with its object lock. */
extern void batch_run(Batch *batch);

/* Why the next window has not closed, in words.  The readers are parallel to the streams. */
extern char *batch_explain_wait(const Engine *engine, Reader **readers, TimestampTz next_close);

extern int64 batch_watermark_delay(const Engine *engine, const Stream *stream);

#endif
