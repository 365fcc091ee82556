/*
 * compatibility.c
 *		Which changes of type lose nothing.
 *
 * Two questions are answered here: whether a change of a MySQL column's type keeps all its values,
 * and whether a Postgres type can hold all values of the "mapped type", which is the type that
 * value.c chooses for a MySQL column.
 *
 * A wrong "no" only causes extra checking of the rows, or a refusal, while a wrong "yes" loses
 * data.  So when in doubt, we say no.
 */
#include "postgres.h"

#include <float.h>

#include "catalog/pg_type.h"
#include "mb/pg_wchar.h"
#include "utils/lsyscache.h"
#include "utils/timestamp.h"

#include "base/collation.h"
#include "schema/lexer.h"
#include "types/compatibility.h"
#include "types/family.h"

/* The bits of an integer's magnitude. */
static int
magnitude_bits(const SchemaColumn *column)
{
	return number_integer_bits(column->kind) - !column->is_unsigned;
}

/*
 * The number of digits in the largest integer of this many bits.  Every number with fewer digits
 * fits those bits.
 */
static int
digits_of_bits(int bits)
{
	return bits * 30103 / 100000 + 1;
}

static bool
integer_keeps_values(const SchemaColumn *from, const SchemaColumn *to)
{
	int bits = magnitude_bits(from);

	switch (to->kind)
	{
		case COLUMN_DECIMAL:
			return to->length - to->scale >= digits_of_bits(bits);
		case COLUMN_FLOAT:
			return to->length == 0 && bits <= FLT_MANT_DIG;
		case COLUMN_DOUBLE:
			return to->length == 0 && bits <= DBL_MANT_DIG;
		default:
			return number_integer_bits(to->kind) > 0 && magnitude_bits(to) >= bits;
	}
}

static bool
decimal_keeps_values(const SchemaColumn *from, const SchemaColumn *to)
{
	if (to->kind == COLUMN_DECIMAL)
		return to->scale >= from->scale && to->length - to->scale >= from->length - from->scale;
	return number_integer_bits(to->kind) > 0 && from->scale == 0 &&
		   from->length < digits_of_bits(magnitude_bits(to));
}

/* FLOAT(M,D) rounds what it stores. */
static bool
float_keeps_values(const SchemaColumn *from, const SchemaColumn *to)
{
	if (to->length == 0)
		return to->kind == from->kind || to->kind == COLUMN_DOUBLE;
	return to->kind == from->kind && from->length > 0 && to->length >= from->length &&
		   to->scale == from->scale;
}

/*
 * Ranks character sets, such that each holds all the characters of the sets with a lower rank.
 * Returns 0 for the other sets, which have bytes that convert to no character.
 */
static int
charset_rank(const char *name)
{
	static const struct
	{
		const char *name;
		int rank;
	} ranks[] = {{"ascii", 1}, {"latin1", 2},  {"utf8mb3", 3}, {"utf8mb4", 4},
				 {"utf16", 4}, {"utf16le", 4}, {"utf32", 4}};

	for (int i = 0; name != NULL && i < lengthof(ranks); i++)
	{
		if (strcmp(name, ranks[i].name) == 0)
			return ranks[i].rank;
	}
	return 0;
}

static bool
same_name(const char *a, const char *b)
{
	return a == NULL || b == NULL ? a == b : strcmp(a, b) == 0;
}

static bool
charset_keeps_values(const SchemaColumn *from, const SchemaColumn *to)
{
	int rank = charset_rank(from->charset);

	return same_name(from->charset, to->charset) || (rank > 0 && charset_rank(to->charset) >= rank);
}

/* The most bytes that one byte of text can become. */
static int
charset_growth(const SchemaColumn *from, const SchemaColumn *to)
{
	bool to_utf8 = same_name(to->charset, "utf8mb3") || same_name(to->charset, "utf8mb4");

	if (same_name(from->charset, to->charset) ||
		(to_utf8 && (same_name(from->charset, "ascii") || same_name(from->charset, "utf8mb3"))))
		return 1;
	return charset_max_char_size(value_charset(to));
}

static uint64
max_characters(const SchemaColumn *column)
{
	int longest = 0;

	if (column->kind == COLUMN_TEXT)
		return string_max_bytes(column);
	if (column->kind != COLUMN_ENUM)
		return column->length;
	for (int i = 0; i < column->label_count; i++)
	{
		int length = pg_mbstrlen_with_len(column->labels[i].data, column->labels[i].length);

		longest = Max(longest, length);
	}
	return longest;
}

