/*
 * names.c
 *		The Postgres names of MySQL's databases, tables and columns.
 *
 * Names fold to lower case.  One that cannot be used as it is gets a suffix made from the hash of
 * the original, and so is the same wherever the table is replicated.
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

static char *
folded(const char *original)
{
	char *name = schema_fold_name(original);

	return strlen(name) < NAMEDATALEN ? name : with_suffix(name, original, 0);
}

char *
names_schema(const TableRecord *table)
{
	char *name;

	if (table->target_schema != NULL)
		return pstrdup(table->target_schema);
	name = folded(table->database);
	if (IsReservedName(name) || strcmp(name, EXTENSION_NAME) == 0)
		return folded(psprintf("mysql_%s", table->database));
	return name;
}

char *
names_table(const TableRecord *table)
{
	return folded(table->name);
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

static bool
column_name_is_free(const char *name, List *taken)
{
	ListCell *cell;

	foreach(cell, taken)
	{
		if (lfirst(cell) != NULL && strcmp(lfirst(cell), name) == 0)
			return false;
	}
	return SystemAttributeByName(name) == NULL;
}

char *
names_column(const char *source_name, List *taken)
{
	char *plain_name = folded(source_name);
	char *name = plain_name;

	for (int attempt = 0; !column_name_is_free(name, taken); attempt++)
		name = with_suffix(plain_name, source_name, attempt);
	return name;
}
