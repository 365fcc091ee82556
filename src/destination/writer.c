/*
 * writer.c
 *		Folds changes, and writes them to MySQL in one transaction with the position.
 *
 * Changes are queued per table, and folded into one Effect for each key.  They are flushed when
 * they would no longer fit in one statement, and before the commit.  Each table then gets its
 * DELETEs, and one multi-row upsert for each set of changed columns.  Only changed columns are
 * assigned, because in the others MySQL may have an original that Postgres holds only
 * approximately, such as a 2 that became true.  The session turns foreign key checks off.  So the
 * order of tables does not matter, and MySQL does not repeat the cascades that arrive from Postgres
 * as changes.
 *
 * write/batch.c folds changes in the other direction, but by different rules.  It compares keys as
 * Datums, and keeps only the last row of a key, so a delete and an insert become an update.  Here
 * two keys are the same if their MySQL literals are.  An Effect must remember which columns have
 * changed.  And a delete followed by an insert must stay both, so that the columns that only MySQL
 * has start again from their defaults.
 *
 * Folding loses the order of changes, so unique values that traded places in Postgres can collide
 * in MySQL.  If an upsert fails, we therefore write its rows one by one.  A row that MySQL still
 * refuses is "set aside": the values that we are not changing are saved in session variables, and
 * the row is deleted.  The rows that were set aside are inserted last.  By then a collision that
 * was due to folding is gone, and any error that remains names the row at fault.
 *
 * The position is a row in a table of MySQL's, which every transaction writes first.  Each such
 * write increases the row's column "writes", and the Writer keeps the same count in memory.
 * Comparing the two detects two things:
 *
 * - If they differ when a transaction begins, another process is writing as this destination.
 * - If they differ after a statement has failed, MySQL has rolled back the whole transaction and
 *   not just the statement.  Which errors do that depends on the server, so the error number cannot
 *   tell.
 *
 * The upper 32 bits of "writes" hold the term, which worker/destination_worker.c explains.
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "mb/pg_wchar.h"
#include "utils/memutils.h"

#include "destination/writer.h"
#include "source/echo.h"

#define MAX_PENDING_BYTES ((size_t) 2 * 1024 * 1024)

/* How many conditions are joined by OR.  With many more, MySQL stops using the index. */
#define CONDITIONS_PER_STATEMENT 200

#define MYSQL_ERROR_ROW_CHANGED 1020
#define MYSQL_ERROR_DUPLICATE 1062
#define MYSQL_ERROR_OUT_OF_RANGE 1690

#define WRITES_PER_TERM (INT64CONST(1) << 32)

/* The most bytes of a row that an error quotes. */
#define QUOTED_LENGTH 500

/*
 * The net effect of the queued changes on one key.  In a table without a key, it is their effect on
 * all rows that have the same values.  The deletes are carried out before the inserts.
 */
typedef struct Effect
{
	/* Finds the row or rows in MySQL. */
	const char *condition;
	const char *tuple;	/* the row as "(1,'a')", if the table has no key */
	Literals row;		/* the latest row, if the table has a key */
	Bitmapset *changed; /* the columns to set if MySQL has the row; NULL for all */
	bool must_exist;	/* MySQL may store the key differently, so not finding it is an error */
	int deletes;
	int inserts;
} Effect;

typedef struct EffectSlot
{
	const char *identity;
	Effect *effect;
	uint32 hash;
	char status;
} EffectSlot;

#define SH_PREFIX effects
#define SH_ELEMENT_TYPE EffectSlot
#define SH_KEY_TYPE const char *
#define SH_KEY identity
#define SH_HASH_KEY(table, key) hash_bytes((const unsigned char *) (key), (int) strlen(key))
#define SH_EQUAL(table, a, b) (strcmp(a, b) == 0)
#define SH_STORE_HASH
#define SH_GET_HASH(table, slot) ((slot)->hash)
#define SH_SCOPE static inline
#define SH_DECLARE
#define SH_DEFINE
#include "lib/simplehash.h"

/* The queued changes of one table. */
typedef struct Pending
{
	const Outbound *outbound;
	effects_hash *by_identity;
	List *effects; /* in the order of arrival */
} Pending;

