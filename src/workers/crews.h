/*
 * crews.h
 *	  Which objects are served by the same worker.
 */
#ifndef STREAMING_CREWS_H
#define STREAMING_CREWS_H

#include "nodes/pg_list.h"

/*
 * Divides running Objects, oldest first, into crews: lists of Objects, of which the first leads.
 * Call it in a transaction.
 */
extern List *crews_form(List *running);

#endif
