/*
 * text_report.c
 *		Says in what ways a text column will still compare otherwise than in MySQL.
 *
 * No advice names its column or its collation, so that the report can merge all columns with the
 * same advice into a single row.
 */
#include "postgres.h"

#include "catalog/pg_collation.h"
#include "common/string.h"
#include "utils/formatting.h"
#include "utils/varlena.h"

#include "base/collation.h"
#include "migrate/text.h"

#define E_ACUTE "\xC3\xA9"
#define CAPITAL_E_ACUTE "\xC3\x89"

/* citext goes by the database's locale, and "C" knows the case of ASCII alone. */
static bool
lower_knows_unicode(void)
{
	return strcmp(str_tolower(CAPITAL_E_ACUTE, strlen(CAPITAL_E_ACUTE), DEFAULT_COLLATION_OID),
				  E_ACUTE) == 0;
}

static bool
sorts_by_bytes(Oid collation)
{
	return varstr_cmp("B", 1, "a", 1, collation) < 0;
}

static const char *
advice_for_citext(void)
{
	return psprintf(
		"As citext it ignores case%s, but not accents.  It sorts by lower(), which may put "
		"punctuation and emoji in another order than MySQL does.  Its operators need citext's "
		"schema and the target's in the search_path.  A function's result is plain text: write "
		"concat(a, b)::citext.  LIKE and a list of typed parameters use no index.",
		lower_knows_unicode() ? "" : " in ASCII letters, which are all that this locale knows");
}

static const char *
advice_for_collation(const Comparison *comparison)
{
	return psprintf(
		"Its ICU collation ignores case%s.  It may differ from MySQL's in the order of punctuation, "
		"and in emoji, ligatures, sharp s, invisible characters and a language's own letters.  LIKE "
		"uses no index.  ILIKE, regular expressions and comparisons with a column of another "
		"collation need a COLLATE clause.",
		comparison->ignores_accents ? " and accents" : ", but not accents");
}

/* Returns how the column will compare differently, or NULL if at most trailing spaces differ. */
static const char *
describe_difference(const SchemaColumn *source, const PlannedColumn *column, Severity *severity)
{
	*severity = SEVERITY_CHANGES;
	if (column->comparison != NULL)
		return column->citext ? advice_for_citext() : advice_for_collation(column->comparison);
	if (column->citext == NULL && column->collation == NULL &&
		pg_str_endswith(source->collation, "_ci"))
		return psprintf(
			"MySQL ignores case here, and the target will not, in unique keys either.  %s",
			column->why_exact && column_ignores_case(source) ?
				column->why_exact :
				"Use lower(), citext or a nondeterministic collation.");
	*severity = SEVERITY_NOTE;
	if (column->citext != NULL || column->collation != NULL)
		return "It compares by the type or collation that you gave it, which may differ from "
			   "MySQL's in case, accents and order.";
	if (!pg_str_endswith(source->collation, "_bin"))
		return "It compares bytes, where MySQL's collation has its own order, and may take some "
			   "spellings for equal.  Give it an ICU collation.";
	if (!sorts_by_bytes(column->attribute.attcollation))
		return "It sorts by a locale, where MySQL goes by bytes.  Write ORDER BY ... COLLATE \"C\".";
	return NULL;
}

void
text_report(Migration *plan, const PlannedTable *table)
{
	for (int i = 0; i < table->definition->column_count; i++)
	{
		const SchemaColumn *source = &table->definition->columns[i];
		const PlannedColumn *column = &table->columns[i];
		List *sentences = NIL;
		const char *difference;
		Severity severity;

		if (source->collation == NULL || strcmp(source->collation, "binary") == 0 ||
			column->name == NULL || !OidIsValid(column->attribute.attcollation))
			continue;
		difference = describe_difference(source, column, &severity);
		if (difference != NULL)
			sentences = lappend(sentences, pstrdup(difference));
		if (collation_pads(source->collation))
			sentences =
				lappend(sentences, "Trailing spaces count, which MySQL ignores: use rtrim().");
		if (sentences != NIL)
			finding_add(plan, table, severity, "collation",
						shown_find(table->shown, PART_COLUMN, source->name),
						join_texts(sentences, "  "));
	}
}
