/*
 * destinations.c
 *		The SQL routines that manage destinations and their tables.
 */
#include "postgres.h"

#include "executor/spi.h"
#include "miscadmin.h"
#include "tcop/utility.h"
#include "utils/acl.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "api/arguments.h"
#include "api/destinations.h"
#include "api/options.h"
#include "catalog/credentials.h"
#include "catalog/destination.h"
#include "catalog/shared.h"
#include "destination/account.h"
#include "destination/destination.h"
#include "destination/outbound.h"
#include "destination/slot.h"
#include "report/hint.h"
#include "report/waiting.h"

#define WAIT_POLL_MS 5

PG_FUNCTION_INFO_V1(mysql_cdc_add_destination);
PG_FUNCTION_INFO_V1(mysql_cdc_alter_destination);
PG_FUNCTION_INFO_V1(mysql_cdc_remove_destination);
PG_FUNCTION_INFO_V1(mysql_cdc_publish_table);
PG_FUNCTION_INFO_V1(mysql_cdc_unpublish_table);

bool
argument_is_destination(FunctionCallInfo fcinfo)
{
	return destination_find(argument_required(fcinfo, 0, "source")) != 0;
}

DestinationRecord *
argument_destination(FunctionCallInfo fcinfo)
{
	const char *name = argument_required(fcinfo, 0, "destination");
	DestinationRecord *destination = destination_load(destination_find(name));

	shared_require();
	if (destination == NULL)
		ereport(
			ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
			errmsg("destination \"%s\" does not exist", name),
			errhint_nearest(name, destination_names(), "Add it with mysql_cdc.add_destination()."));
	if (!has_privs_of_role(GetUserId(), destination->owner))
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("must be owner of destination \"%s\"", name));
	return destination;
}

static DestinationRecord *
argument_destination_to_change(FunctionCallInfo fcinfo)
{
	PreventCommandIfReadOnly("a change to a destination");
	destination_interrupt(argument_destination(fcinfo)->id);
	return argument_destination(fcinfo);
}

static Oid
argument_relation(FunctionCallInfo fcinfo)
{
	if (PG_ARGISNULL(1))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("table_name must not be null"));
	return PG_GETARG_OID(1);
}

static void
add_destination(FunctionCallInfo fcinfo)
{
	const char *name = argument_required(fcinfo, 0, "destination");
	Dsn *dsn;

	check_name_is_no_dsn(name, "destination");
	if (source_find(name) != 0 || destination_find(name) != 0)
		ereport(ERROR, errcode(ERRCODE_DUPLICATE_OBJECT),
				errmsg("a source or destination named \"%s\" already exists", name));
	dsn = dsn_parse(argument_required(fcinfo, 1, "dsn"));
	connection_close(destination_check(dsn, GetUserId())->connection);
	destination_create(name, dsn, GetUserId(), destination_reserve_slot());
}

Datum
mysql_cdc_add_destination(PG_FUNCTION_ARGS)
{
	call_discreetly(add_destination, fcinfo);
	PG_RETURN_VOID();
}

static void
alter_destination(FunctionCallInfo fcinfo)
{
	DestinationRecord *destination = argument_destination(fcinfo);
	Dsn *dsn = dsn_parse(argument_required(fcinfo, 1, "dsn"));

	connection_close(destination_check(dsn, destination->owner)->connection);
	destination = argument_destination_to_change(fcinfo);
	credentials_drop(destination->server);
	destination_set_server(destination->id,
						   credentials_create(destination->name, dsn, destination->owner));
}

Datum
mysql_cdc_alter_destination(PG_FUNCTION_ARGS)
{
	call_discreetly(alter_destination, fcinfo);
	PG_RETURN_VOID();
}

Datum
mysql_cdc_remove_destination(PG_FUNCTION_ARGS)
{
	DestinationRecord *destination = argument_destination_to_change(fcinfo);

	destination_delete(destination->id);
	credentials_drop(destination->server);
	slot_settle(destination->slot);
	PG_RETURN_VOID();
}

