/*
 * zone.c
 *		The time zone in which MySQL reads its clock.
 *
 * Most servers have the zone SYSTEM, for which they tell only an abbreviation such as "CST", and
 * several zones share that.  But MySQL can convert any time to its zone.  So we ask for the zone's
 * offset in each week of the coming year, and look for a Postgres zone that has the same offsets.
 */
#include "postgres.h"

#include "pgtime.h"
#include "utils/builtins.h"
#include "utils/timestamp.h"

#include "migrate/zone.h"

#define SAMPLED_WEEKS 53
#define SECS_PER_WEEK (7 * SECS_PER_DAY)

/* Postgres would read '+05:30' as west of Greenwich, unless it is written as an interval. */
static const char *
zone_operand(const char *zone)
{
	return psprintf("%s%s", zone[0] == '+' || zone[0] == '-' ? "INTERVAL " : "",
					quote_literal_cstr(zone));
}

/* Returns the offsets of MySQL's zone, in seconds east of UTC, for each week from `start` on. */
static List *
sample_offsets(Connection *connection, int64 start)
{
	List *samples = NIL;
	List *offsets = NIL;
	QueryResult *result;

	for (int64 week = 0; week < SAMPLED_WEEKS; week++)
		samples = lappend(samples, psprintf("TIMESTAMPDIFF(SECOND, %1$s,"
											" CONVERT_TZ(%1$s, '+00:00', @@global.time_zone))",
											psprintf("FROM_UNIXTIME(" INT64_FORMAT ")",
													 start + week * SECS_PER_WEEK)));
	result = connection_query(connection, psprintf("SELECT %s", join_texts(samples, ", ")));
	for (int week = 0; week < SAMPLED_WEEKS; week++)
		offsets = lappend_int(offsets, pg_strtoint32(result_value(result, 0, week)));
	return offsets;
}

/*
 * Returns a Postgres zone that has these offsets, or NULL.  If several fit, we prefer log_timezone,
 * since the two servers are likely to be in the same zone.
 */
static const char *
find_zone_with(List *offsets, int64 start)
{
	SqlRows rows = catalog_query(
		"SELECT name FROM pg_timezone_names WHERE name ~ '^[A-Z].*/' AND NOT EXISTS ("
		"  SELECT FROM unnest($1) WITH ORDINALITY s (east, week),"
		"   to_timestamp($2 + (week - 1) * $3) t"
		"  WHERE extract(epoch FROM (t AT TIME ZONE name) - (t AT TIME ZONE 'UTC')) <> east)"
		" ORDER BY name <> current_setting('log_timezone'), name LIMIT 1",
		param_ints(offsets), param_int64(start), param_int(SECS_PER_WEEK));
	SqlRow row = sql_row(&rows, 0);

	return rows.count > 0 ? sql_next_text(&row) : NULL;
}

static const char *
find_server_zone(Migration *plan)
{
	Connection *connection = plan->upstream->connection;
	const char *name = connection_query_value(connection, "SELECT @@global.time_zone");
	int64 start = timestamptz_to_time_t(GetCurrentTimestamp());
	List *offsets;
	int minutes;
	const char *present;

	if (strchr(name, '/') != NULL && pg_tzset(name) != NULL)
		return name;
	offsets = sample_offsets(connection, start);
	minutes = abs(linitial_int(offsets)) / SECS_PER_MINUTE;
	present = psprintf("%c%02d:%02d", linitial_int(offsets) < 0 ? '-' : '+',
					   minutes / MINS_PER_HOUR, minutes % MINS_PER_HOUR);
	if (list_length(list_concat_unique_int(NIL, offsets)) == 1)
		return minutes == 0 ? "UTC" : present;
	name = find_zone_with(offsets, start);
	if (name != NULL)
		return name;
	finding_record(plan, (Finding){SEVERITY_CHANGES, "default", .name = "time_zone",
								   .advice = psprintf(
									   "Postgres knows no time zone like MySQL's, so local times "
									   "stay at %s all year.  Name the zone with "
									   "mysql_cdc.alter_table(..., time_zone => ...).",
									   present)});
	return present;
}

const char *
zone_sql(Migration *plan, const PlannedTable *table)
{
	if (table != NULL && table->record->options.time_zone != NULL)
		return zone_operand(table->record->options.time_zone);
	if (plan->time_zone == NULL)
		plan->time_zone = find_server_zone(plan);
	return zone_operand(plan->time_zone);
}
