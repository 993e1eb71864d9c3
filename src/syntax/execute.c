/*
 * execute.c
 *	  streaming.execute(), which runs our statements with or without native syntax.
 */
#include "postgres.h"

#include "access/xact.h"
#include "executor/spi.h"
#include "fmgr.h"
#include "mb/pg_wchar.h"
#include "parser/parser.h"
#include "tcop/tcopprot.h"
#include "tcop/utility.h"
#include "utils/builtins.h"
#include "utils/snapmgr.h"

#include "streaming.h"
#include "syntax/internal.h"

static void run_our_statement(const char *script, RawStmt *raw);
static void run_stock_statement(const char *script, const RawStmt *raw);
static void run_through_spi(const char *sql);
static void report_position_in_script(void *script);

PG_FUNCTION_INFO_V1(syntax_execute);

/* As in a simple query, all is parsed before anything runs, but analyzed only in its turn. */
Datum
syntax_execute(PG_FUNCTION_ARGS)
{
	char *script = text_to_cstring(PG_GETARG_TEXT_PP(0));
	ErrorContextCallback callback = {
		.previous = error_context_stack,
		.callback = report_position_in_script,
		.arg = script,
	};
	List *statements;
	ListCell *cell;

	streaming_require_preload();
	error_context_stack = &callback;

	statements = script_parse(script);
	if (statements == NIL)
		statements = raw_parser(script, RAW_PARSE_DEFAULT);

	foreach (cell, statements)
	{
		RawStmt *raw = lfirst_node(RawStmt, cell);

		if (syntax_recognize(raw->stmt) != NULL)
			run_our_statement(script, raw);
		else
			run_stock_statement(script, raw);
	}

	error_context_stack = callback.previous;
	PG_RETURN_VOID();
}

/* Takes the road of a typed statement, so that every hook on it sees this one too. */
static void
run_our_statement(const char *script, RawStmt *raw)
{
	List *queries;
	List *plans;
	QueryCompletion completion;

	CommandCounterIncrement();
	PushActiveSnapshot(GetTransactionSnapshot());

	queries = pg_analyze_and_rewrite_fixedparams(raw, script, NULL, 0, NULL);
	plans = pg_plan_queries(queries, script, 0, NULL);

	InitializeQueryCompletion(&completion);
	ProcessUtility(linitial_node(PlannedStmt, plans), script, false, PROCESS_UTILITY_QUERY, NULL,
				   NULL, None_Receiver, &completion);

	PopActiveSnapshot();
	CommandCounterIncrement();
}

/* SPI takes only text, and reports positions within that, so move them back into the script. */
static void
run_stock_statement(const char *script, const RawStmt *raw)
{
	const char *start = script + raw->stmt_location;
	char *sql = raw->stmt_len > 0 ? pnstrdup(start, raw->stmt_len) : pstrdup(start);
	MemoryContext context = CurrentMemoryContext;

	PG_TRY();
	{
		run_through_spi(sql);
	}
	PG_CATCH();
	{
		ErrorData *error;

		MemoryContextSwitchTo(context);
		error = CopyErrorData();
		if (error->internalquery == NULL || strcmp(error->internalquery, sql) != 0)
			PG_RE_THROW();

		FlushErrorState();
		error->internalquery = pstrdup(script);
		error->internalpos += pg_mbstrlen_with_len(script, raw->stmt_location);
		ReThrowError(error);
	}
	PG_END_TRY();
}

static void
run_through_spi(const char *sql)
{
	int result;

	SPI_connect();
	result = SPI_execute_extended(sql, &(SPIExecuteOptions){.dest = None_Receiver});

	if (result == SPI_ERROR_TRANSACTION)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("streaming.execute() cannot run transaction commands"),
				errhint("Its statements are part of the caller's transaction."));
	if (result == SPI_ERROR_COPY)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("streaming.execute() cannot copy to or from the client"),
				errhint("Run COPY as a statement of its own."));
	if (result < 0)
		elog(ERROR, "SPI_execute_extended failed: %s", SPI_result_code_string(result));

	SPI_finish();
}

/* A plain position would be taken as one in the query that called us. */
static void
report_position_in_script(void *script)
{
	int position = geterrposition();

	if (position > 0)
	{
		errposition(0);
		internalerrposition(position);
		internalerrquery(script);
	}
}
