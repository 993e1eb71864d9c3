/*
 * format.h
 *	  What the decoder asks of each format.
 *
 * A format finds the fields of a message's value and converts them.  Defaults, constraints and
 * metadata columns are the decoder's business.
 */
#ifndef STREAMING_FORMAT_H
#define STREAMING_FORMAT_H

#include "formats/convert.h"

/* The arrays are parallel to the stream's columns. */
typedef struct DecodedRow
{
	Datum *values;
	bool *nulls;
	bool *present; /* all false at first; true once the message has given a value or a null */
	int column;	   /* the one to blame for an error now, or NO_COLUMN */
} DecodedRow;

typedef struct Format
{
	/* The converters are parallel to the stream's columns. */
	void *(*create)(const Stream *stream, Converter **converters);

	/* Runs in the message's memory context.  The value is not a tombstone. */
	void (*decode)(void *state, Bytes value, DecodedRow *row);
} Format;

extern const Format format_json;

#endif
