/*
 * author.c
 *		Whose rights a table's expressions run with.
 *
 * Transforms, row filters and conversions call functions, and they can end up on another role's
 * table: a new table inherits the rules of the table that it was made from, and a target can be
 * given away.  So each table and pattern records who wrote its expressions.  They run as the
 * target's owner if the author has that role's privileges, and otherwise as the author.
 *
 * If a table has expressions of two roles, the role with fewer rights counts as the author of all
 * of them.  If neither role has the other's privileges, there is no author, and the table stops.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/transam.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/syscache.h"

#include "catalog/oids.h"
#include "relation/author.h"
#include "relation/relation.h"

#define ADOPT_HINT                                                                                 \
	"Check the table's transforms, reverse_transforms, row_filter and types, and give them all "   \
	"again to mysql_cdc.alter_table()."

static bool
has_expressions(const TableOptions *options)
{
	return options->transforms.names != NIL || options->row_filter != NULL ||
		   options->types.names != NIL || options->reverse_transforms.names != NIL;
}

Oid
author_target_owner(const TableRecord *table)
{
	return relation_lock_if_exists(table->target, AccessShareLock) ?
			   target_lock(table, table->target, AccessShareLock) :
			   table->owner;
}

Oid
author_role(const TableRecord *table)
{
	Oid owner = author_target_owner(table);

	if (!has_expressions(&table->options))
		return owner;
	if (!SearchSysCacheExists1(AUTHOID, ObjectIdGetDatum(table->author)))
		ereport(
			ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
			errmsg("the expressions of MySQL table %s have no role to run as", table_label(table)),
			errdetail("The role that wrote them is gone, or unrelated roles wrote them."),
			errhint(ADOPT_HINT));
	return has_privs_of_role(table->author, owner) ? owner : table->author;
}

/* The checks of a domain and the casts of any type run as whoever writes to the column. */
void
author_check_type(const TableRecord *table, const char *column, Oid type)
{
	Oid owner;
	Oid type_owner;
	HeapTuple tuple;

	if (type < FirstNormalObjectId)
		return;
	tuple = SearchSysCache1(TYPEOID, ObjectIdGetDatum(type));
	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for type %u", type);
	type_owner = ((Form_pg_type) GETSTRUCT(tuple))->typowner;
	ReleaseSysCache(tuple);

	owner = author_target_owner(table);
	if (author_role(table) != owner && !has_privs_of_role(type_owner, owner))
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("column \"%s\" of MySQL table %s cannot be of type %s", column,
					   table_label(table), format_type_be(type)),
				errdetail("Role \"%s\" chose that type, whose functions would run as role \"%s\".",
						  GetUserNameFromId(table->author, false), GetUserNameFromId(owner, false)),
				errhint(ADOPT_HINT));
}

static bool
map_goes_beyond(OptionMap map, OptionMap own)
{
	ListCell *name;
	ListCell *text;

	forboth(name, map.names, text, map.texts)
	{
		const char *own_text = option_map_find(own, lfirst(name));

		if (own_text == NULL || strcmp(own_text, lfirst(text)) != 0)
			return true;
	}
	return false;
}

Oid
author_of_mix(const TableOptions *mixed, const TableOptions *own, Oid author, Oid other)
{
	if (!map_goes_beyond(mixed->transforms, own->transforms) &&
		!map_goes_beyond(mixed->reverse_transforms, own->reverse_transforms) &&
		!map_goes_beyond(mixed->types, own->types) &&
		(mixed->row_filter == NULL ||
		 (own->row_filter != NULL && strcmp(mixed->row_filter, own->row_filter) == 0)))
		return author;
	if (!has_expressions(own) || has_privs_of_role(author, other))
		return other;
	return has_privs_of_role(other, author) ? author : InvalidOid;
}
