/*
 * caseless.c
 *		Making a target's text columns compare as MySQL's do, and undoing that.
 *
 * relation/comparison.c says which columns become citext, and which get a collation.  All that is
 * created for them is plain SQL, which outlives this extension.  It goes into the schema "public"
 * if possible, since citext's operators are found only through the search_path, and two targets in
 * different schemas can be joined only if they have one and the same collation.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/namespace.h"
#include "catalog/pg_collation.h"
#include "catalog/pg_extension.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "catalog/poll.h"
#include "relation/relation.h"
#include "target/alter.h"
#include "target/caseless.h"
#include "target/dependents.h"
#include "target/provisional.h"

static bool
has_schema_privilege(Oid role, Oid schema, const char *privilege)
{
	return catalog_query("SELECT WHERE has_schema_privilege($1, $2, $3)", param_oid(role),
						 param_oid(schema), param_text(privilege))
			   .count > 0;
}

static bool
can_be_shared(Oid schema, Oid owner)
{
	return has_schema_privilege(GetUserId(), schema, "CREATE") &&
		   has_schema_privilege(owner, schema, "USAGE");
}

static char *
name_in(Oid schema, const char *name)
{
	return quote_qualified_identifier(get_namespace_name(schema), name);
}

static Provision
provide_collation(const Comparison *comparison, Oid schema, Oid owner)
{
	Oid public = get_namespace_oid("public", true);
	SqlRows rows = catalog_query(
		"SELECT collnamespace FROM pg_collation WHERE collname::text = $1 AND collnamespace IN ($2, $3)"
		" AND has_schema_privilege($4, collnamespace, 'USAGE') ORDER BY oid LIMIT 1",
		param_text(comparison->collation), param_oid(public), param_oid(schema), param_oid(owner));
	SqlRow row = sql_row(&rows, 0);
	const char *name;

	if (rows.count > 0)
		return (Provision){name_in(sql_next_oid(&row), comparison->collation)};
	name = name_in(can_be_shared(public, owner) ? public : schema, comparison->collation);
	return (Provision){
		name, list_make1(psprintf("CREATE COLLATION IF NOT EXISTS %s"
								  " (provider = icu, locale = '%s', deterministic = false)",
								  name, comparison->locale))};
}

/*
 * Drivers such as JDBC bind a string as varchar or text.  Postgres would then cast the citext
 * column to text, and compare with regard to case.  These operators cast the other operand instead.
 * The planner inlines their functions, so indexes and hash joins are used.
 */
static List *
mixed_operators_sql(Oid schema, Oid home)
{
	static const char *const operators[][2] = {{"eq", "="},	 {"ne", "<>"}, {"lt", "<"},
											   {"le", "<="}, {"gt", ">"},  {"ge", ">="}};
	const char *citext = name_in(home, "citext");
	const char *types[] = {citext, "text"};
	List *statements = NIL;

	for (size_t i = 0; i < lengthof(operators); i++)
		for (int left = 0; left < 2; left++)
		{
			const char *function = name_in(schema, psprintf("citext_mixed_%s", operators[i][0]));
			const char *symbol = operators[i][1];

			statements = lappend(
				statements,
				psprintf("CREATE FUNCTION %s(%s, %s) RETURNS boolean IMMUTABLE STRICT PARALLEL SAFE"
						 " RETURN $1::%s OPERATOR(%s.%s) $2::%s",
						 function, types[left], types[1 - left], citext,
						 quote_identifier(get_namespace_name(home)), symbol, citext));
			statements = lappend(
				statements,
				psprintf("CREATE OPERATOR %s.%s (FUNCTION = %s, LEFTARG = %s, RIGHTARG = %s)",
						 quote_identifier(get_namespace_name(schema)), symbol, function,
						 types[left], types[1 - left]));
		}
	return statements;
}

/* citext is a trusted extension, so it takes no superuser. */
static Provision
install_citext(Oid schema, Oid owner)
{
	Oid public = get_namespace_oid("public", true);
	Oid home = has_schema_privilege(owner, public, "USAGE") ? public : schema;
	SqlRows rows = catalog_query("SELECT has_database_privilege($1, current_database(), 'CREATE')"
								 " FROM pg_available_extensions() WHERE name = 'citext'",
								 param_oid(GetUserId()));
	SqlRow row = sql_row(&rows, 0);

	if (rows.count == 0)
		return (Provision){.obstacle = "Install the extension citext, from Postgres's contrib."};
	if (!sql_next_bool(&row))
		return (Provision){.obstacle = "Have the database's owner run CREATE EXTENSION citext."};
	return (Provision){
		name_in(home, "citext"),
		lcons(psprintf("CREATE EXTENSION IF NOT EXISTS citext SCHEMA %s",
					   quote_identifier(get_namespace_name(home))),
			  mixed_operators_sql(can_be_shared(home, owner) ? home : schema, home))};
}

/*
 * If citext is installed already, our operators go into the target's schema, so that nothing
 * changes for citext's other users.
 */
