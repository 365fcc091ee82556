/*
 * retype.c
 *		Changing the type of a target's column without losing what the user has set on it.
 *
 * ALTER COLUMN ... TYPE keeps a column's comment, grants and statistics target.  But it resets the
 * collation, the storage and the compression to those of the new type.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/toast_compression.h"
#include "catalog/pg_type.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parse_coerce.h"
#include "rewrite/rewriteHandler.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/ruleutils.h"

#include "relation/relation.h"
#include "shape/exactness.h"
#include "target/retype.h"
#include "types/compatibility.h"

char *
retype_action(Oid relation, const char *column, Oid type, int32 typmod)
{
	char *action = psprintf("ALTER COLUMN %s TYPE %s", quote_identifier(column),
							format_type_with_typemod(type, typmod));
	Oid old_type;
	int32 old_typmod;
	Oid collation;

	get_atttypetypmodcoll(relation, get_attnum(relation, column), &old_type, &old_typmod,
						  &collation);
	if (collation == get_typcollation(old_type) || !type_is_collatable(type))
		return action;
	return psprintf("%s COLLATE %s", action, generate_collation_name(collation));
}

void
retype_check_no_domain(Form_pg_attribute column, Oid type, int32 typmod)
{
	if (get_typtype(column->atttypid) == TYPTYPE_DOMAIN)
		ereport(
			ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
			errmsg("column \"%s\" of target %s has outgrown its domain %s",
				   NameStr(column->attname), target_qualified_name(column->attrelid),
				   format_type_be(column->atttypid)),
			errhint("Change its type to %s or a domain over that, then call mysql_cdc.resume().",
					format_type_with_typemod(type, typmod)));
}

typedef struct Trial
{
	Form_pg_attribute column;
	Oid type;
	bool is_exact;
} Trial;

static void
try_cast(void *arg)
{
	Trial *trial = arg;
	Form_pg_attribute column = trial->column;
	TypedSql before = {quote_identifier(NameStr(column->attname)), .typmod = column->atttypmod};
	TypedSql after = {psprintf("%s::%s", before.sql, format_type_with_typemod(trial->type, -1)),
					  .typmod = -1};
	const char *test;

	before.type = getBaseTypeAndTypmod(column->atttypid, &before.typmod);
	after.type = getBaseTypeAndTypmod(trial->type, &after.typmod);

	/* A code such as "007" is not the number 7. */
	if (TypeCategory(before.type) == TYPCATEGORY_STRING && type_is_number(after.type))
		test = psprintf("%s::text = %s", after.sql, before.sql);
	else if ((test = exactness_sql(before, after)) == NULL)
		test = psprintf("%s IS NOT NULL", after.sql);
	trial->is_exact = sql_run("SELECT FROM %s WHERE %s IS NOT NULL AND (%s) IS NOT TRUE LIMIT 1",
							  target_qualified_name(column->attrelid), before.sql, test)
						  .count == 0;
}

static bool
cast_is_exact(Form_pg_attribute column, Oid type)
{
	Trial trial = {column, type};
	ErrorData *error = sql_attempt(try_cast, &trial);

	if (error != NULL && (error_is_transient(error) || error_is_conflict(error)))
		ReThrowError(error);
	return error == NULL && trial.is_exact;
}

Oid
retype_for_past(Form_pg_attribute column, Oid type, int32 typmod)
{
	int32 old_typmod = column->atttypmod;
	Oid old = getBaseTypeAndTypmod(column->atttypid, &old_typmod);

	if (cast_is_exact(column, type))
		return type;
	if (type_holds(old, -1, type, typmod))
		return old;
	if (type_holds(NUMERICOID, -1, old, old_typmod) && type_holds(NUMERICOID, -1, type, typmod))
		return NUMERICOID;
	return TEXTOID;
}

static const char *
storage_keyword(char storage)
{
	switch (storage)
	{
		case TYPSTORAGE_PLAIN:
			return "PLAIN";
		case TYPSTORAGE_EXTERNAL:
			return "EXTERNAL";
		case TYPSTORAGE_MAIN:
			return "MAIN";
		default:
			return "EXTENDED";
	}
}

static void
set_on_column(Oid relation, Form_pg_attribute column, const char *setting, const char *value)
{
	sql_run("ALTER TABLE ONLY %s ALTER COLUMN %s SET %s %s", target_qualified_name(relation),
			quote_identifier(NameStr(column->attname)), setting, value);
}

void
retype_restore_settings(Oid relation, TupleDesc old, TupleDesc new)
{
	for (int i = 0; i < old->natts; i++)
	{
		Form_pg_attribute before = TupleDescAttr(old, i);
		Form_pg_attribute after = TupleDescAttr(new, i);

		if (after->attisdropped || !TypeIsToastable(after->atttypid))
			continue;
		if (before->attstorage != after->attstorage &&
			before->attstorage != get_typstorage(before->atttypid))
			set_on_column(relation, after, "STORAGE", storage_keyword(before->attstorage));
		if (before->attcompression != after->attcompression &&
			CompressionMethodIsValid(before->attcompression))
			set_on_column(relation, after, "COMPRESSION",
						  GetCompressionMethodName(before->attcompression));
	}
}

/* NULL if the column has none of its own. */
static Node *
default_of(Oid oid, AttrNumber column)
{
	Relation relation = table_open(oid, AccessShareLock);
	Node *expression = TupleDescAttr(RelationGetDescr(relation), column - 1)->atthasdef ?
						   build_column_default(relation, column) :
						   NULL;

	table_close(relation, NoLock);
	return expression;
}

bool
retype_default_is_users(Oid relation, AttrNumber column, const char *ours)
{
	Node *expression = default_of(relation, column);
	const Const *constant;
	Oid output;
	bool is_varlena;

	if (expression == NULL || ours == NULL)
		return expression != NULL;
	expression = eval_const_expressions(NULL, expression);
	if (!IsA(expression, Const) || castNode(Const, expression)->constisnull)
		return true;
	constant = castNode(Const, expression);
	getTypeOutputInfo(constant->consttype, &output, &is_varlena);
	return strcmp(quote_literal_cstr(OidOutputFunctionCall(output, constant->constvalue)), ours) !=
		   0;
}

bool
retype_default_can_stay(Oid relation, AttrNumber column, Oid type)
{
	Oid present = exprType(strip_implicit_coercions(default_of(relation, column)));

	return can_coerce_type(1, &present, &type, COERCION_ASSIGNMENT);
}
