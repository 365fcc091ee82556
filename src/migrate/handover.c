/*
 * handover.c
 *		Gives all that a migration has made to the application's role.
 *
 * This implements the argument `owner` of cutover().  No list is kept of the objects that the other
 * files create.  Instead the cut-over ends with a DO block that finds them in pg_depend.  It starts
 * from the source's targets, and from the schemas that only this source uses.  Since the block
 * needs nothing of the extension, it also works in a dry run's script, and on a subscriber.
 *
 * The block takes only what belongs to the caller or to an owner of the targets.  It leaves alone
 * whatever is shared with other tables, because the new owner of a shared trigger function could
 * run code as anyone who writes to those tables.  The block runs as the caller, so Postgres itself
 * sees to it that no privilege is gained.  handover_check() only says beforehand what Postgres
 * would refuse.
 */
#include "postgres.h"

#include "catalog/catalog.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/builtins.h"

#include "base/compat.h"
#include "catalog/credentials.h"
#include "migrate/handover.h"

/*
 * A CTE of the targets of source $1, with their history tables and partitions.  It includes the
 * targets of tables that MySQL has dropped.
 */
#define WITH_TABLES                                                                                \
	"WITH RECURSIVE tables (id) AS (SELECT unnest(ARRAY[c.target::oid, h.target::oid])"            \
	" FROM mysql_cdc.table_config c LEFT JOIN mysql_cdc.history_targets h ON table_id = c.id"      \
	" WHERE source_id = $1 UNION SELECT inhrelid FROM pg_inherits JOIN tables ON inhparent = id) "

/* The application needs the operators and functions of these extensions on its search_path. */
#define EXTENSION_SCHEMAS                                                                          \
	"SELECT extnamespace FROM pg_extension WHERE extname IN ('citext', 'postgis')"

/* The tables and schemas from which the handover starts.  Each field is a list of names. */
typedef struct Estate
{
	List *tables;	   /* qualified and quoted */
	List *schemas;	   /* the schemas that hold those tables */
	List *path;		   /* the schemas with targets, that of the DSN's database first */
	List *own_schemas; /* the schemas that get the new owner */
} Estate;

/*
 * Nothing records which schemas we created.  A schema counts as the source's own if its owner also
 * owns a target in it, and it holds no other tables.  If it is named after MySQL's database, it may
 * also hold the user's tables, but no tables of another source.
 */
static Estate
find_estate(const SourceRecord *source)
{
	const char *database = credentials_database(source->server);
	SqlRows rows = catalog_query(
		WITH_TABLES
		", schemas AS (SELECT n.oid, nspname::text AS name, bool_or(relowner = nspowner) AS alike,"
		"  bool_or(t.naming = 'derived' AND t.target_schema IS NULL) AS derived,"
		"  bool_or(lower(t.source_database) = lower($2)) IS TRUE AS main,"
		"  bool_or(t.id IS NOT NULL) AS has_targets"
		" FROM tables JOIN pg_class c ON c.oid = id JOIN pg_namespace n ON n.oid = relnamespace"
		" LEFT JOIN mysql_cdc.table_config t ON t.target::oid = c.oid GROUP BY 1, 2)"
		"SELECT ARRAY(SELECT id::regclass::text FROM tables JOIN pg_class ON oid = id ORDER BY 1),"
		" ARRAY(SELECT name FROM schemas ORDER BY 1),"
		" ARRAY(SELECT name FROM schemas WHERE has_targets ORDER BY NOT main, name),"
		" ARRAY(SELECT name FROM schemas s WHERE name <> 'public' AND alike AND NOT EXISTS ("
		"  SELECT FROM pg_class c WHERE relnamespace = s.oid AND relkind IN ('r', 'p', 'f')"
		"  AND NOT relname::text ^@ 'mysql_cdc_' AND NOT EXISTS (SELECT FROM tables WHERE id = c.oid)"
		"  AND (derived IS NOT TRUE"
		"   OR EXISTS (SELECT FROM mysql_cdc.table_config WHERE target::oid = c.oid))) ORDER BY 1)",
		param_int(source->id), param_text(database));
	SqlRow row = sql_row(&rows, 0);
	Estate estate;

	estate.tables = sql_next_texts(&row);
	estate.schemas = sql_next_texts(&row);
	estate.path = sql_next_texts(&row);
	estate.own_schemas = sql_next_texts(&row);
	return estate;
}

