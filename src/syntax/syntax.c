/*
 * syntax.c
 *	  The setting that chooses between native syntax and a hint.
 */
#include "postgres.h"

#include "utils/guc.h"

#include "syntax/internal.h"

static bool native_syntax = false;

void
syntax_init(void)
{
	const char *problem;

	DefineCustomBoolVariable("streaming.native_syntax",
							 "Accepts CREATE STREAM and the related statements as typed.",
							 "This redirects one call in the server's memory. "
							 "When off, run them through streaming.execute().",
							 &native_syntax, false, PGC_POSTMASTER, 0, NULL, NULL, NULL);

	if (!native_syntax)
	{
		hint_install("Run this statement as SELECT streaming.execute($$...$$), or set "
					 "streaming.native_syntax to on and restart the server.");
		return;
	}

	problem = redirect_install();
	if (problem != NULL)
	{
		ereport(LOG, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("streaming.native_syntax has no effect: %s", problem));
		hint_install("Run this statement as SELECT streaming.execute($$...$$). "
					 "The server log says why streaming.native_syntax has no effect.");
	}
}
