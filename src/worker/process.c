/*
 * process.c
 *		What all of our workers do alike: starting up, transactions, and catching errors.
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "postmaster/interrupt.h"
#include "utils/guc.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "catalog/events.h"
#include "catalog/settings.h"
#include "catalog/shared.h"
#include "catalog/version.h"
#include "relation/blame.h"
#include "report/waiting.h"
#include "source/echo.h"
#include "worker/blocker.h"
#include "worker/process.h"

static const char *source_name;
static const SourcePosition *source_position;

static void
describe_work(void *arg)
{
	const TableRecord *table = blame_current()->table;
	StringInfoData where;

	blocker_annotate_error();
	initStringInfo(&where);
	if (table != NULL)
		appendStringInfo(&where, ", table %s", table_label(table));
	if (source_position != NULL && source_position->file_name[0] != '\0')
		appendStringInfo(&where, ", after %s:" UINT64_FORMAT, source_position->file_name,
						 source_position->point.offset);
	if (source_name != NULL)
		errcontext("mysql_cdc source \"%s\"%s", source_name, where.data);
}

/*
 * Commits can be asynchronous: a commit that a crash loses takes its position with it, so its
 * changes are simply read again.
 */
static void
choose_commit_mode(void)
{
	SetConfigOption("synchronous_commit", commit_synchronously ? "on" : "off", PGC_SUSET,
					PGC_S_OVERRIDE);
}

int
process_start(Datum argument)
{
	static ErrorContextCallback context = {.callback = describe_work};

	pqsignal(SIGHUP, SignalHandlerForConfigReload);
	pqsignal(SIGINT, blocker_handle_cancel);
	shared_connect_worker();
	choose_commit_mode();
	error_context_stack = &context;
	MemoryContextSwitchTo(
		AllocSetContextCreate(TopMemoryContext, "mysql_cdc", ALLOCSET_DEFAULT_SIZES));
	return DatumGetInt32(argument);
}

void
process_identify(const SourceRecord *source, const SourcePosition *position)
{
	source_name = MemoryContextStrdup(TopMemoryContext, source->name);
	source_position = position;
	pgstat_report_appname(psprintf("mysql_cdc %s", source->name));
}

void
raise_superseded(void)
{
	ereport(ERROR, errcode(ERRCODE_SUPERSEDED), errmsg("the configuration has changed"));
}

void
process_begin_unmarked(int locked_source)
{
	MemoryContext caller = CurrentMemoryContext;

	SetCurrentStatementStartTimestamp();
	StartTransactionCommand();
	MemoryContextSwitchTo(caller);
	if (locked_source != 0)
		source_lock(locked_source, ShareLock);
	if (!catalog_lock_extension())
		raise_superseded();
	version_require();
	PushActiveSnapshot(GetTransactionSnapshot());
}

void
process_begin(int locked_source)
{
	process_begin_unmarked(locked_source);
	echo_mark_transaction();
}

void
process_commit(void)
{
	MemoryContext caller = CurrentMemoryContext;

	blame_table(NULL);
	PopActiveSnapshot();
	CommitTransactionCommand();
	MemoryContextSwitchTo(caller);
	pgstat_report_stat(false);
}

void
process_abort(void)
{
	MemoryContext caller = CurrentMemoryContext;

	blame_table(NULL);
	PopActiveSnapshot();
	AbortCurrentTransaction();
	MemoryContextSwitchTo(caller);
}

ErrorData *
process_try(void (*work)(void *arg), void *arg)
{
	MemoryContext caller = CurrentMemoryContext;
	ErrorData *volatile error = NULL;

	PG_TRY();
	{
		work(arg);
	}
	PG_CATCH();
	{
		HOLD_INTERRUPTS();
		MemoryContextSwitchTo(caller);
		error = CopyErrorData();
		FlushErrorState();
		AbortOutOfAnyTransaction();
		RESUME_INTERRUPTS();
	}
	PG_END_TRY();
	MemoryContextSwitchTo(caller);
	return error;
}

void
process_log(const ErrorData *error)
{
	ErrorContextCallback *contexts = error_context_stack;
	ErrorData copy = *error;

	/* The error already has its context lines. */
	error_context_stack = NULL;
	copy.elevel = WARNING;
	ThrowErrorData(&copy);
	error_context_stack = contexts;
}

void
process_record_table_error(const TableRecord *table, const ErrorData *error)
{
	process_log(error);
	table_set_error(table->id, error);
	event_record_for(table, "error", error_summary(error), error_particulars(error));
}

void
process_serve_interrupts(void)
{
	CHECK_FOR_INTERRUPTS();
	if (ConfigReloadPending && !IsTransactionState())
	{
		ConfigReloadPending = false;
		ProcessConfigFile(PGC_SIGHUP);
		choose_commit_mode();
	}
}

void
process_sleep(long milliseconds)
{
	waiting_sleep(WAITING_SLEEP, milliseconds);
	process_serve_interrupts();
}
