/*
 * binlog_test.c
 *		Tests of the binary log's decoder, on real events and on damaged ones.
 */
#include "postgres.h"

#include <zlib.h>
#include <zstd.h>

#include "binlog/event.h"
#include "binlog/format.h"
#include "binlog/rows.h"

#include "binlog_samples.h"
#include "unit.h"

#define END_OFFSET 1000
#define SERVER_ID 7
#define ARTIFICIAL 0x20
#define IGNORABLE 0x80

static EventDecoder *decoder;
static Event event;
static RowsEvent rows;
static LogValue values[16];

/* Everything that the decoder was fed, which becomes a seed for the fuzzer. */
static StringInfo stream;

static void
append_le(StringInfo out, uint64 value, int size)
{
	for (int i = 0; i < size; i++)
		appendStringInfoChar(out, value >> (8 * i));
}

static StringInfo
unhex(const char *hex)
{
	StringInfo bytes = makeStringInfo();

	for (; *hex != '\0'; hex += 2)
		appendStringInfoChar(bytes, strtol((char[]){hex[0], hex[1], '\0'}, NULL, 16));
	return bytes;
}

static StringInfo
make_event(int type, int flags, StringInfo body, bool checksummed)
{
	StringInfo bytes = makeStringInfo();

	append_le(bytes, 1700000000, 4);
	append_le(bytes, type, 1);
	append_le(bytes, SERVER_ID, 4);
	append_le(bytes, EVENT_HEADER_SIZE + body->len + (checksummed ? 4 : 0), 4);
	append_le(bytes, END_OFFSET, 4);
	append_le(bytes, flags, 2);
	appendBinaryStringInfo(bytes, body->data, body->len);
	if (checksummed)
		append_le(bytes, crc32(0, (uint8 *) bytes->data, bytes->len), 4);
	return bytes;
}

static void
restart(bool checksummed)
{
	if (stream != NULL)
		unit_seed(stream->data, stream->len);
	stream = makeStringInfo();
	decoder = event_decoder_create(checksummed);
}

static EventKind
feed(StringInfo bytes)
{
	appendBinaryStringInfo(stream, bytes->data, bytes->len);
	event_decoder_feed(decoder, (uint8 *) bytes->data, bytes->len);
	if (!event_decoder_next(decoder, &event))
		elog(ERROR, "no event came out");
	return event.kind;
}

static EventKind
decode(int type, const char *hex)
{
	restart(false);
	return feed(make_event(type, 0, unhex(hex), false));
}

static TableMap *
decode_map(const char *hex, bool mariadb)
{
	decode(LOGGED_TABLE_MAP, hex);
	return table_map_parse(event.body, event.body_length, (Flavor){.mariadb = mariadb});
}

static void
decode_rows(int type, const char *hex)
{
	feed(make_event(type, 0, unhex(hex), false));
	rows_event_parse(event.type, event.body, event.body_length, &rows);
}

/* Reads an image, and spells the states of its values. */
static char *
read_image(const TableMap *map, const ImageShape *shape)
{
	char *states = palloc0(map->column_count + 1);

	rows_read_image(&rows.images, map, shape, values);
	for (int i = 0; i < map->column_count; i++)
		states[i] = "PNAD"[values[i].state];
	return states;
}

static void
test_checksums(void)
{
	StringInfo format = unhex(mysql_format);
	StringInfo commit = make_event(LOGGED_XID, 0, unhex("0100000000000000"), true);
	StringInfo open_format = make_event(LOGGED_FORMAT, 0, format, true);

	restart(false);
	open_format->data[17] |= 1; /* the file is in use */
	CHECK_INT(feed(open_format), EVENT_FORMAT);
	CHECK_INT(feed(commit), EVENT_COMMIT);
	CHECK_INT(event.body_length, 8);
	CHECK_INT(event.end_offset, END_OFFSET);
	CHECK(!event_decoder_next(decoder, &event));

	commit->data[EVENT_HEADER_SIZE] ^= 1;
	CHECK_RAISES(ERRCODE_DATA_CORRUPTED, feed(commit));
	commit->len--;
	CHECK_RAISES(ERRCODE_DATA_CORRUPTED, feed(commit));

	/* The next file has none. */
	format->data[format->len - 1] = 0;
	feed(make_event(LOGGED_FORMAT, 0, format, true));
	feed(make_event(LOGGED_XID, 0, unhex("0100000000000000"), false));
	CHECK_INT(event.body_length, 8);
}

