/*
 * connect.c
 *		Opens a connection: reaches the server, negotiates TLS, logs in and sets up the session.
 *
 * The handshake does not block, so it can be cancelled and obeys connect_timeout.  A failure is
 * returned as a ConnectFailure, which says at what stage it happened and what to do about it:
 * check_source() shows that as a row, and other callers raise it.
 *
 * If the DSN gives no ssl_mode and the server is local, we first try without TLS.  If the server's
 * refusal may mean that it wants TLS, we try once more with it.
 *
 * After the login, pin_session() overrides the server's defaults for the session settings that
 * affect what we read or how long we may take; see connection.h.
 */
#include "postgres.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include "miscadmin.h"
#include "storage/latch.h"
#include "utils/timestamp.h"

#include "mysql/session.h"
#include "report/waiting.h"

#define POLL_INTERVAL_MS 2

#define MYSQL_ERROR_TOO_MANY_CONNECTIONS 1040
#define MYSQL_ERROR_HOST_BLOCKED 1129
#define MYSQL_ERROR_PLUGIN_UNSUPPORTED 1251
#define MYSQL_ERROR_TLS_DEMANDED 3159
#define CLIENT_ERROR_TLS 2026
#define CLIENT_ERROR_PLUGIN_NOT_LOADED 2059
#define CLIENT_ERROR_PLUGIN_FAILED 2061
#define CLIENT_ERROR_PLUGIN_NOT_ALLOWED 5010

/*
 * We may stop reading from a connection for as long as a target is locked in Postgres, and the
 * server must not hang up meanwhile.  The two timeouts are the longest that it accepts on every
 * platform.
 */
static const char session_settings[] =
	"SET NAMES utf8mb4, time_zone = '+00:00', sql_mode = '', autocommit = 1, "
	"sql_quote_show_create = 1, sql_auto_is_null = 0, sql_big_selects = 1, "
	"sql_select_limit = 18446744073709551615, net_write_timeout = 2147483, wait_timeout = 2147483";

/* Returns false if the time ran out. */
static bool
await_handshake(Client *client, const Dsn *dsn)
{
	TimestampTz deadline =
		TimestampTzPlusMilliseconds(GetCurrentTimestamp(), dsn_connect_timeout(dsn) * 1000L);
	int wanted = client_connect_step(client, dsn, 0);

	while (wanted != 0)
	{
		long remaining = TimestampDifferenceMilliseconds(GetCurrentTimestamp(), deadline);
		int occurred;

		if (remaining <= 0)
			return false;
		occurred = WaitLatchOrSocket(
			MyLatch, wanted | WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH,
			client_socket(client), wanted & WL_TIMEOUT ? POLL_INTERVAL_MS : remaining,
			waiting_event(WAITING_CONNECT));
		ResetLatch(MyLatch);
		CHECK_FOR_INTERRUPTS();
		if (occurred & wanted)
			wanted = client_connect_step(client, dsn, occurred);
	}
	return true;
}

