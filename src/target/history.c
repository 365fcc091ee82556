/*
 * history.c
 *		The history that the option history_target keeps beside a mirror.
 *
 * The table has one position in the log and one state, and only its mirror is compared with MySQL.
 * The history follows the mirror: it is "in step" when its latest versions are the mirror's rows.
 * Each change that is written to the mirror, whether it was logged or found by a mend, is appended
 * to the history in the same transaction; see feed/outlet.c.  If the two may be out of step, as
 * when a history is added to a table that has rows, the history is filled from the mirror.  If the
 * mirror has rows that the history must never get, such as rows from before a mask, the filling
 * waits until the mirror has been mended.
 *
 * In every other way the history is a target in mode "history", and the same code creates and
 * alters it.  We give that code a TableRecord that we make up from the table's own record and a row
 * of history_targets.  Its id is the table's id, negated.  So the history's indexes are listed
 * separately from the mirror's, and whatever that code saves about the table matches no catalog
 * row.
 *
 * The row of history_targets stays when the table is removed.  A table that names the history later
 * can then continue it, whatever columns it has.
 */
#include "postgres.h"

#include "utils/memutils.h"
#include "catalog/namespace.h"
#include "parser/parse_coerce.h"
#include "parser/scansup.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/varlena.h"

#include "catalog/oids.h"
#include "target/adoption.h"
#include "target/alter.h"
#include "target/contents.h"
#include "target/create.h"
#include "target/history.h"
#include "target/indexes.h"
#include "target/locks.h"
#include "target/past.h"
#include "target/periods.h"
#include "target/remnants.h"
#include "write/sink.h"

#define SELECT_HISTORY                                                                             \
	"SELECT given_name, in_step, target, adopted, definition, target_options::text,"               \
	" target_columns, column_ids FROM mysql_cdc.history_targets "

struct History
{
	TableRecord record;
	const char *given_name;
	bool in_step;

	/* Between history_alter() and history_align(). */
	Reshaping reshaping;
	const bool *narrowed; /* in the mirror; see ColumnFills */
	Bitmapset *retired;	  /* from past_retire_misfits() */
	bool is_ended;		  /* it has no present rows */
};

typedef struct Filling
{
	Sink *sink;
	Stamp stamp;
	bool compares;
} Filling;

/* Makes a History that has no relation yet. */
static History *
history_for(const TableRecord *table)
{
	History *history = palloc0(sizeof(History));
	TableOptions options = options_without(
		&table->options, "{\"history_target\": 0, \"feed\": 0, \"follow_ddl\": 0, \"adopt\": 0}");

	history->record = (TableRecord){
		.id = -table->id,
		.source_id = table->source_id,
		.database = table->database,
		.name = table->name,
		.owner = table->owner,
		.author = table->author,
		.options = options_merge(&options, "{\"mode\": \"history\"}"),
	};
	return history;
}

/* NULL if there is no row, or if the user has dropped the relation. */
static History *
read_history(const TableRecord *table, SqlRows rows)
{
	SqlRow row = sql_row(&rows, 0);
	History *history;
	TableRecord *record;

	if (rows.count == 0)
		return NULL;
	history = history_for(table);
	record = &history->record;
	history->given_name = sql_next_text(&row);
	history->in_step = sql_next_bool(&row);
	record->target = sql_next_oid(&row);
	record->naming = sql_next_bool(&row) ? NAMING_ADOPTED : NAMING_CHOSEN;
	record->definition = schema_parse_stored(sql_next_text(&row), table->database, table->name);
	record->target_options = options_parse(sql_next_text(&row));
	record->target_columns = sql_next_texts(&row);
	record->column_ids = sql_next_ints(&row);
	return get_rel_name(record->target) != NULL ? history : NULL;
}

static History *
load_history(const TableRecord *table)
{
	return read_history(table,
						catalog_query(SELECT_HISTORY "WHERE table_id = $1", param_int(table->id)));
}

