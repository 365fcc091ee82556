/*
 * statement.h
 *		What a statement in the log does to tables.
 *
 * These functions raise no errors about a statement's content.  A statement that is not understood
 * is reported through their results.
 */
#ifndef SCHEMA_STATEMENT_H
#define SCHEMA_STATEMENT_H

#include "base/flavor.h"
#include "schema/table.h"

/* The server and session that ran a statement. */
typedef struct StatementContext
{
	Flavor flavor;
	uint64 sql_mode;
	bool explicit_defaults_for_timestamp;
	bool shown; /* the text is that of SHOW CREATE TABLE, which spells out every NOT NULL */
	bool folds_table_names;			/* lower_case_table_names is not 0 */
	const char *database;			/* the session's default database, or "" */
	const char *client_charset;		/* of the statement's text */
	const char *connection_charset; /* string literals are converted to it; NULL if not logged */
	const char *utf8mb4_collation; /* the session's default for utf8mb4, or NULL for the server's */

	/*
	 * Each callback is passed `arg`, and returns NULL if it cannot tell.  to_utc converts
	 * "YYYY-MM-DD hh:mm:ss" from the session's time zone to UTC, and may itself be NULL if the
	 * session is in UTC.
	 */
	void *arg;
	const char *(*database_collation)(void *arg, const char *database);
	const char *(*default_collation)(void *arg, const char *charset);
	const char *(*to_utc)(void *arg, const char *local_datetime);
} StatementContext;

typedef struct TableName
{
	const char *database; /* never NULL */
	const char *name;
} TableName;

typedef enum StatementKind
{
	STATEMENT_IRRELEVANT, /* touches no base table: GRANT, views, routines, temporary tables... */
	STATEMENT_CREATE_TABLE,
	STATEMENT_ALTER_TABLE,	 /* also CREATE INDEX and DROP INDEX */
	STATEMENT_RENAME_TABLES, /* `tables` holds pairs: from, to */
	STATEMENT_DROP_TABLES,
	STATEMENT_TRUNCATE,
	STATEMENT_DEFINE_DATABASE, /* CREATE or ALTER */
	STATEMENT_DROP_DATABASE,

	/*
	 * A change of rows that is logged as a statement and not as row events: INSERT, LOAD DATA, a
	 * function call, or the query of CREATE ... SELECT. `tables` lists the tables that the text may
	 * write to.  Other tables can change too, since those may be views or have triggers.
	 */
	STATEMENT_DML,

	/* `tables` holds every name in it that could be a table's. */
	STATEMENT_UNKNOWN
} StatementKind;

typedef struct Statement
{
	StatementKind kind;
	const char *text; /* as UTF-8 without NULs, for messages */
	int table_count;
	TableName *tables; /* the main table first, then others whose rows ALTER changes */

	bool or_replace;		/* CREATE TABLE, CREATE DATABASE */
	bool if_not_exists;		/* CREATE TABLE, CREATE DATABASE */
	bool fills_from_query;	/* CREATE [TEMPORARY] TABLE ... SELECT logged as text */
	bool looks_printed;		/* a CREATE TABLE that is laid out as SHOW CREATE TABLE prints it */
	bool may_misplace_rows; /* EXCHANGE PARTITION ... WITHOUT VALIDATION */
	TableName *like;		/* CREATE TABLE ... LIKE */
	TableName *new_name;	/* ALTER TABLE ... RENAME */
	TableName *spun_off;	/* a table that ALTER makes out of a partition */
	TableName *absorbed;	/* a table that ALTER turns into a partition */
	const char *database;	/* of a database statement */
	const char *collation;	/* the default that a database statement sets, or NULL */
	bool creates_database;

	struct StatementBody *body; /* private */
} Statement;

/* The effect of ALTER TABLE on one definition. */
typedef struct Alteration
{
	SchemaTable *table; /* still under its old name; NULL if the statement was not understood */
	int *old_places;	/* for each new column, its number in the old table, or -1 */

	bool *emptied_partitions; /* for each old partition, whether it lost its rows; or NULL */
	bool truncates;			  /* TRUNCATE PARTITION ALL */

	/*
	 * NULL if the members above describe the whole effect.  Otherwise, the reason why the caller's
	 * copy of the rows cannot be trusted: the statement was not understood, or may have changed
	 * rows without logging them (ALTER IGNORE, an exchanged partition, or a move to an engine that
	 * keeps no rows).
	 */
	const char *copy_reason;
} Alteration;

/*
 * Parses a statement, and finds its kind and the tables that it names.  `context` must outlive the
 * result.
 */
extern Statement *statement_parse(const char *text, size_t length, const StatementContext *context);

/*
 * Returns the table that a CREATE TABLE, or the output of SHOW CREATE TABLE, defines.  For CREATE
 * TABLE ... LIKE, `like` is the definition of the table being copied.  Returns NULL and sets
 * *problem if the statement is not understood.
 */
extern SchemaTable *statement_create_table(const Statement *statement, const SchemaTable *like,
										   const char **problem);

/* Whether the text declares a foreign key, even one that the table's engine would forget. */
extern bool statement_declares_foreign_key(const Statement *statement);

/* Whether it defines, adds, empties or removes partitions. */
extern bool statement_changes_partitions(const Statement *statement);

extern Alteration *statement_alter_table(const Statement *statement, const SchemaTable *table);

/* Renames a table as the server does, with its generated constraint names and self-references. */
extern void schema_rename_table(SchemaTable *table, const char *database, const char *name);

/*
 * Like schema_rename_table(), but leaves self-references alone.  For a caller that has already
 * updated the parent's name in every foreign key.
 */
extern void schema_set_table_name(SchemaTable *table, const char *database, const char *name);

/* Returns "<table>_ibfk_", the prefix of the names that MySQL generates for foreign keys. */
extern const char *schema_key_name_prefix(const char *table_name);

#endif