struct Writer
{
	Connection *connection;
	const char *position_table; /* these two are quoted */
	const char *slot;
	WriterPosition position;
	int64 writes; /* what the column "writes" of the position's row should hold */
	size_t max_packet;
	bool in_transaction;
	int refusal; /* MySQL's error for the latest statement that it refused */
	const char *refusal_detail;
	MemoryContext context; /* holds the queued changes; reset by a flush */
	List *pending;
	size_t pending_bytes;
};

static QueryResult *
lock_position(Writer *writer)
{
	return connection_try_query(
		writer->connection,
		psprintf("SELECT lsn, copied_up_to, writes FROM %s WHERE slot = %s FOR UPDATE",
				 writer->position_table, writer->slot));
}

static int64
stored_writes(const QueryResult *position)
{
	return position->row_count > 0 ? strtoi64(result_value(position, 0, 2), NULL, 10) : 0;
}

/* Whether the position's row still has the count of writes that we last gave it. */
static bool
has_own_position(Writer *writer)
{
	const QueryResult *position = lock_position(writer);

	if (position == NULL)
		connection_raise(writer->connection);
	return stored_writes(position) == writer->writes;
}

Writer *
writer_open(Upstream *server, const char *slot, WriterPosition *position)
{
	Writer *writer = palloc0(sizeof(Writer));
	Connection *connection = writer->connection = server->connection;
	QueryResult *found;

	writer->position_table =
		quote_mysql_table(server->dsn->values[DSN_DATABASE], echo_position_table());
	writer->slot = quote_mysql_string(slot);
	writer->context = AllocSetContextCreate(CurrentMemoryContext, "writer", ALLOCSET_DEFAULT_SIZES);
	writer->max_packet =
		strtou64(connection_query_value(connection, "SELECT @@max_allowed_packet"), NULL, 10);
	connection_query(connection, "SET sql_mode = 'STRICT_ALL_TABLES,NO_AUTO_VALUE_ON_ZERO',"
								 " foreign_key_checks = 0, unique_checks = 1, sql_safe_updates = 0,"
								 " completion_type = 'NO_CHAIN'");

	connection_query(connection, "BEGIN");
	found = lock_position(writer);
	if (found == NULL && connection_error_number(connection) != MYSQL_ERROR_NO_TABLE)
		connection_raise(connection);
	connection_query(connection, "COMMIT");
	if (found == NULL)
		connection_query(
			connection,
			psprintf("CREATE TABLE IF NOT EXISTS %s (slot VARBINARY(64) PRIMARY KEY,"
					 " lsn BIGINT UNSIGNED NOT NULL, copied_up_to INT NOT NULL,"
					 " writes BIGINT NOT NULL DEFAULT 0) ENGINE = InnoDB"
					 " COMMENT 'how much of the changes in Postgres mysql_cdc has written here'",
					 writer->position_table));
	else if (found->row_count > 0)
	{
		writer->writes = stored_writes(found);
		writer->position = (WriterPosition){strtou64(result_value(found, 0, 0), NULL, 10),
											(int) strtol(result_value(found, 0, 1), NULL, 10),
											writer->writes / WRITES_PER_TERM};
	}
	*position = writer->position;
	return writer;
}

/*
 * Writes the position, and increases "writes" by one, or up to the start of a new term.
 *
 * The increase also ensures that the row changes, and so appears in MySQL's binary log.  A source
 * that reads that log recognizes our transactions by this row, and skips them; see source/echo.h.
 */
static void
write_position(Writer *writer)
{
	int64 step = Max(writer->position.term * WRITES_PER_TERM - writer->writes, 1);

	writer->writes += step;
	connection_query(
		writer->connection,
		psprintf("INSERT INTO %s (slot, lsn, copied_up_to, writes) VALUES (%s, " UINT64_FORMAT
				 ", %d, " INT64_FORMAT ") ON DUPLICATE KEY UPDATE lsn = VALUES(lsn),"
				 " copied_up_to = VALUES(copied_up_to), writes = writes + " INT64_FORMAT,
				 writer->position_table, writer->slot, writer->position.lsn,
				 writer->position.copied_up_to, writer->writes, step));
}

