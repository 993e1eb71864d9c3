/*
 * link.h
 *	  A TCP connection that never blocks its worker.
 */
#ifndef STREAMING_SOCKET_LINK_H
#define STREAMING_SOCKET_LINK_H

#include "formats/records.h"

typedef struct Link Link;

typedef enum LinkState
{
	LINK_CONNECTING,
	LINK_OPEN,
	LINK_CLOSED,
	LINK_FAILED
} LinkState;

/* Begins to connect.  It is closed with the current memory context.  News wakes the worker. */
extern Link *link_open(const char *host, int port);

extern LinkState link_state(Link *link);

/* Why it has failed. */
extern const char *link_error(const Link *link);

/* Has anything happened since this was last asked? */
extern bool link_has_news(Link *link);

/*
 * For a ByteSource.  A link that has failed would block, so that no broken line is taken as whole.
 */
extern ssize_t link_read(void *argument, char *buffer, size_t size);

#endif
