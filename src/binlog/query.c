/*
 * query.c
 *		Reads the events that log a statement as text.
 *
 * The body of such an event is laid out as follows:
 *
 *	4 bytes    the id of the session's thread
 *	4          the statement's duration
 *	1          the length of the default database's name
 *	2          the error code
 *	2          the total length of the status variables
 *	13         fields of LOAD DATA, only in an EXECUTE_LOAD event
 *	...        the status variables
 *	...        the default database's name, and a NUL
 *	...        the statement's text, to the end of the body; MariaDB may compress it
 *
 * The status variables record the session's settings.  Each is a one-byte code and a value whose
 * layout depends on the code.  There is no general length field, so an unknown variable cannot be
 * skipped, and ends the reading of the variables.
 */
#include "postgres.h"

#include "binlog/body.h"
#include "binlog/compression.h"
#include "binlog/format.h"

/* The codes of the status variables, which describe the session. */
enum
{
	STATUS_FLAGS = 0,
	STATUS_SQL_MODE = 1,
	STATUS_AUTO_INCREMENT = 3,
	STATUS_COLLATIONS = 4,
	STATUS_TIME_ZONE = 5,
	STATUS_CATALOG = 6,
	STATUS_TIME_NAMES = 7,
	STATUS_DATABASE_COLLATION = 8,
	STATUS_UPDATED_TABLES = 9,
	STATUS_DATA_WRITTEN = 10,
	STATUS_INVOKER = 11,
	STATUS_ACCESSED_DATABASES = 12,
	STATUS_MICROSECONDS = 13,
	STATUS_TIMESTAMP_MODE = 16,
	STATUS_DDL_XID = 17,
	STATUS_UTF8MB4_COLLATION = 18,
	STATUS_REQUIRE_PRIMARY_KEY = 19,
	STATUS_TABLE_ENCRYPTION = 20,

	/* From here on, each vendor numbers its own. */
	STATUS_FIRST_OF_VENDOR = 128,
	STATUS_MARIADB_MICROSECONDS = 128,
	STATUS_MARIADB_XID = 129,
	STATUS_MARIADB_ALTER_FLAGS = 130,
	STATUS_MARIADB_DEFAULT_COLLATIONS = 131
};

#define SESSION_EXPLICIT_TIMESTAMP_DEFAULTS (1 << 24)
#define ALTER_FLAGS_HAVE_SEQUENCE 0x0c
#define TOO_MANY_DATABASES 254
#define UTF8MB4_GENERAL_CI 45

/* The file id, the place of the file's name in the text, and what is done with duplicates. */
#define LOAD_FIELDS_SIZE 13

static void
read_accessed_databases(Cursor *status, QueryEvent *query)
{
	int count = cursor_u8(status);

	query->accessed = (const char *) status->next;
	while (count > 0 && count != TOO_MANY_DATABASES)
		count -= cursor_u8(status) == '\0';
	query->accessed_size = (const char *) status->next - query->accessed;
}

/*
 * Reads MariaDB's character_set_collations setting, which overrides the default collations of
 * character sets.  Each entry identifies its character set by the id of that set's built-in default
 * collation.  We keep only the entry for utf8mb4.
 */
static void
read_default_collations(Cursor *status, QueryEvent *query)
{
	for (int count = cursor_u8(status); count > 0; count--)
	{
		int charset = cursor_u16(status);
		int collation = cursor_u16(status);

		if (charset == UTF8MB4_GENERAL_CI)
			query->utf8mb4_collation = collation;
	}
}

/* MariaDB logs explicit_defaults_for_timestamp since 10.6.9, 10.7.5, 10.8.4 and 10.9.2. */
static bool
flags_have_timestamp_mode(Flavor flavor)
{
	static const int first_versions[] = {100609, 100705, 100804, 100902};
	size_t series = 0;

	while (series + 1 < lengthof(first_versions) &&
		   first_versions[series] / 100 < flavor.version / 100)
		series++;
	return flavor_has(flavor, MARIADB_SINCE(first_versions[series]));
}

