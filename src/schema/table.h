/*
 * table.h
 *		The model of a MySQL table.
 *
 * All text is UTF-8, but for the labels of a binary ENUM or SET.  Nothing is left implicit: what a
 * statement omits is filled in as the server fills it in, so that a definition built from logged
 * DDL equals one read from SHOW CREATE TABLE.
 */
#ifndef SCHEMA_TABLE_H
#define SCHEMA_TABLE_H

#include "schema/partitioning.h"

typedef enum ColumnKind
{
	COLUMN_TINYINT,
	COLUMN_SMALLINT,
	COLUMN_MEDIUMINT,
	COLUMN_INT,
	COLUMN_BIGINT,
	COLUMN_DECIMAL,
	COLUMN_FLOAT,
	COLUMN_DOUBLE,
	COLUMN_BIT,
	COLUMN_YEAR,
	COLUMN_DATE,
	COLUMN_TIME,
	COLUMN_DATETIME,
	COLUMN_TIMESTAMP,
	COLUMN_CHAR,
	COLUMN_VARCHAR,
	COLUMN_TEXT,
	COLUMN_BINARY,
	COLUMN_VARBINARY,
	COLUMN_BLOB,
	COLUMN_ENUM,
	COLUMN_SET,
	COLUMN_JSON,	  /* MySQL's binary JSON */
	COLUMN_JSON_TEXT, /* MariaDB's: LONGTEXT with a json_valid() check of its own */
	COLUMN_GEOMETRY,
	COLUMN_VECTOR,
	COLUMN_UUID,
	COLUMN_INET4,
	COLUMN_INET6,
	COLUMN_KIND_COUNT
} ColumnKind;

typedef enum DefaultKind
{
	DEFAULT_NONE, /* NULL if the column is nullable, else the type's implicit default */
	DEFAULT_CONSTANT,
	DEFAULT_NOW,
	DEFAULT_EXPRESSION /* or a literal whose stored value only the server can tell */
} DefaultKind;

/* A string that may contain NULs.  It is also followed by a NUL, which `length` does not count. */
typedef struct Bytes
{
	const char *data;
	int length;
} Bytes;

typedef struct SchemaColumn
{
	const char *name;
	ColumnKind kind;

	/*
	 * The meaning of `length` depends on the kind.  It counts the characters of CHAR and VARCHAR,
	 * the bytes of BINARY and VARBINARY, the bytes in the length prefix of TEXT and BLOB (1 to 4),
	 * the digits of DECIMAL and FLOAT(M,D), the bits of BIT, and the dimensions of VECTOR.  It is 1
	 * for TINYINT(1), and otherwise 0.
	 */
	int length;
	int scale; /* digits after the point */
	bool is_unsigned;
	const char *charset; /* lower case, "utf8" spelt "utf8mb3"; NULL unless it holds text */
	const char *collation;
	const char *geometry_type; /* "point" and so on */
	int label_count;
	Bytes *labels;

	bool not_null;
	bool auto_increment;
	bool on_update_now;
	bool invisible;
	bool compressed;
	bool row_start; /* declared columns of system versioning */
	bool row_end;
	const char *generated; /* the expression, or NULL */
	const char *comment;   /* or NULL */

	/*
	 * A constant is what SELECT would print in UTC, except that BIT is a decimal number and the
	 * binary types are their padded bytes.  An expression is its text.
	 */
	DefaultKind default_kind;
	Bytes default_value;
} SchemaColumn;

typedef enum IndexKind
{
	INDEX_PRIMARY,
	INDEX_UNIQUE,
	INDEX_PLAIN,
	INDEX_FULLTEXT,
	INDEX_SPATIAL,
	INDEX_VECTOR
} IndexKind;

typedef struct IndexPart
{
	int column; /* -1 for an expression */
	const char *expression;
	int prefix; /* 0 for the whole value */
	bool descending;
} IndexPart;

typedef struct SchemaIndex
{
	const char *name;
	IndexKind kind;
	bool long_hash; /* MariaDB's unique key over a hidden hash column */
	bool implicit;	/* made for a foreign key, and dropped once another index can serve it */
	int part_count;
	IndexPart *parts;
} SchemaIndex;

typedef enum ForeignKeyAction
{
	ACTION_NONE, /* RESTRICT, NO ACTION, SET DEFAULT */
	ACTION_CASCADE,
	ACTION_SET_NULL
} ForeignKeyAction;

