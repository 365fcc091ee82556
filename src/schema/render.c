/*
 * render.c
 *		Prints types and the stored form of a definition.
 *
 * The "stored form" is the text in which a definition is saved in our catalog.  It is a CREATE
 * TABLE that spells out everything, so that schema_parse_stored() can read it back without knowing
 * the server or the session.  It extends MySQL's syntax in four ways: the type JSON_TEXT, the index
 * option IMPLICIT, the partition bound UNKNOWN, and expressions written as quoted strings.
 */
#include "postgres.h"

#include "base/quote.h"
#include "schema/expression.h"

static const char *const kind_names[COLUMN_KIND_COUNT] = {
	[COLUMN_TINYINT] = "tinyint",
	[COLUMN_SMALLINT] = "smallint",
	[COLUMN_MEDIUMINT] = "mediumint",
	[COLUMN_INT] = "int",
	[COLUMN_BIGINT] = "bigint",
	[COLUMN_DECIMAL] = "decimal",
	[COLUMN_FLOAT] = "float",
	[COLUMN_DOUBLE] = "double",
	[COLUMN_BIT] = "bit",
	[COLUMN_YEAR] = "year",
	[COLUMN_DATE] = "date",
	[COLUMN_TIME] = "time",
	[COLUMN_DATETIME] = "datetime",
	[COLUMN_TIMESTAMP] = "timestamp",
	[COLUMN_CHAR] = "char",
	[COLUMN_VARCHAR] = "varchar",
	[COLUMN_TEXT] = "text",
	[COLUMN_BINARY] = "binary",
	[COLUMN_VARBINARY] = "varbinary",
	[COLUMN_BLOB] = "blob",
	[COLUMN_ENUM] = "enum",
	[COLUMN_SET] = "set",
	[COLUMN_JSON] = "json",
	[COLUMN_JSON_TEXT] = "json",
	[COLUMN_GEOMETRY] = "geometry",
	[COLUMN_VECTOR] = "vector",
	[COLUMN_UUID] = "uuid",
	[COLUMN_INET4] = "inet4",
	[COLUMN_INET6] = "inet6",
};

/* The labels of a binary ENUM or SET need not be text. */
static void
append_label(StringInfo out, Bytes label)
{
	Bytes text;

	if (bytes_to_utf8(label, NULL, &text))
		append_quoted_string(out, label.data, label.length);
	else
		append_hex_string(out, label.data, label.length);
}

static void
append_type(StringInfo out, const SchemaColumn *column)
{
	static const char *const sizes[] = {"", "tiny", "", "medium", "long"};

	if (column->kind == COLUMN_TEXT || column->kind == COLUMN_BLOB)
		appendStringInfoString(out, sizes[column->length]);
	appendStringInfoString(out, column->geometry_type ? column->geometry_type :
														kind_names[column->kind]);

	switch (column->kind)
	{
		case COLUMN_DECIMAL:
		case COLUMN_FLOAT:
		case COLUMN_DOUBLE:
			if (column->length > 0)
				appendStringInfo(out, "(%d,%d)", column->length, column->scale);
			break;
		case COLUMN_TINYINT:
			if (column->length > 0)
				appendStringInfoString(out, "(1)");
			break;
		case COLUMN_BIT:
		case COLUMN_CHAR:
		case COLUMN_VARCHAR:
		case COLUMN_BINARY:
		case COLUMN_VARBINARY:
		case COLUMN_VECTOR:
			appendStringInfo(out, "(%d)", column->length);
			break;
		case COLUMN_ENUM:
		case COLUMN_SET:
			for (int i = 0; i < column->label_count; i++)
			{
				appendStringInfoChar(out, i == 0 ? '(' : ',');
				append_label(out, column->labels[i]);
			}
			appendStringInfoChar(out, ')');
			break;
		default:
			if (column->scale > 0)
				appendStringInfo(out, "(%d)", column->scale);
	}
	if (column->is_unsigned)
		appendStringInfoString(out, " unsigned");
}

