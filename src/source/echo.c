/*
 * echo.c
 *		Keeps changes from going round between a source and a destination on the same MySQL.
 */
#include "postgres.h"

#include "access/xact.h"
#include "access/xlog.h"
#include "catalog/namespace.h"
#include "catalog/pg_type.h"
#include "common/hashfn.h"
#include "fmgr.h"
#include "miscadmin.h"
#include "replication/message.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "base/compat.h"
#include "source/echo.h"

#define POSITION_TABLE_PREFIX "mysql_cdc_position_"

static char *noted_server;
static TransactionId marked_transaction; /* the one whose triggers are marked, if any */
static needs_fmgr_hook_type next_needs_hook;
static fmgr_hook_type next_hook;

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

/*
 * A call that fails needs no second message, since the first is rolled back with the caller's
 * subtransaction.
 */
static void
mark_trigger(FmgrHookEventType event, FmgrInfo *function, Datum *private)
{
	if (next_hook != NULL)
		next_hook(event, function, private);
	if (event != FHET_ABORT && is_trigger_to_mark(function->fn_oid))
		log_transactional_message(
			event == FHET_START ? TRIGGER_START_MESSAGE_PREFIX : TRIGGER_END_MESSAGE_PREFIX, "", 0);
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
