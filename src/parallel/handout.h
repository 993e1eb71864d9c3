/*
 * handout.h
 *	  A series of items, cut into portions: the first for the worker, and one for each aide.
 *
 * The worker goes through all the items in order.  So it waits for an aide only when it has done
 * its own portion, and whatever an aide has not answered it does itself.
 */
#ifndef STREAMING_HANDOUT_H
#define STREAMING_HANDOUT_H

#include "parallel/aides.h"
#include "parallel/errand.h"

typedef struct Portion
{
	int first;
	int end;
	bool is_out; /* its aide has yet to be heard from */
	Bytes answer;
} Portion;

typedef struct Handout
{
	int nportions;
	Portion *current; /* that of the item last asked for */
	Portion portions[FLEXIBLE_ARRAY_MEMBER];
} Handout;

/* Cuts the items evenly, for the aides that can be had.  Returns NULL if none can. */
extern Handout *handout_make(int parallelism, int nitems);

/* Sends each aide its errand, whose body the function writes. */
extern void handout_send(Handout *handout, int32 object, Ticket edition,
						 void (*describe)(StringInfo errand, const Portion *portion,
										  void *argument),
						 void *argument);

/* What an aide has made of an item.  It has no data if the item is the worker's to do. */
extern Bytes handout_answer(Handout *handout, int item);

/* Waits for any aide whose answer was not needed, so that it is free for the next errand. */
extern void handout_finish(Handout *handout);

#endif
