/*
 * writer.c
 *		Folds changes, and writes them to MySQL in one transaction with the position.
 *
 * Changes gather per table, folded to their net effect on each key, until they would no longer fit
 * in one statement.  Then each table gets its deletes and one INSERT.  Foreign keys are not
 * checked, so the order of tables does not matter, and MySQL's cascades do not repeat those of
 * Postgres.
 *
 * Folding can make unique values collide that traded places in Postgres.  So if the INSERT fails,
 * its rows are deleted and inserted one by one, which either settles that or names the row at
 * fault.  A table with columns that only MySQL has would lose those, so its rows are never deleted
 * for this, and their changes go unfolded and in order.
 *
 * Every transaction begins by counting up the column "writes" of the position's row, whose upper
 * half is the term.  The writer keeps the same count.  If the two differ at the beginning, someone
 * else writes as this destination.  If they differ after a failed statement, MySQL has rolled back
 * the whole transaction, which no list of error numbers could tell for every server.
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "mb/pg_wchar.h"
#include "utils/memutils.h"

#include "destination/writer.h"
#include "source/echo.h"

#define MAX_PENDING_BYTES ((size_t) 2 * 1024 * 1024)

/* With many more, MySQL gives up on the index. */
#define CONDITIONS_PER_DELETE 200

#define MYSQL_ERROR_ROW_CHANGED 1020
#define MYSQL_ERROR_OUT_OF_RANGE 1690

#define WRITES_PER_TERM (INT64CONST(1) << 32)

/* The most bytes of a row that an error quotes. */
#define QUOTED_LENGTH 500