/* From CHAR, VARCHAR, TEXT or ENUM. */
static bool
text_keeps_values(const SchemaColumn *from, const SchemaColumn *to)
{
	uint64 characters = max_characters(from);
	uint64 bytes;

	switch (to->kind)
	{
		case COLUMN_CHAR:
			/* VARCHAR and TEXT values can end in spaces, which CHAR drops. */
			return (from->kind == COLUMN_CHAR || from->kind == COLUMN_ENUM) &&
				   to->length >= characters;
		case COLUMN_VARCHAR:
			return to->length >= characters;
		case COLUMN_TEXT:
			bytes = characters * charset_max_char_size(value_charset(to));
			if (from->kind != COLUMN_ENUM)
				bytes = Min(bytes, string_max_bytes(from) * charset_growth(from, to));
			/* No value that Postgres holds can overflow LONGTEXT. */
			return string_max_bytes(to) >= Min(bytes, PG_UINT32_MAX);
		default:
			return false;
	}
}

/*
 * Reduces a label to a form that is the same for any labels that the collation may treat as equal.
 */
static Bytes
comparable_label(Bytes label, const char *collation)
{
	StringInfoData folded;

	if (collation == NULL || collation_is_bytewise(collation))
		return label;
	initStringInfo(&folded);
	collation_fold(label.data, label.length, &folded);
	return (Bytes){folded.data, folded.len};
}

/*
 * An uncertain old label (see LABEL_UNKNOWN_MARK) matches a new label that has '?' for its unknown
 * characters.  The two may really differ, but that is harmless: no row has the old label, or we
 * would have learned its text.
 */
static bool
label_stays(Bytes old, Bytes new)
{
	return bytes_equal(old, new) ||
		   (schema_label_is_uncertain(old) && bytes_equal(old, schema_label_make_uncertain(new)));
}

static bool
only_appends_labels(const SchemaColumn *from, const SchemaColumn *to)
{
	if (to->label_count < from->label_count || !same_name(from->collation, to->collation))
		return false;
	for (int i = 0; i < from->label_count; i++)
	{
		if (!label_stays(from->labels[i], to->labels[i]))
			return false;
	}
	return true;
}

/* MySQL gives each value the first new label that its collation finds equal to the old one. */
static bool
labels_keep_values(const SchemaColumn *from, const SchemaColumn *to)
{
	Bytes *candidates;
	int previous = -1;

	if (only_appends_labels(from, to))
		return true;

	candidates = palloc(to->label_count * sizeof(Bytes));
	for (int i = 0; i < to->label_count; i++)
		candidates[i] = comparable_label(to->labels[i], to->collation);
	for (int i = 0; i < from->label_count; i++)
	{
		Bytes wanted = comparable_label(from->labels[i], to->collation);
		int match = 0;

		while (match < to->label_count && !bytes_equal(wanted, candidates[match]))
			match++;
		if (match == to->label_count || !bytes_equal(from->labels[i], to->labels[match]))
			return false;
		/* A SET lists its members in the order of their definition. */
		if (from->kind == COLUMN_SET && match < previous)
			return false;
		previous = match;
	}
	return true;
}

bool
type_change_keeps_values(const SchemaColumn *from, const SchemaColumn *to)
{
	bool same_kind = from->kind == to->kind;

	if ((to->is_unsigned && !from->is_unsigned) || !charset_keeps_values(from, to))
		return false;

	switch (from->kind)
	{
		case COLUMN_TINYINT:
		case COLUMN_SMALLINT:
		case COLUMN_MEDIUMINT:
		case COLUMN_INT:
		case COLUMN_BIGINT:
			return integer_keeps_values(from, to);
		case COLUMN_DECIMAL:
			return decimal_keeps_values(from, to);
		case COLUMN_FLOAT:
		case COLUMN_DOUBLE:
			return float_keeps_values(from, to);
		case COLUMN_BIT:
			/* MySQL pads bits on the left, and Postgres on the right. */
			return same_kind && to->length == from->length;
		case COLUMN_DATE:
			return same_kind || to->kind == COLUMN_DATETIME;
		case COLUMN_TIME:
		case COLUMN_DATETIME:
		case COLUMN_TIMESTAMP:
			return same_kind && to->scale >= from->scale;
		case COLUMN_CHAR:
		case COLUMN_VARCHAR:
		case COLUMN_TEXT:
			return text_keeps_values(from, to);
		case COLUMN_BINARY:
		case COLUMN_VARBINARY:
		case COLUMN_BLOB:
			if (to->kind == COLUMN_BINARY)
				return same_kind && to->length == from->length;
			return (to->kind == COLUMN_VARBINARY || to->kind == COLUMN_BLOB) &&
				   string_max_bytes(to) >= string_max_bytes(from);
		case COLUMN_ENUM:
			return same_kind ? labels_keep_values(from, to) : text_keeps_values(from, to);
		case COLUMN_SET:
			return same_kind && labels_keep_values(from, to);
		case COLUMN_VECTOR:
			/* MariaDB pads a vector to its new length. */
			return same_kind && to->length == from->length;
		default:
			return same_kind;
	}
}

