/*
 * excerpt.c
 *	  Has the stock grammar parse part of a text, without moving a byte of it.
 */
#include "postgres.h"

#include "mb/pg_wchar.h"
#include "parser/parser.h"

#include "syntax/internal.h"

static void translate_error_position(void *arg);

Excerpt
excerpt_make(const char *text, int start, int end, const char *prefix, const char *suffix)
{
	Size suffix_size = strlen(suffix) + 1;
	Excerpt excerpt = {.text = text, .disguise = palloc(end + suffix_size)};

	excerpt_mask(&excerpt, 0, start, prefix);
	memcpy(excerpt.disguise + start, text + start, end - start);
	memcpy(excerpt.disguise + end, suffix, suffix_size);
	return excerpt;
}

void
excerpt_mask(Excerpt *excerpt, int start, int end, const char *stand_in)
{
	int length = (int) strlen(stand_in);

	if (length > end - start)
		elog(ERROR, "no room for \"%s\" at offset %d", stand_in, start);

	memcpy(excerpt->disguise + start, stand_in, length);
	memset(excerpt->disguise + start + length, ' ', end - start - length);
}

List *
excerpt_parse(Excerpt *excerpt)
{
	ErrorContextCallback callback = {
		.previous = error_context_stack,
		.callback = translate_error_position,
		.arg = excerpt,
	};
	List *statements;

	error_context_stack = &callback;
	statements = raw_parser(excerpt->disguise, RAW_PARSE_DEFAULT);
	error_context_stack = callback.previous;

	/* It is as long as all the text before it, which adds up over a long script. */
	pfree(excerpt->disguise);
	excerpt->disguise = NULL;

	return statements;
}

Node *
excerpt_parse_one(Excerpt *excerpt)
{
	List *statements = excerpt_parse(excerpt);

	Assert(list_length(statements) == 1);
	return linitial_node(RawStmt, statements)->stmt;
}

/* Error positions count characters, and a masked multibyte character has become several. */
static void
translate_error_position(void *arg)
{
	const Excerpt *excerpt = arg;
	int position = geterrposition();
	int offset;

	if (position <= 0)
		return;

	offset = pg_mbcharcliplen(excerpt->disguise, (int) strlen(excerpt->disguise), position - 1);
	errposition(pg_mbstrlen_with_len(excerpt->text, offset) + 1);
}
