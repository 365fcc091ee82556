/*
 * sink.c
 *		Writing shaped rows to a target, in the way of its mode.
 *
 * All modes write through an ordinary Batch, and differ in what a change becomes:
 *
 * - A mirror puts or removes the row.
 * - In mode soft_delete, a delete puts the row once more, with _cdc_deleted set.
 * - A history appends a row for each change.  Its batch is keyed by _cdc_order, which is new for
 *	 each row, so nothing there is ever folded or replaced.
 *
 * In all of them, an update that changes the key becomes a delete and an insert.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "relation/blame.h"
#include "relation/relation.h"
#include "write/sink.h"
#include "types/equality.h"

#define MAX_BATCH_BYTES ((size_t) 16 * 1024 * 1024)

typedef struct Removal
{
	Sink *sink;
	const Stamp *stamp;
	const char *operation;
} Removal;

Sink *
sink_create(Shape *shape, WriteCare care)
{
	Sink *sink = palloc0(sizeof(Sink));

	sink->shape = shape;
	sink->context = CurrentMemoryContext;
	if (shape->mode != MODE_NONE)
		sink->batch = batch_create(shape->stored, care);
	return sink;
}

static void
put(Sink *sink, Row *row, const Stamp *stamp, const char *operation, bool deleted,
	Expectation expectation)
{
	Shape *shape = sink->shape;

	shape_stamp(shape, row, stamp, operation, deleted);
	if (shape->mode == MODE_HISTORY)
	{
		mapping_record_altered(shape->target, row);
		row->altered = NIL;
		expectation = EXPECT_ABSENT;
	}
	batch_put(sink->batch, row, NULL, row, expectation);
}

/*
 * Raises if an inserted row's key collides with the key of a current row.  A mirror's batch notices
 * a collision by finding the key in the target.  That does not work in the modes that keep deleted
 * rows, where the key may belong to a deleted row.
 */
static void
check_key_is_new(Sink *sink, const Row *row)
{
	const Mapping *target = sink->shape->target;
	Row *key;

	if (target->key.keyless)
		return;
	key = row_create(target->key.count);
	mapping_extract_key(target, row, key->values, key->nulls);
	if (memchr(key->nulls, true, target->key.count) != NULL)
		ereport(ERROR, errcode(ERRCODE_NOT_NULL_VIOLATION),
				errmsg("the key named for MySQL table %s has a NULL", table_label(target->table)),
				errhint(DECLARED_KEY_HINT));
	if ((target->key.declared || mapping_key_may_be_altered(target, key->values)) &&
		sink_fetch(sink, row) != NULL)
		mapping_check_collision(target, key->values, key->nulls);
}

void
sink_change(Sink *sink, Row *old, Row *new, const Stamp *stamp, bool sure)
{
	const Mapping *target = sink->shape->target;
	bool keeps_past = mode_keeps_past(sink->shape->mode);
	Expectation present = sure ? EXPECT_PRESENT : EXPECT_EITHER;

	if (sink->batch == NULL)
		return;
	if (old != NULL && new != NULL && !target->key.keyless &&
		!mapping_key_changes(target, old, new))
	{
		put(sink, new, stamp, "update", false, present);
		return;
	}

	if (old != NULL && keeps_past)
		put(sink, old, stamp, "delete", true, present);
	else if (old != NULL)
		batch_remove(sink->batch, old, present);
	if (new == NULL)
		return;
	if (keeps_past && sure)
		check_key_is_new(sink, new);
	put(sink, new, stamp, "insert", false, sure && !keeps_past ? EXPECT_ABSENT : EXPECT_EITHER);
}

static Row *
with_system_columns(const Shape *shape, const Row *row)
{
	Row *copy;

	if (row == NULL)
		return NULL;
	copy = row_create(shape->target->codec.column_count);
	memcpy(copy->values, row->values, shape->data_count * sizeof(Datum));
	memcpy(copy->nulls, row->nulls, shape->data_count * sizeof(bool));
	return copy;
}

void
sink_copy_change(Sink *sink, const Row *old, const Row *new, const Stamp *stamp)
{
	sink_change(sink, with_system_columns(sink->shape, old), with_system_columns(sink->shape, new),
				stamp, false);
}

void
sink_limit_memory(Sink *sink)
{
	if (batch_size(sink->batch) > MAX_BATCH_BYTES)
		batch_flush(sink->batch);
}

static Row *
latest_version(Sink *sink, const Row *key)
{
	Mapping *target = sink->shape->target;
	List *versions;

	if (sink->by_key == NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(sink->context);

		sink->by_key = lookup_prepare(target, target->key.includes, NULL, false);
		lookup_take_last(sink->by_key, ORDER_COLUMN);
		MemoryContextSwitchTo(caller);
	}
	versions = lookup_rows(sink->by_key, key);
	return versions ? linitial(versions) : NULL;
}