static void
save_history(const TableRecord *table, const History *history)
{
	const TableRecord *record = &history->record;

	catalog_query("DELETE FROM mysql_cdc.history_targets WHERE target = $1 AND shard = $2",
				  param_oid(record->target), param_text(table_shard(table)));
	catalog_query("INSERT INTO mysql_cdc.history_targets"
				  " VALUES ($1, $2, $3, $4, $5, $6, $7, $8::jsonb, $9, $10)",
				  param_oid(record->target), param_text(table_shard(table)), param_int(table->id),
				  param_text(table->options.history_target),
				  param_bool(record->naming == NAMING_ADOPTED), param_bool(history->in_step),
				  param_text(schema_render(record->definition)),
				  param_text(record->target_options.json), param_texts(record->target_columns),
				  param_ints(record->column_ids));
}

static void
let_go(const TableRecord *table)
{
	catalog_query("UPDATE mysql_cdc.history_targets SET table_id = NULL WHERE table_id = $1",
				  param_int(table->id));
}

static char *
fill_in_name(const char *template, const char *name)
{
	const char *mark = strchr(template, '%');
	char *filled = mark ? psprintf("%.*s%s%s", (int) (mark - template), template, name, mark + 1) :
						  pstrdup(template);

	truncate_identifier(filled, (int) strlen(filled), false);
	return filled;
}

/*
 * Finds the table that writes to a history.  Shards may share a history, so if `shard` is not
 * empty, shards of other names are ignored.
 */
static int
find_writer(Oid relation, const char *shard)
{
	List *ids = sql_ints(catalog_query(
		"SELECT table_id FROM mysql_cdc.history_targets"
		" JOIN mysql_cdc.table_progress USING (table_id)"
		" WHERE target = $1 AND state <> 'dropped' AND (shard IN ($2, '') OR $2 = '')",
		param_oid(relation), param_text(shard)));

	return ids != NIL ? linitial_int(ids) : 0;
}

int
history_writer(Oid relation)
{
	return find_writer(relation, "");
}

static void
check_is_free(const TableRecord *table, Oid relation)
{
	int user = table_find_by_target(relation);

	if (user == 0)
		user = find_writer(relation, table_shard(table));
	if (user != 0)
		ereport(ERROR, errcode(ERRCODE_OBJECT_IN_USE),
				errmsg("%s cannot be the history of MySQL table %s, since %s writes to it",
					   target_qualified_name(relation), table_label(table),
					   table_label(table_load(user))),
				errhint("Choose another history_target.  A %% in it stands for the name of the "
						"target or of its schema, as in 'audit.%%'."));
}

/* An existing relation counts as the user's, though we may remember which columns we gave it. */
static History *
adopt_history(const TableRecord *table, SchemaTable *definition, Oid relation)
{
	History *history =
		read_history(table, catalog_query(SELECT_HISTORY "WHERE target = $1 AND shard = $2",
										  param_oid(relation), param_text(table_shard(table))));

	if (history == NULL)
		history = history_for(table);
	check_is_free(table, relation);
	adoption_check_relation(&history->record, relation);
	if (get_rel_relkind(relation) == RELKIND_FOREIGN_TABLE ||
		get_attnum(relation, ORDER_COLUMN) == InvalidAttrNumber)
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("%s exists, and is not a history", target_qualified_name(relation)),
				errhint("Give history_target a new name, or that of a local table which has the "
						"columns of a history."));
	history->record.naming = NAMING_ADOPTED;
	history->record.target = relation;
	history->in_step = false;

	/*
	 * Hidden values are erased only when the options' edition differs from the one that the history
	 * was last fitted to.  That number was another table's, and may equal this table's by chance,
	 * so we replace it with a number that no table has.
	 */
	if (history->record.definition != NULL)
		history->record.target_options =
			options_with_text(&history->record.target_options, "edition", "-1");
	else
	{
		target_pair_columns(&history->record, definition);
		remnants_warn(&history->record, NULL);
	}
	return history;
}

