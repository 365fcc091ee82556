/*
 * ranges.c
 *		Plans the checks that keep a column to the values of its MySQL type, where the Postgres type
 *		holds more.
 */
#include "postgres.h"

#include <float.h>

#include "catalog/events.h"
#include "migrate/plan.h"

/* Bytes of the length prefix of LONGTEXT and LONGBLOB, which hold more than Postgres does. */
#define LONG_PREFIX_SIZE 4

static const char *
integer_range(const SchemaColumn *source, const PlannedColumn *column)
{
	static const int widths[] = {[COLUMN_TINYINT] = 8,
								 [COLUMN_SMALLINT] = 16,
								 [COLUMN_MEDIUMINT] = 24,
								 [COLUMN_INT] = 32,
								 [COLUMN_BIGINT] = 64};
	int bits = widths[source->kind] - (source->is_unsigned ? 0 : 1);
	uint64 highest = PG_UINT64_MAX >> (64 - bits);

	if (planned_column_is_integer(column) && bits >= column->attribute.attlen * BITS_PER_BYTE - 1)
		return source->is_unsigned ? psprintf("%s >= 0", column->name) : NULL;
	return psprintf("%s BETWEEN " INT64_FORMAT " AND " UINT64_FORMAT, column->name,
					source->is_unsigned ? 0 : -(int64) highest - 1, highest);
}

/* The bounds of FLOAT(M,D) are quoted, so that the column's type rounds them as it does values. */
static const char *
fraction_range(const SchemaColumn *source, const PlannedColumn *column)
{
	Oid mapped = source->kind == COLUMN_FLOAT ? FLOAT4OID : FLOAT8OID;
	int whole_digits = source->length - source->scale;
	char *highest;

	if (source->kind == COLUMN_DECIMAL || source->length == 0 ||
		column->attribute.atttypid != mapped ||
		(mapped == FLOAT4OID && whole_digits > FLT_MAX_10_EXP))
		return source->is_unsigned ? psprintf("%s >= 0", column->name) : NULL;
	highest = memset(palloc0(source->length + 2), '9', source->length + 1);
	highest[whole_digits] = source->scale > 0 ? '.' : '\0';
	return psprintf("%s BETWEEN '%s' AND '%s'", column->name,
					source->is_unsigned ? "0" : psprintf("-%s", highest), highest);
}

/*
 * Returns the condition that limits the length of a TEXT or binary column, or NULL.  MySQL limits
 * TEXT in bytes of the column's character set, which Postgres can count only for UTF-8.  Even then,
 * the character that we store in place of a NUL takes more bytes than the NUL did.  So for another
 * character set, or a column with such replaced values, we limit the characters instead.
 */
static const char *
length_range(const PlannedTable *table, const SchemaColumn *source, const PlannedColumn *column)
{
	bool has_prefix = source->kind == COLUMN_TEXT || source->kind == COLUMN_BLOB;
	int limit;
	char *in_bytes;

	if (has_prefix && source->length == LONG_PREFIX_SIZE)
		return NULL;
	limit = has_prefix ? (1 << source->length * BITS_PER_BYTE) - 1 : source->length;
	in_bytes = psprintf("octet_length(%s) <= %d", column->name, limit);
	if (source->kind != COLUMN_TEXT)
		return column->attribute.atttypid == BYTEAOID ? in_bytes : NULL;
	if (strncmp(source->charset, "utf8", strlen("utf8")) == 0 &&
		(plan_is_prepared(table, RULE_CHECK, psprintf("CHECK (%s)", in_bytes)) ||
		 !altered_values_exist(table->record->id, source->name)))
		return in_bytes;
	return psprintf("char_length(%s) <= %d", column->name, limit);
}

static const char *
find_range(const ServerInfo *server, const PlannedTable *table, int number)
{
	const SchemaColumn *source = &table->definition->columns[number];
	const PlannedColumn *column = &table->columns[number];

	switch (source->kind)
	{
		case COLUMN_TINYINT:
		case COLUMN_SMALLINT:
		case COLUMN_MEDIUMINT:
		case COLUMN_INT:
		case COLUMN_BIGINT:
			return integer_range(source, column);
		case COLUMN_DECIMAL:
		case COLUMN_FLOAT:
		case COLUMN_DOUBLE:
			return fraction_range(source, column);
		case COLUMN_YEAR:
			return psprintf("%1$s = 0 OR %1$s BETWEEN 1901 AND 2155", column->name);
		case COLUMN_TIME:
			return psprintf("%1$s BETWEEN '-838:59:59%2$s' AND '838:59:59%2$s'", column->name,
							flavor_has(server->flavor, TRAIT_LAST_TIME_HAS_FRACTION) ? ".999999" :
																					   "");
		case COLUMN_TIMESTAMP:
			return psprintf(
				"%1$s = '-infinity' OR (%1$s > 'epoch' AND %1$s < '%2$s+00')", column->name,
				flavor_has(server->flavor, TRAIT_TIMESTAMPS_UNTIL_2106) ? "2106-02-07 06:28:16" :
																		  "2038-01-19 03:14:08");
		case COLUMN_TEXT:
		case COLUMN_BINARY:
		case COLUMN_VARBINARY:
		case COLUMN_BLOB:
			return length_range(table, source, column);
		default:
			return NULL;
	}
}

void
plan_range(Migration *plan, PlannedTable *table, int number)
{
	const char *range =
		table->columns[number].exact ? find_range(plan->upstream->server, table, number) : NULL;

	if (range != NULL)
		plan_add_check(plan, table, plan_column_constraint_name(table, number, "range"), range);
}
