/*
 * changes.h
 *		What CREATE TABLE and ALTER TABLE ask for, as written.
 *
 * As in the server, both statements are parsed into lists of changes, which are then applied in
 * a fixed order and not in the order of the text.  CREATE applies them to an empty table.
 */
#ifndef SCHEMA_CHANGES_H
#define SCHEMA_CHANGES_H

#include "schema/expression.h"

typedef enum LiteralKind
{
	LITERAL_ABSENT,
	LITERAL_NULL,
	LITERAL_DECIMAL, /* a signed number without an exponent */
	LITERAL_FLOAT,
	LITERAL_STRING,
	LITERAL_HEX_STRING,
	LITERAL_BINARY_NUMBER,
	LITERAL_TEMPORAL, /* DATE '...' and the like */
	LITERAL_NOW,
	LITERAL_EXPRESSION
} LiteralKind;

/* A default, before its column's type is applied to it. */
typedef struct Literal
{
	LiteralKind kind;
	Bytes value;
	const Charset *charset; /* of a string; NULL for bytes, which take the column's */
	int precision;			/* of NOW(), or -1 */
	bool parenthesized;
	const char *expression; /* its text, whatever the kind */
} Literal;

/* Each member is NULL unless it was written.  DEFAULT is kept as "default". */
typedef struct CharsetClause
{
	const char *charset;
	const char *collation;
	bool binary; /* the BINARY attribute, which picks the _bin collation */
} CharsetClause;

/* ADD, CHANGE or MODIFY. */
typedef struct ColumnChange
{
	SchemaColumn column;
	const char *old_name; /* NULL for a new column */
	bool conditional;	  /* IF [NOT] EXISTS */
	bool first;
	const char *after;

	CharsetClause charset;
	int64 capacity; /* the n of TEXT(n) and BLOB(n) */
	Literal *labels;
	Literal default_value;
	bool explicit_null;
	bool checked_as_json;
} ColumnChange;

typedef enum EditKind
{
	EDIT_DROP_COLUMN,
	EDIT_RENAME_COLUMN,
	EDIT_SET_DEFAULT,
	EDIT_SET_VISIBLE,
	EDIT_SET_INVISIBLE,
	EDIT_DROP_INDEX,
	EDIT_RENAME_INDEX,
	EDIT_DROP_FOREIGN_KEY,
	EDIT_DROP_CONSTRAINT
} EditKind;

/*
 * A clause that drops, renames or adjusts a column, index or constraint without redefining it.
 * `name` is the object's name before the statement.
 */
typedef struct Edit
{
	EditKind kind;
	const char *name;
	bool conditional;
	const char *new_name;
	Literal default_value;
} Edit;

typedef struct IndexChange
{
	SchemaIndex index; /* its name may be NULL, and its parts have no column numbers yet */
	const char **columns;
	bool conditional;
} IndexChange;

typedef struct ForeignKeyChange
{
	SchemaForeignKey key; /* its name and parent database are NULL unless written */
	const char **columns;
	bool conditional;
} ForeignKeyChange;

/* MariaDB's application-time period. */
typedef struct Period
{
	const char *name;
	const char *start;
	const char *end;
} Period;

typedef enum PartitionAction
{
	PARTITIONS_KEEP,
	PARTITIONS_FORGET,
	PARTITIONS_DEFINE,
	PARTITIONS_ADD,
	PARTITIONS_REORGANIZE,
	PARTITIONS_DROP,
	PARTITIONS_TRUNCATE,
	PARTITIONS_TRUNCATE_ALL
} PartitionAction;

typedef struct PartitionChange
{
	PartitionAction action;
	bool conditional;
	int name_count;
	const char **names; /* the old partitions that the statement names */
	const char *text;	/* normalised: what follows PARTITION BY, or the list of new partitions */
	bool has_lists;		/* `text` contains VALUES IN */
} PartitionChange;

typedef struct StatementBody
{
	const StatementContext *context;
	bool stored;
	bool creates;
	const char *problem;
	const char *copy_reason;

	int action_count; /* clauses of an ALTER TABLE, including those that we ignore */
	int column_count;
	ColumnChange *columns;
	int edit_count;
	Edit *edits;
	int index_count;
	IndexChange *indexes;
	int foreign_key_count;
	ForeignKeyChange *foreign_keys;
	Period period;
	bool adds_check;
	PartitionChange partitions;

	const char *engine;
	CharsetClause charset;
	bool converts;
	CharsetClause conversion;
	bool sets_comment;
	const char *comment;
	bool adds_versioning;
	bool drops_versioning;
	bool is_sequence;
} Changes;

/* parse_type.c */
extern void parse_type(Parser *parser, ColumnChange *change);
extern bool parse_charset_attribute(Parser *parser, CharsetClause *clause);

/* parse_literal.c */
extern Literal parse_default(Parser *parser);
extern Literal parse_label(Parser *parser);

/* parse_column.c: reads a column's definition, starting after its name. */
extern ColumnChange *parse_column(Parser *parser, Changes *changes, const char *name,
								  bool conditional);

/* parse_key.c */
extern bool parse_constraint(Parser *parser, Changes *changes);
extern void parse_index_type(Parser *parser, IndexChange *index);
extern void parse_index_body(Parser *parser, Changes *changes, IndexChange *index);
extern void parse_references(Parser *parser, Changes *changes, ForeignKeyChange foreign_key,
							 const char *index_name);
extern void changes_add_column_key(Changes *changes, const ColumnChange *change, IndexKind kind);

/* parse_options.c */
extern bool parse_charset_option(Parser *parser, CharsetClause *clause);
extern bool parse_table_option(Parser *parser, Changes *changes);
extern void parse_partitioning(Parser *parser, Changes *changes);

/* parse_create.c and parse_alter.c: each reads from after the words that name the statement. */
extern void parse_elements(Parser *parser, Changes *changes, bool conditional);
extern void parse_create_table(Parser *parser, Statement *statement);
extern void parse_alter_table(Parser *parser, Statement *statement, bool ignore);
extern void parse_create_index(Parser *parser, Statement *statement, IndexKind kind,
							   bool or_replace);
extern void parse_drop_index(Parser *parser, Statement *statement);

/* Reads a table's name into the statement's list. */
extern void parse_table_name(Parser *parser, Statement *statement);

#endif
