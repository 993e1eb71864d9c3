/*
 * ceiling.h
 *	  The greatest key in a table whose keys begin with a time.
 *
 * The groups of a new window, sought in the order of the index, are each above it, and so need no
 * search at all.
 */
#ifndef STREAMING_CEILING_H
#define STREAMING_CEILING_H

#include "utils/relcache.h"

#include "state/hot_keys.h"

/* It starts zeroed. */
typedef struct Ceiling
{
	bool is_known;
	int nquestions; /* until then */
	IndexKey key;
} Ceiling;

/* May say no when the answer is yes. */
extern bool ceiling_is_below(Ceiling *ceiling, IndexKey key, Relation table, Relation index);

/* Call this for each row that is written once it is known. */
extern void ceiling_raise(Ceiling *ceiling, IndexKey key);

#endif
