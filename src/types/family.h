/*
 * family.h
 *		What the families of types offer to the table of mappings.  Private to this folder.
 *
 * A "family" is a group of MySQL types that one file converts, such as the numbers or the temporal
 * types.  Each kind of column has a Mapping in value.c, which gives its Postgres type and points to
 * the family's functions.  A "codec" is a Mapping prepared for one particular column.
 */
#ifndef TYPES_FAMILY_H
#define TYPES_FAMILY_H

#include "fmgr.h"
#include "utils/numeric.h"

#include "base/charset.h"
#include "base/compat.h"
#include "types/value.h"

/* Completes a codec for its column.  On entry it has the mapping's type, and a typmod of -1. */
typedef void Setup(ValueCodec *codec);

/*
 * Checks the remaining properties of a table map's column, such as its size or signedness, once its
 * storage type is known to match.
 */
typedef bool Matcher(const ValueCodec *codec, LogColumn *logged);

typedef Datum FromLog(const ValueCodec *codec, const LogColumn *logged, Cursor bytes,
					  AlteredValue *altered);
typedef Datum FromText(const ValueCodec *codec, const char *chars, size_t length,
					   AlteredValue *altered);

typedef enum SelectForm
{
	SELECT_PLAIN,
	SELECT_INTEGER,
	SELECT_DOUBLE,
	SELECT_NUMBERED_LABEL /* the number, a colon, the text */
} SelectForm;

typedef enum LiteralForm
{
	LITERAL_BYTES,
	LITERAL_TEXT,
	LITERAL_EXACT_NUMBER,
	LITERAL_DOUBLE,
	LITERAL_QUOTED,
	LITERAL_LABEL_NUMBER
} LiteralForm;

typedef struct Mapping
{
	Oid type;
	LogType log_type;
	LogType other_log_type; /* of an older format or another server; 0 if none */
	Setup *setup;			/* or NULL */
	Matcher *matches;		/* NULL if the storage type is all there is to check */
	FromLog *from_log;
	FromText *from_select;
	FromText *from_constant;
	LiteralForm literal;
	SelectForm select;
} Mapping;

typedef struct CodecState
{
	const Mapping *mapping;
	const Charset *charset; /* the column's; utf8mb4 if it has none */
	const Charset *utf8;
	int server_version;
	Oid geometry_type;
	FmgrInfo geometry_receive;
	text **labels;			/* an entry is NULL if its label is uncertain or not valid text */
	bool has_garbled_label; /* SHOW CREATE TABLE may not tell one of them from another text */
	bool has_empty_label;	/* if so, '' may be a label or ENUM's error value */
	MemoryContext scratch;	/* for parsing JSON */
} CodecState;

/*
 * Postgres text cannot hold NULs or invalid bytes, so they are replaced by "stand-ins": U+2400 for
 * a NUL, and U+FFFD for invalid bytes.  Each takes three bytes in UTF-8.
 */
#define NUL_SYMBOL "\xE2\x90\x80"
#define REPLACEMENT_CHARACTER "\xEF\xBF\xBD"
#define STAND_IN_SIZE 3

#define REASON_NUL "NUL character"
#define REASON_INVALID_BYTES "invalid bytes"

/* Well-known binary (WKB), the format of geometries, and PostGIS's extension of it (EWKB). */
#define WKB_LITTLE_ENDIAN 1
#define WKB_HEADER_SIZE 5  /* the byte order and the type */
#define EWKB_HAS_SRID 0x20 /* in the most significant byte of the type */

/* value.c */
extern const Mapping *value_mapping(const SchemaColumn *column);
extern const Charset *value_charset(const SchemaColumn *column);
extern void value_report_altered(AlteredValue *altered, const char *reason, const char *original,
								 size_t length);
extern void value_report_malformed(const char *what, const char *chars, size_t length)
	__attribute__((noreturn, cold));
extern void *value_allocate_varlena(uint64 data_size);

/* decimal.c */
extern const uint32 decimal_powers[10];
extern Numeric decimal_from_scaled(bool negative, uint64 magnitude, int scale);
extern Numeric decimal_from_packed(Cursor *bytes, int precision, int scale);
extern Numeric decimal_from_text(const char *chars, size_t length, int least_scale);

/* number.c */
extern int number_integer_bits(ColumnKind kind);
extern int32 numeric_typmod(int precision, int scale);
extern uint64 number_parse_unsigned(const char *chars, size_t length);
extern Setup number_setup_integer, number_setup_decimal, number_setup_bit;
extern Matcher number_matches_sign, number_matches_decimal, number_matches_bit;
extern FromLog number_integer_from_log, number_decimal_from_log, number_float_from_log,
	number_double_from_log, number_bit_from_log, number_year_from_log;
extern FromText number_integer_from_text, number_decimal_from_text, number_float_from_text,
	number_bit_from_text, number_year_from_text;

/* temporal.c */
extern char *temporal_print_packed(ColumnKind kind, int64 packed);
extern Setup temporal_setup_precision;
extern Matcher temporal_matches;
extern FromLog temporal_date_from_log, temporal_time_from_log, temporal_datetime_from_log,
	temporal_timestamp_from_log;
extern FromText temporal_date_from_text, temporal_time_from_text;

/* string.c */
extern uint64 string_max_bytes(const SchemaColumn *column);
extern const char *string_append_utf8(const Charset *charset, const char *chars, size_t length,
									  StringInfo out);
extern text *string_to_text(const Charset *charset, const char *chars, size_t length,
							AlteredValue *altered);
extern bool string_has_stand_in(Datum value);
extern Setup string_setup_varchar;
extern Matcher string_matches;
extern FromLog string_from_log;
extern FromText string_text_from_select, string_text_from_constant, string_bytes_from_text;

/* label.c */
extern uint64 label_take_number(const char **chars, size_t *length);
extern Setup label_setup;
extern Matcher label_matches;
extern FromLog label_enum_from_log, label_set_from_log;
extern FromText label_enum_from_select, label_set_from_select, label_set_from_constant;

/* json_binary.c and json_text.c */
extern Setup json_setup;
extern FromLog json_from_binary;
extern FromText json_from_select, json_from_constant;

/* spatial.c */
extern Setup spatial_setup_geometry;
extern Matcher spatial_matches_vector;
extern FromText spatial_geometry_from_bytes, spatial_vector_from_bytes;

/* mariadb.c */
extern Cursor mariadb_decompress(Cursor stored, char **buffer);
extern Matcher mariadb_matches_fixed;
extern FromLog mariadb_fixed_from_log;
extern FromText mariadb_uuid_from_text, mariadb_inet_from_text;

#endif
