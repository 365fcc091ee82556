/*
 * hint.c
 *		Hints for a name that may have been mistyped.
 */
#include "postgres.h"

#include "mb/pg_wchar.h"
#include "utils/varlena.h"

#include "report/hint.h"

#define MAX_HINT_DISTANCE 3

/* Shorter names, such as "x" and "y", are alike on purpose. */
#define MIN_NEAR_MISS_LENGTH 3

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

/* The characters of a name in lower case and without underscores. */
static pg_wchar *
bare_characters(const char *name, int *count)
{
	const char *folded = schema_fold_name(name);
	pg_wchar *characters = palloc((strlen(folded) + 1) * sizeof(pg_wchar));
	int length = pg_mb2wchar(folded, characters);

	*count = 0;
	for (int i = 0; i < length; i++)
		if (characters[i] != '_')
			characters[(*count)++] = characters[i];
	return characters;
}

bool
names_are_near_miss(const char *a, const char *b)
{
	int a_count;
	int b_count;
	const pg_wchar *a_rest = bare_characters(a, &a_count);
	const pg_wchar *b_rest = bare_characters(b, &b_count);

	if (Max(a_count, b_count) < MIN_NEAR_MISS_LENGTH)
		return false;

	/* Strip the common prefix and suffix.  What remains is the difference. */
	for (; a_count > 0 && b_count > 0 && *a_rest == *b_rest; a_count--, b_count--)
	{
		a_rest++;
		b_rest++;
	}
	while (a_count > 0 && b_count > 0 && a_rest[a_count - 1] == b_rest[b_count - 1])
	{
		a_count--;
		b_count--;
	}
	return Max(a_count, b_count) <= 1 ||
		   (a_count == 2 && b_count == 2 && a_rest[0] == b_rest[1] && a_rest[1] == b_rest[0]);
}