/*
 * Begins a MySQL transaction, unless one is open.  The position is written before any row.  That
 * marks the transaction as ours in the binary log, and its row lock makes the next worker wait in
 * writer_open() until this transaction has ended.
 */
static void
begin(Writer *writer)
{
	if (writer->in_transaction)
		return;
	connection_query(writer->connection, "BEGIN");
	write_position(writer);
	if (!has_own_position(writer))
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("another session has changed the destination's position in MySQL"),
				errhint("Make sure that no copy of this cluster runs the same destination."));
	writer->in_transaction = true;
}

/*
 * Runs a statement.  Returns false if it is too long to send, or if MySQL has refused it and kept
 * the transaction open.  Raises after a deadlock or a lock timeout, which say nothing about the
 * rows, and if MySQL has rolled the transaction back.
 */
static bool
try_statement(Writer *writer, const char *sql)
{
	if (strlen(sql) + 1 >= writer->max_packet)
		return false;
	if (connection_try_query(writer->connection, sql) != NULL)
		return true;
	writer->refusal = connection_error_number(writer->connection);
	writer->refusal_detail = connection_error_detail(writer->connection);
	if (writer->refusal == MYSQL_ERROR_DEADLOCK || writer->refusal == MYSQL_ERROR_LOCK_TIMEOUT)
		connection_raise(writer->connection);
	if (!has_own_position(writer))
		ereport(
			ERROR,
			errcode(writer->refusal == MYSQL_ERROR_ROW_CHANGED ? ERRCODE_T_R_SERIALIZATION_FAILURE :
																 ERRCODE_DATA_EXCEPTION),
			errmsg("MySQL has rolled back the transaction with error %d", writer->refusal),
			errdetail("%s", writer->refusal_detail),
			errhint("It will be sent again.  If it exceeds a limit of the server, raise that."));
	return false;
}

static void
name_row(void *arg)
{
	const char *row = arg;
	int length = pg_encoding_verifymbstr(PG_UTF8, row, (int) strnlen(row, QUOTED_LENGTH));

	errcontext("%.*s%s", length, row, row[length] != '\0' ? "..." : "");
}

/* Adds a row to the error context.  The caller must raise an error next, as this is not undone. */
static void
blame_row(const Outbound *outbound, const char *row)
{
	static ErrorContextCallback context = {.callback = name_row};

	context.arg = psprintf("row for MySQL table %s.%s: %s", outbound->definition->database,
						   outbound->definition->name, row);
	context.previous = error_context_stack;
	error_context_stack = &context;
}

/* Runs a statement that writes one row, and raises an error that names the row if it fails. */
static void
run_for_row(Writer *writer, const Outbound *outbound, const char *sql, const char *row)
{
	const SchemaTable *table = outbound->definition;

	if (try_statement(writer, sql))
		return;
	blame_row(outbound, row);
	if (strlen(sql) + 1 >= writer->max_packet)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("a row is too large for MySQL's max_allowed_packet"),
				errhint("Raise that to more than %zu bytes.", strlen(sql) + 1));
	if (writer->refusal == MYSQL_ERROR_OUT_OF_RANGE || writer->refusal == MYSQL_ERROR_DUPLICATE)
		ereport(ERROR, errcode(ERRCODE_UNIQUE_VIOLATION),
				errmsg("a row is a duplicate of another in a unique key of MySQL table %s.%s",
					   table->database, table->name),
				errhint("MySQL may take texts as equal that differ in case, accents or trailing "
						"spaces.  Change or delete the other row in MySQL, or change the index."));
	ereport(ERROR, errcode(ERRCODE_DATA_EXCEPTION),
			errmsg("MySQL refused a row for table %s.%s", table->database, table->name),
			errdetail("%s", writer->refusal_detail),
			errhint("Change the table in MySQL so that it takes the row."));
}

static __attribute__((noreturn)) void
report_missing_row(const Outbound *outbound, const char *row)
{
	blame_row(outbound, row);
	ereport(
		ERROR, errcode(ERRCODE_DATA_EXCEPTION),
		errmsg("could not find a row in MySQL table %s.%s", outbound->definition->database,
			   outbound->definition->name),
		errdetail(
			"It may be there with other values, such as those that Postgres cannot hold, or spells in another way."),
		errhint("Give MySQL the row with the values that it had in Postgres."));
}

