/*
 * writer.c
 *		Writes changes to MySQL, in one transaction with the position.
 *
 * Changes wait in an EffectQueue (effects.c), which folds them.  They are flushed when they would
 * no longer fit in one statement, and before the commit.  writer_rows.c has the statements for each
 * table.  The session turns foreign key checks off.  So the order of tables does not matter, and
 * MySQL does not repeat the cascades that arrive from Postgres as changes.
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

#include "utils/memutils.h"

#include "destination/writer_internal.h"
#include "source/echo.h"

#define MAX_PENDING_BYTES ((size_t) 2 * 1024 * 1024)

#define MYSQL_ERROR_ROW_CHANGED 1020

#define WRITES_PER_TERM (INT64CONST(1) << 32)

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

static void
flush_full_queue(void *writer)
{
	writer_flush(writer);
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
	writer->max_packet =
		strtou64(connection_query_value(connection, "SELECT @@max_allowed_packet"), NULL, 10);
	writer->queue =
		effects_start(Min(MAX_PENDING_BYTES, writer->max_packet / 2), flush_full_queue, writer);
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

bool
writer_try_statement(Writer *writer, const char *sql)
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

void
writer_flush(Writer *writer)
{
	MemoryContext caller = MemoryContextSwitchTo(writer->queue.context);
	ListCell *cell;

	foreach(cell, writer->queue.tables)
	{
		begin(writer);
		writer_write_table(writer, lfirst(cell));
	}
	MemoryContextSwitchTo(caller);
	effects_clear(&writer->queue);
}

void
writer_insert(Writer *writer, const Outbound *outbound, Literals row)
{
	effects_add_insert(&writer->queue, outbound, row);
}

void
writer_delete(Writer *writer, const Outbound *outbound, Literals row)
{
	effects_add_delete(&writer->queue, outbound, row);
}

bool
writer_has_row(Writer *writer, const Outbound *outbound, const char *condition)
{
	writer_flush(writer);
	begin(writer);
	return writer_locks_row(writer, outbound, condition);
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
		 (outbound->is_converted || literals_may_be_altered(outbound, row, false))))
	{
		const char *condition = outbound_condition(outbound, old_row);

		if (writer_has_row(writer, outbound, condition))
		{
			writer_run_for_row(writer, outbound,
							   outbound_update_sql(outbound, row, changed, condition), condition);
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

	for (int i = 0; old_row != NULL && i < outbound->column_count; i++)
		moves |= outbound->columns[i].in_key && strcmp(old_row[i], row[i]) != 0;
	if (moves)
		move_row(writer, outbound, old_row, row, changed);
	else
		effects_add_update(&writer->queue, outbound, row, changed);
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
	return writer->in_transaction || writer->queue.tables != NIL;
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