char *
schema_column_type(const SchemaColumn *column)
{
	StringInfoData out;

	initStringInfo(&out);
	append_type(&out, column);
	return out.data;
}

static void
append_if(StringInfo out, bool condition, const char *text)
{
	if (condition)
		appendStringInfoString(out, text);
}

/* Appends a keyword and a quoted value, or nothing if the value is NULL. */
static void
append_setting(StringInfo out, const char *keyword, const char *value)
{
	if (!value)
		return;
	appendStringInfo(out, " %s ", keyword);
	append_quoted_string(out, value, strlen(value));
}

static void
append_expression(StringInfo out, const char *before, const char *expression)
{
	appendStringInfo(out, "%s(", before);
	append_quoted_string(out, expression, strlen(expression));
	appendStringInfoChar(out, ')');
}

static void
append_default(StringInfo out, const SchemaColumn *column)
{
	if (column->default_kind == DEFAULT_NOW)
		appendStringInfoString(out, " DEFAULT CURRENT_TIMESTAMP");
	else if (column->default_kind == DEFAULT_EXPRESSION)
		append_expression(out, " DEFAULT ", column->default_value.data);
	else if (column->default_kind == DEFAULT_CONSTANT)
	{
		appendStringInfoString(out, " DEFAULT ");
		if (column->charset || bytes_are_ascii(column->default_value))
			append_label(out, column->default_value);
		else
			append_hex_string(out, column->default_value.data, column->default_value.length);
	}
}

static void
append_column(StringInfo out, const SchemaColumn *column)
{
	append_quoted_name(out, column->name);
	appendStringInfoChar(out, ' ');
	if (column->kind == COLUMN_JSON_TEXT)
		appendStringInfoString(out, "json_text");
	else
		append_type(out, column);
	append_setting(out, "COLLATE", column->collation);
	append_if(out, column->compressed, " COMPRESSED");
	if (column->generated)
		append_expression(out, " AS ", column->generated);
	append_if(out, column->row_start, " AS ROW START");
	append_if(out, column->row_end, " AS ROW END");
	append_if(out, column->auto_increment, " AUTO_INCREMENT");
	appendStringInfoString(out, column->not_null ? " NOT NULL" : " NULL");
	append_default(out, column);
	append_if(out, column->on_update_now, " ON UPDATE CURRENT_TIMESTAMP");
	append_if(out, column->invisible, " INVISIBLE");
	append_setting(out, "COMMENT", column->comment);
}

static void
append_index(StringInfo out, const SchemaTable *table, const SchemaIndex *index)
{
	static const char *const kinds[] = {
		[INDEX_PRIMARY] = "PRIMARY KEY", [INDEX_UNIQUE] = "UNIQUE KEY",
		[INDEX_PLAIN] = "KEY",			 [INDEX_FULLTEXT] = "FULLTEXT KEY",
		[INDEX_SPATIAL] = "SPATIAL KEY", [INDEX_VECTOR] = "VECTOR KEY",
	};

	appendStringInfo(out, ",\n  %s ", kinds[index->kind]);
	append_quoted_name(out, index->name);
	for (int i = 0; i < index->part_count; i++)
	{
		const IndexPart *part = &index->parts[i];

		appendStringInfoString(out, i == 0 ? " (" : ", ");
		if (part->expression)
			append_expression(out, "", part->expression);
		else
			append_quoted_name(out, table->columns[part->column].name);
		if (part->prefix > 0)
			appendStringInfo(out, "(%d)", part->prefix);
		append_if(out, part->descending, " DESC");
	}
	appendStringInfoChar(out, ')');
	append_if(out, index->long_hash, " USING HASH");
	append_if(out, index->implicit, " IMPLICIT");
}

static void
append_action(StringInfo out, const char *event, ForeignKeyAction action)
{
	if (action != ACTION_NONE)
		appendStringInfo(out, " ON %s %s", event,
						 action == ACTION_CASCADE ? "CASCADE" : "SET NULL");
}

