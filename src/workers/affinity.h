/*
 * affinity.h
 *	  Keeping a worker's threads on one processor for a while.
 */
#ifndef STREAMING_AFFINITY_H
#define STREAMING_AFFINITY_H

/* Confines all threads of this process to the processor that it is on.  Failure is harmless. */
extern void affinity_gather(void);

/* Undoes that, if it is in force. */
extern void affinity_release(void);

#endif
