/*
 * collation.c
 *		Which strings MySQL may take for equal.
 *
 * Postgres cannot reproduce MySQL's collations.  To find the strings that MySQL may consider equal,
 * collation_fold() instead reduces a string to a "coarse key".  Strings that are equal in MySQL
 * have the same key, within the limits given in collation.h, but unequal strings may share a key
 * too.  Keys are stored in indexes, so the key of a string must never change.
 *
 * The key is made by decomposing the text (NFKD, which Unicode never changes for an assigned
 * character), and then removing case, accents and the like by the tables in collation_table.h.
 *
 * One key has to serve all collations, so it merges whatever any of them considers equal.  A-umlaut
 * equals "a" in one collation and "ae" in another, so "ae" folds to "a".  The pairs "oe", "ue",
 * "aa" and "ss" fold to their first letter for similar reasons.  In Swedish, u-umlaut equals "y",
 * so "y" folds to "u".  Supplementary characters are dropped, because the older collations consider
 * them all equal.  Spaces are dropped, because most collations ignore trailing spaces.
 */
#include "postgres.h"

#include "common/unicode_norm.h"
#include "mb/pg_wchar.h"

#include "base/collation.h"
#include "base/collation_table.h"

typedef struct Key
{
	StringInfo out;
	pg_wchar last;
} Key;

bool
collation_is_bytewise(const char *collation)
{
	return strcmp(collation, "binary") == 0 || strcmp(collation, "utf8mb4_0900_bin") == 0 ||
		   strstr(collation, "_nopad_bin") != NULL;
}

bool
collation_pads(const char *collation)
{
	return strstr(collation, "_0900_") == NULL && strstr(collation, "_nopad_") == NULL;
}

static bool
absorbs(pg_wchar last, pg_wchar code)
{
	if (code == 'e')
		return last == 'a' || last == 'o' || last == 'u';
	return code == last && (code == 'a' || code == 's');
}

static void
append_code(Key *key, pg_wchar code)
{
	uint8 utf8[MAX_MULTIBYTE_CHAR_LEN];

	if (code == 0 || absorbs(key->last, code))
		return;
	key->last = code;
	unicode_to_utf8(code, utf8);
	appendBinaryStringInfo(key->out, (char *) utf8, pg_utf_mblen(utf8));
}

static int
compare_range(const void *key, const void *element)
{
	pg_wchar code = *(const pg_wchar *) key;
	const FoldRange *range = element;

	return (code > range->last) - (code < range->first);
}

static int
compare_expansion(const void *key, const void *element)
{
	return (int) *(const pg_wchar *) key - ((const Expansion *) element)->from;
}

static void
append_folded(Key *key, pg_wchar code)
{
	const FoldRange *range;
	const Expansion *expansion;

	if (code > PG_UINT16_MAX)
		return;
	range = bsearch(&code, fold_ranges, lengthof(fold_ranges), sizeof(FoldRange), compare_range);
	if (range != NULL && range->step == 0)
		append_code(key, range->to);
	else if (range != NULL && (code - range->first) % range->step == 0)
		append_code(key, range->to + code - range->first);
	else if ((expansion = bsearch(&code, expansions, lengthof(expansions), sizeof(Expansion),
								  compare_expansion)) != NULL)
	{
		for (int i = 0; i < lengthof(expansion->to); i++)
			append_code(key, expansion->to[i]);
	}
	else
		append_code(key, code);
}

/* The text's code points, decomposed, and ending in a zero. */
static pg_wchar *
decompose(const uint8 *utf8, size_t length)
{
	pg_wchar *codes = palloc((length + 1) * sizeof(pg_wchar));
	pg_wchar *end = codes;
	pg_wchar *decomposed;
	size_t size;

	for (size_t i = 0; i < length; i += size)
	{
		size = pg_utf_mblen(utf8 + i);
		if (size < 4 && size <= length - i && utf8[i] != '\0')
			*end++ = utf8_to_unicode(utf8 + i);
	}
	*end = 0;
	decomposed = unicode_normalize(UNICODE_NFKD, codes);
	pfree(codes);
	return decomposed;
}

void
collation_fold(const char *utf8, size_t length, StringInfo out)
{
	Key key = {.out = out};
	size_t done = 0;

	while (done < length && !IS_HIGHBIT_SET(utf8[done]))
		append_folded(&key, utf8[done++]);
	if (done < length)
		for (pg_wchar *code = decompose((const uint8 *) utf8 + done, length - done); *code; code++)
			append_folded(&key, *code);
}