/* The statements by which a superuser would give the caller and the role what they lack. */
static List *
list_missing_grants(const Cutover *cutover, Oid role)
{
	const SourceRecord *source = cutover->upstream->source;
	Estate estate = find_estate(source);
	SqlRows rows = catalog_query(
		WITH_TABLES
		"SELECT ARRAY(SELECT format('GRANT %s TO %s;', relowner::regrole, $2::regrole)"
		"  FROM tables JOIN pg_class ON oid = id WHERE NOT pg_has_role($2, relowner, 'USAGE')"
		" UNION SELECT format('GRANT CREATE ON DATABASE %I TO %s;', current_database(), $2::regrole)"
		"  WHERE $5 <> '{}' AND NOT has_database_privilege($2, current_database(), 'CREATE')"
		" UNION SELECT format('GRANT CREATE ON SCHEMA %I TO %s;', name, $3::regrole)"
		"  FROM unnest($4) name"
		"  WHERE name <> ALL ($5) AND NOT $6 AND NOT has_schema_privilege($3, name, 'CREATE')"
		" UNION SELECT format('GRANT USAGE ON SCHEMA %I TO %s;', nspname, $3::regrole)"
		"  FROM pg_namespace WHERE (nspname = ANY ($4) OR oid IN (" EXTENSION_SCHEMAS "))"
		"  AND NOT has_schema_privilege($3, oid, 'USAGE')"
		"  AND NOT has_schema_privilege($2, oid, 'USAGE WITH GRANT OPTION') ORDER BY 1)",
		param_int(source->id), param_oid(GetUserId()), param_oid(role), param_texts(estate.schemas),
		param_texts(estate.own_schemas), param_bool(superuser()));
	SqlRow row = sql_row(&rows, 0);
	List *grants = sql_next_texts(&row);
	const char *name = quote_identifier(cutover->owner);

	if (!has_privs_of_role(GetUserId(), role) || !member_can_set_role(GetUserId(), role))
		grants = lcons(psprintf("GRANT %s TO %s;", name,
								quote_identifier(GetUserNameFromId(GetUserId(), false))),
					   grants);

	/*
	 * The way back (way_back.c) will belong to the source's owner, who must keep an owner's
	 * privileges on the tables that it publishes.
	 */
	if (cutover->way_back != NULL && source->owner != GetUserId() &&
		!has_privs_of_role(source->owner, role))
		grants =
			lappend(grants, psprintf("GRANT %s TO %s;", name,
									 quote_identifier(GetUserNameFromId(source->owner, false))));
	return grants;
}

void
handover_check(const Cutover *cutover)
{
	Oid role = get_role_oid(cutover->owner, true);
	List *grants;

	if (!OidIsValid(role))
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
				errmsg("role \"%s\" does not exist", cutover->owner),
				errhint("Create it first.  A name with capitals needs double quotes, as in SQL."));
	if (IsReservedName(cutover->owner))
		ereport(ERROR, errcode(ERRCODE_RESERVED_NAME),
				errmsg("role \"%s\" is reserved, and cannot have a search_path", cutover->owner),
				errhint("Name the role that the application logs in as."));
	grants = list_missing_grants(cutover, role);
	if (grants != NIL)
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("permission denied to hand the tables of source \"%s\" to role \"%s\"",
					   cutover->upstream->source->name, cutover->owner),
				errhint("Call this as a superuser, or have one run: %s", join_texts(grants, " ")));
}

/*
 * The body of the DO block that changes the owners.  Its main query has these parts:
 *
 * - "ours" lists the objects that may get the new owner at all.
 * - "above" lists the given tables, the views in the source's own schemas, and the views on those.
 * - "mixed" lists the views that also read other relations.  They keep their owner.
 * - "parts" follows "links" from the remaining relations to their defaults and triggers, and on to
 *   the functions, types and sequences that these use.
 * - "shared" lists the parts that something else uses too.  They keep their owner as well.
 *
 * A sequence or a type that Postgres counts as part of another object gets the new owner along with
 * that object, and needs no statement.  Nested loops are disabled because the planner cannot
 * estimate these CTEs, and such a plan would take quadratic time.
 */
