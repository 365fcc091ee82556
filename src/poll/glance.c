/*
 * glance.c
 *		Telling by a query or less that a table needs no visit.
 *
 * A visit to a polled table (poll/table.h) takes about ten queries.  Most of them check that the
 * table still has the definition by which its rows are to be written, which does not matter if
 * there is nothing to write.  So we first take two cheap looks.  A "probe" asks whether a poll
 * would find any row, and many tables' probes run in one query.  A "glimpse" is a hash of the
 * definition that MySQL shows.  Neither need be exact: if a look shows anything new, or fails, a
 * visit follows.
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "lib/stringinfo.h"
#include "nodes/pg_list.h"
#include "utils/memutils.h"

#include "poll/glance.h"

void
probe_set(Probe *probe, const char *sql, TimestampTz until, bool is_indexed)
{
	if (probe->sql != NULL)
		pfree(probe->sql);
	*probe = (Probe){sql ? MemoryContextStrdup(TopMemoryContext, sql) : NULL, until, is_indexed};
}

bool *
probes_run(Connection *connection, List *probes)
{
	bool *found = palloc0(list_length(probes) * sizeof(bool));
	StringInfoData sql;
	ResultRow row;
	ListCell *cell;

	initStringInfo(&sql);
	foreach(cell, probes)
		appendStringInfo(&sql, "%s EXISTS (%s)", sql.len > 0 ? "," : "SELECT",
						 ((Probe *) lfirst(cell))->sql);
	connection_begin_raw_rows(connection, sql.data);
	while (connection_next_row(connection, &row))
		for (int i = 0; i < Min(list_length(probes), connection_column_count(connection)); i++)
			found[i] = row.values[i] == NULL || strcmp(row.values[i], "0") != 0;
	return found;
}

void
glimpses_begin(Connection *connection)
{
	connection_limit_lock_waits(connection, true);
}

static uint64
digest_of(const QueryResult *result)
{
	uint64 digest = 0;

	for (int row = 0; result != NULL && row < result->row_count; row++)
		for (int column = 0; column < result->column_count; column++)
		{
			const char *value = result_value(result, row, column);

			digest =
				hash_bytes_extended((const unsigned char *) value, (int) strlen(value), digest);
		}
	return digest | 1;
}

bool
glimpse_renew(Glimpse *glimpse, Connection *connection, const char *quoted_table)
{
	uint64 old = glimpse->digest;
	QueryResult *result = NULL;

	/* For a view, SHOW CREATE needs a further privilege, and its result has four columns. */
	if (!glimpse->is_view)
	{
		result = connection_try_query(connection, psprintf("SHOW CREATE TABLE %s", quoted_table));
		glimpse->is_view = result ? result->column_count != 2 :
									connection_error_number(connection) == MYSQL_ERROR_TABLE_DENIED;
	}
	if (glimpse->is_view)
		result =
			connection_try_query(connection, psprintf("SHOW FULL COLUMNS FROM %s", quoted_table));
	glimpse->digest = digest_of(result);
	return glimpse->digest != old;
}
