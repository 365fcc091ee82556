/*
 * registry.h
 *		The stream worker's picture of its source's tables, and of the cascades among them.
 *
 * The registry is changed along with the catalog, so it must be reloaded after a transaction has
 * aborted.  The position of a table that is catching up may be older here than in the catalog.
 *
 * A table is "open" while its record is in memory.  Functions with "peek" in their name may return
 * tables that are not open; all others return open tables.  A table stays open until the next
 * registry_trim().
 */
#ifndef SOURCE_REGISTRY_H
#define SOURCE_REGISTRY_H

#include "lib/ilist.h"
#include "utils/hsearch.h"

#include "catalog/ranges.h"
#include "shape/shape.h"
#include "source/upstream.h"
#include "write/batch.h"
#include "write/lookup.h"

/* Which reading of the log is applied to a table. */
typedef enum LaneId
{
	LANE_NONE,
	LANE_MAIN,
	LANE_CATCH_UP,
	LANE_ALTER /* an alter worker's, for one statement */
} LaneId;

typedef struct Table
{
	int id;
	TableName name;
	LaneId lane;
	bool has_cascades; /* one of its own foreign keys has an action */
	bool hides;		   /* by rules_hide_something() */
	bool was_in_doubt; /* by table_is_in_full_doubt(), when it was last closed */

	TableRecord *record;   /* NULL unless it is open */
	MemoryContext context; /* of the record and the mapping; a reload replaces it */
	Shape *shape;		   /* use registry_shape() */
	List *parents;		   /* Links; valid after registry_link() */
	List *children;
	struct TableWork *work;	   /* while a batch is being applied */
	struct Watch *watch;	   /* see source/watch.h; a reload takes it away */
	LogMarks marks;			   /* of the snapshot that it is held for, if any */
	LogPoint reads_wait_for;   /* the stream must pass this before MySQL is read */
	int64 listed_count;		   /* suspects queued since the last refresh */
	int read_limit;			   /* rows of a short read, once that is known */
	bool was_missing;		   /* MySQL lacked it when it was last to be copied */
	LogPoint missed_at;		   /* the log's end when MySQL was seen to lack its new name */
	LogPoint keys_differed_at; /* the log's end when MySQL showed other cascades */

	/* The partitions that MySQL showed, and where its log ended then.  A reload forgets both. */
	Partitioning *shown_partitions;
	LogPoint partitions_shown_at;

	/* Private. */
	struct NameEntry *entry; /* NULL once the table has been dropped */
	List *references;
	dlist_node node;
	dlist_node opened_node;
	dlist_node hider_node;
	int64 bytes;
	uint64 linked_version;
	uint64 last_walk;
	bool has_moved;
} Table;

/* A foreign key whose actions MySQL carries out without logging them. */
typedef struct Link
{
	Table *parent; /* NULL if it is not replicated */
	Table *child;
	const SchemaForeignKey *foreign_key;
} Link;

typedef struct Registry
{
	Upstream *upstream;
	MemoryContext context;
	List *patterns;
	uint64 version; /* changes with the patterns, and any table's name or record */

	/* Private. */
	MemoryContext pattern_context;
	HTAB *by_id;
	HTAB *by_name;
	dlist_head entries; /* all tables but the dropped ones */
	dlist_head opened;
	dlist_head hiders;
	List *moved;		/* the tables to look at in registry_take_tables_ahead() */
	List *missed_names; /* former names, and missing parents' names */
	List *former_names; /* FormerNames, in the order of the log */
	int64 record_bytes;
	int64 needed_bytes; /* the size of the records that must stay open */
	uint64 last_walk;
} Registry;

/* Tables that stream are put in the main lane. */
extern Registry *registry_load(Upstream *upstream);
extern void registry_free(Registry *registry);

/* These give NULL if the table is not replicated, and registry_open() passes NULL on. */
extern Table *registry_get(Registry *registry, int id);
extern Table *registry_find(Registry *registry, const char *database, const char *name);
extern Table *registry_peek(Registry *registry, int id);
extern Table *registry_peek_name(Registry *registry, const char *database, const char *name);
extern Table *registry_open(Registry *registry, Table *table);

/*
 * Returns the table that had a name at a point of the log.  Only renames that the catch-up lane has
 * yet to pass are remembered.  The answer holds up to *until, or for good if that is invalid.
 */
extern Table *registry_peek_name_at(Registry *registry, const TableName *name, LogPoint point,
									LogPoint *until);

/* To be called before a table that is behind is renamed by a statement that ends at `until`. */
extern void registry_keep_former_name(Registry *registry, const Table *table, LogPoint until);

/* The tables that have any foreign key to a name. */
extern List *registry_peek_referrers(Registry *registry, const TableName *parent);
extern List *registry_peek_hiders(Registry *registry);

/* These two visit every table. */
extern List *registry_peek_all(Registry *registry);
extern List *registry_lane_ids(Registry *registry, LaneId lane);

/*
 * Closes the tables if their records take too much memory.  The caller must hold no record, shape
 * or link, and no table may have work.
 */
extern void registry_trim(Registry *registry);
extern bool registry_is_full(const Registry *registry);

/*
 * Adds a new table to the registry, or reads a known table's record again.  The table stays in its
 * lane if its state allows that.  Returns NULL if it has been dropped.  The old record and mapping
 * stay valid until the next commit, or until the registry is trimmed.
 */
extern Table *registry_reload(Registry *registry, int id);
extern void registry_reload_patterns(Registry *registry);

extern Shape *registry_shape(Registry *registry, Table *table);

/* Returns registry_shape()->source, which describes the rows as MySQL has them. */
extern Mapping *registry_mapping(Registry *registry, Table *table);

/* Brings a table's links up to date, and opens it, its parents and its children. */
extern void registry_link(Registry *registry, Table *table);

/* Like registry_link(), but only for the links to the table's parents, which it returns. */
extern List *registry_parents(Registry *registry, Table *table);

/* A table, and all that a cascade from it can reach. */
extern List *registry_descendants(Registry *registry, Table *table);

/* The links whose parent is not replicated. */
extern List *registry_loose_links(Registry *registry);

/*
 * Returns the tables that have come to be ahead of a parent since the last call, through a reload.
 * The list may have duplicates.
 */
extern List *registry_take_tables_ahead(Registry *registry);

/* Whether a cascade can reach a table that has rows, or is about to get them. */
extern bool registry_has_cascades(Registry *registry);

/* Gives a table a watch, in place of any that it has. */
extern void registry_watch(Table *table, struct Watch *watch);

#endif
