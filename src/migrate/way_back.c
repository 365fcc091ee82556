/*
 * way_back.c
 *		Turning a source's targets into the tables of a destination of the same name.
 *
 * The "way back" sends the application's writes to MySQL after the cut-over, so that the user can
 * return to MySQL.  It is an ordinary destination: a MySQL server to which a worker sends the
 * changes of published tables, which it gets by logical decoding.
 *
 * The replication slot is created before the cut-over locks the targets, and the tables are
 * published while it holds those locks.  So no write can slip in between, and the application's
 * very first write is sent to MySQL.  Both sides are equal at that moment, so nothing need be
 * copied.
 *
 * Beforehand we make the checks for publishing each table by itself, and turn any error into a
 * finding.  So the cut-over can list all obstacles in one error.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/snapmgr.h"

#include "catalog/totals.h"
#include "destination/account.h"
#include "destination/destination.h"
#include "migrate/round_trip.h"
#include "migrate/run.h"
#include "migrate/way_back.h"
#include "report/progress.h"

struct WayBack
{
	const Dsn *dsn;
	const SourceRecord *source;
	Upstream *server;
	List *publishings;
	const char *slot;
};

/* What is found out about the way back of one table. */
typedef struct Inspection
{
	const WayBack *way_back; /* or NULL */
	Migration *plan;
	const TableRecord *table;
	Publishing *publishing;
	const Outbound *outbound;
	List *findings; /* only their names and advice are set */
} Inspection;

WayBack *
way_back_check(const Dsn *dsn, const SourceRecord *source)
{
	WayBack *way_back = palloc(sizeof(WayBack));

	*way_back = (WayBack){dsn, source, destination_check(dsn, source->owner)};
	return way_back;
}

static void
object(Inspection *inspection, const char *name, const char *advice)
{
	Finding *finding = palloc0(sizeof(Finding));

	finding->name = name;
	finding->advice = advice;
	inspection->findings = lappend(inspection->findings, finding);
}

/*
 * Runs `work`, and returns whether it succeeded.  An error becomes a finding, unless it is
 * transient or a cancel.
 */
static bool
attempt(Inspection *inspection, void (*work)(void *arg))
{
	ErrorData *error = sql_attempt(work, inspection);

	if (error == NULL)
		return true;
	if (error_is_transient(error) || error->sqlerrcode == ERRCODE_QUERY_CANCELED)
		ReThrowError(error);
	object(inspection, inspection->table->name,
		   psprintf("%s.%s%s%s%s", error->message, error->detail ? "  " : "",
					error->detail ? error->detail : "", error->hint ? "  " : "",
					error->hint ? error->hint : ""));
	return false;
}

static void
try_outbound(void *arg)
{
	Inspection *inspection = arg;
	const WayBack *way_back = inspection->way_back;

	inspection->outbound = destination_try_table(
		way_back ? way_back->server : inspection->plan->upstream,
		way_back ? way_back->source->owner : GetUserId(), inspection->publishing);
}

static void
try_account(void *arg)
{
	const Inspection *inspection = arg;

	account_check_tables(inspection->way_back->server, list_make1(inspection->table->definition));
}

static void
try_round_trip(void *arg)
{
	Inspection *inspection = arg;
	RoleScope scope;

	/* Transforms need a snapshot, and a procedure has none after a commit. */
	PushActiveSnapshot(GetTransactionSnapshot());
	role_scope_enter(&scope, GetUserId());
	inspection->findings =
		list_concat(inspection->findings,
					round_trip_prove(inspection->plan, inspection->table, inspection->outbound));
	role_scope_leave(&scope);
	PopActiveSnapshot();
}

/* Objects to a reverse transform of an excluded column, which would be silently ignored. */
static void
check_reverse_transforms(Inspection *inspection)
{
	const TableRecord *table = inspection->table;
	ListCell *cell;

	foreach(cell, table->options.reverse_transforms.names)
	{
		int column = schema_find_column(table->definition, lfirst(cell));

		if (column >= 0 && !list_member_int(table->column_origins, column))
			object(inspection, table->definition->columns[column].name,
				   "It is excluded, so its reverse transform would not be applied.  Replicate it, "
				   "with \"transforms\" and \"rename\" if the target has it in another form.");
	}
}