static void
test_places(void)
{
	CHECK_INT(decode(LOGGED_ROTATE, "0400000001000000622e32"), EVENT_ROTATE);
	CHECK_STR(event.place.file_name, "b.2");
	CHECK_INT(event.place.offset, INT64CONST(0x100000004));
	feed(make_event(LOGGED_ROTATE, ARTIFICIAL, unhex("0400000000000000622e32"), false));
	CHECK_INT(event.end_offset, 0);

	CHECK_INT(decode(LOGGED_HEARTBEAT, "622e32"), EVENT_HEARTBEAT);
	CHECK_STR(event.place.file_name, "b.2");
	CHECK_INT(event.place.offset, END_OFFSET);
	CHECK_INT(event.end_offset, 0);
	CHECK_INT(decode(LOGGED_HEARTBEAT_V2, heartbeat_v2), EVENT_HEARTBEAT);
	CHECK_STR(event.place.file_name, "binlog.000004");
	decode(LOGGED_HEARTBEAT_V2, "0103622e320209fe050000000100000000");
	CHECK_INT(event.place.offset, INT64CONST(0x100000005));
}

static void
test_other_types(void)
{
	CHECK_INT(decode(LOGGED_ROWS_QUERY, "0141"), EVENT_OTHER);
	CHECK_INT(decode(LOGGED_INCIDENT, "010000"), EVENT_INCIDENT);
	CHECK_RAISES(ERRCODE_FEATURE_NOT_SUPPORTED, decode(99, "00"));
	CHECK_INT(feed(make_event(99, IGNORABLE, unhex("00"), false)), EVENT_OTHER);
}

static void
test_queries(void)
{
	CHECK_INT(decode(LOGGED_QUERY, mysql_query), EVENT_QUERY);
	CHECK_STR(event.query.database, "d");
	CHECK_BYTES(event.query.text, event.query.length, "create database d");
	CHECK_INT(event.query.client_collation, 255);
	CHECK_INT(event.query.utf8mb4_collation, 255);
	CHECK_INT(event.query.explicit_defaults_for_timestamp, -1);
	CHECK_BYTES(event.query.accessed, event.query.accessed_size, "d\0");

	/* Two databases, too many to list, and a list that is cut short. */
	decode(LOGGED_QUERY, "010000000000000000000007000c02610062630000444f");
	CHECK_BYTES(event.query.accessed, event.query.accessed_size, "a\0bc\0");
	decode(LOGGED_QUERY, "010000000000000000000006000cfe0d01000000444f");
	CHECK_INT(event.query.accessed_size, 0);
	CHECK_INT(event.query.microseconds, 1);

	/* Percona XtraDB Cluster's status variable 128 has one byte, where MariaDB's has three. */
	decode(LOGGED_QUERY, "010000000000000000000006000d020000800100444f");
	CHECK_INT(event.query.microseconds, 2);
	CHECK_BYTES(event.query.text, event.query.length, "DO");
	CHECK_RAISES(ERRCODE_DATA_CORRUPTED,
				 decode(LOGGED_QUERY, "010000000000000000000005000c0261006200444f"));

	/* LOAD DATA, with a time zone, microseconds, and a variable of some later version. */
	decode(LOGGED_EXECUTE_LOAD, "0100000000000000011e040e00"
								"01000000000000000000000000"
								"05062b30323a30300d400d037fff"
								"64004c4f4144");
	CHECK_STR(event.query.time_zone, "+02:00");
	CHECK_INT(event.query.microseconds, 200000);
	CHECK_INT(event.query.error_code, 1054);
	CHECK_BYTES(event.query.text, event.query.length, "LOAD");

	decode(LOGGED_COMPRESSED_QUERY, mariadb_compressed_query);
	CHECK_BYTES(event.query.text, 21, "create table m(u uuid");
	feed(make_event(LOGGED_FORMAT, 0, unhex(mariadb_format), true));
	feed(make_event(LOGGED_QUERY, 0, unhex(mariadb_query), true));
	CHECK_INT(event.query.explicit_defaults_for_timestamp, 0);
	feed(make_event(LOGGED_COMPRESSED_QUERY, 0, unhex(mariadb_compressed_query), true));
	CHECK_INT(event.query.explicit_defaults_for_timestamp, 1);
}

