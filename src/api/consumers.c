/*
 * consumers.c
 *		The SQL functions by which events are read, acknowledged and pruned.
 */
#include "postgres.h"

#include "funcapi.h"
#include "miscadmin.h"
#include "utils/acl.h"

#include "api/arguments.h"
#include "base/compat.h"
#include "feed/consumer.h"
#include "report/hint.h"

PG_FUNCTION_INFO_V1(mysql_cdc_add_consumer);
PG_FUNCTION_INFO_V1(mysql_cdc_remove_consumer);
PG_FUNCTION_INFO_V1(mysql_cdc_read_changes);
PG_FUNCTION_INFO_V1(mysql_cdc_acknowledge);
PG_FUNCTION_INFO_V1(mysql_cdc_prune_changes);

/* The consumer that the first argument names, locked.  Raises unless it is the caller's. */
static Consumer *
argument_consumer(FunctionCallInfo fcinfo)
{
	const char *name = argument_required(fcinfo, 0, "consumer");
	Consumer *consumer = consumer_lock(name);

	if (consumer == NULL)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
				errmsg("consumer \"%s\" does not exist", name),
				errhint_nearest(name, consumer_names(), "Add it with mysql_cdc.add_consumer()."));
	if (!has_privs_of_role(GetUserId(), consumer->owner))
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("must be owner of consumer \"%s\"", name));
	return consumer;
}

/*
 * Refuses an id beyond the newest event, since acknowledging it would skip events that are yet to
 * come.
 */
static int64
argument_event_id(FunctionCallInfo fcinfo, int number)
{
	int64 id = PG_GETARG_INT64(number);
	int64 newest = consumer_newest_id();

	if (id < 0 || id > newest)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("there has been no event %lld", (long long) id),
				errdetail("The newest is %lld.", (long long) newest));
	return id;
}

static List *
argument_tables(FunctionCallInfo fcinfo, int number)
{
	List *tables = text_array_to_list(PG_GETARG_DATUM(number));
	ListCell *cell;

	if (tables == NIL || list_member_ptr(tables, NULL))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("tables must not be empty or hold a null"),
				errhint("Leave it out to read every table."));
	foreach(cell, tables)
	{
		TableName name = split_table_name(lfirst(cell));

		lfirst(cell) =
			name.database ? psprintf("%s.%s", name.database, name.name) : pstrdup(name.name);
	}
	return tables;
}

Datum
mysql_cdc_add_consumer(PG_FUNCTION_ARGS)
{
	Consumer consumer = {argument_required(fcinfo, 0, "consumer"), GetUserId()};
	const char *source = argument_text(fcinfo, 1);
	List *tables = PG_ARGISNULL(2) ? NIL : argument_tables(fcinfo, 2);

	if (source != NULL && source_find(source) == 0)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
				errmsg("source \"%s\" does not exist", source),
				errhint_nearest(source, source_names(), "Leave it out to read every source."));
	if (!PG_ARGISNULL(3))
		consumer.acknowledged_id = argument_event_id(fcinfo, 3);
	if (!consumer_insert(&consumer, source, tables))
		ereport(ERROR, errcode(ERRCODE_DUPLICATE_OBJECT),
				errmsg("consumer \"%s\" already exists", consumer.name));
	PG_RETURN_VOID();
}

Datum
mysql_cdc_remove_consumer(PG_FUNCTION_ARGS)
{
	consumer_delete(argument_consumer(fcinfo));
	PG_RETURN_VOID();
}

Datum
mysql_cdc_read_changes(PG_FUNCTION_ARGS)
{
	if (PG_ARGISNULL(1) || PG_GETARG_INT32(1) < 1)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("max_events must be at least 1"));
	begin_materialized_result(fcinfo);
	consumer_read(argument_consumer(fcinfo), PG_GETARG_INT32(1),
				  ((ReturnSetInfo *) fcinfo->resultinfo)->setResult);
	PG_RETURN_VOID();
}

Datum
mysql_cdc_acknowledge(PG_FUNCTION_ARGS)
{
	const Consumer *consumer = argument_consumer(fcinfo);

	/* NULL is what max(id) gives for an empty batch. */
	if (!PG_ARGISNULL(1) && argument_event_id(fcinfo, 1) > consumer->acknowledged_id)
		consumer_acknowledge(consumer, PG_GETARG_INT64(1));
	PG_RETURN_VOID();
}

Datum
mysql_cdc_prune_changes(PG_FUNCTION_ARGS)
{
	PG_RETURN_INT64(consumer_prune_unwanted(
		GetUserId(), PG_ARGISNULL(0) ? consumer_newest_id() : argument_event_id(fcinfo, 0)));
}
