/*
 * client.c
 *		The only file that sees the client library, and the differences between the two.
 *
 * The extension can be built with MariaDB Connector/C (LIBMARIADB) or with Oracle's libmysqlclient.
 * They agree on queries and results, which the last part of this file handles.  They differ in how
 * to set up TLS, how to connect without blocking, and how to read the binary log, so those
 * functions are written once for each library.
 *
 * The libraries allocate with malloc and own a socket, and Postgres's error recovery knows nothing
 * of either.  So each Client registers a callback that closes it when its memory context goes away.
 *
 * Take care around watch_greeting(): it keeps Connector/C from sending a password in clear text.
 */
#include "postgres.h"

#include <sys/socket.h>
#include <unistd.h>

#include "storage/fd.h"
#include "storage/latch.h"

#include "mysql/client.h"
#include "mysql/watchdog.h"

/* Both libraries declare list functions under names that Postgres uses too. */
#define list_delete mysql_list_delete
#define list_free mysql_list_free
#define list_length mysql_list_length
#include <mysql.h>
#undef list_delete
#undef list_free
#undef list_length

#define MAX_PACKET_SIZE (1024UL * 1024 * 1024)

/* Enough of the server's first packet to reach its capabilities. */
#define GREETING_PREFIX_SIZE 512

struct Client
{
	MYSQL *mysql; /* NULL once closed */
	MYSQL_RES *result;
	bool connected;
	bool dumping;
#ifdef LIBMARIADB
	SslMode ssl_mode;
	uint8 greeting[GREETING_PREFIX_SIZE];
	size_t greeting_length;
	bool greeted;
	int dump_command;
	StringInfoData dump_packet;
#else
	MYSQL_RPL dump;
#endif
	MemoryContextCallback cleanup;
};

/* For a user or a password.  If given NULL, the libraries would take one from the environment. */
static const char *
or_empty(const char *value)
{
	return value != NULL ? value : "";
}

/*
 * The libraries use a Unix socket only for the host "localhost".  The reverse does not happen:
 * client_create() sets the protocol, so "localhost" in a DSN without a socket means TCP.
 */
static const char *
host_argument(const Dsn *dsn)
{
	return dsn->values[DSN_SOCKET] != NULL ? "localhost" : dsn_host(dsn);
}

/* Raises on failure, since an ignored option could leave the link less secure than was asked. */
static void
set_option(Client *client, enum mysql_option option, const void *value)
{
	if (mysql_options(client->mysql, option, value) != 0)
		elog(ERROR, "the MySQL client library refused option %d", (int) option);
}

#ifdef LIBMARIADB

#define COMMAND_DUMP_GTID 30
#define END_OF_DUMP 254

/*
 * To connect without blocking, the library runs on a stack of its own.  Name lookup, TLS and our
 * signal handlers then all run on that stack, so it must be large enough for them.
 */
#define CONNECT_STACK_SIZE (512 * 1024)

#define PACKET_HEADER_SIZE 4
#define GREETING_PROTOCOL 10

/* Between the version and the capabilities: a connection id, half of the salt, and a filler. */
#define GREETING_FIELDS_SIZE 13

#define TRAFFIC_READ 0

/* The library exports this hook for its tracing plugins, but declares it in no header. */
extern int ma_pvio_register_callback(my_bool add,
									 void (*callback)(int direction, MYSQL *mysql,
													  const unsigned char *bytes, size_t length));

/* The client whose handshake the library is running at this moment. */
static Client *connecting;

/*
 * Parses the server's greeting, the first packet of a connection, to see whether it offers TLS.
 * Returns false if too few bytes have arrived to tell.
 */
static bool
read_greeting(const Client *client, bool *offers_tls)
{
	const uint8 *header = client->greeting;
	const uint8 *payload = header + PACKET_HEADER_SIZE;
	size_t length;
	size_t at;

	if (client->greeting_length <= PACKET_HEADER_SIZE || payload[0] != GREETING_PROTOCOL)
		return false;
	length = header[0] | header[1] << 8 | header[2] << 16;
	length = Min(length, client->greeting_length - PACKET_HEADER_SIZE);
	at = strnlen((const char *) payload, length) + 1 + GREETING_FIELDS_SIZE;
	if (at + sizeof(uint16) > length)
		return false;
	*offers_tls = ((payload[at] | payload[at + 1] << 8) & CLIENT_SSL) != 0;
	return true;
}

