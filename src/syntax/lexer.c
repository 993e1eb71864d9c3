/*
 * lexer.c
 *	  The server's lexer, as a recursive-descent parser wants it.
 */
#include "postgres.h"

#include <ctype.h>

#include "common/keywords.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"

#include "syntax/internal.h"

/* The grammar's header is not installed, but parser/scanner.h promises these numbers. */
typedef enum CoreToken
{
	CORE_IDENT = 258,
	CORE_UIDENT,
	CORE_FCONST,
	CORE_SCONST,
	CORE_USCONST,
	CORE_BCONST,
	CORE_XCONST,
	CORE_OP,
	CORE_ICONST,
	CORE_PARAM
} CoreToken;

static char *take_value(Lexer *lexer);
static char *take_unicode_value(Lexer *lexer);
static bool token_is(const Token *token, const char *expected);
static bool token_is_reserved(const Token *token);
static Token scan_token(Lexer *lexer);
static TokenKind classify_token(int code, char first_byte);

void
lexer_begin(Lexer *lexer, const char *text)
{
	lexer->text = text;
	lexer->has_ahead = false;
	lexer->scanner = scanner_init(text, &lexer->scanner_state, &ScanKeywords, ScanKeywordTokens);

	/* The stock grammar reads nearly all of this again, and one warning is enough. */
	lexer->scanner_state.escape_string_warning = false;

	lexer_advance(lexer);
}

void
lexer_end(Lexer *lexer)
{
	scanner_finish(lexer->scanner);
}

void
lexer_advance(Lexer *lexer)
{
	lexer->token = lexer->has_ahead ? lexer->ahead : scan_token(lexer);
	lexer->has_ahead = false;
}

void
lexer_skip_statement(Lexer *lexer)
{
	while (lexer->token.kind != TOKEN_END)
		lexer_advance(lexer);
}

bool
lexer_at(const Lexer *lexer, const char *expected)
{
	return token_is(&lexer->token, expected);
}

bool
lexer_accept(Lexer *lexer, const char *expected)
{
	if (!lexer_at(lexer, expected))
		return false;

	lexer_advance(lexer);
	return true;
}

/* Consumes both or neither, for where the first word alone could be a name. */
bool
lexer_accept_pair(Lexer *lexer, const char *first, const char *second)
{
	if (!lexer_at(lexer, first))
		return false;

	if (!lexer->has_ahead)
		lexer->ahead = scan_token(lexer);
	lexer->has_ahead = true;
	if (!token_is(&lexer->ahead, second))
		return false;

	lexer_advance(lexer);
	lexer_advance(lexer);
	return true;
}

void
lexer_expect(Lexer *lexer, const char *expected)
{
	if (!lexer_accept(lexer, expected))
		lexer_syntax_error(lexer);
}

char *
lexer_read_name(Lexer *lexer)
{
	if (token_is_reserved(&lexer->token))
		lexer_syntax_error(lexer);

	return lexer_read_label(lexer);
}

char *
lexer_read_label(Lexer *lexer)
{
	switch (lexer->token.kind)
	{
		case TOKEN_WORD:
		case TOKEN_QUOTED_NAME:
			return take_value(lexer);
		case TOKEN_UNICODE_NAME:
			return take_unicode_value(lexer);
		default:
			lexer_syntax_error(lexer);
	}
}

/*
 * The stock grammar would read a bare word as a type, and so turn "json" into "pg_catalog.json"
 * on the versions where that is a keyword.
 */
char *
lexer_read_value(Lexer *lexer)
{
	bool negative = lexer_accept(lexer, "-");

	if (negative || lexer_accept(lexer, "+"))
	{
		if (lexer->token.kind != TOKEN_NUMBER)
			lexer_syntax_error(lexer);
		return psprintf("%s%s", negative ? "-" : "", take_value(lexer));
	}

	switch (lexer->token.kind)
	{
		case TOKEN_STRING:
		case TOKEN_NUMBER:
			return take_value(lexer);
		case TOKEN_UNICODE_STRING:
			return take_unicode_value(lexer);
		default:
			return lexer_read_label(lexer);
	}
}

