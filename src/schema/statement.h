/*
 * statement.h
 *		What a statement in the log does to tables.
 *
 * Nothing here raises over a statement's content: what is not understood is reported as such.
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
	const char *database;			/* the default one, or "" */
	const char *client_charset;		/* of the statement's text */
	const char *connection_charset; /* which its strings pass through; NULL unless it is logged */
	const char *utf8mb4_collation; /* the session's default for utf8mb4, or NULL for the server's */

	/*
	 * Callbacks get `arg`, and answer NULL if they cannot tell.  to_utc takes and gives
	 * "YYYY-MM-DD hh:mm:ss"; a session in UTC may leave it out.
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
	 * Rows changed by text: INSERT, LOAD DATA, a logged function call, CREATE ... SELECT's query.
	 * `tables` are the ones that it names as written to, which may be views or have triggers.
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
	TableName *tables; /* the subject first; ALTER adds any other whose rows it changes */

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
	const char *collation;	/* that it sets, or NULL */
	bool creates_database;

	struct StatementBody *body; /* private */
} Statement;

/* The effect of ALTER TABLE on one definition. */
typedef struct Alteration
{
	SchemaTable *table; /* still under its old name; NULL if the statement was not understood */
	int *old_places;	/* for each new column, its number in the old table, or -1 */

	bool *emptied_partitions; /* for each old partition, whether its rows went; or NULL */
	bool truncates;			  /* TRUNCATE PARTITION ALL */

	/*
	 * Why rows may have changed in a way that the members above do not show (ALTER IGNORE, an
	 * exchanged partition, another engine that keeps no rows), or why it was not understood.  Or
	 * NULL.
	 */
	const char *copy_reason;
} Alteration;

/* Tells the kind and the names.  The context must outlive the statement. */
extern Statement *statement_parse(const char *text, size_t length, const StatementContext *context);

/*
 * The table that a CREATE TABLE, or SHOW CREATE TABLE's output, defines; `like` is the definition
 * that it copies, if it does.  Gives NULL and sets *problem if it is not understood.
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

/* Likewise, but for a caller that has already given every foreign key its parent's new name. */
extern void schema_set_table_name(SchemaTable *table, const char *database, const char *name);

/* How the names begin that MySQL makes up for a table's foreign keys. */
extern const char *schema_key_name_prefix(const char *table_name);

#endif
