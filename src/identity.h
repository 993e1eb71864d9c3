/*
 * identity.h
 *	  Running code as another role, under fixed settings.
 */
#ifndef STREAMING_IDENTITY_H
#define STREAMING_IDENTITY_H

#include "nodes/pg_list.h"

/* What to go back to.  After an error, the (sub)transaction's abort goes back by itself. */
typedef struct Identity
{
	Oid user;
	int security;
	int nest_level;
} Identity;

/* Becomes the role, as a restricted operation, under a list of "name=value" settings. */
extern Identity identity_assume(Oid role, List *settings);

/* Becomes the extension's owner, with nothing but pg_catalog in the search path. */
extern Identity identity_assume_keeper(void);

/* Also undoes whatever settings were changed in between. */
extern void identity_restore(Identity previous);

/* This session's values of the settings that can change the result of an expression. */
extern List *identity_capture_settings(void);

#endif
