/*
 * hint.c
 *	  Tells whoever types one of our statements, without native syntax, how to run it.
 *
 * None of our code runs between the arrival of a query and the grammar's complaint, so the only
 * chance is emit_log_hook, which comes just before the error goes to the log and to the client.  It
 * is skipped for errors that are caught, or that log_min_messages keeps from the log.  Those go
 * without the hint, which is better than changing what the server logs.
 */
#include "postgres.h"

#include "mb/pg_wchar.h"
#include "tcop/tcopprot.h"

#include "syntax/internal.h"

static emit_log_hook_type next_emit_log_hook;
static const char *hint_text;

static void add_hint(ErrorData *error);
static bool stopped_at_our_noun(const char *text, int position);

void
hint_install(const char *hint)
{
	hint_text = hint;
	next_emit_log_hook = emit_log_hook;
	emit_log_hook = add_hint;
}

static void
add_hint(ErrorData *error)
{
	/* The hook runs in the error's own memory context. */
	if (error->elevel == ERROR && error->sqlerrcode == ERRCODE_SYNTAX_ERROR &&
		error->hint == NULL &&
		(stopped_at_our_noun(debug_query_string, error->cursorpos) ||
		 stopped_at_our_noun(error->internalquery, error->internalpos)))
		error->hint = pstrdup(hint_text);

	if (next_emit_log_hook != NULL)
		next_emit_log_hook(error);
}

static bool
stopped_at_our_noun(const char *text, int position)
{
	int offset;

	if (text == NULL || position <= 1)
		return false;

	offset = pg_mbcharcliplen(text, (int) strlen(text), position - 1);
	return glance_points_at_noun(text, offset);
}
