/*
 * script.c
 *	  Parses a text in which our statements and stock ones are mixed.
 *
 * Ours are read first, and masked.  The stock grammar then parses the whole text, so the server
 * divides it into statements as it always would, and we swap ours in for their stand-ins.
 */
#include "postgres.h"

#include "syntax/internal.h"

typedef struct Found
{
	int start;
	int end;
	Statement *statement;
} Found;

static List *find_statements(Lexer *lexer);
static void replace_stand_ins(const Lexer *lexer, List *script, List *all_found);

List *
script_parse(const char *text)
{
	Lexer lexer;
	List *all_found;
	List *script = NIL;

	if (!glance_may_hold_statement(text))
		return NIL;

	lexer_begin(&lexer, text);
	all_found = find_statements(&lexer);
	if (all_found != NIL)
	{
		Excerpt excerpt = excerpt_make(text, 0, (int) strlen(text), "", "");
		ListCell *cell;

		foreach (cell, all_found)
		{
			Found *found = lfirst(cell);

			excerpt_mask(&excerpt, found->start, found->end, "SELECT");
		}
		script = excerpt_parse(&excerpt);
		replace_stand_ins(&lexer, script, all_found);
	}
	lexer_end(&lexer);

	return script;
}

static List *
find_statements(Lexer *lexer)
{
	List *all_found = NIL;

	for (;;)
	{
		if (glance_begins_statement(lexer->text + lexer->token.start))
		{
			Found *found = palloc(sizeof(Found));

			found->start = lexer->token.start;
			found->statement = grammar_read_statement(lexer);
			found->end = lexer->token.start;
			all_found = lappend(all_found, found);
		}
		else
			lexer_skip_statement(lexer);

		if (lexer->text[lexer->token.start] != ';')
			return all_found;
		lexer_advance(lexer);
	}
}

static void
replace_stand_ins(const Lexer *lexer, List *script, List *all_found)
{
	int next = 0;
	ListCell *cell;

	foreach (cell, all_found)
	{
		Found *found = lfirst(cell);
		RawStmt *raw = NULL;

		while (next < list_length(script) &&
			   list_nth_node(RawStmt, script, next)->stmt_location <= found->start)
			raw = list_nth_node(RawStmt, script, next++);

		/* Semicolons also occur within BEGIN ATOMIC and among the actions of a rule. */
		if (raw == NULL || !IsA(raw->stmt, SelectStmt))
			ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
					errmsg("this statement cannot be part of a rule or an unquoted function body"),
					errhint("Call streaming.execute() there instead."),
					lexer_errposition(lexer, found->start));

		raw->stmt = carrier_make(found->statement);
	}
}
