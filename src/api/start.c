/*
 * start.c
 *		Streaming into a new target without copying it first.
 *
 * The table is given a position of its own, and catches up from there.
 */
#include "postgres.h"

#include "api/start.h"
#include "catalog/generation.h"
#include "shape/rules.h"
#include "source/enrol.h"
#include "source/locate.h"

#define START_HINT                                                                                 \
	"Give a file and an offset between transactions, as in 'binlog.000012:4', or a GTID set."

/* What SHOW BINLOG EVENTS fails with in the middle of an event. */
#define MYSQL_ERROR_BAD_OFFSET 1220

/* The columns of SHOW BINLOG EVENTS. */
#define EVENT_OFFSET_COLUMN 1
#define EVENT_TYPE_COLUMN 2

static bool
is_between_transactions(Upstream *upstream, const char *file, LogPoint point)
{
	static const char *const starts =
		" Gtid Gtid_tagged_log Anonymous_Gtid Format_desc Rotate Stop"
		" Previous_gtids Gtid_list Binlog_checkpoint Start_encryption ";
	int64 rest = server_bytes_after(upstream->connection, file, point.offset);
	QueryResult *events;

	if (rest <= 0)
		return rest == 0;
	events = connection_try_query(
		upstream->connection, psprintf("SHOW BINLOG EVENTS IN %s FROM " UINT64_FORMAT " LIMIT 1",
									   quote_mysql_string(file), point.offset));
	if (events == NULL && connection_error_number(upstream->connection) != MYSQL_ERROR_BAD_OFFSET)
		connection_raise(upstream->connection);
	return events != NULL && events->row_count > 0 &&
		   strtou64(result_value(events, 0, EVENT_OFFSET_COLUMN), NULL, 10) == point.offset &&
		   strstr(starts, psprintf(" %s ", result_value(events, 0, EVENT_TYPE_COLUMN))) != NULL;
}

/*
 * Finds the position that start_at names.  A text with a dot is "file:offset", and any other text
 * is a GTID set.
 */
static SourcePosition
locate(Upstream *upstream, const char *place)
{
	SourcePosition position = {0};
	const char *colon = strrchr(place, ':');

	if (strchr(place, '.') == NULL)
	{
		GtidSet *applied = gtid_set_parse(place);

		if (!upstream->server->has_gtids ||
			!gtid_set_contains_all(server_logged_gtids(upstream->connection), applied))
			ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					errmsg("MySQL has not logged the transactions \"%s\"", place),
					errhint(START_HINT));
		position.point = locate_after(upstream, applied).point;
		position.gtids = flavor_has(upstream->server->flavor, TRAIT_DOMAIN_GTIDS) ? NULL : applied;
		return position;
	}
	if (colon != NULL && colon[1] != '\0' && colon[1 + strspn(colon + 1, "0123456789")] == '\0')
	{
		char *file = pnstrdup(place, colon - place);

		position.point = point_in_file(file, strtou64(colon + 1, NULL, 10));
		if (position.point.offset >= LOG_FIRST_OFFSET &&
			is_between_transactions(upstream, file, position.point))
			return position;
	}
	ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("no transaction starts at \"%s\" in the binary log", place),
			errhint(START_HINT));
}

/*
 * Rows from the past are decoded by today's definition.  The log would not show if a hidden column
 * had since traded places with another column of the same kind.
 */
static void
check_hiding(const TableRecord *table, const SchemaTable *definition)
{
	const SchemaColumn *end = definition->columns + definition->column_count;

	for (const SchemaColumn *hidden = definition->columns; hidden < end; hidden++)
	{
		if (!rules_hide_column(&table->options, hidden->name))
			continue;
		for (const SchemaColumn *other = definition->columns; other < end; other++)
			if (other->kind == hidden->kind && !rules_hide_column(&table->options, other->name))
				ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
						errmsg("MySQL table %s cannot start in the past", table_label(table)),
						errdetail("Hidden column \"%s\" may have been in the place of \"%s\" then.",
								  hidden->name, other->name),
						errhint("Leave start_at out, or hide both columns."));
	}
}

/*
 * Makes the stream worker discard its present batch if that has changes to the new table's parents.
 * The batch was begun without the new table, so it would not apply the parents' cascades to it.
 */
static void
void_batches_of_parents(Upstream *upstream, const SchemaTable *definition)
{
	for (int i = 0; !upstream->server->logs_cascades && i < definition->foreign_key_count; i++)
	{
		const SchemaForeignKey *key = &definition->foreign_keys[i];

		if (foreign_key_cascades(key))
			generation_advance_for_table(
				upstream->source, table_find(upstream->source->id,
											 upstream_normal_name(upstream, key->parent_database),
											 upstream_normal_name(upstream, key->parent_name)));
	}
}

void
start_without_copy(Upstream *upstream, TableRecord *table)
{
	const SchemaTable *definition = table->definition;
	SourcePosition position = {.point = table->added_at};

	if (!point_is_valid(table->added_at))
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("source \"%s\" has no place in a binary log to stream from",
					   upstream->source->name));
	if (table->options.start_at != NULL)
	{
		const SchemaForeignKey *cascade = first_cascade(definition);

		if (cascade != NULL && !upstream->server->logs_cascades)
			ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
					errmsg("MySQL table %s cannot start in the past", table_label(table)),
					errdetail("MySQL did not log what its foreign key \"%s\" did to it.",
							  cascade->name));
		check_hiding(table, definition);
		position = locate(upstream, table->options.start_at);
	}
	void_batches_of_parents(upstream, definition);
	enrol_start_empty(upstream, table);
	table_start_empty(table, position.point, position.gtids);
}
