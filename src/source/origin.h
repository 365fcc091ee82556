/*
 * origin.h
 *		A source's server, and the questions that we put to it.
 */
#ifndef SOURCE_ORIGIN_H
#define SOURCE_ORIGIN_H

#include "binlog/event.h"
#include "catalog/source.h"
#include "mysql/server.h"
#include "schema/statement.h"

typedef struct Origin
{
	SourceRecord *source;
	Dsn *dsn;
	MemoryContext context;
	Connection *connection; /* these two are set by origin_connect() */
	ServerInfo *server;
	uint64 fingerprint; /* of that server; 0 while offline */
	bool online;
	bool polled;		/* its log is not read, and views count as tables */
	LogPoint first_end; /* of the log when this stream worker began, if it could be told */
	LogPoint waited_at; /* where its main lane has last let tables catch up before their DROP */
	const char *restore_command;
	List *collations; /* private, as is the next */
	struct ObjectCache *objects;
} Origin;

typedef struct ListedTable
{
	const char *name;
	const char *engine;
	int64 rows_estimated;
} ListedTable;

/* Needs a transaction.  The origin and its connection last as long as the memory context. */
extern Origin *origin_create(SourceRecord *source);
extern void origin_connect(Origin *origin);

/*
 * Opens a further connection, in the current memory context.  Raises if it leads to another server
 * than the origin's own connection does.
 */
extern Connection *origin_open_connection(const Origin *origin);

/* Replaces the origin's own connection, which ends any query and any snapshot on it. */
extern void origin_reconnect(Origin *origin);

/*
 * For the stream worker: looks where a new connection leads, and has the worker start over if that
 * is another server.  Returns false if no connection could be made.  It also asks how the server is
 * doing as a replica, because only a new connection has the privileges that were granted lately.
 */
extern bool origin_probe_address(const Origin *origin, ReplicaState *replica);

/* Stores what origin_recall() needs, if that has changed.  Both need a transaction. */
extern void origin_remember(Origin *origin);

/* Instead of connecting: only what was stored is known, and any other question raises. */
extern void origin_recall(Origin *origin);

/* Whether the server is there and its log has a position. */
extern bool origin_has_place(Origin *origin, const SourcePosition *position);

/* A name as the server compares it. */
extern const char *origin_normal_name(const Origin *origin, const char *name);

/* The base tables of a database, as ListedTables, or only the one that is named. */
extern List *origin_list_tables(Origin *origin, const char *database, const char *name);

/* Whether the account may not read a table of this name, and so cannot tell if there is one. */
extern bool origin_denies_table(Origin *origin, const char *database, const char *name);

/* Whether a table has a foreign key to `parent` today. */
extern bool origin_table_refers_to(Origin *origin, const char *database, const char *name,
								   const TableName *parent);

/* A table's definition today, or NULL if there is no such base table. */
extern SchemaTable *origin_describe(Origin *origin, const char *database, const char *name);

/* A database's default collation today, or NULL if there is no such database. */
extern char *origin_database_collation(Origin *origin, const char *database);

/* NULL if the server has none with that id. */
extern const char *origin_collation_name(Origin *origin, int id);

/* For the session that logged a statement.  Its callbacks need a transaction. */
extern StatementContext *origin_statement_context(Origin *origin, const QueryEvent *query);

/* Converts "YYYY-MM-DD hh:mm:ss[.f]" between two of MySQL's time zones; NULL if it cannot. */
extern char *origin_convert_time(Origin *origin, const char *time, const char *from,
								 const char *to);

extern bool origin_texts_are_equal(Origin *origin, const SchemaColumn *column, const char *a,
								   const char *b);

/* `database`.`name` */
extern char *quote_mysql_table(const char *database, const char *name);

#endif