static void
delete_keyless(Writer *writer, const Outbound *outbound, const Effect *effect)
{
	run_for_row(writer, outbound,
				psprintf("DELETE FROM %s WHERE %s LIMIT %d", outbound->table, effect->condition,
						 effect->deletes),
				effect->tuple);
	if (strtol(connection_query_value(writer->connection, "SELECT ROW_COUNT()"), NULL, 10) <
		effect->deletes)
		report_missing_row(outbound, effect->tuple);
}

/* Runs "<head> WHERE a OR b ... <tail>" for some Effects, and counts the rows that it returns. */
static int
run_for_effects(Writer *writer, List *effects, const char *head, const char *tail)
{
	StringInfoData sql;
	int row_count = 0;

	initStringInfo(&sql);
	for (int first = 0; first < list_length(effects); first += CONDITIONS_PER_STATEMENT)
	{
		resetStringInfo(&sql);
		appendStringInfoString(&sql, head);
		for (int i = first; i < Min(first + CONDITIONS_PER_STATEMENT, list_length(effects)); i++)
			appendStringInfo(&sql, " %s %s", i == first ? "WHERE" : "OR",
							 ((Effect *) list_nth(effects, i))->condition);
		appendStringInfoString(&sql, tail);
		row_count += connection_query(writer->connection, sql.data)->row_count;
	}
	return row_count;
}

static bool
has_row(Writer *writer, const Outbound *outbound, const char *condition)
{
	return connection_query_value(writer->connection,
								  psprintf("SELECT 1 FROM %s WHERE %s LIMIT 1 FOR UPDATE",
										   outbound->table, condition)) != NULL;
}

/*
 * Raises if MySQL lacks a row whose Effect has `must_exist`.  The row is probably there under a key
 * that our literal does not match.  An upsert would then add a second row, and a delete would miss.
 */
static void
check_rows_exist(Writer *writer, const Pending *pending)
{
	const Outbound *outbound = pending->outbound;
	List *expected = NIL;
	ListCell *cell;

	foreach(cell, pending->effects)
	{
		if (((Effect *) lfirst(cell))->must_exist)
			expected = lappend(expected, lfirst(cell));
	}
	if (expected == NIL ||
		run_for_effects(writer, expected, psprintf("SELECT 1 FROM %s", outbound->table),
						" FOR UPDATE") == list_length(expected))
		return;
	foreach(cell, expected)
	{
		const Effect *effect = lfirst(cell);

		if (!has_row(writer, outbound, effect->condition))
			report_missing_row(outbound, effect->condition);
	}
}

static void
delete_rows(Writer *writer, const Pending *pending)
{
	const Outbound *outbound = pending->outbound;
	List *deleted = NIL;
	ListCell *cell;

	foreach(cell, pending->effects)
	{
		Effect *effect = lfirst(cell);

		if (effect->deletes > 0 && outbound->key_count == 0)
			delete_keyless(writer, outbound, effect);
		/* If MySQL has no unique index on the key, a whole row is replaced by delete and insert. */
		else if (effect->deletes > 0 ||
				 (outbound->key_count > 0 && !outbound->key_is_unique && effect->changed == NULL))
			deleted = lappend(deleted, effect);
	}
	run_for_effects(writer, deleted, psprintf("DELETE FROM %s", outbound->table), "");
}

static const char *
tuple_of(const Outbound *outbound, const Effect *effect)
{
	return effect->tuple ? effect->tuple : outbound_tuple(outbound, effect->row, false);
}

/* The Effects must all have changed the same columns. */
static char *
upsert_sql(const Outbound *outbound, List *effects)
{
	StringInfoData sql;
	char separator = ' ';
	ListCell *cell;

	initStringInfo(&sql);
	appendStringInfo(&sql, "INSERT INTO %s %s VALUES", outbound->table,
					 outbound_names(outbound, false));
	foreach(cell, effects)
		for (int i = 0; i < ((Effect *) lfirst(cell))->inserts; i++)
		{
			appendStringInfoChar(&sql, separator);
			appendStringInfoString(&sql, tuple_of(outbound, lfirst(cell)));
			separator = ',';
		}
	appendStringInfoString(
		&sql, outbound_upsert_clause(outbound, ((Effect *) linitial(effects))->changed));
	return sql.data;
}

