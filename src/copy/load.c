/*
 * load.c
 *		Appending MySQL's rows to a new target, which has no indexes yet.
 *
 * This is the fast way to fill a target: write/direct.c stores the rows without looking for their
 * keys, and the indexes are built once all rows are there.  Several copy workers may append to one
 * target at a time, each for its own range of keys; see worker/copy_worker.c.
 *
 * The stream does not write to a target that is being loaded.  It lists the keys that the log
 * changes meanwhile (see apply/suspect.c), and those rows are read again afterwards.
 */
#include "postgres.h"

#include <math.h>

#include "access/table.h"
#include "miscadmin.h"
#include "storage/bufmgr.h"
#include "utils/memutils.h"

#include "catalog/events.h"
#include "catalog/horizon.h"
#include "catalog/settings.h"
#include "copy/load.h"
#include "relation/blame.h"
#include "target/contents.h"
#include "target/indexes.h"
#include "target/links.h"
#include "target/locks.h"
#include "write/direct.h"
#include "write/publication.h"

/* A row of this size may be too large for Postgres, so we prepare to name its key in the error. */
#define HUGE_ROW_BYTES ((size_t) 8 * 1024 * 1024)

/* The memory that Postgres's sort takes for an index entry of a few numbers. */
#define SORT_BYTES_PER_ROW 96

/* The memory that Postgres's sort takes for each sorted run that it merges. */
#define MERGE_KB_PER_RUN 272

/* Less memory than this makes a sort no faster. */
#define MIN_SORT_KB 8192

/* Postgres lets only as many processes build an index as can each have this much. */
#define KB_PER_BUILD_PROCESS 32768

struct Loader
{
	Shape *shape;
	Stamp stamp;
	Target *target;
	DirectWriter *writer;
	Links *links; /* these three are NULL if the table has no link table */
	Target *link_target;
	DirectWriter *link_writer;
	int64 count;
};

/*
 * A load does not suit a history or a feed, which need every change: of the changes that are logged
 * meanwhile, the target gets only the final rows.  Nor does it suit a published table that has
 * further unique keys.  Ranges are read at different moments, so for a while two rows may share a
 * value that is unique on a subscriber.
 */
bool
load_is_possible(Shape *shape)
{
	const TableRecord *table = shape->source->table;
	Target *target;
	bool possible;

	if (!table->life.first_fill || table->naming == NAMING_ADOPTED ||
		!options_need_only_outcome(&table->options) || table->options.source_column != NULL ||
		publication_needs_exact_copy(table->target, table->definition))
		return false;
	target = target_open(shape->stored);
	possible = direct_can_write(target);
	target_close(target);
	return possible;
}

/* Returns whether there was anything to delete. */
static bool
empty_relation(const TableRecord *table, Oid oid)
{
	Oid owner = target_lock(table, oid, RowExclusiveLock);
	Relation relation = table_open(oid, NoLock);
	bool is_empty = RelationGetNumberOfBlocks(relation) == 0;
	RoleScope scope;

	table_close(relation, NoLock);
	if (is_empty)
		return false;
	role_scope_enter(&scope, owner);
	lock_out_readers(oid);
	sql_run("TRUNCATE %s", target_qualified_name(oid));
	horizon_refuse_older_snapshots(oid);
	role_scope_leave(&scope);
	return true;
}

void
load_start_over(const TableRecord *table)
{
	if (empty_relation(table, table->target))
		indexes_drop_all_but_primary_key(table);
	if (OidIsValid(table->link_table))
		empty_relation(table, table->link_table);
	altered_values_forget(table->id);
}

/*
 * Whether the relation is heading for over a quarter of shared buffers, which is what counts as
 * large for Postgres's sequential scans.  We go by the rows loaded so far and by MySQL's estimate.
 */
static bool
will_be_large(const TableRecord *table, Relation relation)
{
	double growth = Max(1, (double) table->rows_estimated / (double) Max(table->rows_copied, 1));

	return RelationGetNumberOfBlocks(relation) * growth > (double) NBuffers / 4;
}

/*
 * A large load would push everything else out of shared buffers, so it reuses a ring of them, as
 * COPY does.  Each read from MySQL gets a new writer and brings about as much as the ring holds, so
 * buffers are reused only if the process keeps one ring for all its reads.
 */
static DirectWriter *
open_writer(Target *target)
{
	static BufferAccessStrategy ring;
	DirectWriter *writer = direct_open(target, false);

	if (ring == NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(TopMemoryContext);

		ring = GetAccessStrategy(BAS_BULKWRITE);
		MemoryContextSwitchTo(caller);
	}
	if (will_be_large(target->mapping->table, target->relation))
		direct_use_ring(writer, ring);
	return writer;
}