static bool
is_deleted(const Shape *shape, const Row *row)
{
	return mode_keeps_past(shape->mode) &&
		   DatumGetBool(row->values[shape->data_count + SYSTEM_DELETED]);
}

bool
sink_holds(Sink *sink, const Row *row)
{
	const Shape *shape = sink->shape;
	Row *version = shape->target->key.keyless ? NULL : latest_version(sink, row);

	if (version == NULL || is_deleted(shape, version))
		return false;
	for (int i = 0; i < shape->data_count; i++)
		if (rows_differ(shape->target, version, row, i))
			return false;
	return true;
}

Row *
sink_fetch(Sink *sink, const Row *key)
{
	Row *row;

	if (sink->shape->mode == MODE_HISTORY)
	{
		batch_flush(sink->batch);
		row = latest_version(sink, key);
	}
	else
		row = batch_fetch(sink->batch, key);
	return row != NULL && !is_deleted(sink->shape, row) ? row : NULL;
}

/* The condition that "t" is a row which MySQL still has. */
static char *
present_sql(const Shape *shape, const Target *target)
{
	const RowKey *key = &target->mapping->key;
	StringInfoData later;
	StringInfoData sql;

	initStringInfo(&sql);
	initStringInfo(&later);
	appendStringInfoString(&sql, "NOT t." DELETED_COLUMN);
	if (shape->mode != MODE_HISTORY)
		return sql.data;
	for (int i = 0; i < key->count; i++)
	{
		const char *name = target_column_sql(target, key->columns[i]);

		appendStringInfo(&sql, " AND t.%s IS NOT NULL", name);
		appendStringInfo(&later, " AND %s",
						 target_equal_sql(target, key->columns[i], psprintf("n.%s", name),
										  psprintf("t.%s", name)));
	}
	return psprintf("%s AND NOT EXISTS (SELECT FROM %s n WHERE n." ORDER_COLUMN " > t." ORDER_COLUMN
					"%s)",
					sql.data, target_qualified_name(target->mapping->relation), later.data);
}

/*
 * The current rows of a history without a key, as a FROM item: all inserted rows, less one equal
 * row for each delete.  `versions` is the FROM and WHERE of a query for the history's rows.
 */
static char *
unended_rows_sql(const Shape *shape, const Target *target, const char *versions)
{
	StringInfoData columns;

	initStringInfo(&columns);
	for (int i = 0; i < shape->data_count; i++)
	{
		Oid type = target_attribute(target, i)->atttypid;

		/* A type of the user's may lack an equality, or have a loose one. */
		if (type == JSONOID || !type_is_built_in(type))
			type = shape->target->codec.columns[i].type;
		appendStringInfo(&columns, "t.%s::%s, ", target_column_sql(target, i),
						 type_name_sql(type, -1));
	}
	return psprintf("(SELECT %1$s false AS " DELETED_COLUMN " FROM %2$s AND NOT t." DELETED_COLUMN
					" EXCEPT ALL SELECT %1$s false FROM %2$s AND t." DELETED_COLUMN ") t",
					columns.data, versions);
}

char *
sink_rows_sql(const Shape *shape, const char *from, const char *condition)
{
	Target *target = target_open(shape->target);
	char *rows = psprintf("%s t%s WHERE %s AND %s", target_qualified_name(shape->target->relation),
						  from, target_own_rows_sql(shape->target->table), condition);
	StringInfoData sql;

	if (mode_keeps_past(shape->mode) && shape->target->key.keyless)
		rows = unended_rows_sql(shape, target, rows);
	else if (mode_keeps_past(shape->mode))
		rows = psprintf("%s AND %s", rows, present_sql(shape, target));
	initStringInfo(&sql);
	for (int i = 0; i < shape->data_count; i++)
		appendStringInfo(&sql, "%s %s", i > 0 ? "," : "SELECT", target_stored_sql(target, i));
	appendStringInfo(&sql, " FROM %s", rows);
	target_close(target);
	return sql.data;
}

static void
remove_row(Row *row, void *arg)
{
	const Removal *removal = arg;

	put(removal->sink, row, removal->stamp, removal->operation, true, EXPECT_EITHER);
	sink_limit_memory(removal->sink);
}

void
sink_remove_rows(Shape *shape, const Stamp *stamp, const char *operation)
{
	Removal removal = {sink_create(shape, WRITE_QUICKLY), stamp, operation};

	batch_expect_outcomes(removal.sink->batch);
	lookup_each(shape->target, sink_rows_sql(shape, "", "true"), NIL, remove_row, &removal);
	batch_flush(removal.sink->batch);
}
