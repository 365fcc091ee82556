/*
 * sources.c
 *		The SQL functions that check, add, change and remove sources.
 */
#include "postgres.h"

#include "access/reloptions.h"
#include "catalog/pg_authid.h"
#include "catalog/pg_user_mapping.h"
#include "commands/defrem.h"
#include "funcapi.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/builtins.h"

#include "api/arguments.h"
#include "api/poll.h"
#include "base/compat.h"
#include "base/scratch.h"
#include "catalog/credentials.h"
#include "catalog/destination.h"
#include "catalog/events.h"
#include "catalog/poll.h"
#include "catalog/shared.h"
#include "log/archive.h"
#include "mysql/requirements.h"
#include "source/key_survey.h"
#include "source/locate.h"
#include "target/create.h"

PG_FUNCTION_INFO_V1(mysql_cdc_validate_options);
PG_FUNCTION_INFO_V1(mysql_cdc_check_source);
PG_FUNCTION_INFO_V1(mysql_cdc_add_source);
PG_FUNCTION_INFO_V1(mysql_cdc_alter_source);
PG_FUNCTION_INFO_V1(mysql_cdc_remove_source);

static void
validate_options(FunctionCallInfo fcinfo)
{
	bool on_mapping = PG_GETARG_OID(1) == UserMappingRelationId;
	Dsn dsn = {0};
	ListCell *cell;

	foreach(cell, untransformRelOptions(PG_GETARG_DATUM(0)))
	{
		DefElem *option = lfirst(cell);
		const DsnOptionInfo *info =
			&dsn_options[dsn_set_option(&dsn, option->defname, defGetString(option))];

		if (info->in_user_mapping != on_mapping)
			ereport(ERROR, errcode(ERRCODE_FDW_INVALID_OPTION_NAME),
					errmsg("option \"%s\" belongs on the %s", option->defname,
						   on_mapping ? "server" : "user mapping"));
	}
}

Datum
mysql_cdc_validate_options(PG_FUNCTION_ARGS)
{
	call_discreetly(validate_options, fcinfo);
	PG_RETURN_VOID();
}

static List *
check_postgres(List *requirements)
{
	Requirement *encoding = palloc(sizeof(Requirement));

	*encoding = (Requirement){
		.name = "encoding",
		.ok = GetDatabaseEncoding() == PG_UTF8,
		.detail = psprintf("The Postgres database is in %s.", GetDatabaseEncodingName()),
	};
	if (!encoding->ok)
		encoding->fix = "Replicate into a database created with ENCODING 'UTF8'.";
	return lappend(requirements, encoding);
}

/*
 * This is slow on a large database and never refuses a source, so only check_source does it, and
 * add_source does not.
 */
static List *
check_keys(List *requirements, const Dsn *dsn)
{
	ListCell *cell;

	foreach(cell, requirements)
	{
		const Requirement *requirement = lfirst(cell);

		if (requirement->ok && strcmp(requirement->name, "select") == 0)
			return lappend(requirements, key_survey(dsn));
	}
	return requirements;
}

static void
check_source(FunctionCallInfo fcinfo)
{
	ReturnSetInfo *result = (ReturnSetInfo *) fcinfo->resultinfo;
	Dsn *dsn = dsn_parse(argument_required(fcinfo, 0, "dsn"));
	List *requirements;
	ListCell *cell;

	credentials_check(dsn, GetUserId());
	begin_materialized_result(fcinfo);
	requirements = check_postgres(requirements_check(dsn, poll_method_argument(fcinfo, 1)));
	foreach(cell, check_keys(requirements, dsn))
	{
		const Requirement *requirement = lfirst(cell);
		Datum values[] = {CStringGetTextDatum(requirement->name), BoolGetDatum(requirement->ok),
						  CStringGetTextDatum(requirement->detail),
						  requirement->fix ? CStringGetTextDatum(requirement->fix) : 0};
		bool nulls[] = {false, false, false, requirement->fix == NULL};

		tuplestore_putvalues(result->setResult, result->setDesc, values, nulls);
	}
}

Datum
mysql_cdc_check_source(PG_FUNCTION_ARGS)
{
	call_discreetly(check_source, fcinfo);
	return (Datum) 0;
}

/* The connection that the second and third arguments give, once it is known to be fit. */
static Dsn *
connection_argument(FunctionCallInfo fcinfo, Oid owner, bool polled)
{
	Dsn *dsn;

	if (PG_ARGISNULL(1) == PG_ARGISNULL(2))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("exactly one of dsn and server must be given"),
				errhint("A DSN looks like 'mysql://user:password@host/database'."));
	if (PG_ARGISNULL(1))
		dsn = credentials_load(argument_required(fcinfo, 2, "server"), owner);
	else
		dsn = dsn_parse(argument_text(fcinfo, 1));
	credentials_check(dsn, owner);
	requirements_enforce(check_postgres(requirements_check(dsn, polled)), dsn);
	return dsn;
}

