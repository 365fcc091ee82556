/*
 * sender_internal.h
 *		What sender.c and sender_ddl.c share.
 */
#ifndef DESTINATION_SENDER_INTERNAL_H
#define DESTINATION_SENDER_INTERNAL_H

#include "access/attmap.h"
#include "utils/hsearch.h"

#include "destination/sender.h"

#define REPUBLISH_HINT "Unpublish the table, empty it in MySQL, and publish it again."

/* A published table, with what the worker knows about it. */
typedef struct SentTable
{
	const PublishedRecord *record;
	SchemaTable *definition;
	int described_for;		   /* how many columns the relation had when the definition was read */
	bool copied;			   /* this process has made the table's initial copy */
	TransactionId last_writer; /* the latest transaction that has had a change sent */

	/* These are rebuilt whenever the routes are.  `identity` is the relation's relreplident. */
	Outbound *outbound;
	char identity;
} SentTable;

/*
 * Leads from a relation that stores rows to a published table, which is either that relation or a
 * partitioned table above it.  `map` gives the relation's attnum for each of the published table's.
 */
typedef struct Route
{
	SentTable *table;
	AttrMap *map;
} Route;

/* What we know about the DDL of the transaction that is being decoded. */
typedef struct TransactionDdl
{
	bool has_any;
	CommandId followed;		/* the commands before this one have been looked at */
	List *invalidated;		/* OIDs of the relations invalidated since `followed` */
	bool types_invalidated; /* an enum has been invalidated since `followed` */
	List *empty_partitions; /* OIDs of the partitions logged as empty since `followed` */
	Oid transient_heap;		/* the heap that the latest table rewrite has filled */
	List *computed_columns; /* attnums of the columns whose values that rewrite may change */
} TransactionDdl;

struct Sender
{
	Upstream *server;
	Writer *writer;
	List *tables;
	MemoryContext row_context;
	MemoryContext route_context;
	HTAB *routes;
	bool routes_are_stale;
	MemoryContext ddl_context;
	TransactionDdl ddl;
	ChangeMaker maker;

	/* The snapshot of the initial copy, and a position after all the commits that it saw. */
	SnapshotData snapshot;
	XLogRecPtr copy_end;
};

/* In sender.c.  Relations are opened without a lock, since decoding uses a historic snapshot. */
extern Relation sender_open_relation(Oid id);
extern List *sender_routes_of(Sender *sender, Relation relation);
extern const Outbound *sender_open_route(Sender *sender, Route *route, Relation relation);
extern Literals route_convert_tuple(const Route *route, Relation relation, HeapTuple tuple);

/*
 * Whether to send a change that was logged at `lsn`.  False if it came before the table was
 * published, if the table's initial copy already has it, or if it came from that very MySQL table.
 */
extern bool sender_wants(const Sender *sender, const SentTable *table,
						 const ReorderBufferTXN *transaction, XLogRecPtr lsn);

/* The Writer, for a change to the table.  Raises if the change is derived; see source/echo.h. */
extern Writer *sender_writer_for(const Sender *sender, const SentTable *table);

/* In sender_ddl.c. */
extern void sender_ddl_note_invalidation(Sender *sender, Oid relation);
extern void sender_ddl_note_enum_invalidation(Datum sender, int cache, uint32 hash);

/* Sends the effects on rows of the transaction's DDL up to `lsn`, or raises if it cannot. */
extern void sender_follow_ddl(Sender *sender, const ReorderBufferTXN *transaction, XLogRecPtr lsn);

/* Like sender_follow_ddl(), before a row that ALTER TABLE has written anew for `rewritten`. */
extern void sender_follow_ddl_in_rewrite(Sender *sender, const ReorderBufferTXN *transaction,
										 XLogRecPtr lsn, Oid rewritten);

/* Raises if a published table, or one of its partitions, is unlogged or foreign. */
extern void sender_check_logged(Oid id);

/* Sends a row that ALTER TABLE has written to `heap`, the new storage of `relation`. */
extern void sender_rewritten_row(Sender *sender, Route *route, Relation relation, Relation heap,
								 HeapTuple row);

#endif
