/*
 * fields.h
 *	  Which field of a message fills which column.
 *
 * A map holds the names that are wanted from one object.  A format offers it the names that the
 * object has, each with a number of its own choosing, and then reads off which were taken.
 */
#ifndef STREAMING_FIELDS_H
#define STREAMING_FIELDS_H

#include "formats/decoder.h"

#define FIELD_ABSENT (-1)
#define FIELD_BUCKETS 128

typedef struct Field
{
	Bytes name;				   /* in UTF-8 */
	int source;				   /* the number that came with the best offer, or FIELD_ABSENT */
	bool exact;				   /* that offer matched in letter case too */
	List *columns;			   /* the indexes of the columns that take this field */
	struct FieldMap *children; /* what is wanted from inside it, or NULL */
	struct Field *next;		   /* in the map */
	struct Field *same_bucket;
} Field;

typedef struct FieldMap
{
	Field *first;
	Field *buckets[FIELD_BUCKETS];
} FieldMap;

/* The field that stands for the whole message, with all that the columns want beneath it. */
extern Field *fields_of_stream(const Stream *stream);

/* The attributes of a composite type, as columns. */
extern FieldMap *fields_of_composite(TupleDesc desc);

/* The names in a "path" option, outermost first; NIL for the whole message. */
extern List *fields_parse_path(const char *path);

extern void fields_offer_ignoring_case(Field *bucket, Bytes name, int source);

/* Forgets the offers made so far. */
static inline void
fields_begin(FieldMap *map)
{
	for (Field *field = map->first; field; field = field->next)
	{
		field->source = FIELD_ABSENT;
		field->exact = false;
	}
}

/* Blind to letter case, and cheap: most names differ in length or at one of their ends. */
static inline unsigned
fields_bucket(Bytes name)
{
	const unsigned char *s = (const unsigned char *) name.data;
	size_t n = name.length;

	if (n == 0)
		return 0;
	return (n * 11 + (s[0] | 0x20) * 37 + (s[n / 2] | 0x20) * 5 + (s[n - 1] | 0x20)) %
		   FIELD_BUCKETS;
}

/* For short names, two overlapping comparisons of fixed size are much cheaper than a call. */
static inline bool
fields_equal(Bytes a, Bytes b)
{
	size_t n = a.length;

	if (n != b.length)
		return false;
	if (n > 16 || n == 0)
		return memcmp(a.data, b.data, n) == 0;
	if (n >= 8)
		return memcmp(a.data, b.data, 8) == 0 && memcmp(a.data + n - 8, b.data + n - 8, 8) == 0;
	if (n >= 4)
		return memcmp(a.data, b.data, 4) == 0 && memcmp(a.data + n - 4, b.data + n - 4, 4) == 0;
	return a.data[0] == b.data[0] && a.data[n / 2] == b.data[n / 2] &&
		   a.data[n - 1] == b.data[n - 1];
}

/*
 * An exact match beats one that ignores case; among equals the last wins.  A name serves only one
 * field, so that with columns "t" and "T" neither ever stands in for the other.
 */
static inline void
fields_offer(FieldMap *map, Bytes name, int source)
{
	Field *bucket = map->buckets[fields_bucket(name)];

	for (Field *field = bucket; field; field = field->same_bucket)
	{
		if (fields_equal(field->name, name))
		{
			field->source = source;
			field->exact = true;
			return;
		}
	}
	if (bucket)
		fields_offer_ignoring_case(bucket, name, source);
}

#endif