/*
 * Enforces ssl_mode on Connector/C, which cannot do that safely by itself.
 *
 * If we ask for TLS and the server does not offer it, the library logs in without TLS, unless it
 * was also told to verify the certificate.  It then even sends the password in clear text, because
 * it assumes that TLS is in use whenever it was asked for.
 *
 * So set_library_options() turns verification on for every handshake that may use TLS.  That makes
 * the library hang up on such a server before it has sent a byte.  This callback sees the bytes of
 * the server's greeting before the library acts on them, and then relaxes the options as far as
 * ssl_mode allows.  If it is never called, the connection fails rather than goes unprotected.
 *
 * It is called from inside the library, so it must not raise.
 */
static void
watch_greeting(int direction, MYSQL *mysql, const unsigned char *bytes, size_t length)
{
	Client *client = connecting;
	SslMode verify_from;
	bool offers_tls;

	if (client == NULL || client->mysql != mysql || client->greeted || direction != TRAFFIC_READ ||
		(ssize_t) length <= 0)
		return;
	length = Min(length, sizeof(client->greeting) - client->greeting_length);
	memcpy(client->greeting + client->greeting_length, bytes, length);
	client->greeting_length += length;
	client->greeted = read_greeting(client, &offers_tls);
	if (!client->greeted || (!offers_tls && client->ssl_mode >= SSL_REQUIRED))
		return;

	/* From 3.4 on, the library checks either the CA and the host name, or nothing. */
	verify_from = mysql_get_client_version() >= 30400 ? SSL_VERIFY_CA : SSL_VERIFY_IDENTITY;
	if (!offers_tls)
	{
		/* A client certificate would make the library switch TLS back on. */
		mysql_options(mysql, MYSQL_OPT_SSL_CERT, NULL);
		mysql_options(mysql, MYSQL_OPT_SSL_KEY, NULL);
		mysql_options(mysql, MYSQL_OPT_SSL_ENFORCE, &(my_bool){false});
	}
	if (client->ssl_mode < verify_from)
		mysql_options(mysql, MYSQL_OPT_SSL_VERIFY_SERVER_CERT, &(my_bool){false});
}

static void
set_library_options(Client *client, SslMode ssl_mode)
{
	static bool watching;

	if (!watching)
		watching = ma_pvio_register_callback(true, watch_greeting) == 0;
	client->ssl_mode = ssl_mode;
	set_option(client, MYSQL_OPT_NONBLOCK, &(size_t){CONNECT_STACK_SIZE});
	set_option(client, MYSQL_OPT_SSL_ENFORCE, &(my_bool){ssl_mode >= SSL_PREFERRED});
	set_option(client, MYSQL_OPT_SSL_VERIFY_SERVER_CERT, &(my_bool){ssl_mode >= SSL_PREFERRED});
	set_option(client, MARIADB_OPT_RESTRICTED_AUTH,
			   "mysql_native_password,caching_sha2_password,sha256_password,client_ed25519,parsec");
}

int
client_connect_step(Client *client, const Dsn *dsn, int occurred)
{
	MYSQL *connected = NULL;
	int wanted;

	connecting = client;
	if (occurred == 0)
		wanted = mysql_real_connect_start(
			&connected, client->mysql, host_argument(dsn), or_empty(dsn->values[DSN_USER]),
			or_empty(dsn->values[DSN_PASSWORD]), NULL, dsn_port(dsn), dsn->values[DSN_SOCKET], 0);
	else
		wanted =
			mysql_real_connect_cont(&connected, client->mysql,
									(occurred & WL_SOCKET_READABLE ? MYSQL_WAIT_READ : 0) |
										(occurred & WL_SOCKET_WRITEABLE ? MYSQL_WAIT_WRITE : 0));
	connecting = NULL;
	client->connected = wanted == 0 && connected != NULL;
	return (wanted & MYSQL_WAIT_READ ? WL_SOCKET_READABLE : 0) |
		   (wanted & MYSQL_WAIT_WRITE ? WL_SOCKET_WRITEABLE : 0);
}

pgsocket
client_socket(Client *client)
{
	return client->mysql != NULL ? mysql_get_socket(client->mysql) : PGINVALID_SOCKET;
}

static void
append_integer(StringInfo out, uint64 value, int size)
{
	for (int i = 0; i < size; i++)
		appendStringInfoChar(out, (char) (value >> (8 * i)));
}

/*
 * We build the request packet and read the events ourselves.  Connector/C's replication API fails
 * on some of MySQL's events, and cannot ask for a MySQL GTID set.
 */
void
client_prepare_dump(Client *client, const DumpRequest *request)
{
	StringInfo packet = &client->dump_packet;

	initStringInfo(packet);
	if (request->gtids == NULL)
	{
		client->dump_command = COM_BINLOG_DUMP;
		append_integer(packet, request->offset, 4);
		append_integer(packet, 0, 2); /* flags */
		append_integer(packet, request->server_id, 4);
		appendStringInfoString(packet, request->file_name);
	}
	else
	{
		client->dump_command = COMMAND_DUMP_GTID;
		append_integer(packet, 0, 2); /* flags */
		append_integer(packet, request->server_id, 4);
		append_integer(packet, 0, 4); /* the length of the file name */
		append_integer(packet, request->offset, 8);
		append_integer(packet, request->gtids->len, 4);
		appendBinaryStringInfo(packet, request->gtids->data, request->gtids->len);
	}
}

