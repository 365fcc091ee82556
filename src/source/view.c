/*
 * view.c
 *		A MySQL view, presented as a table.
 *
 * The table has no key, and any of its columns may be NULL, whatever the server claims.
 */
#include "postgres.h"

#include "lib/stringinfo.h"

#include "source/view.h"

QueryResult *
view_show_as_table(Connection *connection, const char *database, const char *name)
{
	const char *which = psprintf("table_schema = %s AND table_name = %s",
								 quote_mysql_string(database), quote_mysql_string(name));
	QueryResult *result =
		connection_query(connection, psprintf("SELECT table_name, '' FROM information_schema.tables"
											  " WHERE %s AND table_type = 'VIEW'",
											  which));
	QueryResult *columns;
	StringInfoData sql;

	if (result->row_count == 0)
		return NULL;
	columns =
		connection_query(connection, psprintf("SELECT column_name, column_type, collation_name"
											  " FROM information_schema.columns WHERE %s"
											  " ORDER BY ordinal_position",
											  which));
	if (columns->row_count == 0)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("MySQL view %s.%s cannot be read", database, name),
				errhint("A table or column that it uses may have been dropped."));

	initStringInfo(&sql);
	appendStringInfo(&sql, "CREATE TABLE %s (", quote_mysql_name(name));
	for (int i = 0; i < columns->row_count; i++)
	{
		const char *collation = result_value(columns, i, 2);

		appendStringInfo(&sql, "%s%s %s%s%s NULL", i > 0 ? ", " : "",
						 quote_mysql_name(result_value(columns, i, 0)), result_value(columns, i, 1),
						 collation[0] != '\0' ? " COLLATE " : "", collation);
	}
	appendStringInfoString(&sql, ") ENGINE = InnoDB CHARSET = utf8mb4 COLLATE = utf8mb4_bin");
	result->rows[0].values[1] = sql.data;
	result->rows[0].lengths[1] = sql.len;
	return result;
}