/* The Effects that write a row, in a list for each set of changed columns. */
static List *
group_by_columns(const Pending *pending)
{
	List *groups = NIL;
	ListCell *cell;

	foreach(cell, pending->effects)
	{
		Effect *effect = lfirst(cell);
		ListCell *group;

		if (effect->inserts == 0)
			continue;
		foreach(group, groups)
		{
			if (bms_equal(((Effect *) linitial((List *) lfirst(group)))->changed, effect->changed))
				break;
		}
		if (group != NULL)
			lfirst(group) = lappend(lfirst(group), effect);
		else
			groups = lappend(groups, list_make1(effect));
	}
	return groups;
}

/*
 * Deletes a row that is in the way of another's unique value, and returns the INSERT that brings it
 * back with its changes applied.  Its other values wait in session variables, whose names include
 * `number`.
 */
static char *
set_aside(Writer *writer, const Outbound *outbound, const Effect *effect, int number)
{
	StringInfoData names;
	StringInfoData values;
	StringInfoData kept;
	StringInfoData variables;

	initStringInfo(&names);
	initStringInfo(&values);
	initStringInfo(&kept);
	initStringInfo(&variables);
	for (int i = 0; i < outbound->definition->column_count; i++)
	{
		const SchemaColumn *column = &outbound->definition->columns[i];
		int sent = outbound_find_column(outbound, column);
		const char *value = psprintf("@kept_%d_%d", number, i);

		if (column_is_computed(column))
			continue;
		if (sent >= 0 && (effect->changed == NULL || bms_is_member(sent, effect->changed)))
			value = effect->row[sent];
		else
		{
			appendStringInfo(&kept, ",%s", quote_mysql_name(column->name));
			appendStringInfo(&variables, ",%s", value);
		}
		appendStringInfo(&names, ",%s", quote_mysql_name(column->name));
		appendStringInfo(&values, ",%s", value);
	}
	if (kept.len > 0)
		connection_query(writer->connection,
						 psprintf("SELECT %s INTO %s FROM %s WHERE %s LIMIT 1 FOR UPDATE",
								  kept.data + 1, variables.data + 1, outbound->table,
								  effect->condition));
	connection_query(writer->connection, psprintf("DELETE FROM %s WHERE %s LIMIT 1",
												  outbound->table, effect->condition));
	return psprintf("INSERT INTO %s (%s) VALUES (%s)", outbound->table, names.data + 1,
					values.data + 1);
}

/* The slow path, for rows that one upsert could not write.  See the top of the file. */
static void
write_one_by_one(Writer *writer, const Outbound *outbound, List *effects)
{
	List *refused = NIL;
	List *statements = NIL;
	ListCell *cell;
	ListCell *statement;

	foreach(cell, effects)
	{
		Effect *effect = lfirst(cell);
		bool exists = outbound->key_count > 0 && has_row(writer, outbound, effect->condition);
		char *sql = exists ? outbound_update_sql(outbound, effect->row, effect->changed,
												 effect->condition) :
							 upsert_sql(outbound, list_make1(effect));

		if (try_statement(writer, sql))
			continue;
		refused = lappend(refused, effect);
		statements = lappend(
			statements, exists ? set_aside(writer, outbound, effect, list_length(refused)) : sql);
	}
	forboth(cell, refused, statement, statements)
	{
		const Effect *effect = lfirst(cell);

		run_for_row(writer, outbound, lfirst(statement),
					outbound->key_count > 0 ? effect->condition : effect->tuple);
	}
}

static void
write_rows(Writer *writer, const Pending *pending)
{
	const Outbound *outbound = pending->outbound;
	List *remaining = NIL;
	ListCell *cell;

	foreach(cell, group_by_columns(pending))
	{
		List *effects = lfirst(cell);
		bool may_upsert =
			outbound->key_is_unique || ((Effect *) linitial(effects))->changed == NULL;

		if (!may_upsert || !try_statement(writer, upsert_sql(outbound, effects)))
			remaining = list_concat(remaining, effects);
	}
	write_one_by_one(writer, outbound, remaining);
}