Loader *
load_begin(Shape *shape, const Stamp *stamp)
{
	Loader *loader = palloc0(sizeof(Loader));

	*loader = (Loader){shape, *stamp, target_open(shape->stored), .links = links_of(shape)};
	if (!direct_can_write(loader->target))
	{
		target_close(loader->target);
		return NULL;
	}
	loader->writer = open_writer(loader->target);
	if (loader->links != NULL)
	{
		loader->link_target = target_open(loader->links->mapping);
		loader->link_writer = open_writer(loader->link_target);
	}
	blame_rows_of(shape->source);
	return loader;
}

/* Converts the key alone first, so that it can be named if another column fails. */
static void
blame_huge_row(Mapping *mapping, const ResultRow *selected)
{
	char **values;
	Row *key;

	if (result_row_size(selected, mapping->codec.column_count) < HUGE_ROW_BYTES)
		return;
	values = palloc0(mapping->codec.column_count * sizeof(char *));
	key = row_create(mapping->key.count);
	for (int i = 0; i < mapping->key.count; i++)
		values[mapping->key.columns[i]] = selected->values[mapping->key.columns[i]];
	mapping_extract_key(mapping, row_from_select(&mapping->codec, values, selected->lengths),
						key->values, key->nulls);
	blame_key(key->values, key->nulls);
}

void
load_row(void *arg, const ResultRow *selected)
{
	Loader *loader = arg;
	Shape *shape = loader->shape;
	Row *source;
	Row *row;

	if (shape->plain && !shape->source->key.keyless)
		blame_huge_row(shape->source, selected);
	source = row_from_select(&shape->source->codec, selected->values, selected->lengths);
	row = shape_row(shape, source);
	if (loader->links != NULL)
		direct_insert(loader->link_writer, links_row(loader->links, source));
	if (row != NULL)
	{
		shape_stamp(shape, row, &loader->stamp, "snapshot", false);
		mapping_record_altered(shape->target, row);
		direct_insert(loader->writer, row);
		loader->count++;
	}
	blame_key(NULL, NULL);
}

int64
load_end(Loader *loader)
{
	if (loader->links != NULL)
	{
		direct_close(loader->link_writer);
		target_close(loader->link_target);
	}
	direct_close(loader->writer);
	target_close(loader->target);
	return loader->count;
}

static bool
indexes_sort_text(const Mapping *mapping)
{
	const SchemaTable *definition = mapping->definition;

	for (int i = 0; i < definition->index_count; i++)
		for (int j = 0; j < definition->indexes[i].part_count; j++)
		{
			int column = definition->indexes[i].parts[j].column;

			if (column >= 0 && definition->columns[column].charset != NULL)
				return true;
		}
	return false;
}

/*
 * Lowers maintenance_work_mem for an index build, where that makes it faster.
 *
 * Numbers and dates are so quick to compare that sorting them mostly waits for memory.  Sorting in
 * runs that fit the processor's cache saves up to a quarter of the work, so we allow just enough
 * memory to merge all runs in one pass.  So little memory rules out a parallel build.  We therefore
 * leave the setting alone if it has room for three processes or more.
 */
static void
keep_sort_in_cache(const Shape *shape)
{
	double sorted_kb = (double) shape->source->table->rows_copied * SORT_BYTES_PER_ROW / 1024;
	int enough_kb = (int) Max(sqrt(sorted_kb * MERGE_KB_PER_RUN), MIN_SORT_KB);

	if (enough_kb < maintenance_work_mem && maintenance_work_mem < 3 * KB_PER_BUILD_PROCESS &&
		!indexes_sort_text(shape->source))
		setting_for_transaction("maintenance_work_mem", psprintf("%d", enough_kb));
}

typedef struct IndexBuild
{
	const TableRecord *table;
	int number;
} IndexBuild;

static void
build_one_index(void *arg)
{
	const IndexBuild *build = arg;

	indexes_build_one(build->table, build->number);
}

void
load_build_one_index(Shape *shape, int number)
{
	ErrorData *error;

	keep_sort_in_cache(shape);
	error = sql_attempt(build_one_index, &(IndexBuild){shape->source->table, number});
	if (error == NULL)
		return;

	/* Our own check can say why the key repeats, and what to do. */
	if (error->sqlerrcode == ERRCODE_UNIQUE_VIOLATION)
		target_check_key(shape);
	ReThrowError(error);
}

void
load_build_indexes(Shape *shape)
{
	const TableRecord *table = shape->source->table;
	const Links *links = links_of(shape);

	target_check_key(shape);
	if (links != NULL)
		indexes_build_for_links(links->mapping);
	indexes_build(table);
}
