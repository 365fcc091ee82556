/*
 * value.c
 *		The table of mappings, and the conversions that go through it.
 *
 * Each kind of MySQL column has an entry in `mappings`, which gives its Postgres type (the "mapped
 * type") and the functions that convert its values.
 *
 * A value arrives in one of three forms: as the log stores it, as SELECT sends it, or as a constant
 * default in a table's definition.  All three must give the same Datum, byte for byte, or a row
 * that was copied would differ from the same row as the log delivers it.  To ensure that, each
 * family of types (see family.h) reduces all three forms to the same components, and builds the
 * Datum from those in one place.
 *
 * A value that Postgres cannot represent, such as text with a NUL, is "altered": the conversion
 * returns a substitute, and reports the original in an AlteredValue.
 */
#include "postgres.h"

#include <limits.h>

#include "catalog/pg_type.h"
#include "utils/date.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "types/family.h"

/* The longest piece of a malformed value that an error quotes. */
#define QUOTED_LENGTH 40

/* The collation of the binary types. */
#define BINARY_COLLATION_ID 63

#define INTEGER_MAPPING(type, log_type)                                                            \
	{                                                                                              \
		type, log_type, 0, number_setup_integer, number_matches_sign, number_integer_from_log,     \
			number_integer_from_text, number_integer_from_text, LITERAL_EXACT_NUMBER               \
	}

#define TEXT_MAPPING(type, log_type, compressed_type, setup)                                       \
	{                                                                                              \
		type, log_type, compressed_type, setup, string_matches, string_from_log,                   \
			string_text_from_select, string_text_from_constant, LITERAL_TEXT                       \
	}

#define BYTES_MAPPING(log_type, compressed_type)                                                   \
	{                                                                                              \
		BYTEAOID, log_type, compressed_type, NULL, string_matches, string_from_log,                \
			string_bytes_from_text, string_bytes_from_text, LITERAL_BYTES                          \
	}

#define FIXED_MAPPING(type, from_text)                                                             \
	{                                                                                              \
		type, LOG_STRING, 0, NULL, mariadb_matches_fixed, mariadb_fixed_from_log, from_text,       \
			from_text, LITERAL_QUOTED                                                              \
	}

static const Mapping mappings[COLUMN_KIND_COUNT] = {
	[COLUMN_TINYINT] = INTEGER_MAPPING(INT2OID, LOG_TINY),
	[COLUMN_SMALLINT] = INTEGER_MAPPING(INT2OID, LOG_SHORT),
	[COLUMN_MEDIUMINT] = INTEGER_MAPPING(INT4OID, LOG_INT24),
	[COLUMN_INT] = INTEGER_MAPPING(INT4OID, LOG_LONG),
	[COLUMN_BIGINT] = INTEGER_MAPPING(INT8OID, LOG_LONGLONG),
	[COLUMN_DECIMAL] = {NUMERICOID, LOG_DECIMAL, 0, number_setup_decimal, number_matches_decimal,
						number_decimal_from_log, number_decimal_from_text, number_decimal_from_text,
						LITERAL_EXACT_NUMBER},
	[COLUMN_FLOAT] = {FLOAT4OID, LOG_FLOAT, 0, NULL, number_matches_sign, number_float_from_log,
					  number_float_from_text, number_float_from_text, LITERAL_DOUBLE,
					  SELECT_DOUBLE},
	[COLUMN_DOUBLE] = {FLOAT8OID, LOG_DOUBLE, 0, NULL, number_matches_sign, number_double_from_log,
					   number_float_from_text, number_float_from_text, LITERAL_DOUBLE,
					   SELECT_DOUBLE},
	[COLUMN_BIT] = {BITOID, LOG_BIT, 0, number_setup_bit, number_matches_bit, number_bit_from_log,
					number_bit_from_text, number_bit_from_text, LITERAL_EXACT_NUMBER,
					SELECT_INTEGER},
	[COLUMN_YEAR] = {INT2OID, LOG_YEAR, 0, NULL, NULL, number_year_from_log, number_year_from_text,
					 number_year_from_text, LITERAL_EXACT_NUMBER},
	[COLUMN_DATE] = {DATEOID, LOG_DATE, 0, NULL, NULL, temporal_date_from_log,
					 temporal_date_from_text, temporal_date_from_text, LITERAL_QUOTED},
	[COLUMN_TIME] = {INTERVALOID, LOG_TIME, LOG_OLD_TIME, NULL, temporal_matches,
					 temporal_time_from_log, temporal_time_from_text, temporal_time_from_text,
					 LITERAL_QUOTED},
	[COLUMN_DATETIME] = {TIMESTAMPOID, LOG_DATETIME, LOG_OLD_DATETIME, temporal_setup_precision,
						 temporal_matches, temporal_datetime_from_log, temporal_date_from_text,
						 temporal_date_from_text, LITERAL_QUOTED},
	[COLUMN_TIMESTAMP] = {TIMESTAMPTZOID, LOG_TIMESTAMP, LOG_OLD_TIMESTAMP,
						  temporal_setup_precision, temporal_matches, temporal_timestamp_from_log,
						  temporal_date_from_text, temporal_date_from_text, LITERAL_QUOTED},
	[COLUMN_CHAR] = TEXT_MAPPING(VARCHAROID, LOG_STRING, 0, string_setup_varchar),
	[COLUMN_VARCHAR] =
		TEXT_MAPPING(VARCHAROID, LOG_VARCHAR, LOG_VARCHAR_COMPRESSED, string_setup_varchar),
	[COLUMN_TEXT] = TEXT_MAPPING(TEXTOID, LOG_BLOB, LOG_BLOB_COMPRESSED, NULL),
	[COLUMN_BINARY] = BYTES_MAPPING(LOG_STRING, 0),
	[COLUMN_VARBINARY] = BYTES_MAPPING(LOG_VARCHAR, LOG_VARCHAR_COMPRESSED),
	[COLUMN_BLOB] = BYTES_MAPPING(LOG_BLOB, LOG_BLOB_COMPRESSED),
	[COLUMN_ENUM] = {TEXTOID, LOG_ENUM, 0, label_setup, label_matches, label_enum_from_log,
					 label_enum_from_select, string_text_from_constant, LITERAL_LABEL_NUMBER,
					 SELECT_NUMBERED_LABEL},
	[COLUMN_SET] = {TEXTARRAYOID, LOG_SET, 0, label_setup, label_matches, label_set_from_log,
					label_set_from_select, label_set_from_constant, LITERAL_LABEL_NUMBER,
					SELECT_NUMBERED_LABEL},
	[COLUMN_JSON] = {JSONBOID, LOG_JSON, 0, json_setup, NULL, json_from_binary, json_from_select,
					 json_from_constant, LITERAL_TEXT},
	[COLUMN_JSON_TEXT] = {JSONBOID, LOG_BLOB, LOG_BLOB_COMPRESSED, json_setup, string_matches,
						  string_from_log, json_from_select, json_from_constant, LITERAL_TEXT},
	[COLUMN_GEOMETRY] = {BYTEAOID, LOG_GEOMETRY, 0, spatial_setup_geometry, NULL, string_from_log,
						 spatial_geometry_from_bytes, spatial_geometry_from_bytes, LITERAL_BYTES},
	[COLUMN_VECTOR] = {FLOAT4ARRAYOID, LOG_VECTOR, LOG_VARCHAR, NULL, spatial_matches_vector,
					   string_from_log, spatial_vector_from_bytes, spatial_vector_from_bytes,
					   LITERAL_BYTES},
	[COLUMN_UUID] = FIXED_MAPPING(UUIDOID, mariadb_uuid_from_text),
	[COLUMN_INET4] = FIXED_MAPPING(INETOID, mariadb_inet_from_text),
	[COLUMN_INET6] = FIXED_MAPPING(INETOID, mariadb_inet_from_text),
};

