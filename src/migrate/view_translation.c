/*
 * view_translation.c
 *		Reads MySQL's views, and makes a CREATE VIEW of each.
 *
 * A view may read other views, so translate_view() recurses into those first, and the views are
 * listed in an order in which they can be created.  A view that cannot be translated raises no
 * error, but gets a `problem`, as does every view that reads it.
 *
 * A view has no options of its own.  It takes its schema, owner, time zone and the case of its
 * names from its "anchor", which is a replicated table of its database.
 */
#include "postgres.h"

#include "catalog/pg_class.h"
#include "common/hashfn.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "migrate/gate.h"
#include "migrate/view.h"
#include "migrate/views.h"
#include "migrate/zone.h"
#include "relation/names.h"

/* All the views of a source, while they are being translated. */
typedef struct Catalogue
{
	Migration *plan;
	Dialect dialect; /* the settings that are the same for all views */
	List *views;
	List *translated;
} Catalogue;

typedef struct ViewTranslation
{
	Translation translation; /* must be first, since find_table() casts a pointer to it */
	Catalogue *catalogue;
	PlannedView *view;
	bool reads_adopted;
	bool reads_secured; /* it reads a table with row security */
} ViewTranslation;

static void translate_view(Catalogue *catalogue, PlannedView *view);

/* MySQL 5.7 cannot open some views without a default database, even one that they do not use. */
Connection *
view_open_connection(const Upstream *upstream)
{
	Connection *connection = upstream_open_connection(upstream);

	connection_query(connection, "USE information_schema");
	return connection;
}

static List *
read_views(Upstream *upstream, const char *database)
{
	QueryResult *names =
		connection_query(upstream->connection,
						 psprintf("SELECT table_name, is_updatable FROM information_schema.views"
								  " WHERE table_schema = %s ORDER BY 1",
								  quote_mysql_string(database)));
	Connection *connection;
	List *views = NIL;

	if (names->row_count == 0)
		return NIL;
	connection = view_open_connection(upstream);
	for (int i = 0; i < names->row_count; i++)
	{
		PlannedView *view = palloc0(sizeof(PlannedView));
		QueryResult *shown;

		view->database = database;
		view->name = result_value(names, i, 0);
		view->is_updatable = strcmp(result_value(names, i, 1), "YES") == 0;
		shown = connection_try_query(
			connection, psprintf("SHOW CREATE VIEW %s", quote_mysql_table(database, view->name)));
		if (shown != NULL)
		{
			view->definition = shown_text(result_value(shown, 0, 1));
			view->client_charset = result_value(shown, 0, 2);
			view->collation = result_value(shown, 0, 3);
		}
		views = lappend(views, view);
	}
	connection_close(connection);
	return views;
}

static Dialect
read_dialect(const Upstream *upstream)
{
	Flavor flavor = upstream->server->flavor;
	QueryResult *settings = connection_query(
		upstream->connection,
		"SELECT @@global.div_precision_increment, COLLATION(CONVERT('' USING utf8mb4))");

	return (Dialect){PURPOSE_VIEW,
					 .division_digits = pg_strtoint32(result_value(settings, 0, 0)),
					 .default_collation = result_value(settings, 0, 1),
					 .rounds_to_compare = flavor_has(flavor, TRAIT_ROUNDS_TO_COMPARE),
					 .rounds_quotients = flavor_has(flavor, TRAIT_ROUNDS_QUOTIENTS),
					 .round_adds_digits = !flavor_has(flavor, TRAIT_ROUND_ADDS_NO_DIGITS),
					 .sorts_groups = !flavor_has(flavor, TRAIT_UNSORTED_GROUPS)};
}

static const PlannedColumn *
find_caseless_column(const Migration *plan)
{
	ListCell *cell;

	foreach(cell, plan->tables)
	{
		const PlannedTable *table = lfirst(cell);

		for (int i = 0; i < table->definition->column_count; i++)
			if (table->columns[i].comparison != NULL)
				return &table->columns[i];
	}
	return NULL;
}

static void
add_to_basis(PlannedView *view, const char *text)
{
	view->basis =
		hash_bytes_extended((const unsigned char *) text, (int) strlen(text), view->basis);
}

static const Rowset *
read_table(ViewTranslation *work, const PlannedTable *table)
{
	work->reads_adopted |= table->adopted;
	work->reads_secured |= catalog_query("SELECT FROM pg_class WHERE oid = $1 AND relrowsecurity",
										 param_oid(table->record->target))
							   .count > 0;
	add_to_basis(work->view, table->signature);
	return rowset_of_table(table);
}