static Provision
provide_citext(Oid schema, Oid owner)
{
	SqlRows rows = catalog_query(
		"SELECT extnamespace, EXISTS (SELECT FROM pg_operator WHERE oprname = '=' AND oprleft = t.oid"
		"  AND oprright = 'text'::regtype AND oprnamespace IN (extnamespace, $1))"
		" FROM pg_extension JOIN pg_type t ON typname = extname AND typnamespace = extnamespace"
		" WHERE extname = 'citext'",
		param_oid(schema));
	SqlRow row = sql_row(&rows, 0);
	Oid home;

	if (rows.count == 0)
		return install_citext(schema, owner);
	home = sql_next_oid(&row);
	if (!has_schema_privilege(owner, home, "USAGE"))
		return (Provision){.obstacle = "Grant the target's owner USAGE on the schema of citext."};
	return (Provision){name_in(home, "citext"),
					   sql_next_bool(&row) ? NIL : mixed_operators_sql(schema, home)};
}

Provision
caseless_provision(const Comparison *comparison, Oid schema, Oid owner)
{
	return comparison->collation ? provide_collation(comparison, schema, owner) :
								   provide_citext(schema, owner);
}

/* Returns the name of the type or collation. */
static const char *
provide_now(const TableRecord *table, const Comparison *comparison)
{
	Oid schema = get_rel_namespace(table->target);
	Provision provision = caseless_provision(comparison, schema, GetUserId());
	ListCell *cell;

	/* Another worker may be creating the same objects. */
	if (provision.statements != NIL)
	{
		LockDatabaseObject(ExtensionRelationId, InvalidOid, 0, ExclusiveLock);
		provision = caseless_provision(comparison, schema, GetUserId());
	}
	if (provision.obstacle != NULL)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("the target of MySQL table %s needs type citext to compare as MySQL does",
					   table_label(table)),
				errhint("%s", provision.obstacle));
	foreach(cell, provision.statements)
		sql_run("%s", (char *) lfirst(cell));
	return provision.name;
}

bool
caseless_is_overruled(const FormData_pg_attribute *attribute, const ValueCodec *codec)
{
	return comparison_held(attribute) == NULL &&
		   (attribute->attcollation != DEFAULT_COLLATION_OID ||
			(attribute->atttypid != TEXTOID && attribute->atttypid != codec->type));
}

char *
caseless_action(const FormData_pg_attribute *attribute, const ValueCodec *codec,
				const Comparison *wanted, const char *name)
{
	const char *type = type_is_citext(attribute->atttypid) ?
						   format_type_with_typemod(codec->type, codec->typmod) :
						   format_type_with_typemod(attribute->atttypid, attribute->atttypmod);

	if (wanted != NULL)
		type = wanted->collation ? psprintf("%s COLLATE %s", type, name) : name;
	return psprintf("ALTER COLUMN %s TYPE %s", quote_identifier(NameStr(attribute->attname)), type);
}

void
caseless_fit(const Mapping *mapping)
{
	const TableRecord *table = mapping->table;
	StringInfoData actions;

	if (table->options.compare_as == COMPARE_AS_UNSAID || table->naming == NAMING_ADOPTED)
		return;
	initStringInfo(&actions);
	for (int i = 0; i < mapping->codec.column_count; i++)
	{
		const ValueCodec *codec = &mapping->codec.columns[i];
		HeapTuple tuple =
			SearchSysCacheCopyAttName(table->target, list_nth(table->target_columns, i));
		Form_pg_attribute attribute = tuple ? (Form_pg_attribute) GETSTRUCT(tuple) : NULL;
		const Comparison *wanted =
			comparison_wanted(table, &table->options, &mapping->definition->columns[i]);

		/* The option "types" may have asked for citext. */
		if (attribute == NULL || comparison_held(attribute) == wanted ||
			caseless_is_overruled(attribute, codec) || type_is_citext(codec->type))
			continue;
		appendStringInfo(
			&actions, "%s%s", actions.len > 0 ? ", " : "",
			caseless_action(attribute, codec, wanted, wanted ? provide_now(table, wanted) : NULL));
	}
	if (actions.len == 0)
		return;
	provisional_drop_all(table);
	dependents_alter_table(table, actions.data);
}

bool
caseless_fit_later(TableRecord *table, LogPoint main)
{
	const TableLife *life = &table->life;

	if (source_is_polled(table->source_id) || life->task != TASK_NONE || life->failed ||
		life->redefine != REDEFINE_NOTHING ||
		(life->slow_work != SLOW_NONE && life->slow_work != SLOW_INDEXES))
		return false;
	if (!table_is_retired(life))
	{
		table_hand_over(table, main, SLOW_SETTLING, 0);
		return true;
	}

	/*
	 * A table that has left the log is fitted right here, since no worker writes to it or would
	 * find the work.
	 */
	target_settle(table);
	table_save(table);
	return true;
}
