/*
 * json_shape.h
 *	  Recognizing a message that differs from an earlier one only in its values.
 */
#ifndef STREAMING_JSON_SHAPE_H
#define STREAMING_JSON_SHAPE_H

#include "formats/json_scanner.h"

#define SHAPE_MAX_MEMBERS 64
#define SHAPE_MAX_TEXT 2048

/* What comes before one value: punctuation, white space and its key. */
typedef struct ShapeGap
{
	uint32 length;
	uint32 key_start;
	uint32 key_length;
} ShapeGap;

typedef struct JsonShape
{
	int nmembers; /* 0 if there is no shape */
	ShapeGap gaps[SHAPE_MAX_MEMBERS];
	uint32 tail_length;
	char text[SHAPE_MAX_TEXT]; /* the gaps, and then what follows the last value */
} JsonShape;

/* Takes the shape of a scanned object that has no escapes; or none, if it is large or nested. */
extern void json_shape_learn(JsonShape *shape, const JsonNode *object);

/*
 * Returns whether a text has the shape, and if so gives the nodes that the scanner would.  The text
 * must be terminated and padded as for the scanner, and there must be room for the nodes.
 */
extern bool json_shape_match(const JsonShape *shape, const char *text, size_t length,
							 JsonNode *nodes);

#endif
