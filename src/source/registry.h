/*
 * registry.h
 *		The stream worker's picture of its source's tables, and of the cascades among them.
 *
 * It changes along with the catalog, so it must be loaded anew after a transaction has aborted.
 * The position of a table that is catching up may be older here than in the catalog.
 */
#ifndef SOURCE_REGISTRY_H
#define SOURCE_REGISTRY_H

#include "utils/hsearch.h"

#include "catalog/ranges.h"
#include "shape/shape.h"
#include "source/origin.h"
#include "write/batch.h"
#include "write/lookup.h"

/* Which reading of the log is applied to a table. */
typedef enum LaneId
{
	LANE_NONE,
	LANE_MAIN,
	LANE_CATCH_UP
} LaneId;

typedef struct Table
{
	int id;
	TableRecord *record;
	MemoryContext context; /* of the record and the mapping; a reload replaces it */
	Shape *shape;		   /* use registry_shape() */
	LaneId lane;
	List *parents; /* Links; valid after registry_link() */
	List *children;
	struct TableWork *work;	   /* while a batch is being applied */
	struct Watch *watch;	   /* see source/watch.h; a reload takes it away */
	LogMarks marks;			   /* of the snapshot that it is held for, if any */
	LogPoint gate;			   /* see worker/schedule.c */
	int64 listed_count;		   /* suspects, since they were last read */
	int read_limit;			   /* rows of a short read, once that is known */
	bool was_missing;		   /* in MySQL, when it was last due to be copied */
	LogPoint missed_at;		   /* the end of the log when MySQL was seen to belie its rename */
	LogPoint keys_differed_at; /* likewise, when it was seen to have other cascades than we do */

	/* The partitions that MySQL showed when its log ended at a place; a reload forgets them. */
	Partitioning *shown_partitions;
	LogPoint partitions_shown_at;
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
	Origin *origin;
	MemoryContext context;
	MemoryContext link_context;
	HTAB *by_id;
	HTAB *by_name;
	List *tables; /* all but the dropped ones */
	List *patterns;
	List *links;
	uint64 version; /* changes with the patterns, and any table's name or definition */
	uint64 linked_version;
} Registry;

/* Tables that stream are put in the main lane. */
extern Registry *registry_load(Origin *origin);
extern void registry_free(Registry *registry);

extern Table *registry_get(Registry *registry, int id);
extern Table *registry_find(Registry *registry, const char *database, const char *name);
extern List *registry_lane_ids(const Registry *registry, LaneId lane);

/*
 * Takes in a new table or reads a known one again.  It keeps its lane if its state allows that.
 * Gives NULL if it has been dropped.  Its old record and mapping last until the transaction ends.
 */
extern Table *registry_reload(Registry *registry, int id);
extern void registry_reload_patterns(Registry *registry);

extern Shape *registry_shape(Registry *registry, Table *table);

/* The shape's mapping of the source. */
extern Mapping *registry_mapping(Registry *registry, Table *table);

/* Brings the links up to date. */
extern void registry_link(Registry *registry);

/* Adds a table to a list, with all that a cascade from it can reach by the present links. */
extern List *registry_add_descendants(List *tables, Table *table);

/* Whether a cascade can reach a table that has rows, or is about to get them. */
extern bool registry_has_cascades(const Registry *registry);

/* Gives a table a watch, in place of any that it has. */
extern void registry_watch(Table *table, struct Watch *watch);

#endif