Datum
mysql_cdc_publish_table(PG_FUNCTION_ARGS)
{
	DestinationRecord *destination = argument_destination(fcinfo);
	TableName target = {0};
	Publishing publishing = {
		.relation = argument_relation(fcinfo),
		.has_key = !PG_ARGISNULL(3),
		.key = PG_ARGISNULL(3) ? NIL : text_array_to_list(PG_GETARG_DATUM(3)),
		.copy = PG_ARGISNULL(4) || PG_GETARG_BOOL(4),
		.options = options_from_arguments(fcinfo, 5),
	};
	TableOptions options = options_parse(publishing.options);
	const Outbound *outbound;
	Upstream *server = destination_check(credentials_load(destination->server, destination->owner),
										 destination->owner);

	options_check_conversions(&options);
	if (!PG_ARGISNULL(2))
		target = split_table_name(argument_required(fcinfo, 2, "target"));
	publishing.database = target.database;
	publishing.name = target.name;

	/*
	 * Check first, so that a call that will be refused neither disturbs the worker nor locks the
	 * table.
	 */
	outbound = destination_try_table(server, GetUserId(), &publishing);
	account_check_tables(server, list_make1(unconstify(SchemaTable *, outbound->definition)));
	destination_publish(argument_destination_to_change(fcinfo)->id, server,
						list_make1(&publishing));
	connection_close(server->connection);
	PG_RETURN_VOID();
}

Datum
mysql_cdc_unpublish_table(PG_FUNCTION_ARGS)
{
	Oid relation = argument_relation(fcinfo);
	DestinationRecord *destination = argument_destination_to_change(fcinfo);

	if (!published_delete(destination->id, relation))
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
				errmsg("the table is not published to destination \"%s\"", destination->name),
				errhint("The view mysql_cdc.published_tables lists those that are."));
	PG_RETURN_VOID();
}

void
destination_pause_or_resume(FunctionCallInfo fcinfo, bool running)
{
	TimestampTz current_as_of = shared_read(-argument_destination(fcinfo)->id).report.current_as_of;
	DestinationRecord *destination = argument_destination_to_change(fcinfo);

	destination_set_running(destination->id, running);
	destination_save_progress(destination->id, destination->delivered, current_as_of);
}

bool
destination_has_arrived(FunctionCallInfo fcinfo, XLogRecPtr goal, TimestampTz deadline)
{
	DestinationRecord *destination = argument_destination(fcinfo);
	SourceSlot slot = shared_read(-destination->id);

	if (!destination->running)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("destination \"%s\" is paused", destination->name),
				errhint("Call mysql_cdc.resume()."));
	if (slot.report.applied.offset >= goal)
		return true;
	if (strcmp(destination->state, "error") == 0)
		ereport(
			ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("destination \"%s\" has failed: %s", destination->name, destination->last_error),
			errhint("Once the cause is mended, call mysql_cdc.resume()."));
	if (GetCurrentTimestamp() >= deadline)
		ereport(ERROR, errcode(ERRCODE_QUERY_CANCELED),
				errmsg("timed out waiting for destination \"%s\"", destination->name),
				destination->last_error ? errdetail("It is retrying: %s", destination->last_error) :
										  0,
				errhint("It goes on meanwhile.  See mysql_cdc.destinations."));
	return false;
}

void
destination_wait(FunctionCallInfo fcinfo, TimestampTz deadline)
{
	MemoryContext context;
	XLogRecPtr goal;
	bool arrived = false;

	PreventCommandDuringRecovery("a wait for a destination");
	goal = slot_flush_wal();
	context = AllocSetContextCreate(CurrentMemoryContext, "wait", ALLOCSET_DEFAULT_SIZES);
	while (!arrived)
	{
		waiting_sleep(WAITING_WORKER, WAIT_POLL_MS);
		MemoryContextSwitchTo(context);
		MemoryContextReset(context);
		SPI_commit();
		arrived = destination_has_arrived(fcinfo, goal, deadline);
	}
}
