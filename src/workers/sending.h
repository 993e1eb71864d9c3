/*
 * sending.h
 *	  When a sink that has the option "sender" tells its readers its watermark.
 */
#ifndef STREAMING_SENDING_H
#define STREAMING_SENDING_H

#include "sinks/sink.h"
#include "workers/reader.h"

/* It lasts while the target is open. */
typedef struct Sending
{
	TimestampTz watermark; /* of the source */
	SenderNote last;	   /* has no sender until one has been sent */
	Ticket settled;		   /* all notes but one that is under way had committed by then */
	TimestampTz due;	   /* when to see whether the source is idle */
} Sending;

/* Call this once the target has opened, and the next after each of its commits. */
extern void sending_begin(Sending *sending, const Sink *sink);
extern void sending_settle(Sending *sending);

/*
 * Adds a note to the run that the reader has taken, if one is called for.  Returns whether it did.
 */
extern bool sending_conclude_run(Sending *sending, Sink *sink, Reader *reader);

/* Now and then has the source report anew, and returns true: the sink should run.  Else it lowers
 * *due to when that will be. */
extern bool sending_is_due(Sending *sending, const Sink *sink, TimestampTz *due);

#endif