static const Rowset *
read_view(ViewTranslation *work, PlannedView *input)
{
	PlannedView *view = work->view;

	translate_view(work->catalogue, input);
	if (input->rows == NULL || input->problem != NULL)
		translation_refuse(&work->translation, "",
						   psprintf("it reads the view %s, which is not created", input->name));
	work->reads_adopted |= input->anchor != NULL && input->anchor->adopted;
	view->inputs =
		list_append_unique_ptr(list_concat_unique_ptr(view->inputs, input->inputs), input);
	add_to_basis(view, psprintf(UINT64_FORMAT, input->basis));
	return input->rows;
}

static const PlannedTable *
find_planned_table(const Migration *plan, const char *database, const char *name)
{
	const Upstream *upstream = plan->upstream;

	return plan_find_table(plan, table_find(upstream->source->id,
											upstream_normal_name(upstream, database),
											upstream_normal_name(upstream, name)));
}

static const Rowset *
find_table(Translation *translation, const char *database, const char *name)
{
	ViewTranslation *work = (ViewTranslation *) translation;
	const Migration *plan = work->catalogue->plan;
	const PlannedTable *table;
	ListCell *cell;

	database = upstream_normal_name(plan->upstream, database ? database : work->view->database);
	table = find_planned_table(plan, database, name);
	if (table != NULL)
		return read_table(work, table);
	foreach(cell, work->catalogue->views)
	{
		PlannedView *view = lfirst(cell);

		if (strcmp(view->database, database) == 0 &&
			strcmp(upstream_normal_name(plan->upstream, view->name),
				   upstream_normal_name(plan->upstream, name)) == 0)
			return read_view(work, view);
	}
	translation_refuse(translation, "",
					   psprintf("it reads %s.%s, which has no mirror of its own", database, name));
	return NULL;
}

/* Returns the first replicated table of the view's own database that the view names, or NULL. */
static const PlannedTable *
find_named_anchor(const Migration *plan, const PlannedView *view, const Syntax *node)
{
	const PlannedTable *table = NULL;

	if (node->kind == SYNTAX_TABLE && node->count > 0 &&
		strcmp(upstream_normal_name(plan->upstream, node->items[0]->text), view->database) == 0)
		return find_planned_table(plan, view->database, node->text);
	for (int i = 0; table == NULL && i < node->clause_count + node->count; i++)
		table = find_named_anchor(plan, view,
								  i < node->clause_count ? node->clauses[i] :
														   node->items[i - node->clause_count]);
	return table;
}

static const PlannedTable *
find_anchor(const Migration *plan, const PlannedView *view, const Syntax *query)
{
	const PlannedTable *anchor = find_named_anchor(plan, view, query);
	ListCell *cell;

	foreach(cell, anchor ? NIL : plan->tables)
	{
		if (strcmp(((PlannedTable *) lfirst(cell))->record->database, view->database) == 0)
			return lfirst(cell);
	}
	return anchor;
}

static char *
target_name(const PlannedView *view)
{
	TableRecord namesake = *view->anchor->record;

	namesake.name = view->name;
	return names_table(&namesake);
}

static bool
name_is_planned(const Catalogue *catalogue, const PlannedView *view)
{
	ListCell *cell;

	foreach(cell, catalogue->translated)
	{
		const PlannedView *other = lfirst(cell);

		if (other->rows != NULL && strcmp(other->rows->sql, view->rows->sql) == 0)
			return true;
	}
	return false;
}

/* Sets the view's `problem` if it must not be created, however well it translates. */
static void
find_obstacle(const ViewTranslation *work)
{
	PlannedView *view = work->view;
	Oid existing =
		get_relname_relid(target_name(view), get_rel_namespace(view->anchor->record->target));
	char kind = OidIsValid(existing) ? get_rel_relkind(existing) : '\0';

	if (find_planned_table(work->catalogue->plan, view->database, view->name) != NULL)
	{
		view->problem = "it is replicated as a table";
		view->is_unwanted = true;
	}
	else if (kind == RELKIND_VIEW || kind == RELKIND_MATVIEW)
	{
		view->problem = "Postgres has a view of that name, which is left as it is";
		view->is_unwanted = true;
	}
	else if (work->reads_adopted || view->anchor->adopted)
		view->problem = "it belongs to the application's own schema, which gets nothing added";
	else if (OidIsValid(existing) || name_is_planned(work->catalogue, view))
		view->problem = psprintf("the name %s is taken", view->rows->sql);
}