static const char *const owners_block =
	"BEGIN\n"
	"  SET LOCAL enable_nestloop = off;\n"
	"  SET LOCAL jit = off;\n"
	"  FOR statement IN\n"
	"    SELECT format('ALTER SCHEMA %I OWNER TO %s', name, heir) FROM unnest(own_schemas) name\n"
	"    UNION ALL\n"
	"    SELECT format('GRANT USAGE ON SCHEMA %I TO %s', nspname, heir) FROM pg_namespace\n"
	"    WHERE nspname <> ALL (own_schemas) AND NOT has_schema_privilege(heir, oid, 'USAGE')\n"
	"      AND (nspname = ANY (schemas) OR oid IN (" EXTENSION_SCHEMAS "))\n"
	"  LOOP EXECUTE statement; END LOOP;\n"
	"  FOR statement IN\n"
	"    WITH RECURSIVE given AS (\n"
	"      SELECT c.oid, relowner FROM unnest(tables) t JOIN pg_class c ON c.oid = to_regclass(t)\n"
	"    ), ours (class, id, schema) AS MATERIALIZED (\n"
	"      SELECT class, id, nspname::text FROM (\n"
	"        SELECT tableoid, oid, relowner, relnamespace FROM pg_class\n"
	"        WHERE relkind IN ('v', 'm', 'S')\n"
	"        UNION ALL SELECT tableoid, oid, proowner, pronamespace FROM pg_proc\n"
	"        UNION ALL SELECT tableoid, oid, typowner, typnamespace FROM pg_type\n"
	"        UNION ALL SELECT tableoid, oid, collowner, collnamespace FROM pg_collation\n"
	"        UNION ALL SELECT tableoid, oid, oprowner, oprnamespace FROM pg_operator\n"
	"      ) o (class, id, owner, schema) JOIN pg_namespace n ON n.oid = schema\n"
	"      WHERE nspname !~ '^(pg_|information_schema$)'\n"
	"        AND (owner IN (SELECT relowner FROM given) OR pg_get_userbyid(owner) = current_user)\n"
	"        AND ((SELECT rolsuper FROM pg_roles WHERE rolname = current_user)\n"
	"             OR has_schema_privilege(heir, n.oid, 'CREATE')\n"
	"                AND has_schema_privilege(n.oid, 'USAGE'))\n"
	"        AND NOT EXISTS (SELECT FROM pg_depend\n"
	"                        WHERE (classid, objid, deptype) = (class, id, 'e'))\n"
	"    ), views AS (\n"
	"      SELECT id, schema FROM ours JOIN pg_class c ON (c.tableoid, c.oid) = (class, id)\n"
	"      WHERE relkind <> 'S' AND schema = ANY (schemas)\n"
	"    ), reads (reader, id) AS (\n"
	"      SELECT DISTINCT ev_class, refobjid FROM views JOIN pg_rewrite r ON ev_class = id\n"
	"      JOIN pg_depend ON (classid, objid) = (r.tableoid, r.oid)\n"
	"      WHERE refclassid = 'pg_class'::regclass\n"
	"    ), above (id) AS (\n"
	"      SELECT oid FROM given UNION SELECT id FROM views WHERE schema = ANY (own_schemas)\n"
	"      UNION SELECT reader FROM reads JOIN above USING (id)\n"
	"    ), mixed (id) AS (\n"
	"      SELECT reader FROM reads LEFT JOIN above USING (id) WHERE above.id IS NULL\n"
	"      UNION SELECT reader FROM reads JOIN mixed USING (id)\n"
	"    ), relations AS (TABLE above EXCEPT TABLE mixed\n"
	"    ), links (class, id, next_class, next_id) AS MATERIALIZED (\n"
	"      SELECT refclassid, refobjid, classid, objid FROM pg_depend WHERE deptype IN ('a', 'i')\n"
	"      UNION ALL SELECT classid, objid, class, id\n"
	"      FROM pg_depend JOIN ours ON (class, id) = (refclassid, refobjid)\n"
	"      WHERE id NOT IN (SELECT id FROM views)\n"
	"    ), parts (class, id) AS (\n"
	"      SELECT 'pg_class'::regclass::oid, id FROM relations\n"
	"      UNION SELECT class, id FROM ours\n"
	"      WHERE schema = ANY (own_schemas) AND id NOT IN (SELECT id FROM views) AND NOT EXISTS (\n"
	"        SELECT FROM pg_depend WHERE (classid, objid) = (class, id) AND deptype IN ('a', 'i'))\n"
	"      UNION SELECT next_class, next_id FROM parts JOIN links USING (class, id)\n"
	"    ), shared (class, id) AS (\n"
	"      SELECT refclassid, refobjid FROM parts JOIN ours USING (class, id)\n"
	"      JOIN pg_depend ON (refclassid, refobjid) = (class, id)\n"
	"      WHERE NOT EXISTS (SELECT FROM parts WHERE (class, id) = (classid, objid))\n"
	"    )\n"
	"    SELECT format('ALTER %s %s OWNER TO %s', type, identity, heir) FROM (\n"
	"      (SELECT class, id FROM parts JOIN ours USING (class, id) WHERE NOT EXISTS (\n"
	"         SELECT FROM pg_depend WHERE (classid, objid) = (class, id) AND deptype IN ('a', 'i'))\n"
	"       EXCEPT TABLE shared)\n"
	"      UNION SELECT 'pg_class'::regclass::oid, id FROM relations\n"
	"    ) o, pg_identify_object(class, id, 0)\n"
	"    UNION ALL\n"
	"    SELECT DISTINCT format('GRANT USAGE ON SEQUENCE %s TO %s', identity, heir)\n"
	"    FROM shared, pg_identify_object(class, id, 0) WHERE type = 'sequence'\n"
	"  LOOP EXECUTE statement; END LOOP;\n"
	"END ";

