/*
 * times.h
 *	  Reads dates and timestamps from ISO 8601 text and from epoch numbers.
 *
 * The type is always date, timestamp or timestamptz.
 */
#ifndef STREAMING_TIMES_H
#define STREAMING_TIMES_H

#include "pgtime.h"

#include "formats/decimal.h"

/* The zone of times that state none. */
typedef struct DefaultZone
{
	pg_tz *zone;
	bool is_fixed;
	long offset; /* if it is fixed: seconds east of Greenwich */
} DefaultZone;

extern DefaultZone times_default_zone(const char *name);

/*
 * Reads the usual forms of ISO 8601, giving just what the type's input function would without a
 * typmod.  Returns false for anything else, valid or not.
 */
extern bool times_from_iso(Bytes text, Oid type, const DefaultZone *zone, Datum *result);

/* Returns false if the number is out of range.  The unit must be stated. */
extern bool times_from_epoch(const Decimal *number, EpochUnit unit, Oid type,
							 const DefaultZone *zone, Datum *result);

/* A date or a timestamp is what the zone's clocks read.  Returns false if it is out of range. */
extern bool times_from_instant(TimestampTz instant, Oid type, const DefaultZone *zone,
							   Datum *result);

#endif
