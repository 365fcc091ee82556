/*
 * views.c
 *		Decides which of MySQL's views the cut-over creates.
 *
 * A view is translated only where the translation is exact by construction.  As a second check it
 * is then run on both sides, and created only if the rows agree.  That takes time in proportion to
 * the rows, so the preparation stores each verdict.  A verdict holds until the view's definition,
 * its translation or anything that it reads is altered.
 *
 * The cut-over compares the views that have no verdict, but within a fixed time, since the
 * application is stopped.  A view that is not created never blocks the cut-over, as the application
 * may have no use for it.
 */
#include "postgres.h"

#include "utils/timestamp.h"

#include "migrate/gate.h"
#include "migrate/run.h"
#include "migrate/view.h"
#include "migrate/views.h"

#define UNPREPARED_MS 10000

int view_timeout_ms = 60000;

static char *
proof_subject(const PlannedView *view)
{
	return psprintf("view %s", quote_mysql_table(view->database, view->name));
}

static char *
proof_basis(const PlannedView *view, Verdict verdict)
{
	return psprintf(UINT64_FORMAT " %d", view->basis, verdict);
}

static Verdict
recall_verdict(const Migration *plan, const PlannedView *view)
{
	for (Verdict verdict = VERDICT_AGREES; verdict <= VERDICT_FAILS; verdict++)
		if (gate_has_proof(plan, proof_subject(view), proof_basis(view, verdict)))
			return verdict;
	return VERDICT_NONE;
}

/* Returns whether the view can still be created. */
static bool
check_inputs(PlannedView *view)
{
	ListCell *cell;

	foreach(cell, view->problem ? NIL : view->inputs)
	{
		const PlannedView *input = lfirst(cell);

		if (input->problem != NULL)
			view->problem = psprintf("it reads the view %s, which is not created", input->name);
	}
	return view->problem == NULL;
}

static void
accept_verdict(PlannedView *view, Verdict verdict, const char *error)
{
	view->verdict = verdict;
	if (verdict == VERDICT_DIFFERS)
		view->problem = "its translation gives other rows than MySQL";
	else if (verdict == VERDICT_UNSETTLED)
		view->problem =
			"its translation gave other rows than MySQL while that was being written to; "
			"the cut-over compares them once more";
	else if (verdict == VERDICT_SLOW)
		view->problem = "its rows could not be compared in time; mysql_cdc.prepare_cutover() takes "
						"up to mysql_cdc.view_timeout for that";
	else if (verdict == VERDICT_FAILS)
		view->problem = psprintf("running it failed: %s",
								 error ? error : "mysql_cdc.prepare_cutover() shows the error");
}

static void
compare(Migration *plan, PlannedView *view, TimestampTz deadline)
{
	const char *error = NULL;
	Verdict verdict = view_compare(plan, view, deadline, &error);

	/*
	 * Keep an earlier preparation's verdict if this attempt failed only because the servers were
	 * busy.
	 */
	if ((verdict == VERDICT_SLOW || verdict == VERDICT_UNSETTLED) &&
		recall_verdict(plan, view) == VERDICT_AGREES)
		verdict = VERDICT_AGREES;
	accept_verdict(view, verdict, error);
}

static void
warn_if_lost(const PlannedView *view)
{
	if (view->problem != NULL && !view->is_unwanted)
		ereport(WARNING,
				errmsg("MySQL view %s.%s is not carried over: %s", view->database, view->name,
					   view->problem),
				errhint("Create it yourself, or name it in leave_out.  Until the cut-over, "
						"mysql_cdc.migration_report() has our best attempt."));
}

static TimestampTz
time_after(int milliseconds)
{
	return TimestampTzPlusMilliseconds(GetCurrentTimestamp(), milliseconds);
}

/* One slow view must leave time for those after it. */
static TimestampTz
halfway_to(TimestampTz deadline)
{
	return time_after((int) TimestampDifferenceMilliseconds(GetCurrentTimestamp(), deadline) / 2);
}

void
views_prepare(Migration *plan)
{
	ListCell *cell;

	foreach(cell, views_translate(plan))
	{
		PlannedView *view = lfirst(cell);

		if (check_inputs(view))
		{
			compare(plan, view, time_after(view_timeout_ms));
			gate_keep_proof(plan, proof_subject(view), proof_basis(view, view->verdict));
			run_commit();
		}
		warn_if_lost(view);
	}
}

List *
views_make_steps(Migration *plan, List *views)
{
	TimestampTz deadline = time_after(Min(view_timeout_ms, UNPREPARED_MS));
	List *steps = NIL;
	ListCell *cell;

	foreach(cell, views)
	{
		PlannedView *view = lfirst(cell);

		if (check_inputs(view))
		{
			Verdict verdict = recall_verdict(plan, view);
			bool is_last = view == llast(views);

			if (verdict == VERDICT_NONE || verdict == VERDICT_UNSETTLED)
				compare(plan, view, is_last ? deadline : halfway_to(deadline));
			else
				accept_verdict(view, verdict, NULL);
		}
		if (view->problem == NULL)
			steps = view_add_steps(steps, view);
		warn_if_lost(view);
	}
	return steps;
}

static char *
attempt_sql(const PlannedView *view)
{
	List *statements = NIL;
	ListCell *cell;

	foreach(cell, view_add_steps(NIL, view))
		statements = lappend(statements, psprintf("%s;", ((Step *) lfirst(cell))->sql));
	return join_texts(statements, " ");
}

static void
report_view(Migration *plan, const PlannedView *view, const char *account)
{
	Finding finding = {SEVERITY_NOTE, "view", view->database, NULL, view->name, view->definition};

	if (view->definition == NULL)
		finding.advice = psprintf("It is not created, because %s.  GRANT SHOW VIEW ON %s.* TO %s;",
								  view->problem, quote_mysql_name(view->database), account);
	else if (view->problem != NULL && view->sql != NULL && !view->is_unwanted)
		finding.advice = psprintf("It is not created, because %s.  Our best attempt: %s",
								  view->problem, attempt_sql(view));
	else if (view->problem != NULL)
		finding.advice = psprintf("It is not created, because %s.", view->problem);
	else if (view->verdict == VERDICT_NONE)
		finding.advice =
			psprintf("It is created if mysql_cdc.prepare_cutover() finds that this gives "
					 "the same rows: %s",
					 attempt_sql(view));
	else if (view->is_updatable && !view->rows->is_updatable)
	{
		finding.kind = "updatable view";
		finding.advice = "MySQL lets you write through it.  Postgres needs an INSTEAD OF trigger.";
	}
	else
		return;
	if (view->problem != NULL && !view->is_unwanted)
		finding.severity = SEVERITY_CHANGES;
	finding_record(plan, finding);
}

void
views_report(Migration *plan, const char *account)
{
	ListCell *cell;

	foreach(cell, views_translate(plan))
	{
		PlannedView *view = lfirst(cell);

		if (check_inputs(view))
			accept_verdict(view, recall_verdict(plan, view), NULL);
		report_view(plan, view, account);
	}
}
