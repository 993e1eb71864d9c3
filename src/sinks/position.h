/*
 * position.h
 *	  A sink's position as text, for a target to keep.
 */
#ifndef STREAMING_POSITION_H
#define STREAMING_POSITION_H

#include "catalog/progress.h"
#include "sinks/sink.h"

/* From the sink's counters and its Positions. */
extern char *position_format(const Sink *sink, const Counters *counters, List *positions);

/*
 * Moves the catalog up to a position, if it is behind.  Returns NULL, or why the sink must stop:
 * the position is not one of its own, or the source no longer has the rows that led there.
 */
extern char *position_adopt(const Sink *sink, const char *text);

/* Has the catalog counted batches that came after this position? */
extern bool position_is_outrun(const Sink *sink, const char *text);

#endif
