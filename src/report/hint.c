/*
 * hint.c
 *		Hints for a name that may have been mistyped.
 */
#include "postgres.h"

#include "utils/varlena.h"

#include "report/hint.h"

#define MAX_HINT_DISTANCE 3

int
errhint_nearest(const char *name, List *candidates, const char *otherwise)
{
	const char *folded = schema_fold_name(name);
	const char *nearest = NULL;
	int limit = Min(MAX_HINT_DISTANCE, (int) strlen(name) / 2 + 1);
	ListCell *cell;

	foreach(cell, candidates)
	{
		const char *candidate = schema_fold_name(lfirst(cell));
		int distance = varstr_levenshtein_less_equal(folded, (int) strlen(folded), candidate,
													 (int) strlen(candidate), 1, 1, 1, limit, true);

		if (distance > limit)
			continue;
		nearest = lfirst(cell);
		limit = Max(distance - 1, 0);
	}
	return nearest ? errhint("Perhaps you meant \"%s\".", nearest) : errhint("%s", otherwise);
}

int
errhint_nearest_column(const char *name, const SchemaTable *definition, const char *otherwise)
{
	List *names = NIL;

	if (schema_find_column(definition, name) >= 0)
		return errhint("%s", otherwise);
	for (int i = 0; i < definition->column_count; i++)
		names = lappend(names, pstrdup(definition->columns[i].name));
	return errhint_nearest(name, names, otherwise);
}