static History *
provide_history(const TableRecord *table, SchemaTable *definition)
{
	const char *given_name = table->options.history_target;
	History *history = load_history(table);
	char *schema = get_namespace_name(get_rel_namespace(table->target));
	char *name = relation_name(table->target);
	List *parts;
	Oid existing;

	if (history != NULL && strcmp(history->given_name, given_name) == 0)
		return history;
	let_go(table);
	table_save_indexes(-table->id, NIL);
	if (!SplitIdentifierString(pstrdup(given_name), '.', &parts) || parts == NIL)
		elog(ERROR, "invalid history_target: %s", given_name);
	if (list_length(parts) > 1)
		schema = fill_in_name(linitial(parts), schema);
	name = fill_in_name(llast(parts), name);

	existing = get_relname_relid(name, get_namespace_oid(schema, true));
	if (OidIsValid(existing))
		history = adopt_history(table, definition, existing);
	else
	{
		history = history_for(table);
		history->record.naming = NAMING_CHOSEN;
		history->record.target_schema = schema;
		target_create_table(&history->record, definition, name);
	}
	indexes_build(&history->record);
	periods_begin(&history->record);
	save_history(table, history);
	return history;
}

void
history_provide(const TableRecord *table)
{
	if (table->options.history_target != NULL && table->definition != NULL &&
		relation_lock_if_exists(table->target, AccessShareLock))
		provide_history(table, table->definition);
}

void
history_warn_of_remnants(const TableRecord *table, const TableOptions *before)
{
	const History *history = load_history(table);

	if (history != NULL)
		remnants_warn(&history->record, before);
}

/* The history takes the mirror's rows as they are, so its shape has no filter or transforms. */
static Shape *
shape_beside(const Shape *mirror, const History *history)
{
	Shape *shape = shape_of_target(&history->record);

	if (shape->data_count != mirror->data_count)
		elog(ERROR, "the history of %s has other columns than its mirror",
			 table_label(&history->record));
	memcpy(shape->target->codec.columns, mirror->target->codec.columns,
		   shape->data_count * sizeof(ValueCodec));
	shape->target->table = shape->stored->table = mirror->target->table;
	return shape;
}

static void
fill_row(Row *row, void *arg)
{
	Filling *filling = arg;

	if (!filling->compares || !sink_holds(filling->sink, row))
		sink_copy_change(filling->sink, NULL, row, &filling->stamp);
	sink_limit_memory(filling->sink);
}

/* With `compares`, only the rows that differ from their latest versions are written. */
static void
fill_from_mirror(const TableRecord *table, const History *history, const Stamp *stamp,
				 bool compares)
{
	Shape *mirror = shape_create(table, table->definition, 0);
	Filling filling = {sink_create(shape_beside(mirror, history), WRITE_QUICKLY), *stamp, compares};

	filling.stamp.found_as = history->in_step ? "gap" : "snapshot";
	lookup_each(mirror->target, sink_rows_sql(mirror, "", "true"), NIL, fill_row, &filling);
	batch_flush(filling.sink->batch);
}

/*
 * Whether a column of the mirror has values that the history lacks.  A pending column gets its
 * values from a mend, which writes to the history too.  But a column that was converted in place
 * may have got values that a cast would not give, as in a change of time zone.
 */
static bool
mirror_knows_better(const TableRecord *table, const History *history)
{
	const Reshaping *reshaping = &history->reshaping;
	const bool *narrowed = history->narrowed;

	for (int i = 0; i < reshaping->new_shape->data_count; i++)
	{
		int source = reshaping->new_shape->mirrored[i];
		int old_place = reshaping->old_places[i];
		char kind = TypeCategory(reshaping->new->codec.columns[i].type);

		if (old_place < 0 || column_is_pending(list_nth(table->target_columns, i)))
			continue;
		if (bms_is_member(i, history->retired) ||
			(narrowed != NULL && source >= 0 && narrowed[source] &&
			 (kind != TypeCategory(reshaping->old->codec.columns[old_place].type) ||
			  (kind != TYPCATEGORY_NUMERIC && kind != TYPCATEGORY_STRING))))
			return true;
	}
	return false;
}

/* A load replaces the rows that the mirror has, unless it is the first. */
static bool
mirror_keeps_rows(const TableRecord *table)
{
	return (table->life.task != TASK_LOAD || table->life.first_fill) && target_has_rows(table);
}

