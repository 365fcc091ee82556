/*
 * as_of.c
 *		The query that gives a table as it was at a moment, from its history.
 *
 * as_of() runs it with its caller's rights, and passes the moment as $1.  In the query, "version"
 * is a whole row of the history.  The NULLs come from "no_version", since a domain may refuse a
 * cast of NULL.
 */
#include "postgres.h"

#include "access/table.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/timestamp.h"

#include "relation/relation.h"
#include "shape/shape.h"
#include "target/periods.h"
#include "types/compatibility.h"

PG_FUNCTION_INFO_V1(mysql_cdc_as_of_query);

/*
 * Returns what a column shows in a period that did not have it: the dropped column that had its
 * name then, or NULL.
 */
static char *
absent_sql(Form_pg_attribute attribute, const Period *period)
{
	const char *prefix = psprintf("%s_" DROPPED_LABEL, NameStr(attribute->attname));
	const char *type = format_type_with_typemod(attribute->atttypid, attribute->atttypmod);
	ListCell *cell;

	foreach(cell, period->columns)
	{
		AttrNumber number = get_attnum(attribute->attrelid, lfirst(cell));
		Oid old_type;
		int32 old_typmod;
		Oid collation;

		if (number <= 0 || strncmp(lfirst(cell), prefix, strlen(prefix)) != 0)
			continue;
		get_atttypetypmodcoll(attribute->attrelid, number, &old_type, &old_typmod, &collation);
		if (type_holds(attribute->atttypid, attribute->atttypmod, old_type, old_typmod))
			return psprintf("(version).%s::%s", quote_identifier(lfirst(cell)), type);
	}
	return psprintf("(no_version).%s", quote_identifier(NameStr(attribute->attname)));
}

/* The system columns and those of the user's own are in every period. */
static char *
select_list(Relation history, List *all_columns, const Period *period)
{
	StringInfoData sql;

	initStringInfo(&sql);
	for (int i = 0; i < RelationGetNumberOfAttributes(history); i++)
	{
		Form_pg_attribute attribute = TupleDescAttr(RelationGetDescr(history), i);
		const char *name = NameStr(attribute->attname);

		if (attribute->attisdropped)
			continue;
		appendStringInfoString(&sql, sql.len > 0 ? ", " : "");
		if (names_position(all_columns, name) >= 0 && names_position(period->columns, name) < 0)
			appendStringInfoString(&sql, absent_sql(attribute, period));
		else
			appendStringInfo(&sql, "(version).%s", quote_identifier(name));
	}
	return sql.data;
}

/* The outputs, FROM and WHERE for the period's versions up to the moment. */
static char *
versions_sql(Relation history, const Period *period)
{
	const char *name = target_qualified_name(RelationGetRelid(history));
	StringInfoData sql;
	ListCell *cell;

	initStringInfo(&sql);
	appendStringInfo(&sql,
					 "(t.*)::%1$s AS version, NULL::%1$s AS no_version FROM %1$s t"
					 " WHERE _cdc_timestamp <= $1"
					 " AND " ORDER_COLUMN " BETWEEN %2$lld AND %3$lld",
					 name, (long long) period->first_order, (long long) period->last_order);
	foreach(cell, period->key)
		appendStringInfo(&sql, " AND t.%s IS NOT NULL", quote_identifier(lfirst(cell)));
	if (period->shards == NIL)
		return sql.data;
	appendStringInfo(&sql, " AND t.%s IN (NULL", quote_identifier(linitial(period->columns)));
	foreach(cell, period->shards)
		appendStringInfo(&sql, ", %s", quote_literal_cstr(lfirst(cell)));
	return psprintf("%s)", sql.data);
}

/* "t.a DESC, t.b DESC", of those columns that the user has not dropped. */
static char *
operands_sql(Relation history, List *names, const char *suffix)
{
	StringInfoData sql;
	ListCell *cell;

	initStringInfo(&sql);
	foreach(cell, names)
	{
		if (get_attnum(RelationGetRelid(history), lfirst(cell)) > 0)
			appendStringInfo(&sql, "%st.%s%s", sql.len > 0 ? ", " : "",
							 quote_identifier(lfirst(cell)), suffix);
	}
	return sql.data;
}

/*
 * Returns the query for a period's rows.  With a key, a row is the last version of its key.
 * Without a key, each delete ends the oldest row that has the same values.
 */
static char *
rows_sql(Relation history, const Period *period)
{
	const char *versions = versions_sql(history, period);

	if (period->key != NIL)
		return psprintf("(SELECT DISTINCT ON (%s) %s ORDER BY %s, t." ORDER_COLUMN " DESC) v"
						" WHERE NOT (version)." DELETED_COLUMN,
						operands_sql(history, period->key, ""), versions,
						operands_sql(history, period->key, " DESC"));
	return psprintf("(SELECT row_number() OVER (equal ORDER BY t." DELETED_COLUMN
					", t." ORDER_COLUMN ") > count(*) FILTER (WHERE t." DELETED_COLUMN
					") OVER equal AS stays, %s"
					" WINDOW equal AS (PARTITION BY %s)) v"
					" WHERE stays AND NOT (version)." DELETED_COLUMN,
					versions, operands_sql(history, period->columns, ""));
}

Datum
mysql_cdc_as_of_query(PG_FUNCTION_ARGS)
{
	Oid target = get_typ_typrelid(PG_GETARG_OID(0));
	Relation history;
	List *all_columns;
	StringInfoData sql;
	ListCell *cell;

	if (!OidIsValid(target) || get_rel_relkind(target) == RELKIND_COMPOSITE_TYPE)
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("type %s is not that of a table", format_type_be(PG_GETARG_OID(0))),
				errhint("Name the history as in mysql_cdc.as_of(NULL::audit.orders, now())."));
	history = table_open(target, AccessShareLock);
	all_columns = periods_all_columns(target);
	initStringInfo(&sql);
	appendStringInfo(&sql, "SELECT * FROM %s WHERE false", target_qualified_name(target));
	foreach(cell, periods_at(target, PG_GETARG_TIMESTAMPTZ(1)))
		appendStringInfo(&sql, " UNION ALL SELECT %s FROM %s",
						 select_list(history, all_columns, lfirst(cell)),
						 rows_sql(history, lfirst(cell)));
	table_close(history, NoLock);
	PG_RETURN_TEXT_P(cstring_to_text(sql.data));
}
