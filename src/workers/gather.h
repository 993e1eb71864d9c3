/*
 * gather.h
 *	  Choosing the rows of one run from a view's streams.
 */
#ifndef STREAMING_GATHER_H
#define STREAMING_GATHER_H

#include "workers/reader.h"

typedef struct GatherRules
{
	Size bytes;		 /* the run is full with so many */
	Size last_bytes; /* of the run before */
	int first; /* the reader that goes first, or under a small cap one could starve the others */

	/*
	 * Keeps streams and partitions level in event time.  A row that is ahead of the others cannot
	 * be done with in its run, so all state for it would have to be written.
	 */
	bool aligns;
	bool waits; /* for that, even at the price of a smaller run */
} GatherRules;

/* Replaces the gathering's rows.  Returns whether it stopped only because the run is full. */
extern bool gather(Gathering *gathering, Reader **readers, int nreaders, GatherRules rules);

/* The index of the reader that is within a transaction of its source, or -1. */
extern int gather_unfinished(Reader **readers, int nreaders);

#endif