static void
explain_refusal(Connection *connection, SslMode ssl_mode, ConnectFailure *failure)
{
	int error = client_error_number(connection->client);

	failure->detail = connection_error_detail(connection);
	failure->stage = CONNECT_LOGIN;
	switch (error)
	{
		case CLIENT_ERROR_TLS:
			failure->stage = CONNECT_TLS;
			failure->hint =
				ssl_mode >= SSL_VERIFY_CA ?
					"Enable TLS on the server, and set ssl_ca to the CA that signed its certificate. For ssl_mode=verify_identity, that certificate must also name the host." :
					"Enable TLS on the server and check any ssl_cert and ssl_key, or set ssl_mode=disabled if the network is trusted.";
			break;
		case MYSQL_ERROR_TLS_DEMANDED:
			failure->stage = CONNECT_TLS;
			failure->hint = "Set ssl_mode=required.";
			break;
		case MYSQL_ERROR_PLUGIN_UNSUPPORTED:
		case CLIENT_ERROR_PLUGIN_NOT_LOADED:
		case CLIENT_ERROR_PLUGIN_NOT_ALLOWED:
		case CLIENT_ERROR_PLUGIN_FAILED:
			failure->hint =
				"Use an account that is identified with caching_sha2_password or mysql_native_password. Cleartext authentication is not allowed.";
			break;
		case MYSQL_ERROR_TOO_MANY_CONNECTIONS:
			failure->hint = "Raise max_connections on the server.";
			break;
		case MYSQL_ERROR_HOST_BLOCKED:
			failure->hint = "Run mysqladmin flush-hosts on the server.";
			break;
		default:
			if (error >= CLIENT_ERROR_FIRST && error <= CLIENT_ERROR_LAST)
			{
				failure->stage = CONNECT_REACH;
				failure->hint =
					"Check the host and port or the socket, that the server is running, and that its bind_address and any firewall let this host in.";
			}
			else
				failure->hint =
					"Check the user and password, and that the account may connect from this host: CREATE USER 'name'@'%' IDENTIFIED BY '...'. An account that requires TLS or a certificate needs ssl_mode=required, or ssl_cert and ssl_key.";
	}
}

/* Makes one attempt.  The caller closes the client if it fails. */
static bool
attempt(Connection *connection, const Dsn *dsn, SslMode ssl_mode, ConnectFailure *failure)
{
	connection->client = client_create(dsn, ssl_mode);
	if (!await_handshake(connection->client, dsn))
		*failure = (ConnectFailure){
			CONNECT_REACH,
			psprintf("The server did not answer within %d s.", dsn_connect_timeout(dsn)),
			"Check the host and port and any firewall, or raise connect_timeout."};
	else if (!client_is_connected(connection->client))
		explain_refusal(connection, ssl_mode, failure);
	else if (ssl_mode >= SSL_REQUIRED && !client_uses_tls(connection->client))
		elog(ERROR, "the MySQL client library logged in without the TLS that was required");
	else
		return true;
	return false;
}

/*
 * Whether a refused login may succeed over TLS.  An account with REQUIRE SSL gets the same error
 * without TLS as a wrong password does.
 */
static bool
may_need_tls(Connection *connection)
{
	int error = client_error_number(connection->client);

	return error == MYSQL_ERROR_TLS_DEMANDED || error == MYSQL_ERROR_LOGIN_DENIED;
}

/* Has the kernel notice a vanished peer within 25 seconds, even during a slow query. */
static void
keep_alive(pgsocket socket)
{
	static const struct
	{
		int level;
		int name;
		int value;
	} options[] = {
		{SOL_SOCKET, SO_KEEPALIVE, 1},
#ifdef __linux__
		{IPPROTO_TCP, TCP_KEEPIDLE, 10},
		{IPPROTO_TCP, TCP_KEEPINTVL, 5},
		{IPPROTO_TCP, TCP_USER_TIMEOUT, 25 * 1000},
#endif
	};

	/* Ignore failures, as on a Unix socket.  The watchdog still notices a dead link, only later. */
	for (size_t i = 0; i < lengthof(options); i++)
		(void) setsockopt(socket, options[i].level, options[i].name, &options[i].value,
						  sizeof(int));
}

/* The name of a product that speaks MySQL's protocol but is another kind of server, or NULL. */
static const char *
find_imitator(const char *version)
{
	static const char *const products[][2] = {
		{"TiDB", "TiDB"}, {"Vitess", "Vitess"}, {"PlanetScale", "Vitess (PlanetScale)"}};

	for (size_t i = 0; i < lengthof(products); i++)
		if (strcasestr(version, products[i][0]) != NULL)
			return products[i][1];
	return NULL;
}

static void
read_version(Connection *connection)
{
	QueryResult *result = connection_quick_query(connection, "SELECT @@version");
	char *version = result_value(result, 0, 0);

	/*
	 * Check both strings.  A gateway such as Vitess names itself in its greeting, but may pass our
	 * query on to a real MySQL.
	 */
	connection->imitator =
		find_imitator(psprintf("%s %s", client_server_version(connection->client), version));
	connection->flavor = flavor_parse(version);
}