/* Collects a table's obstacles.  Unless a way back is `wanted`, only failed round trips count. */
static void
inspect_table(Inspection *inspection, bool wanted)
{
	const TableRecord *table = inspection->table;
	const TableOptions *options = &table->options;
	ListCell *cell;

	if (options->mode != MODE_MIRROR || !options->stream || options->row_filter != NULL ||
		options->source_column != NULL)
	{
		if (wanted)
			object(inspection, table->name,
				   psprintf("There is no way back for MySQL table %s, whose target is filtered, "
							"shared, not streamed or not a mirror.",
							table_label(table)));
		return;
	}
	inspection->publishing->unsent = destination_one_way_columns(table, options);
	foreach(cell, inspection->publishing->unsent)
		object(
			inspection, lfirst(cell),
			"It is transformed.  Give it a way back with reverse_transforms.  If it is left out, "
			"it is not sent.");
	check_reverse_transforms(inspection);
	if (inspection->way_back != NULL)
		attempt(inspection, try_account);
	attempt(inspection, try_outbound);
	if (!wanted)
		inspection->findings = NIL;

	/* An error may have left the connection in the middle of a result. */
	if (inspection->outbound != NULL && !attempt(inspection, try_round_trip))
		upstream_reconnect(inspection->plan->upstream);
}

/*
 * Adds the table's obstacles to the plan's findings.  Returns whether the table is to be published.
 */
static bool
report_table(const Inspection *inspection, bool wanted)
{
	const TableRecord *table = inspection->table;
	Finding finding = {wanted ? SEVERITY_BLOCKS : SEVERITY_CHANGES, "way back", table->database,
					   table->name, table->name};
	ListCell *cell;

	if (inspection->findings != NIL && finding_is_left_out(inspection->plan, &finding))
		return false;
	foreach(cell, inspection->findings)
	{
		finding.name = ((Finding *) lfirst(cell))->name;
		finding.advice = ((Finding *) lfirst(cell))->advice;
		finding_record(inspection->plan, finding);
		if (!wanted && !finding_is_left_out(inspection->plan, &finding))
			ereport(WARNING,
					errmsg("%s would block a cut-over with a way back", finding_label(&finding)),
					errdetail_internal("%s", finding.advice));
	}
	return true;
}

/*
 * Whether one of the table's columns has a reverse transform.  The option alone does not show that,
 * because add_tables() gives the same options to tables that lack the column.
 */
static bool
has_reverse_transform(const TableRecord *table)
{
	ListCell *cell;

	foreach(cell, table->options.reverse_transforms.names)
	{
		if (schema_find_column(table->definition, lfirst(cell)) >= 0)
			return true;
	}
	return false;
}

void
way_back_inspect(WayBack *way_back, Migration *plan, List *tables)
{
	List *ids = NIL;
	ListCell *cell;

	foreach(cell, tables)
		ids = lappend_int(ids, ((TableRecord *) lfirst(cell))->id);
	progress_start("proving the way back", "rows", (double) totals_estimate_rows(ids));
	foreach(cell, tables)
	{
		const TableRecord *table = lfirst(cell);
		Inspection inspection = {way_back, plan, table, palloc(sizeof(Publishing))};

		/* A user who has written a reverse transform intends to have a way back. */
		bool wanted = way_back != NULL || has_reverse_transform(table);

		if (!wanted && options_are_plain(&table->options))
			continue;
		*inspection.publishing = (Publishing){table->target, table->database, table->name};
		inspect_table(&inspection, wanted);
		if (report_table(&inspection, wanted) && way_back != NULL)
			way_back->publishings = lappend(way_back->publishings, inspection.publishing);
		if (plan->is_preparing)
			run_commit();
	}
}

void
way_back_reserve(WayBack *way_back)
{
	way_back->slot = destination_reserve_slot();
}

void
way_back_open(const WayBack *way_back)
{
	const SourceRecord *source = way_back->source;
	int id;

	/* Writing to the system catalogs needs a snapshot, and a procedure has none after a commit. */
	PushActiveSnapshot(GetTransactionSnapshot());
	id = destination_create(source->name, way_back->dsn, source->owner, way_back->slot);
	destination_publish(id, way_back->server, way_back->publishings);
	PopActiveSnapshot();
}