bool
client_request_dump(Client *client)
{
	client->dumping = true;
	return client->mysql->methods->db_command(client->mysql, client->dump_command,
											  client->dump_packet.data, client->dump_packet.len,
											  true, NULL) == 0;
}

bool
client_fetch_event(Client *client, const uint8 **event, size_t *length)
{
	unsigned long size = mysql_net_read_packet(client->mysql);

	if (size == packet_error || size == 0 || client->mysql->net.read_pos[0] == END_OF_DUMP)
		return false;
	*event = client->mysql->net.read_pos + 1;
	*length = size - 1;
	return true;
}

#else /* Oracle's library */

static void
set_library_options(Client *client, SslMode ssl_mode)
{
	static const unsigned int modes[] = {
		[SSL_AUTOMATIC] = SSL_MODE_DISABLED,  [SSL_DISABLED] = SSL_MODE_DISABLED,
		[SSL_PREFERRED] = SSL_MODE_PREFERRED, [SSL_REQUIRED] = SSL_MODE_REQUIRED,
		[SSL_VERIFY_CA] = SSL_MODE_VERIFY_CA, [SSL_VERIFY_IDENTITY] = SSL_MODE_VERIFY_IDENTITY,
	};

	set_option(client, MYSQL_OPT_SSL_MODE, &modes[ssl_mode]);
	set_option(client, MYSQL_ENABLE_CLEARTEXT_PLUGIN, &(bool){false});

	/* Without TLS, caching_sha2_password encrypts the password with this key. */
	set_option(client, MYSQL_OPT_GET_SERVER_PUBLIC_KEY, &(bool){true});

	/* A blocking read gives up after this many signals, and the watchdog's timer sends many. */
	set_option(client, MYSQL_OPT_RETRY_COUNT, &(unsigned int){PG_UINT32_MAX});
}

int
client_connect_step(Client *client, const Dsn *dsn, int occurred)
{
	enum net_async_status status = mysql_real_connect_nonblocking(
		client->mysql, host_argument(dsn), or_empty(dsn->values[DSN_USER]),
		or_empty(dsn->values[DSN_PASSWORD]), NULL, dsn_port(dsn), dsn->values[DSN_SOCKET], 0);

	client->connected = status == NET_ASYNC_COMPLETE;

	/* The library does not say what it waits for, so it has to be polled. */
	return status == NET_ASYNC_NOT_READY ? WL_TIMEOUT : 0;
}

pgsocket
client_socket(Client *client)
{
	if (client->mysql == NULL || client->mysql->net.vio == NULL)
		return PGINVALID_SOCKET;
	return client->mysql->net.fd;
}

void
client_prepare_dump(Client *client, const DumpRequest *request)
{
	client->dump = (MYSQL_RPL){.file_name = request->file_name,
							   .start_position = request->offset,
							   .server_id = request->server_id};
	if (request->gtids != NULL)
	{
		client->dump.flags = MYSQL_RPL_GTID;
		client->dump.gtid_set_arg = request->gtids->data;
		client->dump.gtid_set_encoded_size = request->gtids->len;
	}
}

bool
client_request_dump(Client *client)
{
	client->dumping = true;
	return mysql_binlog_open(client->mysql, &client->dump) == 0;
}

bool
client_fetch_event(Client *client, const uint8 **event, size_t *length)
{
	if (mysql_binlog_fetch(client->mysql, &client->dump) != 0 || client->dump.size == 0)
		return false;
	*event = client->dump.buffer + 1;
	*length = client->dump.size - 1;
	return true;
}

#endif

/*
 * The file of the operating system's trusted certificates.  If none of the usual files exists, this
 * returns the last path anyway, so that verification fails.
 */
static const char *
system_ca_file(void)
{
	static const char *const paths[] = {"/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/cert.pem",
										"/etc/ssl/certs/ca-certificates.crt"};
	size_t i = 0;

	while (i < lengthof(paths) - 1 && access(paths[i], R_OK) != 0)
		i++;
	return paths[i];
}

