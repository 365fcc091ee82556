/*
 * parse_type.c
 *		Column types and their synonyms.
 */
#include "postgres.h"

#include "schema/changes.h"

/*
 * Declared lengths are capped at this value.  That does not change the resulting type, because the
 * server turns a VARCHAR of this length or more into a LONGTEXT.
 */
#define MAX_DECLARED_LENGTH (1 << 24)

#define FLOAT_MANTISSA_BITS 24

typedef struct TypeName
{
	const char *pattern;
	ColumnKind kind;
	int length; /* when none is written */
	const char *charset;
} TypeName;

/* Longer phrases come before those that they start with. */
static const TypeName type_names[] = {
	{"INT|INTEGER|INT4", COLUMN_INT},
	{"VARCHAR|CHAR VARYING|CHARACTER VARYING|VARCHARACTER|VARCHAR2", COLUMN_VARCHAR},
	{"BIGINT|INT8", COLUMN_BIGINT},
	{"TINYINT|INT1", COLUMN_TINYINT},
	{"BOOL|BOOLEAN", COLUMN_TINYINT, 1},
	{"SMALLINT|INT2", COLUMN_SMALLINT},
	{"MEDIUMINT|MIDDLEINT|INT3", COLUMN_MEDIUMINT},
	{"DECIMAL|DEC|NUMERIC|FIXED", COLUMN_DECIMAL, 10},
	{"FLOAT|FLOAT4", COLUMN_FLOAT},
	{"DOUBLE PRECISION|DOUBLE|FLOAT8 PRECISION|FLOAT8|REAL", COLUMN_DOUBLE},
	{"BIT", COLUMN_BIT, 1},
	{"YEAR|SQL_TSI_YEAR", COLUMN_YEAR},
	{"DATE", COLUMN_DATE},
	{"TIME", COLUMN_TIME},
	{"DATETIME", COLUMN_DATETIME},
	{"TIMESTAMP", COLUMN_TIMESTAMP},
	{"CHAR|CHARACTER", COLUMN_CHAR, 1},
	{"NVARCHAR|NATIONAL VARCHAR|NATIONAL VARCHARACTER|NATIONAL CHAR VARYING|NATIONAL CHARACTER VARYING|NCHAR VARCHAR|NCHAR VARCHARACTER|NCHAR VARYING",
	 COLUMN_VARCHAR, 0, "utf8mb3"},
	{"NCHAR|NATIONAL CHAR|NATIONAL CHARACTER", COLUMN_CHAR, 1, "utf8mb3"},
	{"BINARY", COLUMN_BINARY, 1},
	{"VARBINARY|RAW", COLUMN_VARBINARY},
	{"TINYBLOB", COLUMN_BLOB, 1},
	{"BLOB", COLUMN_BLOB, 2},
	{"MEDIUMBLOB|LONG VARBINARY", COLUMN_BLOB, 3},
	{"LONGBLOB", COLUMN_BLOB, 4},
	{"TINYTEXT", COLUMN_TEXT, 1},
	{"TEXT", COLUMN_TEXT, 2},
	{"MEDIUMTEXT|LONG VARCHAR|LONG VARCHARACTER|LONG CHAR VARYING|LONG CHARACTER VARYING|LONG",
	 COLUMN_TEXT, 3},
	{"LONGTEXT|CLOB", COLUMN_TEXT, 4},
	{"ENUM", COLUMN_ENUM},
	{"SET", COLUMN_SET},
	{"JSON", COLUMN_JSON},
	{"VECTOR", COLUMN_VECTOR, 2048},
	{"UUID", COLUMN_UUID},
	{"INET4", COLUMN_INET4},
	{"INET6", COLUMN_INET6},
};

static const char *
parse_geometry_type(Parser *parser)
{
	if (parser_accept(parser, "GEOMCOLLECTION|GEOMETRYCOLLECTION"))
		return "geometrycollection";
	if (parser_at(parser,
				  "GEOMETRY|POINT|LINESTRING|POLYGON|MULTIPOINT|MULTILINESTRING|MULTIPOLYGON"))
		return parser_setting(parser);
	return NULL;
}

/*
 * In MariaDB a type name can be qualified, as in oracle_schema.date, to choose its meaning
 * regardless of the session's sql_mode.  Reads any such qualifier, and returns the sql_mode under
 * which to interpret the type name.
 */
static uint64
parse_type_schema(Parser *parser)
{
	uint64 mode = parser->context->sql_mode;
	const char *schema;

	if (!token_is(parser_peek(parser, 1), "."))
		return mode;
	schema = parser_setting(parser);
	parser_take(parser);
	if (token_is_name(parser_peek(parser, 0)))
		parser->ahead[0].kind = TOKEN_WORD;

	mode &= ~(MODE_ORACLE | MODE_MAXDB);
	if (strcmp(schema, "oracle_schema") == 0)
		return mode | MODE_ORACLE;
	return strcmp(schema, "maxdb_schema") == 0 ? mode | MODE_MAXDB : mode;
}