/*
 * Returns the CREATE VIEW statement.  A view is normally read with its owner's rights, which would
 * let its readers past row security policies.  So a view on such a table gets security_invoker.
 */
static char *
make_statement(const ViewTranslation *work, const Syntax *query, const char *body)
{
	const Syntax *check = syntax_clause(query, "check");
	const Rowset *rows = work->view->rows;
	List *names = NIL;

	for (int i = 0; syntax_clause(query, "columns") != NULL && i < rows->count; i++)
		names = lappend(names, pstrdup(rows->fields[i].sql_name));
	return psprintf(
		"CREATE VIEW %s%s%s AS %s%s", rows->sql,
		names ? psprintf(" (%s)", join_texts(names, ", ")) : "",
		work->reads_secured || syntax_clause(query, "invoker") ? " WITH (security_invoker)" : "",
		body,
		check == NULL									   ? "" :
		pg_strcasecmp(check->items[0]->text, "local") == 0 ? " WITH LOCAL CHECK OPTION" :
															 " WITH CHECK OPTION");
}

static void
translate_definition(Catalogue *catalogue, PlannedView *view, const Syntax *query)
{
	Migration *plan = catalogue->plan;
	ViewTranslation work = {{catalogue->dialect, .find_table = find_table}, catalogue, view};
	Translation *translation = &work.translation;
	Rowset *rows;
	const char *body;

	translation->options = &view->anchor->record->options;
	translation->folds_names = plan->upstream->server->lower_case_table_names != 0;
	translation->dialect.zone = zone_sql(plan, view->anchor);
	translation->dialect.anchor = view->anchor;
	translation->dialect.collation = view->collation;
	translation->dialect.keeps_literals =
		strncmp(view->client_charset, "utf8", strlen("utf8")) == 0;
	rows = translate_query(translation, query, true);
	rowset_rename(rows, syntax_clause(query, "columns"));
	rowset_name_fields(translation, rows);
	body = rows->sql;
	rows->sql = quote_qualified_identifier(view->anchor->schema, target_name(view));

	view->rows = rows;
	view->sql = make_statement(&work, query, body);
	view->requirements = translation->dialect.requirements;
	view->problem = translation->problem;
	add_to_basis(view, view->definition);
	add_to_basis(view, view->sql);
	find_obstacle(&work);
}

static void
translate_view(Catalogue *catalogue, PlannedView *view)
{
	const Syntax *query = NULL;
	const char *problem;

	check_stack_depth();
	if (view->is_begun)
		return;
	view->is_begun = true;
	if (view->definition == NULL)
		view->problem = "its definition is not visible to the account";
	else if ((query = syntax_of_view(view->definition, &problem)) == NULL)
		view->problem = psprintf("we cannot read its definition: %s", problem);
	else if ((view->anchor = find_anchor(catalogue->plan, view, query)) == NULL)
		view->problem = "no table of its database has a mirror, so it has no schema";
	else
		translate_definition(catalogue, view, query);
	if (finding_is_left_out(catalogue->plan,
							&(Finding){.database = view->database, .name = view->name}))
	{
		view->problem = "it is left out";
		view->is_unwanted = true;
	}
	catalogue->translated = lappend(catalogue->translated, view);
}

List *
views_translate(Migration *plan)
{
	Catalogue catalogue = {plan};
	RoleScope scope;
	ListCell *cell;

	foreach(cell, gate_databases(plan))
		catalogue.views = list_concat(catalogue.views, read_views(plan->upstream, lfirst(cell)));
	if (catalogue.views == NIL)
		return NIL;
	catalogue.dialect = read_dialect(plan->upstream);
	catalogue.dialect.model = find_caseless_column(plan);

	/* The SQL must not vary with the caller's settings, or a verdict would not be found again. */
	role_scope_enter(&scope, GetUserId());
	foreach(cell, catalogue.views)
		translate_view(&catalogue, lfirst(cell));
	role_scope_leave(&scope);
	return catalogue.translated;
}

static List *
add_step(List *steps, Oid role, const char *sql)
{
	ListCell *cell;

	foreach(cell, steps)
	{
		if (strcmp(((Step *) lfirst(cell))->sql, sql) == 0)
			return steps;
	}
	return lappend(steps, plan_make_step(role, sql));
}

List *
view_add_steps(List *steps, const PlannedView *view)
{
	ListCell *cell;

	foreach(cell, view->requirements)
		steps = add_step(steps, InvalidOid, lfirst(cell));
	return lappend(steps, plan_make_step(view->anchor->owner, view->sql));
}
