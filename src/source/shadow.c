/*
 * shadow.c
 *		The tables that gh-ost and pt-online-schema-change make beside the one that they alter.
 *
 * To alter "orders", these tools fill "_orders_gho" or "_orders_new", and swap that in.  The
 * original becomes "_orders_del" or "_orders_old". gh-ost also keeps its notes in "_orders_ghc" and
 * "_orders_ghk".  A pattern matches all of these "shadow" tables, but users have no interest in
 * their rows.
 *
 * gh-ost's notes and its old table are not replicated.  The other shadows are replicated, but
 * without events or history.  We need the new table's rows and options for the swap, and
 * pt-online-schema-change lets children cascade from the old table for a while.
 */
#include "postgres.h"

#include "source/shadow.h"

#define SUFFIX_LENGTH 4

/* With --timestamp-old-table, gh-ost puts "_YYYYMMDDhhmmss" before "_del". */
#define TIME_DIGITS 14

static bool
has_suffix(const char *name, const char *suffix)
{
	size_t length = strlen(name);

	return name[0] == '_' && length > strspn(name, "_") + SUFFIX_LENGTH &&
		   strcmp(name + length - SUFFIX_LENGTH, suffix) == 0;
}

bool
shadow_is_scrap(const char *name)
{
	return has_suffix(name, "_del") || has_suffix(name, "_ghc") || has_suffix(name, "_ghk");
}

/* pt-online-schema-change adds underscores in front until it finds a free name. */
char *
shadow_original(const char *name)
{
	char *original;
	char *last_part;

	if (!shadow_is_scrap(name) && !has_suffix(name, "_gho") && !has_suffix(name, "_new") &&
		!has_suffix(name, "_old"))
		return NULL;
	original = pstrdup(name + strspn(name, "_"));
	original[strlen(original) - SUFFIX_LENGTH] = '\0';
	last_part = strrchr(original, '_');
	if (has_suffix(name, "_del") && last_part != NULL && strlen(last_part + 1) == TIME_DIGITS &&
		strspn(last_part + 1, "0123456789") == TIME_DIGITS)
		*last_part = '\0';
	return original;
}

/*
 * The shadow of a table that the pattern excludes would bring that table's rows in.  All but the
 * first of a shadow's leading underscores may belong to that table's own name.
 */
bool
shadow_is_unwanted(const PatternRecord *pattern, const char *database, const char *name)
{
	const char *stem = shadow_original(name);
	PatternRecord unrestricted = *pattern;

	unrestricted.exclude = NIL;
	for (int i = 0; stem != NULL && name[i] == '_'; i++)
	{
		const char *original = psprintf("%.*s%s", i, name, stem);

		if (pattern_matches(&unrestricted, database, original) &&
			(shadow_is_scrap(name) || !pattern_matches(pattern, database, original)))
			return true;
	}
	return false;
}

/*
 * Whether the table that this one would be a shadow of exists.  An application may give its own
 * table a shadow's name, but hardly alongside the matching original.
 */
static bool
has_original(const TableRecord *table, List *peers)
{
	const char *original = shadow_original(table->name);
	ListCell *cell;

	if (original == NULL)
		return false;
	foreach(cell, peers)
	{
		const TableRecord *peer = lfirst(cell);

		if (strcmp(peer->name, original) == 0 && strcmp(peer->database, table->database) == 0)
			return true;
	}
	return has_suffix(table->name, "_gho") ||
		   table_find(table->source_id, table->database, original) != 0 ||
		   table_find_dropped(table->source_id, table->database, original) != 0;
}

void
shadow_demote(TableRecord *table, List *peers)
{
	bool stores_rows = table->options.mode != MODE_NONE;

	if (!has_original(table, peers))
		return;
	table->options = options_without(
		&table->options, "{\"mode\": 0, \"system_columns\": 0, \"feed\": 0, \"history_target\": 0,"
						 " \"source_column\": 0, \"shard\": 0, \"follow_ddl\": 0, \"adopt\": 0}");
	table->options = options_merge(&table->options, "{\"shadow\": true, \"on_drop\": \"drop\"}");
	if (!stores_rows)
		table->options = options_merge(&table->options, "{\"mode\": \"none\", \"feed\": false}");
}

bool
shadow_is_demoted(const TableRecord *table)
{
	return options_mention(&table->options, "shadow");
}