static void
test_transactions(void)
{
	CHECK_INT(decode(LOGGED_GTID, mysql_gtid), EVENT_GTID);
	CHECK_INT(event.gtid.id.kind, GTID_MYSQL);
	CHECK_INT(event.gtid.id.number, 7);
	CHECK_INT(event.gtid.commit_time, INT64CONST(1798848294037443));

	CHECK_INT(decode(LOGGED_ANONYMOUS_GTID, mysql57_anonymous_gtid), EVENT_GTID);
	CHECK_INT(event.gtid.id.kind, GTID_NONE);
	CHECK_INT(event.gtid.commit_time, 0);

	decode(LOGGED_TAGGED_GTID, tagged_gtid);
	CHECK_BYTES(event.gtid.id.uuid, GTID_UUID_SIZE,
				"\xaa\xaa\xaa\xaa\1\2\3\4\xff\x80\xbb\xbb\xbb\xbb\xbb\xbb");
	CHECK_STR(event.gtid.id.tag, "my_tag");
	CHECK_INT(event.gtid.id.number, 300002);
	CHECK_INT(event.gtid.commit_time, INT64CONST(1798848294099679));

	decode(LOGGED_MARIADB_GTID, mariadb_xa_gtid);
	CHECK_INT(event.gtid.id.server_id, SERVER_ID);
	CHECK_INT(event.gtid.id.number, 14);
	CHECK(event.gtid.opens_transaction && !event.gtid.uncommitted_alter);
	CHECK_STR(event.gtid.xid, "X'6162',X'63',7");
	decode(LOGGED_MARIADB_GTID, mariadb_start_alter_gtid);
	CHECK(!event.gtid.opens_transaction && event.gtid.uncommitted_alter);

	CHECK_INT(decode(LOGGED_XA_PREPARE, xa_prepare), EVENT_XA_PREPARE);
	CHECK_STR(event.xa.xid, "X'6162',X'63',7");
	CHECK(!event.xa.one_phase);
}

static void
test_table_map(const char *hex, bool mariadb)
{
	TableMap *map = decode_map(hex, mariadb);
	LogColumn *columns = map->columns;

	CHECK_STR(event.table.database, "d");
	CHECK_STR(map->name, "t");
	CHECK_INT(map->column_count, 15);
	CHECK(!columns[0].nullable && columns[1].nullable);
	CHECK(columns[2].precision == 20 && columns[2].scale == 5 && columns[2].size == 10);
	CHECK(columns[3].precision == 10 && columns[3].is_unsigned == -1);
	CHECK(columns[4].type == LOG_STRING && columns[4].size == 400 && columns[4].prefix_size == 2);
	CHECK_INT(columns[6].collation, 8);
	CHECK(columns[7].type == LOG_ENUM && columns[8].type == LOG_SET);
	CHECK_STR(columns[7].labels[1], "b");
	CHECK_STR(columns[8].labels[0], "x");
	CHECK(columns[11].scale == 3 && columns[11].size == 7);
	CHECK(columns[13].is_unsigned == 1 && columns[14].is_unsigned == 0);
	CHECK_STR(columns[14].name, "w");
}

static void
test_old_temporal(void)
{
	LogColumn *columns = decode_map("0100000000000000016400016f00030b0c070007", true)->columns;

	CHECK(columns[0].size == 3 && columns[1].size == 8 && columns[2].size == 4);
	for (int i = 0; i < 3; i++)
		table_map_set_old_temporal_scale(&columns[i], 3);
	CHECK(columns[0].size == 5 && columns[1].size == 7 && columns[2].size == 6);
	CHECK_RAISES(ERRCODE_FEATURE_NOT_SUPPORTED,
				 decode_map("0100000000000000016400016f0001630001", true));
}

static void
test_rows(void)
{
	TableMap *map = decode_map(mysql_map, false);

	decode_rows(LOGGED_INSERT, mysql_insert);
	CHECK(rows.kind == ROWS_INSERT && rows.after.present == NULL);
	CHECK(rows.foreign_key_checks && !rows.cascades_logged);
	CHECK_STR(read_image(map, &rows.after), "PPPPPNPPPPPPPPP");
	CHECK_BYTES(values[0].data, values[0].length, "\1\0\0\0");
	CHECK_BYTES(values[4].data, values[4].length, "s");
	CHECK_BYTES(values[12].data, values[12].length, "x");
	CHECK(cursor_at_end(&rows.images));

	decode_rows(LOGGED_PARTIAL_UPDATE, partial_update);
	CHECK_STR(read_image(map, &rows.before), "PAAAAAAAAAAAAAA");
	CHECK_STR(read_image(map, &rows.after), "AAAAAAAAAADAAAA");
	CHECK_BYTES(values[10].data, values[10].length, "\0\3$.b\3\5\2\0");

	/* MySQL 9.6, and a table of one column. */
	decode_rows(LOGGED_DELETE, cascaded_delete);
	CHECK(rows.kind == ROWS_DELETE && rows.cascades_logged && !rows.foreign_key_checks);
	CHECK_RAISES(ERRCODE_DATA_CORRUPTED, read_image(map, &rows.before));

	map = decode_map(mariadb_map, true);
	decode_rows(LOGGED_UPDATE_V1, mariadb_update);
	CHECK_STR(read_image(map, &rows.before), "PAAAAAAAAAAAAAA");
	CHECK_STR(read_image(map, &rows.after), "AAAAAAAAAAPAAAA");

	map = decode_map(mariadb_compressed_map, true);
	decode_rows(LOGGED_COMPRESSED_INSERT_V1, mariadb_compressed_insert);
	CHECK_STR(read_image(map, &rows.after), "PPPPP");
	CHECK_BYTES(values[4].data, values[4].length, "c");

	/* INSERT ... VALUES (), in a minimal image. */
	decode_rows(LOGGED_INSERT_V1, "01000000000001000500");
	CHECK(!cursor_at_end(&rows.images));
	CHECK_STR(read_image(map, &rows.after), "AAAAA");
	CHECK(cursor_at_end(&rows.images));

	/* Values without columns, and 4 GB said to come from two bytes. */
	CHECK_RAISES(ERRCODE_DATA_CORRUPTED, decode_rows(LOGGED_INSERT_V1, "0100000000000000010000"));
	CHECK_RAISES(ERRCODE_DATA_CORRUPTED,
				 decode_rows(LOGGED_COMPRESSED_INSERT_V1, "0100000000000000010184ffffffff789c"));
}