static void
append_foreign_key(StringInfo out, const SchemaTable *table, const SchemaForeignKey *key)
{
	appendStringInfoString(out, ",\n  CONSTRAINT ");
	append_quoted_name(out, key->name);
	for (int i = 0; i < key->column_count; i++)
	{
		appendStringInfoString(out, i == 0 ? " FOREIGN KEY (" : ", ");
		append_quoted_name(out, table->columns[key->columns[i]].name);
	}
	appendStringInfoString(out, ") REFERENCES ");
	append_quoted_name(out, key->parent_database);
	appendStringInfoChar(out, '.');
	append_quoted_name(out, key->parent_name);

	/*
	 * Fold the parent's column names to lower case, so that definitions compare equal.  The server
	 * prints them as the parent table spells them, which we do not know here.
	 */
	for (int i = 0; i < key->column_count; i++)
	{
		appendStringInfoString(out, i == 0 ? " (" : ", ");
		append_quoted_name(out, schema_fold_name(key->parent_columns[i]));
	}
	appendStringInfoChar(out, ')');
	append_action(out, "DELETE", key->on_delete);
	append_action(out, "UPDATE", key->on_update);
}

char *
schema_render(const SchemaTable *table)
{
	StringInfoData out;

	initStringInfo(&out);
	appendStringInfoString(&out, "CREATE TABLE t (");
	for (int i = 0; i < table->column_count; i++)
	{
		appendStringInfoString(&out, i == 0 ? "\n  " : ",\n  ");
		append_column(&out, &table->columns[i]);
	}
	for (int i = 0; i < table->index_count; i++)
		append_index(&out, table, &table->indexes[i]);
	for (int i = 0; i < table->foreign_key_count; i++)
		append_foreign_key(&out, table, &table->foreign_keys[i]);
	appendStringInfoString(&out, "\n)");
	append_setting(&out, "ENGINE", table->engine);
	append_setting(&out, "COLLATE", table->collation);
	append_setting(&out, "COMMENT", table->comment);
	append_if(&out, table->versioned, " WITH SYSTEM VERSIONING");
	partitioning_render(&out, table->partitioning);
	return out.data;
}

static int
compare_indexes(const void *a, const void *b)
{
	return strcmp(((const SchemaIndex *) a)->name, ((const SchemaIndex *) b)->name);
}

/* Renders a definition without the details that schema_tables_equal() ignores. */
static char *
render_comparable(const SchemaTable *original)
{
	const SchemaIndex *row_key = schema_row_key(original);
	SchemaTable *table = schema_table_copy(original);

	table->partitioning = NULL;
	for (int i = 0; i < table->column_count; i++)
	{
		SchemaColumn *column = &table->columns[i];

		/* The servers vary in whether they print the zero that a TIMESTAMP has by default. */
		if (column->kind == COLUMN_TIMESTAMP && column->not_null &&
			column->default_kind == DEFAULT_CONSTANT &&
			strncmp(column->default_value.data, "0000", 4) == 0)
			column->default_kind = DEFAULT_NONE;
		if (column->generated)
			column->generated = "";
		if (column->default_kind == DEFAULT_EXPRESSION)
			column->default_value = bytes_of("");
	}
	for (int i = 0; i < table->index_count; i++)
	{
		SchemaIndex *index = &table->indexes[i];

		index->implicit = false;
		for (int part = 0; part < index->part_count; part++)
			if (index->parts[part].expression)
				index->parts[part].expression = "";
	}
	if (table->index_count > 1)
		qsort(table->indexes, table->index_count, sizeof(SchemaIndex), compare_indexes);
	return psprintf("%s\n%s", schema_render(table), row_key ? row_key->name : "");
}

bool
schema_tables_equal(const SchemaTable *a, const SchemaTable *b)
{
	return strcmp(render_comparable(a), render_comparable(b)) == 0;
}
