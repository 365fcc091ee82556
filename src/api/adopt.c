/*
 * adopt.c
 *		Checking MySQL's tables against an application's own Postgres schema.
 *
 * check_targets() returns the mismatches that are found here, and add_tables() raises an error
 * about them, so the two always agree.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/memutils.h"

#include "api/adopt.h"
#include "relation/names.h"
#include "shape/rules.h"
#include "source/enrol.h"
#include "target/adoption.h"
#include "target/create.h"

typedef struct Check
{
	Upstream *upstream;
	List *records;
	TableRecord *record; /* a copy of the record that is being checked */
	SchemaTable *definition;
	List *mismatches;
} Check;

static void
check_target(void *arg)
{
	Check *check = arg;
	TableRecord *record = check->record;

	check->definition = upstream_describe(check->upstream, record->database, record->name);
	if (check->definition == NULL)
		return;
	rules_settle(&record->options, check->definition);
	record->naming = NAMING_ADOPTED;
	record->target = adoption_find_target(record);
	if (!OidIsValid(record->target))
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_TABLE),
				errmsg("schema \"%s\" has no table of that name", names_schema(record)),
				errhint("Leave it out with exclude => ARRAY[%s].  add_table() can then give it "
						"another \"target\", or a new one.",
						quote_literal_cstr(record->name)));
	adoption_check_relation(record, record->target);
	check->mismatches = adoption_fit(record, check->definition);

	/* This opens the target as a worker will. */
	if (check->mismatches == NIL)
		target_pair_columns(record, check->definition);
}

static void
check_cascades(void *arg)
{
	const Check *check = arg;

	if (check->definition != NULL)
		enrol_check_cascades(check->upstream, check->record, check->definition, check->records);
}

/*
 * Runs `work` in a subtransaction that is rolled back, to release its locks.  Locks on thousands of
 * tables would overflow the lock table.
 */
static void
run_check(Check *check, void (*work)(void *arg))
{
	ErrorData *error = sql_rehearse(work, check);

	if (error != NULL && error_is_transient(error))
		ReThrowError(error);
	if (error != NULL)
		check->mismatches =
			lappend(check->mismatches, mismatch_from_error(check->record, NULL, error));
}

List *
adopt_list_mismatches(Upstream *upstream, List *records)
{
	MemoryContext caller = CurrentMemoryContext;
	Check check = {upstream, records};
	List *mismatches = NIL;
	ListCell *cell;

	foreach(cell, records)
	{
		MemoryContext context = AllocSetContextCreate(caller, "target check", ALLOCSET_SMALL_SIZES);

		CHECK_FOR_INTERRUPTS();
		MemoryContextSwitchTo(context);
		check.mismatches = NIL;
		check.record = memcpy(palloc(sizeof(TableRecord)), lfirst(cell), sizeof(TableRecord));
		check.definition = NULL;
		run_check(&check, check_target);
		run_check(&check, check_cascades);
		MemoryContextSwitchTo(caller);
		if (check.mismatches == NIL)
			MemoryContextDelete(context);
		mismatches = list_concat(mismatches, check.mismatches);
	}
	return mismatches;
}