static void
set_certificates(Client *client, const Dsn *dsn, SslMode ssl_mode)
{
	const char *ca = dsn->values[DSN_SSL_CA];
	const char *certificate = dsn->values[DSN_SSL_CERT];
	const char *key = dsn->values[DSN_SSL_KEY];

	if (ssl_mode >= SSL_VERIFY_CA)
		set_option(client, MYSQL_OPT_SSL_CA, ca != NULL ? ca : system_ca_file());
	if (ssl_mode >= SSL_PREFERRED && certificate != NULL)
	{
		set_option(client, MYSQL_OPT_SSL_CERT, certificate);
		set_option(client, MYSQL_OPT_SSL_KEY, key != NULL ? key : certificate);
	}
}

static void
close_with_context(void *client)
{
	client_close(client);
}

Client *
client_create(const Dsn *dsn, SslMode ssl_mode)
{
	Client *client = palloc0(sizeof(Client));
	unsigned int protocol =
		dsn->values[DSN_SOCKET] != NULL ? MYSQL_PROTOCOL_SOCKET : MYSQL_PROTOCOL_TCP;

	client->mysql = mysql_init(NULL);
	if (client->mysql == NULL)
		ereport(ERROR, (errcode(ERRCODE_OUT_OF_MEMORY), errmsg("out of memory")));
	client->cleanup = (MemoryContextCallback){.func = close_with_context, .arg = client};
	MemoryContextRegisterResetCallback(CurrentMemoryContext, &client->cleanup);
	ReserveExternalFD();

	set_option(client, MYSQL_OPT_PROTOCOL, &protocol);
	set_option(client, MYSQL_SET_CHARSET_NAME, "utf8mb4");
	set_option(client, MYSQL_OPT_LOCAL_INFILE, &(unsigned int){0});
	set_option(client, MYSQL_OPT_MAX_ALLOWED_PACKET, &(unsigned long){MAX_PACKET_SIZE});
	mysql_options4(client->mysql, MYSQL_OPT_CONNECT_ATTR_ADD, "program_name", "mysql_cdc");
	set_certificates(client, dsn, ssl_mode);
	set_library_options(client, ssl_mode);
	return client;
}

static void
free_result(Client *client)
{
	if (client->result != NULL)
		mysql_free_result(client->result);
	client->result = NULL;
}

void
client_close(Client *client)
{
	bool idle = client->connected && client->result == NULL && !client->dumping;

	if (client->mysql == NULL)
		return;

	/*
	 * mysql_close() could block, or read the whole rest of a result.  Shutting the socket down
	 * prevents both.  An idle session keeps its sending side, so that it can still tell the server
	 * that it quits.
	 */
	if (client_socket(client) != PGINVALID_SOCKET)
		shutdown(client_socket(client), idle ? SHUT_RD : SHUT_RDWR);
	free_result(client);
	mysql_close(client->mysql);
	client->mysql = NULL;
	ReleaseExternalFD();
	watchdog_rest();
}

bool
client_is_connected(Client *client)
{
	return client->connected;
}

bool
client_uses_tls(Client *client)
{
	return mysql_get_ssl_cipher(client->mysql) != NULL;
}

const char *
client_server_version(Client *client)
{
	return or_empty(mysql_get_server_info(client->mysql));
}

int
client_error_number(Client *client)
{
	return mysql_errno(client->mysql);
}

const char *
client_error_message(Client *client)
{
	return mysql_error(client->mysql);
}

const char *
client_error_sqlstate(Client *client)
{
	return mysql_sqlstate(client->mysql);
}

bool
client_execute(Client *client, const char *sql, int *column_count)
{
	free_result(client);
	if (mysql_real_query(client->mysql, sql, strlen(sql)) != 0)
		return false;
	*column_count = mysql_field_count(client->mysql);
	if (*column_count == 0)
		return true;
	client->result = mysql_use_result(client->mysql);
	return client->result != NULL;
}

const char *
client_column_name(Client *client, int column)
{
	return mysql_fetch_field_direct(client->result, column)->name;
}

/* A compound statement has a result for each of its SELECTs, and a last one without columns. */
static bool
open_next_result(Client *client, unsigned int column_count)
{
	if (mysql_next_result(client->mysql) != 0)
		return false;
	if (mysql_field_count(client->mysql) == 0)
		return true;
	client->result = mysql_use_result(client->mysql);
	return client->result != NULL && mysql_num_fields(client->result) == column_count;
}

bool
client_fetch_row(Client *client, ResultRow *row)
{
	row->values = NULL;
	while (client->result != NULL)
	{
		unsigned int column_count = mysql_num_fields(client->result);

		row->values = mysql_fetch_row(client->result);
		if (row->values != NULL)
		{
			row->lengths = mysql_fetch_lengths(client->result);
			return true;
		}
		free_result(client);
		if (mysql_errno(client->mysql) == 0 && mysql_more_results(client->mysql) &&
			!open_next_result(client, column_count))
			return false;
	}
	return mysql_errno(client->mysql) == 0;
}