History *
history_alter(const TableRecord *table, SchemaTable *definition, const int *sources,
			  const ColumnFills *mirror_fills, const Stamp *stamp)
{
	ColumnFills fills;
	History *history;
	TableRecord *record;

	if (table->options.history_target == NULL)
	{
		let_go(table);
		return NULL;
	}
	history = provide_history(table, definition);
	record = &history->record;
	if (sources != NULL && schema_tables_equal(record->definition, table->definition))
		fills = *mirror_fills;
	else
		sources = target_sources_by_names(record->definition, definition, &fills);

	/* A proof about the mirror's rows says nothing about the history's older versions. */
	history->narrowed = fills.narrowed;
	fills.narrowed = NULL;
	history->reshaping = reshaping_begin(record, definition, sources, &fills);
	history->is_ended = !history->in_step || !mirror_keeps_rows(table) ||
						!target_rows_can_be_paired(record, definition, sources, &fills);
	if (history->is_ended)
		sink_remove_rows(shape_of_target(record), stamp, "gap");
	else
		history->retired = past_retire_misfits(record, definition, sources, &fills, stamp);
	past_alter(record, definition, sources, &fills, stamp);
	indexes_build(record);
	return history;
}

void
history_align(const TableRecord *table, History *history, const Stamp *stamp)
{
	bool has_rows;
	bool differs;

	if (history == NULL)
		return;
	has_rows = mirror_keeps_rows(table);
	differs = mirror_knows_better(table, history);

	/* Rows without a key cannot be compared one by one. */
	if (!history->is_ended &&
		(!has_rows || (differs && history->reshaping.new_shape->target->key.keyless)))
	{
		sink_remove_rows(shape_of_target(&history->record), stamp, "gap");
		history->is_ended = true;
	}

	/*
	 * history_settle() fills the history if the mirror has rows that it must not get: those with
	 * originals, or those that an adopted mirror came with, which are not MySQL's.
	 */
	if (table->life.has_originals || (has_rows && !history->in_step && table->life.first_fill))
		history->in_step = false;
	else
	{
		if (has_rows && (history->is_ended || differs))
			fill_from_mirror(table, history, stamp, !history->is_ended);
		history->in_step = true;
	}
	save_history(table, history);
}

void
history_settle(const TableRecord *table)
{
	History *history = table->options.history_target != NULL ? load_history(table) : NULL;
	Stamp stamp = stamp_of_mend(table, (LogPoint){0}, NULL);

	if (history == NULL)
		return;
	target_settle(&history->record);
	if (!history->in_step)
	{
		sink_remove_rows(shape_of_target(&history->record), &stamp, "gap");
		fill_from_mirror(table, history, &stamp, false);
	}
	history->in_step = true;
	save_history(table, history);
}

void
history_start(const TableRecord *table)
{
	Stamp stamp = stamp_of_mend(table, (LogPoint){0}, NULL);

	if (table->options.history_target == NULL)
		return;
	history_align(table, history_alter(table, table->definition, NULL, NULL, &stamp), &stamp);
	history_settle(table);
}

Shape *
history_shape(Shape *mirror)
{
	const TableRecord *table = mirror->target->table;
	MemoryContext caller;
	History *history;

	if (table->target_options.history_target == NULL || mirror->history != NULL)
		return mirror->history;
	caller = MemoryContextSwitchTo(GetMemoryChunkContext(mirror));
	history = load_history(table);
	if (history == NULL)
		ereport(
			ERROR, errcode(ERRCODE_UNDEFINED_TABLE),
			errmsg("the history of MySQL table %s has been dropped", table_label(table)),
			errhint("Call mysql_cdc.resync() to make a new one, or mysql_cdc.alter_table() with "
					"history_target => ''."));
	if (history->in_step)
		mirror->history = shape_beside(mirror, history);
	MemoryContextSwitchTo(caller);
	return mirror->history;
}

void
history_end_rows(Shape *mirror, const Stamp *stamp, const char *operation)
{
	if (history_shape(mirror) != NULL)
		sink_remove_rows(mirror->history, stamp, operation);
}

void
history_note_drop(const TableRecord *table, const Stamp *stamp)
{
	History *history = table->options.history_target != NULL ? load_history(table) : NULL;

	periods_end(history ? &history->record : table, stamp->time);
}

bool
history_or_target_is_locked(const TableRecord *table, LOCKMODE mode)
{
	History *history = table->options.history_target != NULL ? load_history(table) : NULL;

	return relation_is_locked_against(table->target, mode) ||
		   (history != NULL && relation_is_locked_against(history->record.target, mode));
}
