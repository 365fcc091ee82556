/*
 * echo.c
 *		Keeps changes from going round between a source and a destination on the same MySQL.
 */
#include "postgres.h"

#include "access/xlog.h"
#include "common/hashfn.h"
#include "miscadmin.h"
#include "replication/message.h"
#include "utils/memutils.h"

#include "base/compat.h"
#include "source/echo.h"

#define POSITION_TABLE_PREFIX "mysql_cdc_position_"

static char *noted_server;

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

static void
log_server(const char *name)
{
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
