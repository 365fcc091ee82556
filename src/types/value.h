/*
 * value.h
 *		MySQL values to Datums, by one table of mappings that the copy and the stream share.
 */
#ifndef TYPES_VALUE_H
#define TYPES_VALUE_H

#include "base/errcodes.h"
#include "binlog/rows.h"
#include "schema/table.h"

/* How one column's values are converted. */
typedef struct ValueCodec
{
	const SchemaColumn *column;
	Oid type;
	int32 typmod;
	struct CodecState *state; /* private */
} ValueCodec;

/*
 * Filled in by a conversion that had to alter a value because Postgres cannot hold it.  The zero
 * date, which becomes -infinity, is not reported.  `original` is the text that MySQL prints for a
 * date or a JSON document, and the stored bytes for other types.
 */
typedef struct AlteredValue
{
	const char *reason; /* the caller must initialize this to NULL */
	const char *original;
	size_t length;
} AlteredValue;

/*
 * Needs a transaction; the codec then lasts as long as the current memory context and the column.
 * `geometry_type` is PostGIS's type, or InvalidOid for bytea.  `server_version` is MySQL's, whose
 * way of printing JSON has changed.
 */
extern void value_codec_init(ValueCodec *codec, const SchemaColumn *column, Oid geometry_type,
							 int server_version);

/* PostGIS's geometry type in this database, or InvalidOid. */
extern Oid value_geometry_type(void);

/*
 * Returns true if a column of a TABLE_MAP event is consistent with the codec's column.  For the old
 * temporal formats, also fills in the scale and size that the log omits from `logged`.
 */
extern bool value_matches_log(const ValueCodec *codec, LogColumn *logged);

/*
 * The conversions.  Results never point into the input, and the same MySQL value gives the same
 * bytes by each of them.  A value too large for Postgres raises ERRCODE_PROGRAM_LIMIT_EXCEEDED.
 */
extern Datum value_from_log(const ValueCodec *codec, const LogColumn *logged, const LogValue *value,
							AlteredValue *altered);
extern Datum value_from_select(const ValueCodec *codec, const char *text, size_t length,
							   AlteredValue *altered);
extern Datum value_from_constant(const ValueCodec *codec, Bytes constant, AlteredValue *altered);

/* Applies the edits of a VALUE_JSON_DIFF to the jsonb that the row had. */
extern Datum value_apply_json_diff(const ValueCodec *codec, Datum document, const LogValue *diff,
								   AlteredValue *altered);

/*
 * Returns the SQL expression to select for a column, so that value_from_select() can read the
 * result.  The session must have character_set_results = binary.
 */
extern char *value_select_expression(const SchemaColumn *column);

/*
 * A selected value as a MySQL literal that compares with the column as ORDER BY sorts it.  MySQL
 * refuses or misplaces a date such as February 31 unless sql_mode has ALLOW_INVALID_DATES.
 */
extern char *value_key_literal(const SchemaColumn *column, const char *text, size_t length);

/*
 * Makes a literal that equals the MySQL value which a Datum of the mapped type came from, for
 * finding a row again.  Returns NULL if there is no such value or might be several, and for the
 * types that are not searched this way: BIT(1), SET, JSON, geometries and vectors.  The session
 * must be in UTC, with DateStyle ISO.
 */
extern char *value_datum_literal(const ValueCodec *codec, Datum value);

/*
 * Returns the SQL expression to use in ORDER BY, and to compare with a literal from
 * value_key_literal().  For nearly every type this is just the column's quoted name.
 */
extern char *value_key_expression(const SchemaColumn *column);

/* The most bytes that a value can take in a Postgres index entry; INT_MAX if unbounded. */
extern int value_max_size(const SchemaColumn *column);

/* Returns true if several different MySQL values could have been converted to this Datum. */
extern bool value_may_be_altered(const ValueCodec *codec, Datum value);

#endif