void
lexer_syntax_error(const Lexer *lexer)
{
	const Token *token = &lexer->token;

	if (lexer->text[token->start] == '\0')
		ereport(ERROR, errcode(ERRCODE_SYNTAX_ERROR), errmsg("syntax error at end of input"),
				lexer_errposition(lexer, token->start));

	ereport(ERROR, errcode(ERRCODE_SYNTAX_ERROR),
			errmsg("syntax error at or near \"%s\"",
				   pnstrdup(lexer->text + token->start, token->end - token->start)),
			lexer_errposition(lexer, token->start));
}

int
lexer_errposition(const Lexer *lexer, int offset)
{
	return errposition(pg_mbstrlen_with_len(lexer->text, offset) + 1);
}

static char *
take_value(Lexer *lexer)
{
	char *value = pstrdup(lexer->token.value);

	lexer_advance(lexer);
	return value;
}

/* Unicode escapes are decoded between the server's lexer and its grammar, so ask the grammar. */
static char *
take_unicode_value(Lexer *lexer)
{
	int start = lexer->token.start;
	int end = lexer->token.end;
	Excerpt excerpt;
	SelectStmt *select;
	Node *value;

	lexer_advance(lexer);
	if (lexer_accept(lexer, "uescape"))
	{
		end = lexer->token.end;
		if (lexer->token.kind != TOKEN_STRING)
			lexer_syntax_error(lexer);
		lexer_advance(lexer);
	}

	excerpt = excerpt_make(lexer->text, start, end, "SELECT ", "");
	select = castNode(SelectStmt, excerpt_parse_one(&excerpt));
	value = linitial_node(ResTarget, select->targetList)->val;

	if (IsA(value, ColumnRef))
		return strVal(linitial(castNode(ColumnRef, value)->fields));
	return strVal(&castNode(A_Const, value)->val);
}

static bool
token_is(const Token *token, const char *expected)
{
	return (token->kind == TOKEN_WORD || token->kind == TOKEN_PUNCTUATION) &&
		   strcmp(token->value, expected) == 0;
}

/* Is it a keyword that cannot name a table or a column? */
static bool
token_is_reserved(const Token *token)
{
	int keyword = token->kind == TOKEN_WORD ? ScanKeywordLookup(token->value, &ScanKeywords) : -1;

	return keyword >= 0 && (ScanKeywordCategories[keyword] == RESERVED_KEYWORD ||
							ScanKeywordCategories[keyword] == TYPE_FUNC_NAME_KEYWORD);
}

static Token
scan_token(Lexer *lexer)
{
	Token token = {0};
	core_YYSTYPE value;
	const char *spelling;
	int code;

	CHECK_FOR_INTERRUPTS();

	/* The scanner keeps a terminator after the latest token in its copy of the text. */
	code = core_yylex(&value, &token.start, lexer->scanner);
	spelling = lexer->scanner_state.scanbuf + token.start;
	token.end = token.start + (int) strlen(spelling);
	token.kind = classify_token(code, spelling[0]);

	if (token.kind == TOKEN_PUNCTUATION)
		token.value = pstrdup(spelling);
	else if (code == CORE_ICONST)
		token.value = psprintf("%d", value.ival);
	else if (token.kind == TOKEN_WORD && code != CORE_IDENT)
		token.value = value.keyword;
	else if (token.kind != TOKEN_END && token.kind != TOKEN_OTHER)
		token.value = value.str;

	return token;
}

static TokenKind
classify_token(int code, char first_byte)
{
	switch (code)
	{
		case 0:
		case ';':
			return TOKEN_END;
		case CORE_IDENT:
			return first_byte == '"' ? TOKEN_QUOTED_NAME : TOKEN_WORD;
		case CORE_UIDENT:
			return TOKEN_UNICODE_NAME;
		case CORE_SCONST:
			return TOKEN_STRING;
		case CORE_USCONST:
			return TOKEN_UNICODE_STRING;
		case CORE_ICONST:
		case CORE_FCONST:
			return TOKEN_NUMBER;
		default:
			break;
	}

	/* Single characters stand for themselves.  Keywords, and a few operators, come last. */
	if (code < CORE_IDENT)
		return TOKEN_PUNCTUATION;
	return code > CORE_PARAM && isalpha((unsigned char) first_byte) ? TOKEN_WORD : TOKEN_OTHER;
}
