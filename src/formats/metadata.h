/*
 * metadata.h
 *	  Fills columns from the properties of a message: its key, offset, headers and so on.
 */
#ifndef STREAMING_METADATA_H
#define STREAMING_METADATA_H

#include "formats/convert.h"

/* As the column option spells it. */
extern const char *metadata_name(Metadata metadata);

/* Refuses, with a hint, a column whose type does not suit the property. */
extern void metadata_check(Metadata metadata, const char *column, const Converter *converter);

/* Returns false if the message lacks the property. */
extern bool metadata_read(Metadata metadata, const Message *message, Converter *converter,
						  Datum *value);

#endif
