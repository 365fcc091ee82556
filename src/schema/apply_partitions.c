/*
 * apply_partitions.c
 *		The new list of partitions, and which of the old ones lost their rows.
 *
 * If a statement does not fit the partitions that we know, we set the table's partitioning to NULL,
 * meaning unknown, which is always safe (see partitioning.h).  Unlike a mismatch in the columns,
 * this does not invalidate the rest of the definition.
 */
#include "postgres.h"

#include "schema/apply.h"

static int
find_partition(const Partitioning *partitioning, const char *name)
{
	for (int i = 0; i < partitioning->partition_count; i++)
		if (schema_names_equal(partitioning->partitions[i].name, name))
			return i;
	return -1;
}

/*
 * Returns a flag for each old partition, set if the statement names it.  Returns NULL if the old
 * partitions are unknown, or if the statement names a partition that is not among them.
 */
static bool *
named_partitions(const Draft *draft)
{
	const PartitionChange *change = &draft->changes->partitions;
	const Partitioning *old = draft->old->partitioning;
	bool *named = old ? palloc0(old->partition_count) : NULL;

	for (int i = 0; named != NULL && i < change->name_count; i++)
	{
		int partition = find_partition(old, change->names[i]);

		if (partition < 0)
			return NULL;
		named[partition] = true;
	}
	return named;
}

/*
 * Returns the old partitioning without the partitions flagged in `gone`. The `added` partitions
 * take the place of the first removed partition, or go at the end if none is removed.  Both `gone`
 * and `added` may be NULL.  Returns NULL if that leaves no partitions, or too many.
 */
static Partitioning *
replace_partitions(const Partitioning *old, const bool *gone, const Partitioning *added)
{
	Partitioning *new = memcpy(palloc(sizeof(Partitioning)), old, sizeof(Partitioning));

	new->partition_count = 0;
	for (int i = 0; i <= old->partition_count; i++)
	{
		if (i < old->partition_count && (gone == NULL || !gone[i]))
			*APPEND(new->partitions, new->partition_count) = old->partitions[i];
		else if (added != NULL)
		{
			for (int j = 0; j < added->partition_count; j++)
				*APPEND(new->partitions, new->partition_count) = added->partitions[j];
			added = NULL;
		}
	}
	return new->partition_count > 0 && new->partition_count <= MAX_ELEMENTS ? new : NULL;
}

/*
 * A LIST partition whose first value is unknown may be MariaDB's DEFAULT partition.  Rows stay in
 * the DEFAULT partition even when a partition for their value is added later.  After that, a row's
 * value no longer tells which partition holds it.
 */
static bool
may_have_default(const Partitioning *partitioning)
{
	for (int i = 0; partitioning->by_list && i < partitioning->partition_count; i++)
		if (partitioning->partitions[i].bounds[0].kind == BOUND_UNKNOWN)
			return true;
	return false;
}

static Partitioning *
add_partitions(const Draft *draft)
{
	Partitioning *old = draft->old->partitioning;
	const Partitioning *added;

	if (old == NULL || may_have_default(old) ||
		(added = partitioning_read_additions(draft->changes, old)) == NULL)
		return NULL;

	/* With IF NOT EXISTS, MariaDB adds none of the partitions if any of them already exists. */
	for (int i = 0; i < added->partition_count; i++)
		if (find_partition(old, added->partitions[i].name) >= 0)
			return draft->changes->partitions.conditional ? old : NULL;
	return replace_partitions(old, NULL, added);
}

static bool
tuples_are_equal(const Bound *a, const Bound *b, int size)
{
	for (int i = 0; i < size; i++)
		if (a[i].kind == BOUND_UNKNOWN || a[i].kind != b[i].kind ||
			(a[i].text != NULL && strcmp(a[i].text, b[i].text) != 0))
			return false;
	return true;
}

static bool
lists_tuple(const Partitioning *partitioning, const Bound *tuple)
{
	int size = partitioning->tuple_size;

	for (int i = 0; i < partitioning->partition_count; i++)
		for (int j = 0; j < partitioning->partitions[i].bound_count; j += size)
			if (tuples_are_equal(&partitioning->partitions[i].bounds[j], tuple, size))
				return true;
	return false;
}

static bool
lists_old_values(const Partitioning *old, const bool *replaced, const Partitioning *added)
{
	for (int i = 0; i < old->partition_count; i++)
		for (int j = 0; replaced[i] && j < old->partitions[i].bound_count; j += old->tuple_size)
			if (!lists_tuple(added, &old->partitions[i].bounds[j]))
				return false;
	return true;
}

/*
 * Reorganizing RANGE partitions loses no rows, because the new ranges must cover the old ranges.
 * With LIST partitions, the server deletes the rows whose value is in none of the new lists.
 */
static Partitioning *
reorganize_partitions(Draft *draft)
{
	const Partitioning *old = draft->old->partitioning;
	const bool *replaced = named_partitions(draft);
	const Partitioning *added = replaced ? partitioning_read_additions(draft->changes, old) : NULL;

	if (draft->changes->partitions.has_lists &&
		(added == NULL || !lists_old_values(old, replaced, added)))
		draft->copy_reason = "list partitions were reorganized, which can remove rows";
	if (added == NULL || may_have_default(old))
		return NULL;
	return replace_partitions(old, replaced, added);
}

static Partitioning *
empty_partitions(Draft *draft, bool drops)
{
	Partitioning *old = draft->old->partitioning;

	draft->emptied_partitions = named_partitions(draft);
	if (draft->emptied_partitions == NULL)
	{
		draft->copy_reason = "the rows of a partition with unknown bounds were removed";
		return NULL;
	}
	return drops ? replace_partitions(old, draft->emptied_partitions, NULL) : old;
}

/*
 * Returns true if every column in the partitioning expression survives under the same name.
 * Servers differ in whether they update the expression when a column is renamed, so the caller
 * forgets the partitioning otherwise.
 */
static bool
keeps_partitioning_columns(const Draft *draft)
{
	const SchemaTable *old = draft->old;
	const bool *named = expression_columns(old->partitioning->expression, old);

	for (int i = 0; i < old->column_count; i++)
	{
		int column = named[i] ? schema_find_column(draft->table, old->columns[i].name) : -1;

		if (named[i] && (column < 0 || draft->old_places[column] != i))
			return false;
	}
	return true;
}

void
apply_partitions(Draft *draft)
{
	PartitionAction action = draft->changes->partitions.action;
	Partitioning **partitioning = &draft->table->partitioning;

	switch (action)
	{
		case PARTITIONS_KEEP:
		case PARTITIONS_TRUNCATE_ALL:
			if (*partitioning != NULL && !keeps_partitioning_columns(draft))
				*partitioning = NULL;
			break;
		case PARTITIONS_FORGET:
			*partitioning = NULL;
			break;
		case PARTITIONS_DEFINE:
			*partitioning = partitioning_read(draft->changes);
			break;
		case PARTITIONS_ADD:
			*partitioning = add_partitions(draft);
			break;
		case PARTITIONS_REORGANIZE:
			*partitioning = reorganize_partitions(draft);
			break;
		case PARTITIONS_DROP:
		case PARTITIONS_TRUNCATE:
			*partitioning = empty_partitions(draft, action == PARTITIONS_DROP);
			break;
	}
}