void
writer_flush(Writer *writer)
{
	MemoryContext caller = MemoryContextSwitchTo(writer->context);
	ListCell *cell;

	foreach(cell, writer->pending)
	{
		const Pending *pending = lfirst(cell);

		begin(writer);
		check_rows_exist(writer, pending);
		delete_rows(writer, pending);
		write_rows(writer, pending);
	}
	MemoryContextSwitchTo(caller);
	MemoryContextReset(writer->context);
	writer->pending = NIL;
	writer->pending_bytes = 0;
}

static Pending *
pending_for(Writer *writer, const Outbound *outbound)
{
	Pending *pending;

	for (int i = list_length(writer->pending) - 1; i >= 0; i--)
		if (((Pending *) list_nth(writer->pending, i))->outbound == outbound)
			return list_nth(writer->pending, i);
	pending = palloc(sizeof(Pending));
	*pending = (Pending){outbound, effects_create(writer->context, 16, NULL), NIL};
	writer->pending = lappend(writer->pending, pending);
	return pending;
}

/*
 * Whether a row has a value that may be the stand-in for a MySQL value that Postgres cannot hold.
 * With `in_key`, only the key's columns count.
 */
static bool
has_altered_value(const Outbound *outbound, Literals row, bool in_key)
{
	for (int i = 0; i < outbound->column_count; i++)
		if ((outbound->columns[i].in_key || !in_key) &&
			literal_may_be_altered(outbound->columns[i].column, row[i]))
			return true;
	return false;
}

/* Whether MySQL may store the row's key as something other than the literals that we have. */
static bool
key_may_differ(const Outbound *outbound, Literals row)
{
	return outbound->key_is_converted || has_altered_value(outbound, row, true);
}

static Literals
copy_row(const Outbound *outbound, Literals row, size_t size)
{
	Literals copy = palloc(outbound->column_count * sizeof(char *) + size);
	char *next = (char *) (copy + outbound->column_count);

	for (int i = 0; i < outbound->column_count; i++)
	{
		copy[i] = next;
		next = stpcpy(next, row[i]) + 1;
	}
	return copy;
}

/*
 * Finds or makes the Effect for a row's key, or for the row's values if the table has no key, and
 * stores the row in it.  `existed` is true for an update or a delete.  This may flush the queue
 * first.
 */
static Effect *
effect_for(Writer *writer, const Outbound *outbound, Literals row, bool existed)
{
	bool keyed = outbound->key_count > 0;
	const char *condition = keyed || existed ? outbound_condition(outbound, row) : "";
	const char *identity = keyed ? condition : outbound_tuple(outbound, row, false);
	bool must_exist = keyed && existed && key_may_differ(outbound, row);
	size_t row_size = 0;
	size_t size;
	MemoryContext caller;
	Pending *pending;
	EffectSlot *slot;
	bool known;

	for (int i = 0; i < outbound->column_count; i++)
		row_size += strlen(row[i]) + 1;
	size = row_size + strlen(condition) + strlen("() OR ");
	if (writer->pending_bytes + size > Min(MAX_PENDING_BYTES, writer->max_packet / 2))
		writer_flush(writer);
	writer->pending_bytes += size;

	caller = MemoryContextSwitchTo(writer->context);
	pending = pending_for(writer, outbound);
	identity = pstrdup(identity);
	slot = effects_insert(pending->by_identity, identity, &known);
	if (!known)
	{
		slot->effect = palloc0(sizeof(Effect));
		slot->effect->must_exist = must_exist;
		pending->effects = lappend(pending->effects, slot->effect);
	}
	if (keyed)
		slot->effect->row = copy_row(outbound, row, row_size);
	else
		slot->effect->tuple = identity;
	if (keyed || existed)
		slot->effect->condition = keyed ? identity : pstrdup(condition);
	MemoryContextSwitchTo(caller);
	return slot->effect;
}

void
writer_insert(Writer *writer, const Outbound *outbound, Literals row)
{
	Effect *effect = effect_for(writer, outbound, row, false);

	effect->inserts = outbound->key_count > 0 ? 1 : effect->inserts + 1;
	effect->changed = NULL;
}