typedef struct SchemaForeignKey
{
	const char *name;
	int column_count;
	int *columns;
	const char *parent_database; /* never NULL */
	const char *parent_name;
	const char **parent_columns;
	ForeignKeyAction on_delete;
	ForeignKeyAction on_update;
} SchemaForeignKey;

typedef struct SchemaTable
{
	const char *database;
	const char *name;
	const char *engine; /* lower case */
	const char *charset;
	const char *collation;
	const char *comment; /* or NULL */
	bool versioned;		 /* MariaDB's WITH SYSTEM VERSIONING */
	int column_count;
	SchemaColumn *columns;
	int index_count;
	SchemaIndex *indexes;
	int foreign_key_count;
	SchemaForeignKey *foreign_keys;
	Partitioning *partitioning; /* NULL if it has no RANGE or LIST partitions that we know of */
} SchemaTable;

extern SchemaTable *schema_table_copy(const SchemaTable *table);

/*
 * Whether two definitions are the same, apart from what SHOW CREATE TABLE does not give back as it
 * was written: the texts of expressions, which indexes are implicit, and the order of indexes other
 * than the row key.  The tables' own names do not count, and nor do their partitions.
 */
extern bool schema_tables_equal(const SchemaTable *a, const SchemaTable *b);

/*
 * Marks as implicit the indexes that were implicit in an earlier definition of the table, because
 * SHOW CREATE TABLE does not give that information.
 */
extern void schema_recall_implicit(SchemaTable *table, const SchemaTable *earlier);

/* Compares column, index and constraint names as MySQL does: without regard to case. */
extern bool schema_names_equal(const char *a, const char *b);

/* Lower-cases a name, letters beyond ASCII too, whatever the locale. */
extern char *schema_fold_name(const char *name);

/* The column's number, or -1. */
extern int schema_find_column(const SchemaTable *table, const char *name);

/* Whether the server computes another column anew when a foreign key's columns change. */
extern bool schema_generates_from(const SchemaTable *table, const SchemaForeignKey *key);

/* The primary key, else the first unique key over whole NOT NULL columns, else NULL. */
extern const SchemaIndex *schema_row_key(const SchemaTable *table);

static inline bool
column_is_text(const SchemaColumn *column)
{
	return column->kind >= COLUMN_CHAR && column->kind <= COLUMN_TEXT;
}

static inline bool
column_is_bytes(const SchemaColumn *column)
{
	return column->kind >= COLUMN_BINARY && column->kind <= COLUMN_BLOB;
}

static inline bool
column_is_date(const SchemaColumn *column)
{
	return column->kind == COLUMN_DATE || column->kind == COLUMN_DATETIME ||
		   column->kind == COLUMN_TIMESTAMP;
}

static inline bool
column_charset_starts_with(const SchemaColumn *column, const char *prefix)
{
	return column->charset != NULL && strncmp(column->charset, prefix, strlen(prefix)) == 0;
}

/* Whether a collation, as the server names it, belongs to the character set of a text column. */
extern bool schema_column_has_charset_of(const SchemaColumn *column, const char *collation);

/* The type as people write it: "int unsigned", "varchar(20)", "enum('a','b')". */
extern char *schema_column_type(const SchemaColumn *column);

/*
 * SHOW CREATE TABLE prints '?' for some characters of ENUM and SET labels.  If we cannot find out
 * the real character, we put this mark in its place, and call the label "uncertain".  The mark is
 * U+FFFF, which Unicode never assigns to a character.
 */
#define LABEL_UNKNOWN_MARK "\xEF\xBF\xBF"

/*
 * SHOW CREATE TABLE cannot print four-byte characters.  In UTF-8, their first byte is at least this
 * value.
 */
#define UTF8_FIRST_OF_FOUR 0xF0

extern bool schema_label_is_uncertain(Bytes label);

/* Returns the label with each question mark replaced by LABEL_UNKNOWN_MARK. */
extern Bytes schema_label_make_uncertain(Bytes label);

/*
 * Sets *value to the constant that existing rows get from ADD COLUMN ... NOT NULL without a
 * default.  Returns false if the type has no such constant, or if it is not known.
 */
extern bool schema_implicit_default(const SchemaColumn *column, Bytes *value);

/*
 * The stored form: a canonical CREATE TABLE, free of NULs, that schema_parse_stored() reads back
 * whole and with no context.  It leaves the table's name out.  Two definitions are the same if
 * their texts are.
 */
extern char *schema_render(const SchemaTable *table);
extern SchemaTable *schema_parse_stored(const char *text, const char *database, const char *name);

#endif
