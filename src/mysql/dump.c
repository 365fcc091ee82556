/*
 * dump.c
 *		Asks for the binary log as a replica would, and hands out its events.
 */
#include "postgres.h"

#include <sys/ioctl.h>

#include "common/pg_prng.h"
#include "miscadmin.h"
#include "storage/ipc.h"
#include "storage/latch.h"
#include "storage/pmsignal.h"

#include "base/position.h"
#include "mysql/dump.h"
#include "mysql/session.h"
#include "report/waiting.h"

#define MYSQL_ERROR_READING_LOG 1236

/* The packet header and the status byte before each event. */
#define EVENT_FRAMING_SIZE 5

/* Tells MariaDB that we understand its GTID events. */
#define MARIADB_CAPABILITY_GTID 4

/*
 * Sets the user variables by which a replica tells the server that it accepts checksums, and how
 * often it wants a heartbeat.  Returns whether events will carry checksums.
 */
static bool
announce_replica(Connection *connection)
{
	QueryResult *checksum;

	/* Some servers read the "master" names and others the "source" names, so set both. */
	connection_quick_query(
		connection,
		psprintf("SET @master_binlog_checksum = @@global.binlog_checksum, "
				 "@source_binlog_checksum = @@global.binlog_checksum, "
				 "@master_heartbeat_period = %d000000, @source_heartbeat_period = %d000000, "
				 "@mariadb_slave_capability = %d",
				 DUMP_HEARTBEAT_MS, DUMP_HEARTBEAT_MS, MARIADB_CAPABILITY_GTID));
	checksum = connection_quick_query(connection, "SELECT @master_binlog_checksum");
	return pg_strcasecmp(result_value(checksum, 0, 0), "NONE") != 0;
}

static bool
start(Connection *connection, const char *file_name, uint32 offset, StringInfo gtids)
{
	/*
	 * The server disconnects any other replica that has our server id.  Real servers usually have
	 * low ids, so pick a high one at random.
	 */
	DumpRequest request = {.server_id =
							   pg_prng_uint64_range(&pg_global_prng_state, 1 << 30, PG_INT32_MAX),
						   .file_name = file_name,
						   .offset = offset,
						   .gtids = gtids};
	bool has_checksums = announce_replica(connection);
	bool ok;

	client_prepare_dump(connection->client, &request);
	connection_enter(connection, PROMPT_PATIENCE_SECONDS);
	ok = client_request_dump(connection->client);
	connection_leave(connection);
	if (!ok)
		connection_raise(connection);
	return has_checksums;
}

bool
dump_start_at(Connection *connection, const char *file_name, uint32 offset)
{
	return start(connection, file_name, offset, NULL);
}

bool
dump_start_after(Connection *connection, const GtidSet *applied)
{
	StringInfo gtids = NULL;

	/*
	 * MariaDB takes the GTID position in a user variable.  Its strict mode makes it fail if its log
	 * lacks that GTID.  By default it would silently start after the gap.
	 */
	if (flavor_has(connection->flavor, TRAIT_DOMAIN_GTIDS))
		connection_quick_query(
			connection, psprintf("SET @slave_connect_state = %s, @slave_gtid_strict_mode = 1",
								 quote_mysql_string(gtid_set_format(applied))));
	else
	{
		gtids = makeStringInfo();
		gtid_set_encode(applied, gtids);
	}
	return start(connection, "", LOG_FIRST_OFFSET, gtids);
}

static bool
fetch_event(Connection *connection, const uint8 **event, size_t *length)
{
	bool ok;

	connection_enter(connection, PROMPT_PATIENCE_SECONDS);
	ok = client_fetch_event(connection->client, event, length);
	connection_leave(connection);
	return ok;
}

bool
dump_is_permitted(Connection *connection)
{
	const uint8 *event;
	size_t length;
	int error;

	dump_start_at(connection, "", LOG_FIRST_OFFSET);
	if (fetch_event(connection, &event, &length))
		return true;

	/* The server checks the privilege first, so an error about the log means that we have it. */
	error = connection_error_number(connection);
	if (error != MYSQL_ERROR_READING_LOG && error != MYSQL_ERROR_PRIVILEGE_NEEDED &&
		error != MYSQL_ERROR_LOGIN_DENIED)
		connection_raise(connection);
	return error == MYSQL_ERROR_READING_LOG;
}

/*
 * Whether the dump has failed because the server no longer has the position that we asked for.  The
 * server uses one error number for all trouble with its log, so the other causes are told by their
 * text.
 */
static bool
position_is_lost(Connection *connection)
{
	static const char *const other_causes[] = {"same server_uuid", "max_allowed_packet", "not open",
											   "not enabled", "Misconfigured"};

	if (connection_error_number(connection) != MYSQL_ERROR_READING_LOG)
		return false;
	for (size_t i = 0; i < lengthof(other_causes); i++)
		if (strstr(client_error_message(connection->client), other_causes[i]) != NULL)
			return false;
	return true;
}

const uint8 *
dump_next(Connection *connection, size_t *length)
{
	const uint8 *event;

	/*
	 * Other processes notice the postmaster's death when they wait on their latch.  A reader that
	 * always has input never waits, so it has to check.
	 */
	if (IsUnderPostmaster && !PostmasterIsAlive())
		proc_exit(1);

	if (!fetch_event(connection, &event, length))
	{
		if (position_is_lost(connection))
			ereport(ERROR, (errcode(ERRCODE_LOG_POSITION_LOST),
							errmsg("MySQL at %s does not have the requested part of its binary log",
								   connection->address),
							errdetail("%s", connection_error_detail(connection))));
		connection_raise(connection);
	}
	connection->known_input -= (int64) *length + EVENT_FRAMING_SIZE;
	return event;
}

/* Asks the kernel how many bytes are waiting on the socket, and returns whether there are any. */
static bool
count_input(Connection *connection)
{
	int bytes;

	if (ioctl(client_socket(connection->client), FIONREAD, &bytes) != 0)
		bytes = 0;

	/*
	 * Under TLS, small events are mostly overhead, so count only a quarter of the bytes.  If we
	 * overestimated, the caller would wait for events that are not there before it commits.
	 */
	connection->known_input = client_uses_tls(connection->client) ? bytes / 4 : bytes;
	return bytes > 0;
}

bool
dump_has_input(Connection *connection, int wait_ms)
{
	int occurred;

	if (connection->known_input > 0 || count_input(connection))
		return true;
	if (wait_ms <= 0)
		return false;

	occurred = WaitLatchOrSocket(
		MyLatch, WL_LATCH_SET | WL_SOCKET_READABLE | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH,
		client_socket(connection->client), wait_ms, waiting_event(WAITING_BINLOG));
	ResetLatch(MyLatch);
	CHECK_FOR_INTERRUPTS();
	return (occurred & WL_SOCKET_READABLE) != 0;
}
