/*
 * finding.c
 *		The rows of the migration report, and the names by which leave_out knows them.
 */
#include "postgres.h"

#include "catalog/pattern.h"
#include "migrate/plan.h"
#include "report/hint.h"

/* Where a list of columns is broken into lines. */
#define LIST_WIDTH 80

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

void
finding_add_fault(Migration *plan, const TableRecord *record, const char *kind, const char *advice)
{
	const ShownTable *shown = shown_read(plan->upstream, record->database, record->name);

	finding_record(plan, (Finding){SEVERITY_BLOCKS, kind, record->database, record->name,
								   record->name, shown->text, advice, .must_be_mended = true});
}

/*
 * A column may have the same name as its table, and leaving the column out must not leave out the
 * table.  So we compare pointers and not texts: a finding about a whole table has the same pointer
 * for its table and its name.
 */
const char *
finding_label(const Finding *finding)
{
	if (finding->table == NULL || finding->name == finding->table)
		return finding->name;
	return psprintf("%s.%s", finding->table, finding->name);
}

static int
compare_groups(const Finding *a, const Finding *b, bool by_advice)
{
	int order = strcmp(a->database, b->database);

	return order == 0 && by_advice ? strcmp(a->advice, b->advice) : order;
}

static int
compare_members(const void *a, const void *b, void *by_advice)
{
	const Finding *left = lfirst((const ListCell *) a);
	const Finding *right = lfirst((const ListCell *) b);
	int order = compare_groups(left, right, *(bool *) by_advice);

	if (order == 0)
		order = strcmp(left->table, right->table);
	return order != 0 ? order : strcmp(left->name, right->name);
}

/*
 * Records one finding in place of several.  If their advice differs, the advice of the first
 * finding is given as an example.
 */
static void
record_as_one(Migration *plan, List *findings)
{
	Finding merged = *(Finding *) linitial(findings);
	StringInfoData list;
	int line_start = 0;
	bool differs = false;
	ListCell *cell;

	initStringInfo(&list);
	foreach(cell, findings)
	{
		const Finding *finding = lfirst(cell);

		if (list.len - line_start > LIST_WIDTH)
		{
			appendStringInfoString(&list, ",\n");
			line_start = list.len;
		}
		appendStringInfo(&list, "%s%s", list.len > line_start ? ", " : "", finding_label(finding));
		differs |= strcmp(finding->advice, merged.advice) != 0;
	}
	if (differs)
		merged.advice = psprintf("For each as for %s: %s", finding_label(&merged), merged.advice);
	merged.table = NULL;
	merged.name =
		list_length(findings) == 1 ? "1 column" : psprintf("%d columns", list_length(findings));
	merged.definition = list.data;
	finding_record(plan, merged);
}

void
finding_merge(Migration *plan, const char *kind, int limit, bool by_advice)
{
	List *all = plan->findings;
	List *members = NIL;
	List *group = NIL;
	ListCell *cell;

	plan->findings = NIL;
	foreach(cell, all)
	{
		Finding *finding = lfirst(cell);

		if (strcmp(finding->kind, kind) == 0 && finding->table != NULL)
			members = lappend(members, finding);
		else
			plan->findings = lappend(plan->findings, finding);
	}
	if (members != NIL)
		qsort_arg(list_head(members), list_length(members), sizeof(ListCell), compare_members,
				  &by_advice);
	foreach(cell, members)
	{
		const ListCell *next = lnext(members, cell);

		group = lappend(group, lfirst(cell));
		if (next != NULL && compare_groups(lfirst(cell), lfirst(next), by_advice) == 0)
			continue;
		if (list_length(group) > limit)
			record_as_one(plan, group);
		else
			plan->findings = list_concat(plan->findings, group);
		group = NIL;
	}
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

		/*
		 * Only an entry that has a dot is matched against qualified names.  Otherwise "shop%" would
		 * match everything in the database "shop".
		 */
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
