/*
 * upstream.h
 *		A source's server, and the questions that we put to it.
 */
#ifndef SOURCE_UPSTREAM_H
#define SOURCE_UPSTREAM_H

#include "binlog/event.h"
#include "catalog/source.h"
#include "mysql/server.h"
#include "schema/statement.h"

typedef struct Upstream
{
	SourceRecord *source;
	Dsn *dsn;
	MemoryContext context;
	Connection *connection; /* these two are set by upstream_connect() */
	ServerInfo *server;
	uint64 fingerprint; /* of that server; 0 while offline */
	bool online;
	LogPoint first_end; /* the log's end when this stream worker began, if known */
	LogPoint waited_at; /* where the main lane last let tables catch up before a DROP */
	const char *restore_command;
	bool polled;						/* private, as are the rest */
	MemoryContext reconnection_context; /* has the connection, unless that is the first */
	List *collations;
	struct ObjectCache *objects;
} Upstream;

typedef struct ListedTable
{
	const char *name;
	const char *engine;
	int64 rows_estimated;
} ListedTable;

/* Needs a transaction.  The upstream and its connection last as long as the memory context. */
extern Upstream *upstream_create(SourceRecord *source);
extern void upstream_connect(Upstream *upstream);

/*
 * Opens a further connection, in the current memory context.  Raises if it and the upstream's own
 * connection lead to different servers.
 */
extern Connection *upstream_open_connection(const Upstream *upstream);

/*
 * Replaces the upstream's own connection, which ends any query and any snapshot on it.  Pointers to
 * the old connection must not be used again.
 */
extern void upstream_reconnect(Upstream *upstream);

/*
 * For the stream worker: looks where a new connection leads, and has the worker start over if that
 * is another server.  Returns false if no connection could be made.  It also asks how the server is
 * doing as a replica, because only a new connection has the privileges that were granted lately.
 */
extern bool upstream_probe_address(const Upstream *upstream, ReplicaState *replica);

/* Stores what upstream_recall() needs, if that has changed.  Both functions need a transaction. */
extern void upstream_remember(Upstream *upstream);

/*
 * Used instead of connecting while the server is down.  Only what upstream_remember() stored is
 * known; any other question raises an error.
 */
extern void upstream_recall(Upstream *upstream);

/*
 * A polled source has no log, and so no positions.  The end of its log is the invalid point, which
 * every stream counts as having passed.  So code that only waits for a place in the log works for
 * both kinds of source.
 */
extern bool upstream_has_log(const Upstream *upstream);
extern LogPoint upstream_log_end(const Upstream *upstream);

/*
 * Whether a mend can list suspects and refresh them; see copy/refresh.c.  If not, one copy worker
 * compares the whole table and writes what differs.
 */
extern bool upstream_mends_by_key(const Upstream *upstream);

/* Whether the server is there and its log has a position. */
extern bool upstream_has_place(Upstream *upstream, const SourcePosition *position);

/* A name as the server compares it. */
extern const char *upstream_normal_name(const Upstream *upstream, const char *name);

/* The base tables of a database, as ListedTables, or only the one that is named. */
extern List *upstream_list_tables(Upstream *upstream, const char *database, const char *name);

/* Whether the account may not read a table of this name, and so cannot tell if there is one. */
extern bool upstream_denies_table(Upstream *upstream, const char *database, const char *name);

/* Whether the server has a table of this name, or does not let the account find out. */
extern bool upstream_may_have_table(Upstream *upstream, const char *database, const char *name);

/* Whether a table has a foreign key to `parent` today. */
extern bool upstream_table_refers_to(Upstream *upstream, const char *database, const char *name,
									 const TableName *parent);

/* A table's definition today, or NULL if there is no such base table. */
extern SchemaTable *upstream_describe(Upstream *upstream, const char *database, const char *name);

/*
 * The same, for comparing with a definition that is known.  If the two agree, this never scans the
 * table; see literals.c.
 */
extern SchemaTable *upstream_describe_again(Upstream *upstream, const char *database,
											const char *name, const SchemaTable *known);

/* A database's default collation today, or NULL if there is no such database. */
extern char *upstream_database_collation(Upstream *upstream, const char *database);

/* NULL if the server has none with that id. */
extern const char *upstream_collation_name(Upstream *upstream, int id);

/*
 * Returns the parsing context of the session that logged a statement.  Its callbacks need a
 * transaction.
 */
extern StatementContext *upstream_statement_context(Upstream *upstream, const QueryEvent *query);

/* Converts "YYYY-MM-DD hh:mm:ss[.f]" between two of MySQL's time zones; NULL if it cannot. */
extern char *upstream_convert_time(Upstream *upstream, const char *time, const char *from,
								   const char *to);

extern bool upstream_texts_are_equal(Upstream *upstream, const SchemaColumn *column, const char *a,
									 const char *b);

/* `database`.`name` */
extern char *quote_mysql_table(const char *database, const char *name);

#endif