static void
read_status(Cursor status, Flavor flavor, QueryEvent *query)
{
	while (!cursor_at_end(&status))
	{
		int code = cursor_u8(&status);
		uint32 flags;

		/*
		 * Only MariaDB's vendor codes are known here.  Percona XtraDB Cluster also uses code 128,
		 * with a value of a different size, but writes it after all the variables that we need.
		 */
		if (code >= STATUS_FIRST_OF_VENDOR && !flavor.mariadb)
			return;
		switch (code)
		{
			case STATUS_FLAGS:
				flags = cursor_u32(&status);
				if (flags_have_timestamp_mode(flavor))
					query->explicit_defaults_for_timestamp =
						(flags & SESSION_EXPLICIT_TIMESTAMP_DEFAULTS) != 0;
				break;
			case STATUS_SQL_MODE:
				query->sql_mode = cursor_u64(&status);
				break;
			case STATUS_COLLATIONS:
				query->client_collation = cursor_u16(&status);
				query->connection_collation = cursor_u16(&status);
				query->server_collation = cursor_u16(&status);
				break;
			case STATUS_TIME_ZONE:
				query->time_zone = cursor_string(&status, cursor_u8(&status));
				break;
			case STATUS_MICROSECONDS:
			case STATUS_MARIADB_MICROSECONDS:
				query->microseconds = cursor_le(&status, 3);
				break;
			case STATUS_TIMESTAMP_MODE:
				query->explicit_defaults_for_timestamp = cursor_u8(&status) != 0;
				break;
			case STATUS_UTF8MB4_COLLATION:
				query->utf8mb4_collation = cursor_u16(&status);
				break;
			case STATUS_MARIADB_DEFAULT_COLLATIONS:
				read_default_collations(&status, query);
				break;
			case STATUS_REQUIRE_PRIMARY_KEY:
			case STATUS_TABLE_ENCRYPTION:
				cursor_take(&status, 1);
				break;
			case STATUS_TIME_NAMES:
			case STATUS_DATABASE_COLLATION:
				cursor_take(&status, 2);
				break;
			case STATUS_AUTO_INCREMENT:
			case STATUS_DATA_WRITTEN:
				cursor_take(&status, 4);
				break;
			case STATUS_DDL_XID:
				cursor_take(&status, 8);
				query->is_atomic_ddl = true;
				break;
			case STATUS_UPDATED_TABLES:
			case STATUS_MARIADB_XID:
				cursor_take(&status, 8);
				break;
			case STATUS_CATALOG:
				cursor_take(&status, cursor_u8(&status));
				break;
			case STATUS_INVOKER: /* a user and a host */
				cursor_take(&status, cursor_u8(&status));
				cursor_take(&status, cursor_u8(&status));
				break;
			case STATUS_ACCESSED_DATABASES:
				read_accessed_databases(&status, query);
				break;
			case STATUS_MARIADB_ALTER_FLAGS:
				if (cursor_u8(&status) & ALTER_FLAGS_HAVE_SEQUENCE)
					cursor_take(&status, 8);
				break;
			default:
				/* Servers write newer variables last, so that an older reader can stop here. */
				return;
		}
	}
}

void
query_read(Cursor body, Flavor flavor, Event *event)
{
	QueryEvent *query = &event->query;
	size_t database_length;
	size_t status_length;

	query->thread_id = cursor_u32(&body);
	cursor_take(&body, 4); /* the duration */
	database_length = cursor_u8(&body);
	query->error_code = cursor_u16(&body);
	status_length = cursor_u16(&body);
	if (event->type == LOGGED_EXECUTE_LOAD)
		cursor_take(&body, LOAD_FIELDS_SIZE);

	query->explicit_defaults_for_timestamp = -1;
	read_status(cursor_slice(&body, status_length), flavor, query);
	query->database = body_read_name(&body, database_length);

	if (event->type == LOGGED_COMPRESSED_QUERY)
		body = compression_inflate(body);
	query->text = (const char *) body.next;
	query->length = cursor_remaining(&body);
}