void
writer_delete(Writer *writer, const Outbound *outbound, Literals row)
{
	Effect *effect = effect_for(writer, outbound, row, true);

	if (outbound->key_count > 0 || effect->inserts == 0)
		effect->deletes++;
	effect->inserts = Max(effect->inserts - 1, 0);
}

bool
writer_has_row(Writer *writer, const Outbound *outbound, const char *condition)
{
	writer_flush(writer);
	begin(writer);
	return has_row(writer, outbound, condition);
}

/*
 * Handles an update that changes the key, or any update in a table without a key.
 *
 * We prefer a delete and an insert, which can be folded with other changes.  But those would lose
 * what only MySQL has: its own columns, and the originals of converted or altered values.  If the
 * row may have any, it gets an UPDATE at once.  Without a key only MySQL's own columns matter,
 * because the row is found by all its other values, which must therefore be equal to ours.
 */
static void
move_row(Writer *writer, const Outbound *outbound, Literals old_row, Literals row,
		 const Bitmapset *changed)
{
	if (outbound->has_own_columns ||
		(outbound->key_count > 0 &&
		 (outbound->is_converted || has_altered_value(outbound, row, false))))
	{
		const char *condition = outbound_condition(outbound, old_row);

		if (writer_has_row(writer, outbound, condition))
		{
			run_for_row(writer, outbound, outbound_update_sql(outbound, row, changed, condition),
						condition);
			return;
		}
	}
	writer_delete(writer, outbound, old_row);
	writer_insert(writer, outbound, row);
}

void
writer_update(Writer *writer, const Outbound *outbound, Literals old_row, Literals row,
			  const Bitmapset *changed)
{
	bool moves = old_row != NULL && outbound->key_count == 0;
	MemoryContext caller;
	Effect *effect;

	for (int i = 0; old_row != NULL && i < outbound->column_count; i++)
		moves |= outbound->columns[i].in_key && strcmp(old_row[i], row[i]) != 0;
	if (moves)
	{
		move_row(writer, outbound, old_row, row, changed);
		return;
	}
	effect = effect_for(writer, outbound, row, true);
	caller = MemoryContextSwitchTo(writer->context);
	if (changed != NULL && effect->deletes == 0 &&
		(effect->inserts == 0 || effect->changed != NULL))
		effect->changed = bms_add_members(effect->changed, changed);
	else
		effect->changed = NULL;
	effect->inserts = 1;
	MemoryContextSwitchTo(caller);
}

/* This uses DELETE, because MySQL's TRUNCATE would commit the transaction. */
void
writer_truncate(Writer *writer, const Outbound *outbound)
{
	writer_flush(writer);
	begin(writer);
	connection_begin_rows(writer->connection, psprintf("DELETE FROM %s", outbound->table));
}

void
writer_fill_column(Writer *writer, const Outbound *outbound, const OutboundColumn *column,
				   const char *expression, const char *condition)
{
	StringInfoData sql;

	writer_flush(writer);
	begin(writer);
	initStringInfo(&sql);
	appendStringInfo(&sql, "UPDATE %s SET %s=%s", outbound->table, column->name, expression);

	/* Assigning a column to itself keeps ON UPDATE CURRENT_TIMESTAMP from changing it. */
	for (int i = 0; i < outbound->definition->column_count; i++)
	{
		const SchemaColumn *other = &outbound->definition->columns[i];

		if (other->on_update_now && other != column->column)
			appendStringInfo(&sql, ",%1$s=%1$s", quote_mysql_name(other->name));
	}
	appendStringInfo(&sql, " WHERE %s", condition);
	connection_begin_rows(writer->connection, sql.data);
}

bool
writer_has_changes(const Writer *writer)
{
	return writer->in_transaction || writer->pending != NIL;
}

void
writer_prepare(Writer *writer, WriterPosition position)
{
	writer->position = position;
	if (writer->in_transaction)
		write_position(writer);
	begin(writer);
	writer_flush(writer);
}

void
writer_commit(Writer *writer)
{
	connection_query(writer->connection, "COMMIT");
	writer->in_transaction = false;
}