/* A compressed transaction of `count` events, which overstates its size by `excess`. */
static StringInfo
make_payload(int count, int body_size, int excess)
{
	StringInfo events = makeStringInfo();
	StringInfo body = makeStringInfo();
	StringInfo inner;
	char compressed[65536];
	size_t size;

	appendStringInfoSpaces(body, body_size);
	inner = make_event(LOGGED_ROWS_QUERY, 0, body, false);
	for (int i = 0; i < count; i++)
		appendBinaryStringInfo(events, inner->data, inner->len);
	size = ZSTD_compress(compressed, sizeof(compressed), events->data, events->len, 1);

	body = unhex("0201000309fe");
	append_le(body, events->len + excess, 8);
	appendBinaryStringInfo(body, "\1\3\xfc", 3);
	append_le(body, size, 2);
	append_le(body, 0, 1);
	appendBinaryStringInfo(body, compressed, size);
	return make_event(LOGGED_PAYLOAD, 0, body, false);
}

static int
count_events(StringInfo bytes)
{
	int count = 0;

	event_decoder_feed(decoder, (uint8 *) bytes->data, bytes->len);
	while (event_decoder_next(decoder, &event))
		count++;
	return count;
}

static void
test_payloads(void)
{
	StringInfo many = make_payload(100000, 100, 0);
	size_t before;

	CHECK_INT(decode(LOGGED_PAYLOAD, payload), EVENT_QUERY);
	CHECK(event_decoder_next(decoder, &event) && event.kind == EVENT_TABLE_MAP);
	CHECK(event_decoder_next(decoder, &event) && event.kind == EVENT_ROWS);
	CHECK_INT(event.end_offset, 0);
	CHECK(event_decoder_next(decoder, &event) && event.kind == EVENT_COMMIT);
	CHECK_INT(event.end_offset, END_OFFSET);
	CHECK(!event_decoder_next(decoder, &event));

	before = shim_allocated;
	CHECK_INT(count_events(many), 100000);
	CHECK_INT(shim_allocated, before);

	CHECK_INT(count_events(make_payload(3, 1000000, 0)), 3);
	CHECK_INT(event.body_length, 1000000);
	CHECK_RAISES(ERRCODE_DATA_CORRUPTED, count_events(make_payload(2, 10, 29)));
	CHECK_RAISES(ERRCODE_DATA_CORRUPTED, count_events(make_payload(2, 10, -29)));
}

static void
test_no_leak(void)
{
	StringInfo bytes =
		make_event(LOGGED_COMPRESSED_QUERY, 0, unhex(mariadb_compressed_query), false);
	size_t before;

	restart(false);
	count_events(bytes);
	before = shim_allocated;
	count_events(bytes);
	CHECK_INT(shim_allocated, before);
}

static bool
is_refused(int type, const char *hex)
{
	SHIM_CATCH(count_events(make_event(type, 0, unhex(hex), false)));
	return shim_error.sqlstate == ERRCODE_DATA_CORRUPTED;
}

static bool
every_prefix_is_refused(int type, const char *hex)
{
	for (int length = 0; length < strlen(hex); length += 2)
		if (!is_refused(type, pnstrdup(hex, length)))
			return false;
	return true;
}

int
main(void)
{
	test_checksums();
	test_places();
	test_other_types();
	test_queries();
	test_transactions();
	test_table_map(mysql_map, false);
	test_table_map(mariadb_map, true);
	test_old_temporal();
	test_rows();
	test_payloads();
	test_no_leak();
	CHECK(every_prefix_is_refused(LOGGED_PAYLOAD, payload));
	CHECK(every_prefix_is_refused(LOGGED_COMPRESSED_QUERY, mariadb_compressed_query));
	CHECK(every_prefix_is_refused(LOGGED_XA_PREPARE, xa_prepare));
	return unit_done();
}