static void
parse_type_name(Parser *parser, ColumnChange *change)
{
	SchemaColumn *column = &change->column;
	uint64 mode = parse_type_schema(parser);
	bool oracle = parser->context->flavor.mariadb && (mode & MODE_ORACLE);

	if ((mode & MODE_REAL_AS_FLOAT) && parser_accept(parser, "REAL"))
		column->kind = COLUMN_FLOAT;
	else if (((mode & MODE_MAXDB) && parser_accept(parser, "TIMESTAMP")) ||
			 (oracle && parser_accept(parser, "DATE")))
		column->kind = COLUMN_DATETIME;
	else if (oracle && parser_accept(parser, "NUMBER"))
		column->kind = parser_at(parser, "(") ? COLUMN_DECIMAL : COLUMN_DOUBLE;
	else if (oracle && parser_accept(parser, "BLOB"))
	{
		column->kind = COLUMN_BLOB;
		column->length = 4;
	}
	else if (parser->stored && parser_accept(parser, "JSON_TEXT"))
		column->kind = COLUMN_JSON_TEXT;
	else if (parser->context->flavor.mariadb && parser_accept(parser, "JSON"))
	{
		column->kind = COLUMN_TEXT;
		column->length = 4;
		change->charset = (CharsetClause){.collation = "utf8mb4_bin"};
		change->checked_as_json = true;
	}
	else if ((column->geometry_type = parse_geometry_type(parser)) != NULL)
		column->kind = COLUMN_GEOMETRY;
	else
	{
		for (size_t i = 0; i < lengthof(type_names); i++)
			if (parser_accept(parser, type_names[i].pattern))
			{
				column->kind = type_names[i].kind;
				column->length = type_names[i].length;
				change->charset.charset = type_names[i].charset;
				return;
			}
		parser_unexpected(parser);
	}
}

static void
parse_labels(Parser *parser, ColumnChange *change)
{
	int limit = change->column.kind == COLUMN_SET ? 64 : PG_UINT16_MAX;

	parser_expect(parser, "(");
	do
	{
		Literal label = parse_label(parser);

		*APPEND(change->labels, change->column.label_count) = label;
		if (change->column.label_count > limit)
			parser_fail(parser, "a column has too many labels");
	} while (parser_accept(parser, ","));
	parser_expect(parser, ")");
}

/* Applies "(size)" or "(size, scale)"; a scale that is not written is -1.  False if invalid. */
static bool
apply_size(ColumnChange *change, int64 size, int64 scale)
{
	SchemaColumn *column = &change->column;

	switch (column->kind)
	{
		case COLUMN_TINYINT:
			column->length = size == 1;
			return scale < 0;
		case COLUMN_SMALLINT:
		case COLUMN_MEDIUMINT:
		case COLUMN_INT:
		case COLUMN_BIGINT:
		case COLUMN_YEAR:
			return scale < 0;
		case COLUMN_DECIMAL:
			column->length = size == 0 ? 10 : Min(size, 255);
			column->scale = Min(Max(scale, 0), 255);
			return size <= 65 && scale <= size;
		case COLUMN_FLOAT:
		case COLUMN_DOUBLE:
			if (scale >= 0)
			{
				column->length = Min(size, 255);
				column->scale = Min(scale, column->length);
			}
			else if (size > FLOAT_MANTISSA_BITS)
				column->kind = COLUMN_DOUBLE;
			return size <= 255 && scale <= size;
		case COLUMN_BIT:
			column->length = Min(Max(size, 1), 64);
			return size <= 64 && scale < 0;
		case COLUMN_TIME:
		case COLUMN_DATETIME:
		case COLUMN_TIMESTAMP:
			column->scale = Min(size, 6);
			return size <= 6 && scale < 0;
		case COLUMN_CHAR:
		case COLUMN_BINARY:
			column->length = Min(size, 255);
			return size <= 255 && scale < 0;
		case COLUMN_VARCHAR:
		case COLUMN_VARBINARY:
		case COLUMN_VECTOR:
			column->length = Min(size, MAX_DECLARED_LENGTH);
			return scale < 0;
		case COLUMN_TEXT:
		case COLUMN_BLOB:
			change->capacity = size;
			return scale < 0;
		default:
			return false;
	}
}

static void
parse_signedness(Parser *parser, SchemaColumn *column)
{
	const StatementContext *context = parser->context;
	bool zerofill = false;

	while (parser_at(parser, "SIGNED|UNSIGNED|ZEROFILL"))
	{
		zerofill |= parser_at(parser, "ZEROFILL");
		column->is_unsigned |= !token_is(parser_take(parser), "SIGNED");
	}
	if (column->kind == COLUMN_YEAR)
		column->is_unsigned = false;

	/* Newer MySQL shows the width of TINYINT(1) only where it may stand for a boolean. */
	if (column->kind == COLUMN_TINYINT && column->is_unsigned && !zerofill && !parser->stored &&
		flavor_has(context->flavor, TRAIT_HIDES_INTEGER_WIDTHS))
		column->length = 0;
}

/* Reads one of the attributes that choose a column's character set or collation. */
bool
parse_charset_attribute(Parser *parser, CharsetClause *clause)
{
	if (parser_accept(parser, "CHARACTER SET|CHAR SET|CHARSET"))
		clause->charset = parser_setting(parser);
	else if (parser_accept(parser, "COLLATE"))
		clause->collation = parser_setting(parser);
	else if (parser_accept(parser, "BINARY"))
		clause->binary = true;
	else if (parser_accept(parser, "ASCII"))
		clause->charset = "latin1";
	else if (parser_accept(parser, "UNICODE"))
		clause->charset = "ucs2";
	else if (parser_accept(parser, "BYTE"))
		clause->charset = "binary";
	else
		return false;
	return true;
}

void
parse_type(Parser *parser, ColumnChange *change)
{
	SchemaColumn *column = &change->column;

	parse_type_name(parser, change);
	if (column->kind == COLUMN_ENUM || column->kind == COLUMN_SET)
		parse_labels(parser, change);
	else if (parser_accept(parser, "("))
	{
		int64 size = parser_integer(parser);
		int64 scale = parser_accept(parser, ",") ? parser_integer(parser) : -1;

		parser_expect(parser, ")");
		if (!apply_size(change, size, scale))
			parser_fail(parser, psprintf("the size of column \"%s\" is invalid", column->name));
	}
	if (column->kind <= COLUMN_DOUBLE || column->kind == COLUMN_YEAR)
		parse_signedness(parser, column);
}
