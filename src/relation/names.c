/*
 * names.c
 *		The Postgres names of MySQL's databases, tables and columns.
 *
 * Names fold to lower case, unless the option "names" says to keep them.  A schema's name always
 * folds, since tables with different options share it.  A name that cannot be used as it is gets a
 * suffix made from the hash of the original, and so is the same wherever the table is replicated.
 */
#include "postgres.h"

#include "catalog/catalog.h"
#include "catalog/heap.h"
#include "catalog/pg_type.h"
#include "commands/defrem.h"
#include "common/hashfn.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "catalog/source.h"
#include "relation/names.h"

static char *
with_suffix(const char *name, const char *original, int attempt)
{
	uint32 hash = hash_bytes((const unsigned char *) original, (int) strlen(original)) + attempt;

	return makeObjectName(name, NULL, psprintf("%06x", hash & 0xFFFFFF));
}

char *
names_spell(const TableOptions *options, const char *name)
{
	return options != NULL && options->keep_names ? pstrdup(name) : schema_fold_name(name);
}

static char *
fitted(const TableOptions *options, const char *original)
{
	char *name = names_spell(options, original);

	return strlen(name) < NAMEDATALEN ? name : with_suffix(name, original, 0);
}

char *
names_schema(const TableRecord *table)
{
	char *name;

	if (table->target_schema != NULL)
		return pstrdup(table->target_schema);
	name = fitted(NULL, table->database);
	if (IsReservedName(name) || strcmp(name, EXTENSION_NAME) == 0)
		return fitted(NULL, psprintf("mysql_%s", table->database));
	return name;
}

char *
names_table(const TableRecord *table)
{
	return fitted(&table->options, table->name);
}

static bool
name_is_free(const TableRecord *table, Oid schema, const char *name)
{
	Oid relation = get_relname_relid(name, schema);
	Oid type = GetSysCacheOid2(TYPENAMENSP, Anum_pg_type_oid, CStringGetDatum(name),
							   ObjectIdGetDatum(schema));

	if (OidIsValid(relation))
		return relation == table->target;

	/* Postgres moves an array type out of the way by itself. */
	return !OidIsValid(type) || type_is_array(type);
}

char *
names_free_table(const TableRecord *table, Oid schema, const char *plain_name)
{
	char *name = pstrdup(plain_name);

	for (int attempt = 0; !name_is_free(table, schema, name); attempt++)
		name = with_suffix(plain_name, table->name, attempt);
	return name;
}

bool
names_include(List *names, const char *name)
{
	ListCell *cell;

	foreach(cell, names)
	{
		if (lfirst(cell) != NULL && strcmp(lfirst(cell), name) == 0)
			return true;
	}
	return false;
}

static bool
column_name_is_free(const char *name, List *taken)
{
	return !names_include(taken, name) && SystemAttributeByName(name) == NULL;
}

char *
names_column(const TableOptions *options, const char *source_name, List *taken)
{
	char *plain_name = fitted(options, source_name);
	char *name = plain_name;

	for (int attempt = 0; !column_name_is_free(name, taken); attempt++)
		name = with_suffix(plain_name, source_name, attempt);
	return name;
}

char *
names_existing_column(const TableRecord *table, Oid relation, const char *source_name, List *taken)
{
	char *ours = names_column(&table->options, source_name, taken);
	char *theirs;

	if (get_attnum(relation, ours) > 0)
		return ours;
	for (AttrNumber number = 1; (theirs = get_attname(relation, number, true)) != NULL; number++)
		if (schema_names_equal(theirs, source_name) && column_name_is_free(theirs, taken))
			return theirs;
	return ours;
}
