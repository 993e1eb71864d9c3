/*
 * internal.h
 *	  What the files of this module share.  README says how they fit together.
 *
 * Offsets count bytes from the start of the text that the user sent.  Everything is allocated in
 * the caller's memory context, as the server's own parser does.
 */
#ifndef STREAMING_SYNTAX_INTERNAL_H
#define STREAMING_SYNTAX_INTERNAL_H

#include "parser/scanner.h"

#include "syntax/syntax.h"

/* glance.c: these ignore quoting, allocate nothing and raise no error */

/* Does one of our statements begin exactly here? */
extern bool glance_begins_statement(const char *text);

/* False only if the text certainly holds none of our statements. */
extern bool glance_may_hold_statement(const char *text);

/* Is this the offset of the noun in one of our statements, where the stock grammar gives up? */
extern bool glance_points_at_noun(const char *text, int offset);

/* lexer.c */

typedef enum TokenKind
{
	TOKEN_END,	/* a semicolon, or the end of the text */
	TOKEN_WORD, /* a keyword, or an identifier without quotes */
	TOKEN_QUOTED_NAME,
	TOKEN_STRING,
	TOKEN_NUMBER,
	TOKEN_UNICODE_NAME,	  /* U&"...", not yet decoded */
	TOKEN_UNICODE_STRING, /* U&'...', likewise */
	TOKEN_PUNCTUATION,
	TOKEN_OTHER
} TokenKind;

typedef struct Token
{
	TokenKind kind;
	int start;
	int end;		   /* just past its last byte */
	const char *value; /* words in lower case; NULL for TOKEN_END and TOKEN_OTHER */
} Token;

typedef struct Lexer
{
	const char *text;
	Token token; /* the next one to be consumed */
	Token ahead; /* the one after it, if has_ahead */
	bool has_ahead;
	core_yyscan_t scanner;
	core_yy_extra_type scanner_state;
} Lexer;

extern void lexer_begin(Lexer *lexer, const char *text);
extern void lexer_end(Lexer *lexer);
extern void lexer_advance(Lexer *lexer);

/* Moves to the TOKEN_END of the current statement. */
extern void lexer_skip_statement(Lexer *lexer);

/* Each takes a word in lower case, or one character of punctuation. */
extern bool lexer_at(const Lexer *lexer, const char *expected);
extern bool lexer_accept(Lexer *lexer, const char *expected);
extern bool lexer_accept_pair(Lexer *lexer, const char *first, const char *second);
extern void lexer_expect(Lexer *lexer, const char *expected);

/* An identifier, such as a table may have; a label may also be a reserved word. */
extern char *lexer_read_name(Lexer *lexer);
extern char *lexer_read_label(Lexer *lexer);

/* A string, a signed number or a label, as text. */
extern char *lexer_read_value(Lexer *lexer);

/* Complains of the current token in the server's own words. */
extern _Noreturn void lexer_syntax_error(const Lexer *lexer);

/* errposition() for an offset. */
extern int lexer_errposition(const Lexer *lexer, int offset);

/* excerpt.c */

/* Part of the user's text, at its own offsets, dressed up as stock SQL. */
typedef struct Excerpt
{
	const char *text;
	char *disguise;
} Excerpt;

/* The text from start to end, between a prefix, which must fit before start, and a suffix. */
extern Excerpt excerpt_make(const char *text, int start, int end, const char *prefix,
							const char *suffix);

/* Hides the text from start to end behind a stand-in that is no longer. */
extern void excerpt_mask(Excerpt *excerpt, int start, int end, const char *stand_in);

/* The stock grammar's RawStmts, or its only statement.  Both use the excerpt up. */
extern List *excerpt_parse(Excerpt *excerpt);
extern Node *excerpt_parse_one(Excerpt *excerpt);

/* grammar.c */

/* Reads the statement that glance_begins_statement() saw, and stops at its TOKEN_END. */
extern Statement *grammar_read_statement(Lexer *lexer);

/* carrier.c */

/* The inverse of syntax_recognize(). */
extern Node *carrier_make(const Statement *statement);

/* script.c */

/* Like raw_parser(), but NIL for a text that holds none of our statements. */
extern List *script_parse(const char *text);

/* redirect.c */

/* Sends the server's parsing through script_parse().  Returns NULL, or why it could not. */
extern const char *redirect_install(void);

/* hint.c */

/* Adds this hint to the syntax error that the stock grammar raises for one of our statements. */
extern void hint_install(const char *hint);

#endif