/* What is to be done about one key, or without one, about all rows of the same values. */
typedef struct Effect
{
	const char *condition;
	const char *tuple;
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

typedef struct Pending
{
	const Outlet *outlet;
	effects_hash *by_identity;
	List *effects; /* in the order of arrival */
} Pending;

struct Writer
{
	Connection *connection;
	const char *position_table; /* these two are quoted */
	const char *slot;
	WriterPosition position;
	int64 writes; /* what that column of the position's row should hold */
	size_t max_packet;
	bool in_transaction;
	int refusal; /* MySQL's number and words for the latest statement that it refused */
	const char *refusal_detail;
	MemoryContext context; /* of what is pending */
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

static bool
has_own_position(Writer *writer)
{
	const QueryResult *position = lock_position(writer);

	if (position == NULL)
		connection_raise(writer->connection);
	return stored_writes(position) == writer->writes;
}

Writer *
writer_open(Origin *server, const char *slot, WriterPosition *position)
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

/* Counting also makes sure that the row changes, and so is logged. */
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

/* The position comes first: it marks the transaction as ours, and holds a successor off. */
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

/* False if MySQL has refused just this statement, and would do so again. */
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

/* Names a row in the error that must follow. */
static void
blame_row(const Outlet *outlet, const char *row)
{
	static ErrorContextCallback context = {.callback = name_row};

	context.arg = psprintf("row for MySQL table %s.%s: %s", outlet->definition->database,
						   outlet->definition->name, row);
	context.previous = error_context_stack;
	error_context_stack = &context;
}

static void
run_for_row(Writer *writer, const Outlet *outlet, const char *sql, const char *row)
{
	const SchemaTable *table = outlet->definition;

	if (try_statement(writer, sql))
		return;
	blame_row(outlet, row);
	if (strlen(sql) + 1 >= writer->max_packet)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("a row is too large for MySQL's max_allowed_packet"),
				errhint("Raise that to more than %zu bytes.", strlen(sql) + 1));
	if (writer->refusal == MYSQL_ERROR_OUT_OF_RANGE)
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
report_missing_row(const Outlet *outlet, const char *row)
{
	blame_row(outlet, row);
	ereport(
		ERROR, errcode(ERRCODE_DATA_EXCEPTION),
		errmsg("could not find a row in MySQL table %s.%s", outlet->definition->database,
			   outlet->definition->name),
		errdetail("It may be there with other values, such as those that Postgres cannot hold."),
		errhint("Give MySQL the row with the values that it had in Postgres."));
}

static void
delete_keyless(Writer *writer, const Outlet *outlet, const Effect *effect)
{
	run_for_row(writer, outlet,
				psprintf("DELETE FROM %s WHERE %s LIMIT %d", outlet->table, effect->condition,
						 effect->deletes),
				effect->tuple);
	if (strtol(connection_query_value(writer->connection, "SELECT ROW_COUNT()"), NULL, 10) <
		effect->deletes)
		report_missing_row(outlet, effect->tuple);
}

static void
delete_rows(Writer *writer, const Pending *pending, bool even_inserted)
{
	const Outlet *outlet = pending->outlet;
	StringInfoData sql;
	int count = 0;
	ListCell *cell;

	initStringInfo(&sql);
	foreach(cell, pending->effects)
	{
		const Effect *effect = lfirst(cell);

		if (effect->deletes > 0 && outlet->key_count == 0)
			delete_keyless(writer, outlet, effect);
		else if (effect->deletes > 0 || even_inserted)
		{
			if (count++ == 0)
				appendStringInfo(&sql, "DELETE FROM %s WHERE %s", outlet->table, effect->condition);
			else
				appendStringInfo(&sql, " OR %s", effect->condition);
		}
		if (count == CONDITIONS_PER_DELETE || (count > 0 && lnext(pending->effects, cell) == NULL))
		{
			connection_query(writer->connection, sql.data);
			resetStringInfo(&sql);
			count = 0;
		}
	}
}

static void
insert_rows(Writer *writer, const Pending *pending)
{
	const Outlet *outlet = pending->outlet;
	const char *head =
		psprintf("INSERT INTO %s %s VALUES", outlet->table, outlet_names(outlet, false));
	const char *tail = outlet_upsert_clause(outlet);
	StringInfoData sql;
	char separator = ' ';
	ListCell *cell;

	initStringInfo(&sql);
	appendStringInfoString(&sql, head);
	foreach(cell, pending->effects)
		for (int i = 0; i < ((Effect *) lfirst(cell))->inserts; i++)
		{
			appendStringInfoChar(&sql, separator);
			appendStringInfoString(&sql, ((Effect *) lfirst(cell))->tuple);
			separator = ',';
		}
	appendStringInfoString(&sql, tail);
	if (separator == ' ' || try_statement(writer, sql.data))
		return;

	if (outlet->key_count > 0 && !outlet->has_own_columns)
		delete_rows(writer, pending, true);
	foreach(cell, pending->effects)
	{
		const Effect *effect = lfirst(cell);

		for (int i = 0; i < effect->inserts; i++)
			run_for_row(writer, outlet, psprintf("%s %s%s", head, effect->tuple, tail),
						outlet->key_count > 0 ? effect->condition : effect->tuple);
	}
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
		delete_rows(writer, pending,
					pending->outlet->key_count > 0 && !pending->outlet->key_is_unique);
		insert_rows(writer, pending);
	}
	MemoryContextSwitchTo(caller);
	MemoryContextReset(writer->context);
	writer->pending = NIL;
	writer->pending_bytes = 0;
}

static Pending *
pending_for(Writer *writer, const Outlet *outlet)
{
	Pending *pending;

	for (int i = list_length(writer->pending) - 1; i >= 0; i--)
		if (((Pending *) list_nth(writer->pending, i))->outlet == outlet)
			return list_nth(writer->pending, i);
	pending = palloc(sizeof(Pending));
	*pending = (Pending){outlet, effects_create(writer->context, 16, NULL), NIL};
	writer->pending = lappend(writer->pending, pending);
	return pending;
}

/* Either text may be empty, but not the one that identifies the row. */
static Effect *
effect_for(Writer *writer, const Outlet *outlet, const char *condition, const char *tuple)
{
	const char *identity = outlet->key_count > 0 ? condition : tuple;
	size_t size = strlen(condition) + strlen(tuple) + strlen(" OR ");
	MemoryContext caller = MemoryContextSwitchTo(writer->context);
	Pending *pending = pending_for(writer, outlet);
	EffectSlot *slot;
	bool known;

	if (writer->pending_bytes + size > Min(MAX_PENDING_BYTES, writer->max_packet / 2) ||
		(outlet->has_own_columns && outlet->definition->index_count > 1 &&
		 effects_lookup(pending->by_identity, identity) != NULL))
	{
		writer_flush(writer);
		pending = pending_for(writer, outlet);
	}
	writer->pending_bytes += size;
	condition = pstrdup(condition);
	tuple = pstrdup(tuple);
	slot = effects_insert(pending->by_identity, outlet->key_count > 0 ? condition : tuple, &known);
	if (!known)
	{
		slot->effect = palloc0(sizeof(Effect));
		pending->effects = lappend(pending->effects, slot->effect);
	}
	if (condition[0] != '\0')
		slot->effect->condition = condition;
	slot->effect->tuple = tuple;
	MemoryContextSwitchTo(caller);
	return slot->effect;
}

void
writer_insert(Writer *writer, const Outlet *outlet, Literals row)
{
	bool keyed = outlet->key_count > 0;
	Effect *effect = effect_for(writer, outlet, keyed ? outlet_condition(outlet, row) : "",
								outlet_tuple(outlet, row, false));

	effect->inserts = keyed ? 1 : effect->inserts + 1;
}

static bool
has_altered_key(const Outlet *outlet, Literals row)
{
	for (int i = 0; i < outlet->column_count; i++)
		if (outlet->columns[i].in_key && literal_may_be_altered(outlet->columns[i].column, row[i]))
			return true;
	return false;
}

bool
writer_has_row(Writer *writer, const Outlet *outlet, const char *condition)
{
	writer_flush(writer);
	begin(writer);
	return connection_query_value(writer->connection,
								  psprintf("SELECT 1 FROM %s WHERE %s LIMIT 1 FOR UPDATE",
										   outlet->table, condition)) != NULL;
}

/* Raises if the row is not found, but may be there with the original of an altered value. */
static bool
row_exists(Writer *writer, const Outlet *outlet, Literals row)
{
	const char *condition = outlet_condition(outlet, row);

	if (writer_has_row(writer, outlet, condition))
		return true;
	if (!has_altered_key(outlet, row))
		return false;
	report_missing_row(outlet, condition);
}

void
writer_delete(Writer *writer, const Outlet *outlet, Literals row)
{
	bool keyed = outlet->key_count > 0;
	Effect *effect;

	if (has_altered_key(outlet, row) && !row_exists(writer, outlet, row))
		return;
	effect = effect_for(writer, outlet, outlet_condition(outlet, row),
						keyed ? "" : outlet_tuple(outlet, row, false));
	if (keyed || effect->inserts == 0)
		effect->deletes++;
	effect->inserts = Max(effect->inserts - 1, 0);
}

/* Whether MySQL may have a truer value than Postgres, which the update has not touched. */
static bool
keeps_original(const Outlet *outlet, Literals old_row, Literals row, int i)
{
	return literal_may_be_altered(outlet->columns[i].column, row[i]) &&
		   strcmp(old_row[i], row[i]) == 0;
}

/* Returns false if MySQL has no such row. */
static bool
update_in_place(Writer *writer, const Outlet *outlet, Literals old_row, Literals row)
{
	const char *condition = outlet_condition(outlet, old_row);
	StringInfoData sql;

	if (!row_exists(writer, outlet, old_row))
		return false;
	initStringInfo(&sql);
	appendStringInfo(&sql, "UPDATE %s SET", outlet->table);
	for (int i = 0; i < outlet->column_count; i++)
		appendStringInfo(&sql, "%c%s=%s", i == 0 ? ' ' : ',', outlet->columns[i].name,
						 keeps_original(outlet, old_row, row, i) ? outlet->columns[i].name :
																   row[i]);
	appendStringInfo(&sql, " WHERE %s LIMIT 1", condition);
	run_for_row(writer, outlet, sql.data, condition);
	return true;
}

void
writer_update(Writer *writer, const Outlet *outlet, Literals old_row, Literals row)
{
	bool moves = old_row != NULL && outlet->key_count == 0;
	bool has_original = false;

	for (int i = 0; old_row != NULL && i < outlet->column_count; i++)
	{
		moves |= outlet->columns[i].in_key && strcmp(old_row[i], row[i]) != 0;
		has_original |= keeps_original(outlet, old_row, row, i);
	}
	if ((has_original || (moves && outlet->has_own_columns)) &&
		update_in_place(writer, outlet, old_row, row))
		return;
	if (moves)
		writer_delete(writer, outlet, old_row);
	writer_insert(writer, outlet, row);
}

/* MySQL's TRUNCATE would commit. */
void
writer_truncate(Writer *writer, const Outlet *outlet)
{
	writer_flush(writer);
	begin(writer);
	connection_begin_rows(writer->connection, psprintf("DELETE FROM %s", outlet->table));
}

void
writer_fill_column(Writer *writer, const Outlet *outlet, const OutletColumn *column,
				   const char *expression, const char *condition)
{
	StringInfoData sql;

	writer_flush(writer);
	begin(writer);
	initStringInfo(&sql);
	appendStringInfo(&sql, "UPDATE %s SET %s=%s", outlet->table, column->name, expression);

	/* An assignment keeps ON UPDATE CURRENT_TIMESTAMP from changing a column. */
	for (int i = 0; i < outlet->definition->column_count; i++)
	{
		const SchemaColumn *other = &outlet->definition->columns[i];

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
