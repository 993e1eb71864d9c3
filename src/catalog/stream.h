/*
 * stream.h
 *	  The definition of a stream, as read from its foreign table.
 */
#ifndef STREAMING_STREAM_H
#define STREAMING_STREAM_H

#include "access/tupdesc.h"
#include "datatype/timestamp.h"
#include "nodes/primnodes.h"

/* The foreign server, and the wrapper, of every stream. */
#define STREAM_SERVER "streaming"

typedef enum SourceKind
{
	SOURCE_PUSH,
	SOURCE_KAFKA,
	SOURCE_RATE
} SourceKind;

/* What a number means when it is read into a timestamp. */
typedef enum EpochUnit
{
	EPOCH_UNSTATED,
	EPOCH_SECONDS,
	EPOCH_MILLISECONDS,
	EPOCH_MICROSECONDS,
	EPOCH_NANOSECONDS
} EpochUnit;

/* Which property of a message fills a column, if no field of its value does. */
typedef enum Metadata
{
	METADATA_NONE,
	METADATA_KEY,
	METADATA_TOPIC,
	METADATA_PARTITION,
	METADATA_OFFSET,
	METADATA_TIMESTAMP,
	METADATA_HEADERS,
	METADATA_ARRIVAL
} Metadata;

typedef enum ErrorPolicy
{
	POLICY_SKIP,
	POLICY_STOP
} ErrorPolicy;

typedef struct StreamColumn
{
	AttrNumber attnum; /* in the foreign table, where dropped columns count */
	bool not_null;
	Expr *default_value; /* unplanned; NULL if there is none */
	char *path;			 /* such as "geo.city"; NULL to go by the column's name */
	Metadata metadata;
	EpochUnit epoch_unit; /* the column's own, or else the stream's */
} StreamColumn;

/* Durations are in microseconds. */
typedef struct Stream
{
	Oid relid;
	Oid owner;
	char *name;
	TupleDesc desc;		   /* the columns that have not been dropped */
	StreamColumn *columns; /* parallel to desc */
	char *time_zone;	   /* of times that state none */
	ErrorPolicy on_error;
} Stream;

#endif