char *
handover_owners_sql(const Cutover *cutover)
{
	Estate estate = find_estate(cutover->upstream->source);

	return psprintf("DO %s", dollar_quote(psprintf(
								 "\nDECLARE\n  heir regrole := %s;\n  tables text[] := %s;\n"
								 "  schemas text[] := %s;\n  own_schemas text[] := %s;\n"
								 "  statement text;\n%s",
								 quote_literal_cstr(quote_identifier(cutover->owner)),
								 text_array_sql(estate.tables), text_array_sql(estate.schemas),
								 text_array_sql(estate.own_schemas), owners_block)));
}

/* The targets' schemas go before the path that the role has had in this database. */
static const char *const path_block =
	"  former text := coalesce(\n"
	"    (SELECT substr(setting, 13) FROM pg_db_role_setting, unnest(setconfig) setting\n"
	"     WHERE setting ^@ 'search_path=' AND (setrole = 0 OR pg_get_userbyid(setrole) = current_user)\n"
	"       AND setdatabase IN (0, (SELECT oid FROM pg_database WHERE datname = current_database()))\n"
	"     ORDER BY setrole DESC, setdatabase DESC LIMIT 1), '\"$user\", public');\n"
	"BEGIN\n"
	"  schemas := schemas || ARRAY(\n"
	"    SELECT coalesce(replace(m[1], '\"\"', '\"'), lower(m[2]))\n"
	"    FROM regexp_matches(former, '\"((?:[^\"]|\"\")*)\"|([^,\\s]+)', 'g') m\n"
	"  ) || ARRAY(SELECT nspname::text FROM pg_namespace WHERE oid IN (" EXTENSION_SCHEMAS "));\n"
	"  EXECUTE format('ALTER ROLE CURRENT_USER IN DATABASE %I SET search_path = %s',\n"
	"    current_database(),\n"
	"    (SELECT string_agg(quote_literal(name), ', ' ORDER BY place)\n"
	"     FROM unnest(schemas) WITH ORDINALITY s (name, place)\n"
	"     WHERE name <> '' AND place = array_position(schemas, name)));\n"
	"END ";

char *
handover_path_sql(const Cutover *cutover)
{
	List *schemas = find_estate(cutover->upstream->source).path;

	return psprintf("DO %s", dollar_quote(psprintf("\nDECLARE\n  schemas text[] := %s;\n%s",
												   text_array_sql(schemas), path_block)));
}