const Mapping *
value_mapping(const SchemaColumn *column)
{
	return &mappings[column->kind];
}

/* The labels of an ENUM or SET may be binary; they are read as UTF-8. */
const Charset *
value_charset(const SchemaColumn *column)
{
	bool has_charset = column->charset != NULL && strcmp(column->charset, "binary") != 0;
	const Charset *charset = charset_find(has_charset ? column->charset : "utf8mb4");

	if (charset == NULL)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("character set \"%s\" of column \"%s\" is not supported", column->charset,
					   column->name),
				errhint("Convert the column to utf8mb4 in MySQL."));
	return charset;
}

void
value_codec_init(ValueCodec *codec, const SchemaColumn *column, Oid geometry_type,
				 int server_version)
{
	CodecState *state = palloc0(sizeof(CodecState));

	state->mapping = value_mapping(column);
	state->charset = value_charset(column);
	state->utf8 = charset_find("utf8mb4");
	state->server_version = server_version;
	state->geometry_type = geometry_type;
	*codec =
		(ValueCodec){.column = column, .type = state->mapping->type, .typmod = -1, .state = state};
	if (state->mapping->setup != NULL)
		state->mapping->setup(codec);
}

static inline bool
is_compressed(const LogColumn *logged)
{
	return logged->type == LOG_BLOB_COMPRESSED || logged->type == LOG_VARCHAR_COMPRESSED;
}

/* Text and bytes share their storage types, so only a logged collation tells them apart. */
static bool
collation_matches(const SchemaColumn *column, int collation)
{
	bool is_text = column->charset != NULL && strcmp(column->charset, "binary") != 0;

	if (collation == 0 || column->kind == COLUMN_JSON)
		return true;
	if (is_text)
		return collation != BINARY_COLLATION_ID;
	return collation == BINARY_COLLATION_ID || value_mapping(column)->type != BYTEAOID;
}

bool
value_matches_log(const ValueCodec *codec, LogColumn *logged)
{
	const Mapping *mapping = codec->state->mapping;
	const SchemaColumn *column = codec->column;

	if (logged->type != mapping->log_type && logged->type != mapping->other_log_type)
		return false;
	if (logged->name != NULL && !schema_names_equal(logged->name, column->name))
		return false;
	if (is_compressed(logged) != column->compressed ||
		!collation_matches(column, logged->collation))
		return false;
	return mapping->matches == NULL || mapping->matches(codec, logged);
}