/* 0 for a type that is no integer. */
static int
integer_type_bits(Oid type)
{
	return type == INT2OID ? 15 : type == INT4OID ? 31 : type == INT8OID ? 63 : 0;
}

/* Extracts the scale from a numeric typmod, where it is a signed field of 11 bits. */
static int
typmod_scale(int32 typmod)
{
	return (((typmod - VARHDRSZ) & 0x7FF) ^ 0x400) - 0x400;
}

static int
typmod_whole_digits(int32 typmod)
{
	return ((typmod - VARHDRSZ) >> 16) - typmod_scale(typmod);
}

static bool
numeric_holds(int32 typmod, int whole_digits, int scale)
{
	return typmod < 0 ||
		   (typmod_scale(typmod) >= scale && typmod_whole_digits(typmod) >= whole_digits);
}

static bool
holds_integer(Oid type, int32 typmod, int bits)
{
	if (type == NUMERICOID)
		return numeric_holds(typmod, digits_of_bits(bits), 0);
	if (type == FLOAT4OID || type == FLOAT8OID)
		return bits <= (type == FLOAT4OID ? FLT_MANT_DIG : DBL_MANT_DIG);
	return integer_type_bits(type) >= bits;
}

static bool
holds_numeric(Oid type, int32 typmod, int32 mapped_typmod)
{
	int whole_digits = typmod_whole_digits(mapped_typmod);
	int scale = typmod_scale(mapped_typmod);

	if (mapped_typmod < 0)
		return false;
	if (type == NUMERICOID)
		return numeric_holds(typmod, whole_digits, scale);
	return scale == 0 && whole_digits < digits_of_bits(integer_type_bits(type));
}

bool
type_holds(Oid type, int32 typmod, Oid mapped_type, int32 mapped_typmod)
{
	bool any_text;
	bool long_enough;

	type = getBaseTypeAndTypmod(type, &typmod);
	if (type == mapped_type && (typmod < 0 || typmod == mapped_typmod))
		return true;
	any_text = type == TEXTOID || (type == VARCHAROID && typmod < 0);
	long_enough = typmod < 0 || (mapped_typmod >= 0 && typmod >= mapped_typmod);

	/* Floats, dates and bytea do not go into text, since settings change how they are printed. */
	switch (mapped_type)
	{
		case INT2OID:
		case INT4OID:
		case INT8OID:
			return any_text || holds_integer(type, typmod, integer_type_bits(mapped_type));
		case NUMERICOID:
			return any_text || holds_numeric(type, typmod, mapped_typmod);
		case FLOAT4OID:
			return type == FLOAT8OID;
		case FLOAT4ARRAYOID:
			return type == FLOAT8ARRAYOID;
		case BITOID:
			return any_text || (type == VARBITOID && long_enough);
		case DATEOID:
			return type == TIMESTAMPOID;
		case TIMESTAMPOID:
		case TIMESTAMPTZOID:
			return type == mapped_type && (long_enough || typmod == MAX_TIMESTAMP_PRECISION);
		case INTERVALOID:
			return type == INTERVALOID &&
				   typmod == INTERVAL_TYPMOD(MAX_INTERVAL_PRECISION, INTERVAL_FULL_RANGE);
		case VARCHAROID:
			return any_text || (type == VARCHAROID && long_enough);
		case TEXTARRAYOID:
			return type == VARCHARARRAYOID && typmod < 0;
		case JSONBOID:
			return any_text || type == JSONOID;
		case BOOLOID:
		case TEXTOID:
		case UUIDOID:
		case INETOID:
			return any_text;
		default:
			return false;
	}
}

/* The typmod of a numeric that holds an integer or numeric type; otherwise -1. */
static int32
as_numeric_typmod(Oid type, int32 typmod)
{
	int bits = integer_type_bits(type);

	return bits > 0 ? numeric_typmod(digits_of_bits(bits), 0) : type == NUMERICOID ? typmod : -1;
}

bool
numeric_for_both(Oid a_type, int32 a_typmod, Oid b_type, int32 b_typmod, int32 *both)
{
	int32 a = as_numeric_typmod(a_type, a_typmod);
	int32 b = as_numeric_typmod(b_type, b_typmod);
	int scale;

	if (a < 0 || b < 0)
		return false;
	scale = Max(typmod_scale(a), typmod_scale(b));
	*both = numeric_typmod(Max(typmod_whole_digits(a), typmod_whole_digits(b)) + scale, scale);
	return true;
}
