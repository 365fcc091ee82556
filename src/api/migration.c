/*
 * migration.c
 *		The SQL routines that end a migration.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "executor/spi.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "utils/builtins.h"

#include "api/options.h"
#include "api/poll.h"
#include "api/wait.h"
#include "base/compat.h"
#include "migrate/migrate.h"

PG_FUNCTION_INFO_V1(mysql_cdc_migration_report);
PG_FUNCTION_INFO_V1(mysql_cdc_prepare_cutover);
PG_FUNCTION_INFO_V1(mysql_cdc_cutover);
PG_FUNCTION_INFO_V1(mysql_cdc_confirm_script);
PG_FUNCTION_INFO_V1(mysql_cdc_declare_generated);

static Upstream *
connect_to_own_source(FunctionCallInfo fcinfo)
{
	SourceRecord *source = argument_source(fcinfo);

	source_check_owner(source);
	return source_connect(source);
}

static Datum
required_datum(FunctionCallInfo fcinfo, int number, const char *name)
{
	if (PG_ARGISNULL(number))
		ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
				errmsg("%s must not be null", name));
	return PG_GETARG_DATUM(number);
}

static List *
optional_texts(FunctionCallInfo fcinfo, int number)
{
	return PG_ARGISNULL(number) ? NIL : text_array_to_list(PG_GETARG_DATUM(number));
}

static CompareAs
optional_compare_as(FunctionCallInfo fcinfo, int number)
{
	TableOptions none = options_parse("{}");

	if (PG_ARGISNULL(number))
		return COMPARE_AS_UNSAID;
	return options_with_text(&none, "compare_as", argument_text(fcinfo, number)).compare_as;
}

static void
begin_procedure(FunctionCallInfo fcinfo, const char *name, bool needs_log)
{
	PreventCommandIfReadOnly(name);
	if (needs_log)
		poll_require_log(argument_source(fcinfo), "a cut-over other than a dry run");
	wait_begin_procedure(fcinfo, name);

	/*
	 * Disconnect from SPI, since an index cannot be built concurrently while we are connected.
	 * run_commit() connects again for each commit.
	 */
	SPI_finish();
}

Datum
mysql_cdc_migration_report(PG_FUNCTION_ARGS)
{
	ReturnSetInfo *result = (ReturnSetInfo *) fcinfo->resultinfo;
	Upstream *upstream = connect_to_own_source(fcinfo);
	ListCell *cell;

	begin_materialized_result(fcinfo);
	foreach(cell, migrate_report(upstream))
	{
		const Finding *finding = lfirst(cell);
		const char *texts[] = {finding->kind,
							   finding->database,
							   finding->table,
							   finding->name,
							   finding->definition,
							   finding->advice,
							   severity_name(finding->severity)};
		Datum values[lengthof(texts)];
		bool nulls[lengthof(texts)];

		for (size_t i = 0; i < lengthof(texts); i++)
		{
			nulls[i] = texts[i] == NULL;
			values[i] = texts[i] ? CStringGetTextDatum(texts[i]) : 0;
		}
		tuplestore_putvalues(result->setResult, result->setDesc, values, nulls);
	}
	connection_close(upstream->connection);
	return (Datum) 0;
}

static void
prepare(FunctionCallInfo fcinfo)
{
	Cutover cutover = {
		.leave_out = optional_texts(fcinfo, 1),
		.timeout = required_datum(fcinfo, 2, "timeout"),
		.way_back = PG_ARGISNULL(3) ? NULL : dsn_parse(argument_text(fcinfo, 3)),
		.compare_as = optional_compare_as(fcinfo, 4),
		.catch_up = wait_for_cutover,
	};

	begin_procedure(fcinfo, "prepare_cutover", true);
	cutover.upstream = connect_to_own_source(fcinfo);
	migrate_prepare(&cutover);
	connection_close(cutover.upstream->connection);
}

Datum
mysql_cdc_prepare_cutover(PG_FUNCTION_ARGS)
{
	call_discreetly(prepare, fcinfo);
	PG_RETURN_VOID();
}

static const char *
optional_role(FunctionCallInfo fcinfo, int number, const char *name)
{
	return PG_ARGISNULL(number) ?
			   NULL :
			   linitial(parse_postgres_name(argument_text(fcinfo, number), name, 1));
}

/* Runs cutover().  For a dry run or a subscriber, stores the script in the argument "sql". */
static void
cut_over(FunctionCallInfo fcinfo)
{
	bool dry_run = DatumGetBool(required_datum(fcinfo, 1, "dry_run"));
	bool subscriber = DatumGetBool(required_datum(fcinfo, 9, "subscriber"));
	Cutover cutover = {
		.way_back = PG_ARGISNULL(2) ? NULL : dsn_parse(argument_text(fcinfo, 2)),
		.leave_out = optional_texts(fcinfo, 3),
		.quiet = required_datum(fcinfo, 4, "quiet"),
		.timeout = required_datum(fcinfo, 5, "timeout"),
		.owner = optional_role(fcinfo, 8, "owner"),
		.compare_as = optional_compare_as(fcinfo, 7),
		.catch_up = wait_for_cutover,
	};

	if (subscriber && cutover.way_back != NULL)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("a subscriber cannot have a way back"),
				errdetail("Writing to MySQL takes the extension on the application's server."),
				errhint("Call this without way_back."));
	if (!dry_run)
		begin_procedure(fcinfo, "cutover", !subscriber);
	cutover.upstream = connect_to_own_source(fcinfo);
	fcinfo->args[6].isnull = !dry_run && !subscriber;
	if (subscriber)
		fcinfo->args[6].value = CStringGetTextDatum(migrate_subscriber_script(&cutover, dry_run));
	else if (dry_run)
		fcinfo->args[6].value = CStringGetTextDatum(migrate_script(&cutover));
	else
		migrate_cut_over(&cutover);
	connection_close(cutover.upstream->connection);
}

Datum
mysql_cdc_cutover(PG_FUNCTION_ARGS)
{
	TupleDesc descriptor;

	call_discreetly(cut_over, fcinfo);
	get_call_result_type(fcinfo, NULL, &descriptor);
	PG_RETURN_DATUM(HeapTupleGetDatum(heap_form_tuple(
		BlessTupleDesc(descriptor), &fcinfo->args[6].value, &fcinfo->args[6].isnull)));
}

Datum
mysql_cdc_confirm_script(PG_FUNCTION_ARGS)
{
	SourceRecord *source = argument_source(fcinfo);

	source_check_owner(source);
	PreventCommandIfReadOnly("mysql_cdc.confirm_script");
	migrate_confirm_script(source, argument_required(fcinfo, 1, "state"));
	PG_RETURN_VOID();
}

Datum
mysql_cdc_declare_generated(PG_FUNCTION_ARGS)
{
	PreventCommandIfReadOnly("mysql_cdc.declare_generated");
	migrate_declare_generated(PG_GETARG_OID(0), argument_text(fcinfo, 1), argument_text(fcinfo, 2));
	PG_RETURN_VOID();
}
