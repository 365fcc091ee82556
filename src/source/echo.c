/*
 * echo.c
 *		Keeps changes from going round between a source and a destination on the same MySQL.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/xact.h"
#include "access/xlog.h"
#include "catalog/namespace.h"
#include "catalog/pg_type.h"
#include "commands/trigger.h"
#include "common/hashfn.h"
#include "fmgr.h"
#include "miscadmin.h"
#include "replication/message.h"
#include "utils/builtins.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"

#include "base/compat.h"
#include "source/echo.h"

#define POSITION_TABLE_PREFIX "mysql_cdc_position_"

static char *noted_server;
static TransactionId marked_transaction; /* the one whose triggers are marked, if any */
static needs_fmgr_hook_type next_needs_hook;
static fmgr_hook_type next_hook;
static PGFunction trigger_code; /* what call_trigger() is about to call */

const char *
echo_position_table(void)
{
	static char name[NAMEDATALEN];

	if (name[0] == '\0')
	{
		uint64 system = GetSystemIdentifier();

		snprintf(name, sizeof(name), POSITION_TABLE_PREFIX "%08x",
				 (uint32) hash_bytes_extended((const unsigned char *) &system, sizeof(system),
											  MyDatabaseId));
	}
	return name;
}

bool
echo_is_position_table(const char *name)
{
	return strncmp(name, POSITION_TABLE_PREFIX, strlen(POSITION_TABLE_PREFIX)) == 0;
}

char *
echo_server_name(Upstream *upstream)
{
	if (flavor_has(upstream->server->flavor, TRAIT_SERVER_UUID))
		return upstream->server->identity;

	/* The server_id alone would not do, since unrelated servers often have the same. */
	return result_value(connection_query(upstream->connection,
										 "SELECT CONCAT_WS(':', @@server_id, @@hostname, @@port)"),
						0, 0);
}

void
echo_note_server(Upstream *upstream)
{
	if (MyBackendType == B_BG_WORKER && upstream->source->id > 0 && XLogLogicalInfoActive())
		noted_server = MemoryContextStrdup(TopMemoryContext, echo_server_name(upstream));
}

static bool
is_trigger_to_mark(Oid function)
{
	return TransactionIdIsValid(marked_transaction) &&
		   marked_transaction == GetTopTransactionIdIfAny() &&
		   get_func_rettype(function) == TRIGGEROID &&
		   get_func_namespace(function) != get_namespace_oid("mysql_cdc", true);
}

static bool
needs_hook(Oid function)
{
	return is_trigger_to_mark(function) || (next_needs_hook != NULL && next_needs_hook(function));
}

static bool
values_differ(TupleDesc descriptor, int index, HeapTuple a, HeapTuple b)
{
	Form_pg_attribute attribute = TupleDescAttr(descriptor, index);
	bool a_is_null;
	bool b_is_null;
	Datum a_value;
	Datum b_value;

	/* Generated columns are computed after the BEFORE triggers. */
	if (attribute->attisdropped || attribute->attgenerated)
		return false;
	a_value = heap_getattr(a, index + 1, descriptor, &a_is_null);
	b_value = heap_getattr(b, index + 1, descriptor, &b_is_null);
	if (a_is_null || b_is_null)
		return a_is_null != b_is_null;
	return !datum_image_eq(a_value, b_value, attribute->attbyval, attribute->attlen);
}

/* Logs a TriggerEdit if a row-level BEFORE trigger, by returning `result`, has altered a change. */
static void
log_edit(const TriggerData *call, HeapTuple result)
{
	TupleDesc descriptor = RelationGetDescr(call->tg_relation);
	bool updates = TRIGGER_FIRED_BY_UPDATE(call->tg_event);
	HeapTuple wanted = updates ? call->tg_newtuple : call->tg_trigtuple;

	/* A skipped update leaves the old row.  A skipped insert or delete affects every column. */
	HeapTuple left = result == NULL && updates ? call->tg_trigtuple : result;
	size_t size = offsetof(TriggerEdit, affected) + descriptor->natts * sizeof(bool);
	TriggerEdit *edit;
	bool affects_any = false;

	if (result == wanted || (result != NULL && TRIGGER_FIRED_BY_DELETE(call->tg_event)))
		return;
	edit = palloc0(size);
	edit->relation = RelationGetRelid(call->tg_relation);
	namestrcpy(&edit->trigger, call->tg_trigger->tgname);
	for (int i = 0; i < descriptor->natts; i++)
	{
		edit->affected[i] = left == NULL || values_differ(descriptor, i, wanted, left);
		affects_any |= edit->affected[i];
	}
	if (affects_any)
		log_transactional_message(TRIGGER_EDIT_MESSAGE_PREFIX, (const char *) edit, size);
	pfree(edit);
}

/*
 * Calls a trigger's function between two messages.  A call that fails needs no second message,
 * since the first is rolled back with the caller's subtransaction.
 */
static Datum
call_trigger(PG_FUNCTION_ARGS)
{
	const TriggerData *call = CALLED_AS_TRIGGER(fcinfo) ? (TriggerData *) fcinfo->context : NULL;
	Datum result;

	fcinfo->flinfo->fn_addr = trigger_code;
	log_transactional_message(TRIGGER_START_MESSAGE_PREFIX, "", 0);
	result = FunctionCallInvoke(fcinfo);
	if (call != NULL && TRIGGER_FIRED_BEFORE(call->tg_event) &&
		TRIGGER_FIRED_FOR_ROW(call->tg_event))
		log_edit(call, (HeapTuple) DatumGetPointer(result));
	log_transactional_message(TRIGGER_END_MESSAGE_PREFIX, "", 0);
	return result;
}

/*
 * This hook is shown neither a function's arguments nor its result.  So it diverts the call that is
 * about to be made to call_trigger(), which first of all puts the function's own address back.
 */
static void
mark_trigger(FmgrHookEventType event, FmgrInfo *function, Datum *private)
{
	if (next_hook != NULL)
		next_hook(event, function, private);
	if (event == FHET_START && is_trigger_to_mark(function->fn_oid))
	{
		trigger_code = function->fn_addr;
		function->fn_addr = call_trigger;
	}
	else if (event == FHET_ABORT && function->fn_addr == call_trigger)
		function->fn_addr = trigger_code;
}

/*
 * Logs the message which tells a destination that the transaction's next changes come from the
 * server `name`, or from none if that is empty.
 *
 * The calls of triggers among those changes are marked through the function manager's two hooks.
 * Few processes ever apply a source's changes, so a process installs those hooks only when it first
 * gets here.
 */
static void
log_server(const char *name)
{
	static bool has_hooks;

	if (!has_hooks)
	{
		next_needs_hook = needs_fmgr_hook;
		needs_fmgr_hook = needs_hook;
		next_hook = fmgr_hook;
		fmgr_hook = mark_trigger;
		has_hooks = true;
	}
	marked_transaction = name[0] != '\0' ? GetTopTransactionId() : InvalidTransactionId;
	log_transactional_message(ECHO_MESSAGE_PREFIX, name, strlen(name));
}

void
echo_mark_transaction(void)
{
	if (noted_server != NULL)
		log_server(noted_server);
}

void
echo_mark_changes(Upstream *upstream)
{
	if (XLogLogicalInfoActive())
		log_server(upstream != NULL ? echo_server_name(upstream) : "");
}
