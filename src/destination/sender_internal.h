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

typedef struct SentTable
{
	const PublishedRecord *record;
	SchemaTable *definition;
	int described_for;		   /* how many columns the relation had when the definition was read */
	bool copied;			   /* by this process */
	TransactionId last_writer; /* the latest transaction that has had a change sent */

	/* These go with the routes. */
	Outbound *outbound;
	char identity;
} SentTable;

/* From a relation that has rows to a published table, which may be its ancestor. */
typedef struct Route
{
	SentTable *table;
	AttrMap *map;
} Route;

/* Of the transaction that is being decoded. */
typedef struct TransactionDdl
{
	bool has_any;
	CommandId followed;		/* the commands before this one have been looked at */
	List *invalidated;		/* OIDs of relations, since then */
	bool types_invalidated; /* an enum or a composite type may have changed, since then */
	List *empty_partitions; /* OIDs of those that have come or gone without rows, since then */
	Oid transient_heap;		/* of the latest rewrite */
	List *computed_columns; /* the numbers of those that this rewrite may change */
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

	/* Of the copy. */
	SnapshotData snapshot;
	XLogRecPtr copy_end;
};

/* In sender.c.  A relation is opened without a lock, since decoding reads the past catalog. */
extern Relation sender_open_relation(Oid id);
extern List *sender_routes_of(Sender *sender, Relation relation);
extern const Outbound *sender_open_route(Sender *sender, Route *route, Relation relation);
extern Literals route_convert_tuple(const Route *route, Relation relation, HeapTuple tuple);

/* False if a change at `lsn` came before the table was published, or is part of its copy. */
extern bool sender_wants(const Sender *sender, const SentTable *table,
						 const ReorderBufferTXN *transaction, XLogRecPtr lsn);

/* In sender_ddl.c. */
extern void sender_ddl_note_invalidation(Sender *sender, Oid relation);
extern void sender_ddl_note_enum_invalidation(Datum sender, int cache, uint32 hash);

/* Like sender_follow_ddl(), before a row that ALTER TABLE has written anew for `rewritten`. */
extern void sender_follow_ddl_in_rewrite(Sender *sender, const ReorderBufferTXN *transaction,
										 XLogRecPtr lsn, Oid rewritten);

/* Raises if the WAL lacks the changes of a published table, or of one of its partitions. */
extern void sender_check_logged(Oid id);

/* Sends a row that ALTER TABLE has written to `heap`, the new storage of `relation`. */
extern void sender_rewritten_row(Sender *sender, Route *route, Relation relation, Relation heap,
								 HeapTuple row);

#endif
