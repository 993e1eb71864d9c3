/*
 * glance.c
 *	  Spots the opening words of our statements without the lexer.
 *
 * The lexer is too dear to run twice over every query, and it can raise errors, which rules it out
 * while one is being reported.
 */
#include "postgres.h"

#include <ctype.h>

#include "parser/scansup.h"

#include "syntax/internal.h"

/*
 * As quoting is ignored, comments can seem to overlap, and be skipped many times over.  A search
 * gives up once it has skipped this many times the length of its text, and so stays linear.
 */
#define MAX_PASSES 4

static bool may_begin_statement(const char *text, const char *at);
static bool accept_verb(const char **cursor);
static bool accept_noun(const char **cursor);
static bool accept_word(const char **cursor, const char *word);
static bool is_word_byte(char byte);
static const char *skip_blanks(const char *text);

bool
glance_begins_statement(const char *text)
{
	return accept_verb(&text) && accept_noun(&text);
}

/* With native syntax on, this is all that an ordinary query pays. */
bool
glance_may_hold_statement(const char *text)
{
	int64 budget = MAX_PASSES * (int64) strlen(text);

	for (const char *from = text;; from++)
	{
		const char *cursor = skip_blanks(from);

		if (accept_verb(&cursor) && accept_noun(&cursor))
			return true;

		budget -= cursor - from;
		if (budget < 0)
			return true;

		from = strchr(from, ';');
		if (from == NULL)
			return false;
	}
}

bool
glance_points_at_noun(const char *text, int offset)
{
	const char *noun = text + offset;
	const char *cursor = noun;
	int64 budget = MAX_PASSES * (int64) strlen(text);

	if (!accept_noun(&cursor))
		return false;

	for (int i = offset; i >= 0 && budget >= 0; i--)
	{
		const char *from = text + i;

		if (!may_begin_statement(text, from))
			continue;

		cursor = skip_blanks(from);
		if (accept_verb(&cursor) && cursor == noun)
			return true;
		budget -= cursor - from;
	}
	return false;
}

/*
 * Errors in a function's body are reported against the CREATE FUNCTION or DO around it, so a
 * statement can also follow an opening quote, or a word that opens a list of them in PL/pgSQL.
 */
static bool
may_begin_statement(const char *text, const char *at)
{
	static const char *const openers[] = {";", "$", "'", "begin", "then", "else", "loop"};

	if (at == text)
		return true;

	for (size_t i = 0; i < lengthof(openers); i++)
	{
		int length = (int) strlen(openers[i]);

		if (at - text >= length && pg_strncasecmp(at - length, openers[i], length) == 0)
			return true;
	}
	return false;
}

static bool
accept_verb(const char **cursor)
{
	if (accept_word(cursor, "create"))
		return !accept_word(cursor, "or") || accept_word(cursor, "replace");

	return accept_word(cursor, "alter") || accept_word(cursor, "drop");
}

static bool
accept_noun(const char **cursor)
{
	return accept_word(cursor, "stream") || accept_word(cursor, "sink") ||
		   (accept_word(cursor, "continuous") && accept_word(cursor, "view"));
}

/* If this word is at the cursor, moves on to whatever follows it. */
static bool
accept_word(const char **cursor, const char *word)
{
	size_t length = strlen(word);

	if (pg_strncasecmp(*cursor, word, length) != 0 || is_word_byte((*cursor)[length]))
		return false;

	*cursor = skip_blanks(*cursor + length);
	return true;
}

static bool
is_word_byte(char byte)
{
	return IS_HIGHBIT_SET(byte) || isalnum((unsigned char) byte) || byte == '_' || byte == '$';
}

/* Skips white space and comments. */
static const char *
skip_blanks(const char *text)
{
	int nesting = 0;

	while (*text != '\0')
	{
		if (text[0] == '/' && text[1] == '*')
		{
			nesting++;
			text += 2;
		}
		else if (nesting > 0 && text[0] == '*' && text[1] == '/')
		{
			nesting--;
			text += 2;
		}
		else if (nesting > 0 || scanner_isspace(*text))
			text++;
		else if (text[0] == '-' && text[1] == '-')
			text += strcspn(text, "\r\n");
		else
			break;
	}
	return text;
}