/* Returns false if the server refuses a setting. */
static bool
pin_session(Connection *connection)
{
	Flavor flavor = connection->flavor;

	/*
	 * Each setting is sent only to servers that have it.  Even an unsupported old server must get
	 * past this point, so that requirements.c can report its version as the problem.
	 */
	const struct
	{
		bool applies;
		const char *sql;
	} settings[] = {
		{true, session_settings},
		{true, "SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ"},
		{flavor_has(flavor, TRAIT_IDLE_TIMEOUTS),
		 "SET max_statement_time = 0, idle_transaction_timeout = 0, "
		 "idle_readonly_transaction_timeout = 0"},
		{flavor_has(flavor, TRAIT_MAX_EXECUTION_TIME), "SET max_execution_time = 0"},
		{flavor_has(flavor, TRAIT_SHOW_GIPK),
		 "SET show_gipk_in_create_table_and_information_schema = ON"},
	};

	for (size_t i = 0; i < lengthof(settings); i++)
		if (settings[i].applies && !connection_try_setting(connection, settings[i].sql))
			return false;
	return true;
}

static char *
describe_address(const Dsn *dsn)
{
	if (dsn->values[DSN_SOCKET] != NULL)
		return pstrdup(dsn->values[DSN_SOCKET]);
	return psprintf(strchr(dsn_host(dsn), ':') ? "[%s]:%d" : "%s:%d", dsn_host(dsn), dsn_port(dsn));
}

Connection *
connection_try_open(const Dsn *dsn, ConnectFailure *failure)
{
	Connection *connection = palloc0(sizeof(Connection));
	SslMode ssl_mode = dsn_ssl_mode(dsn);
	bool opened;

	connection->address = describe_address(dsn);
	opened = attempt(connection, dsn, ssl_mode, failure);
	if (!opened && ssl_mode == SSL_AUTOMATIC && may_need_tls(connection))
	{
		ConnectFailure second_failure;

		connection_close(connection);
		opened = attempt(connection, dsn, SSL_PREFERRED, &second_failure);
		if (!opened && failure->stage == CONNECT_TLS)
			*failure = second_failure;
	}
	if (!opened)
	{
		if (dsn->login_hint != NULL && failure->stage == CONNECT_LOGIN &&
			client_error_number(connection->client) == MYSQL_ERROR_LOGIN_DENIED)
			failure->hint = dsn->login_hint;
		connection_close(connection);
		return NULL;
	}

	keep_alive(client_socket(connection->client));
	read_version(connection);
	if (pin_session(connection))
		return connection;

	*failure = (ConnectFailure){
		CONNECT_SESSION,
		psprintf("%s refuses a setting that every session needs. %s",
				 connection->imitator != NULL ? connection->imitator : "The server",
				 connection_error_detail(connection)),
		"Connect to a MySQL or MariaDB server directly."};
	connection_close(connection);
	return NULL;
}

Connection *
connection_unavailable(const Dsn *dsn)
{
	Connection *connection = palloc0(sizeof(Connection));

	connection->address = describe_address(dsn);
	return connection;
}

Connection *
connection_open(const Dsn *dsn)
{
	ConnectFailure failure;
	Connection *connection = connection_try_open(dsn, &failure);

	if (connection == NULL)
		ereport(ERROR,
				(errcode(failure.stage >= CONNECT_LOGIN ?
							 ERRCODE_SQLSERVER_REJECTED_ESTABLISHMENT_OF_SQLCONNECTION :
							 ERRCODE_SQLCLIENT_UNABLE_TO_ESTABLISH_SQLCONNECTION),
				 errmsg("could not connect to MySQL at %s", describe_address(dsn)),
				 errdetail("%s", failure.detail), errhint("%s", failure.hint), errhidestmt(true)));
	return connection;
}

void
connection_close(Connection *connection)
{
	client_close(connection->client);
}
