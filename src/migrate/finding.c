/*
 * finding.c
 *		The rows of the migration report, and the names by which leave_out knows them.
 */
#include "postgres.h"

#include "catalog/pattern.h"
#include "migrate/plan.h"
#include "report/hint.h"

const char *
severity_name(Severity severity)
{
	static const char *const names[] = {
		[SEVERITY_BLOCKS] = "blocks", [SEVERITY_CHANGES] = "changes", [SEVERITY_NOTE] = "note"};

	return names[severity];
}

void
finding_record(Migration *plan, Finding finding)
{
	plan->findings =
		lappend(plan->findings, memcpy(palloc(sizeof(Finding)), &finding, sizeof(Finding)));
}

void
finding_add(Migration *plan, const PlannedTable *table, Severity severity, const char *kind,
			const ShownPart *part, const char *advice)
{
	finding_record(plan, (Finding){severity, kind, table->record->database, table->record->name,
								   part ? part->name : table->record->name,
								   part ? part->text : table->shown->text, advice});
}

/*
 * A column may be called as its table is, and leaving it out must not leave out the table.  So the
 * names' texts do not tell: a finding about a whole table has one and the same string in both.
 */
const char *
finding_label(const Finding *finding)
{
	if (finding->table == NULL || finding->name == finding->table)
		return finding->name;
	return psprintf("%s.%s", finding->table, finding->name);
}

static bool
entry_matches(const char *entry, const char *name)
{
	return schema_names_equal(entry, name) || name_is_like(name, entry);
}

bool
finding_is_left_out(Migration *plan, const Finding *finding)
{
	const char *label = finding_label(finding);
	bool left_out = false;
	ListCell *cell;

	plan->known_names = lappend(plan->known_names, pstrdup(finding->name));
	foreach(cell, plan->leave_out)
	{
		const char *entry = lfirst(cell);

		/* The database must be spelled out, or "shop%" would take in all of database "shop". */
		if (entry == NULL ||
			!(entry_matches(entry, finding->name) ||
			  (strchr(entry, '.') != NULL &&
			   (entry_matches(entry, label) ||
				(finding->database != NULL &&
				 entry_matches(entry, psprintf("%s.%s", finding->database, label)))))))
			continue;
		plan->met_entries = bms_add_member(plan->met_entries, foreach_current_index(cell));
		left_out = true;
	}
	return left_out;
}

void
finding_check_leave_out(const Migration *plan)
{
	ListCell *cell;

	foreach(cell, plan->leave_out)
	{
		const char *entry = lfirst(cell);

		if (entry != NULL && strchr(entry, '%') == NULL &&
			!bms_is_member(foreach_current_index(cell), plan->met_entries))
			ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
					errmsg("there is no constraint \"%s\" to leave out, nor such a table or column",
						   entry),
					errhint_nearest(entry, plan->known_names,
									"Use the names that mysql_cdc.migration_report() shows."));
	}
}