static char *
server_for(FunctionCallInfo fcinfo, const char *name, const Dsn *dsn, Oid owner)
{
	return PG_ARGISNULL(1) ? argument_required(fcinfo, 2, "server") :
							 credentials_create(name, dsn, owner);
}

static void
start_at_end_of_log(int id)
{
	Upstream *upstream = source_connect(source_load(id));
	SourcePosition position = locate_present(upstream);

	source_save_position(id, upstream->server->identity, &position, GetCurrentTimestamp());
	upstream_remember(upstream);
	connection_close(upstream->connection);
}

static void
add_source(FunctionCallInfo fcinfo)
{
	const char *name = argument_required(fcinfo, 0, "source");
	bool polled = poll_method_argument(fcinfo, 3);
	Dsn *dsn;
	int id;

	shared_require();
	check_name_is_no_dsn(name, "source");
	if (destination_find(name) != 0)
		ereport(ERROR, errcode(ERRCODE_DUPLICATE_OBJECT),
				errmsg("a destination named \"%s\" already exists", name));
	if (source_find(name) != 0)
		ereport(ERROR, errcode(ERRCODE_DUPLICATE_OBJECT),
				errmsg("source \"%s\" already exists", name),
				errhint("Change it with mysql_cdc.alter_source()."));
	if (!polled)
		poll_interval_argument(fcinfo, 4, 0, false);
	dsn = connection_argument(fcinfo, GetUserId(), polled);
	id = source_insert(name, GetUserId(), server_for(fcinfo, name, dsn, GetUserId()),
					   !PG_ARGISNULL(1));
	source_lock(id, ExclusiveLock);
	if (polled)
		poll_interval_argument(fcinfo, 4, id, true);
	else
		start_at_end_of_log(id);
	source_set_running(id, true);
	shared_request(id);
}

Datum
mysql_cdc_add_source(PG_FUNCTION_ARGS)
{
	call_discreetly(add_source, fcinfo);
	PG_RETURN_VOID();
}

static void
set_restore_command(FunctionCallInfo fcinfo, const SourceRecord *source)
{
	const char *command = trimmed(argument_text(fcinfo, 3));

	poll_require_log(source, "restore_command");
	if (command[0] != '\0' && !has_privs_of_role(GetUserId(), ROLE_PG_EXECUTE_SERVER_PROGRAM))
		ereport(
			ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
			errmsg("permission denied to set restore_command"),
			errdetail("Only roles with the privileges of pg_execute_server_program may do that."));
	if (command[0] != '\0')
		archive_check_command(command);
	source_set_restore_command(source->id, command[0] != '\0' ? command : NULL);
	source_set_state(source->id, "streaming", NULL);
	event_record(source->id, "configuration", "restore_command was changed");
}

static void
alter_source(FunctionCallInfo fcinfo)
{
	SourceRecord *source = argument_source(fcinfo);
	Dsn *dsn;

	source_check_owner(source);
	if (!PG_ARGISNULL(3))
		set_restore_command(fcinfo, argument_source_to_change(fcinfo, true));
	if (!PG_ARGISNULL(4))
		poll_interval_argument(fcinfo, 4, argument_source_to_change(fcinfo, false)->id,
							   source_is_polled(source->id));
	if ((!PG_ARGISNULL(3) || !PG_ARGISNULL(4)) && PG_ARGISNULL(1) && PG_ARGISNULL(2))
		return;
	dsn = connection_argument(fcinfo, source->owner, source_is_polled(source->id));
	source = argument_source_to_change(fcinfo, true);
	if (source->owns_server &&
		(PG_ARGISNULL(2) || strcmp(argument_required(fcinfo, 2, "server"), source->server) != 0))
		credentials_drop(source->server);
	source_set_server(source->id, server_for(fcinfo, source->name, dsn, source->owner),
					  !PG_ARGISNULL(1));
	source_set_state(source->id, "streaming", NULL);
	event_record(source->id, "configuration", psprintf("now reading from %s", dsn_describe(dsn)));
}

Datum
mysql_cdc_alter_source(PG_FUNCTION_ARGS)
{
	call_discreetly(alter_source, fcinfo);
	PG_RETURN_VOID();
}

Datum
mysql_cdc_remove_source(PG_FUNCTION_ARGS)
{
	SourceRecord *source = argument_source_to_change(fcinfo, true);
	ListCell *cell;

	foreach(cell, table_ids(source->id))
	{
		MemoryContext caller = scratch_begin();

		target_forget(table_load(lfirst_int(cell)));
		scratch_end(caller);
	}
	event_record(source->id, "configuration", "removed");
	poll_forget_source(source->id);
	source_delete(source->id);
	if (source->owns_server)
		credentials_drop(source->server);
	PG_RETURN_VOID();
}