static pg_noinline Datum
from_compressed(const ValueCodec *codec, const LogColumn *logged, Cursor stored,
				AlteredValue *altered)
{
	char *buffer;
	Cursor bytes = mariadb_decompress(stored, &buffer);
	Datum result = codec->state->mapping->from_log(codec, logged, bytes, altered);

	if (buffer != NULL)
		pfree(buffer);
	return result;
}

Datum
value_from_log(const ValueCodec *codec, const LogColumn *logged, const LogValue *value,
			   AlteredValue *altered)
{
	Cursor bytes = cursor_make(value->data, value->length);

	if (unlikely(is_compressed(logged)))
		return from_compressed(codec, logged, bytes, altered);
	return codec->state->mapping->from_log(codec, logged, bytes, altered);
}

Datum
value_from_select(const ValueCodec *codec, const char *text, size_t length, AlteredValue *altered)
{
	return codec->state->mapping->from_select(codec, text, length, altered);
}

Datum
value_from_constant(const ValueCodec *codec, Bytes constant, AlteredValue *altered)
{
	return codec->state->mapping->from_constant(codec, constant.data, constant.length, altered);
}

int
value_max_size(const SchemaColumn *column)
{
	/* More than any number, date, bit string or address takes. */
	const int small_value = 48;
	uint64 size = 0;

	switch (column->kind)
	{
		case COLUMN_CHAR:
		case COLUMN_VARCHAR:
			/* Even a one-byte character may be replaced by a three-byte stand-in (see family.h). */
			size = (uint64) column->length *
				   Max(charset_max_char_size(value_charset(column)), STAND_IN_SIZE);
			break;
		case COLUMN_TEXT:
			size = string_max_bytes(column) * STAND_IN_SIZE;
			break;
		case COLUMN_BINARY:
		case COLUMN_VARBINARY:
		case COLUMN_BLOB:
			size = string_max_bytes(column);
			break;
		case COLUMN_ENUM:
			/* A byte may become a stand-in, and an unknown character may take four. */
			for (int i = 0; i < column->label_count; i++)
				size = Max(size, (uint64) column->labels[i].length * 4);
			break;
		case COLUMN_SET:
			size = small_value;
			for (int i = 0; i < column->label_count; i++)
				size += VARHDRSZ + (uint64) column->labels[i].length * 4;
			break;
		case COLUMN_VECTOR:
			size = small_value + (uint64) column->length * sizeof(float4);
			break;
		case COLUMN_JSON:
		case COLUMN_JSON_TEXT:
		case COLUMN_GEOMETRY:
			return INT_MAX;
		default:
			return small_value;
	}
	return Min(size + VARHDRSZ, INT_MAX);
}

bool
value_may_be_altered(const ValueCodec *codec, Datum value)
{
	switch (codec->column->kind)
	{
		case COLUMN_DATE:
			return DATE_IS_NOBEGIN(DatumGetDateADT(value));
		case COLUMN_DATETIME:
		case COLUMN_TIMESTAMP:
			return TIMESTAMP_IS_NOBEGIN(DatumGetTimestamp(value));
		case COLUMN_ENUM:
			if (codec->state->has_empty_label &&
				VARSIZE_ANY_EXHDR(PG_DETOAST_DATUM_PACKED(value)) == 0)
				return true;
			return string_has_stand_in(value);
		case COLUMN_CHAR:
		case COLUMN_VARCHAR:
		case COLUMN_TEXT:
		case COLUMN_SET:
		case COLUMN_JSON:
			return string_has_stand_in(value);
		case COLUMN_JSON_TEXT:
			/* jsonb keeps neither spacing nor the order of keys. */
			return true;
		default:
			return false;
	}
}

/* Keeps a copy of the original, since the input may not last. */
void
value_report_altered(AlteredValue *altered, const char *reason, const char *original, size_t length)
{
	char *copy = MemoryContextAllocHuge(CurrentMemoryContext, length + 1);

	memcpy(copy, original, length);
	copy[length] = '\0';
	*altered = (AlteredValue){.reason = reason, .original = copy, .length = length};
}

void
value_report_malformed(const char *what, const char *chars, size_t length)
{
	char quoted[QUOTED_LENGTH + 1] = {0};

	for (size_t i = 0; i < Min(length, QUOTED_LENGTH); i++)
		quoted[i] = chars[i] >= ' ' && chars[i] <= '~' ? chars[i] : '?';
	report_corruption("\"%s\" is not a valid %s.", quoted, what);
}

/* A varlena with its size set, and its data still to be filled in. */
void *
value_allocate_varlena(uint64 data_size)
{
	void *result;

	if (unlikely(data_size > MaxAllocSize - VARHDRSZ))
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("value is too large for PostgreSQL"),
				errdetail("It takes " UINT64_FORMAT " bytes, and the limit is 1 GB.", data_size));
	result = palloc(VARHDRSZ + data_size);
	SET_VARSIZE(result, VARHDRSZ + data_size);
	return result;
}
