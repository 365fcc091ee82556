/*
 * comparison.c
 *		How a target's text column compares under compare_as => 'mysql'.
 *
 * From PostgreSQL 18 on, a case-insensitive column keeps its type and gets a nondeterministic ICU
 * collation.  Earlier versions refuse LIKE, replace() and strpos() under such a collation, so there
 * the column becomes citext, which ignores case but not accents.
 *
 * Neither agrees with MySQL on every pair of strings.  ICU takes a German sharp s for "ss", which
 * general_ci does not, and lower() folds letters that MySQL's older tables lack.  So replication
 * never uses these comparisons.  The column holds the same bytes as before.  A key that has such a
 * column gets a unique index that compares bytes, in place of a primary key; see target/indexes.c.
 */
#include "postgres.h"

#include "access/transam.h"
#include "catalog/pg_type.h"
#include "common/string.h"
#include "utils/lsyscache.h"

#include "relation/comparison.h"

#if PG_VERSION_NUM >= 180000 && defined(USE_ICU)
#define COLLATIONS_HAVE_LIKE true
#else
#define COLLATIONS_HAVE_LIKE false
#endif

enum
{
	BY_CITEXT,
	WITHOUT_ACCENTS,
	WITH_ACCENTS,
	AS_SWEDISH,
	AS_TURKISH
};

static const Comparison comparisons[] = {
	[BY_CITEXT] = {0},
	[WITHOUT_ACCENTS] = {"mysql_ai_ci", "und-u-ks-level1", true},
	[WITH_ACCENTS] = {"mysql_as_ci", "und-u-ks-level2"},
	[AS_SWEDISH] = {"mysql_swedish_ci", "sv-u-ks-level1", true},
	[AS_TURKISH] = {"mysql_turkish_ci", "tr-u-ks-level2"},
};

bool
column_ignores_case(const SchemaColumn *column)
{
	return (column->kind == COLUMN_CHAR || column->kind == COLUMN_VARCHAR ||
			column->kind == COLUMN_TEXT || column->kind == COLUMN_ENUM) &&
		   column->collation != NULL && pg_str_endswith(column->collation, "_ci");
}

/* Whether a collation ignores accents with no regard for a language, as most in use do. */
static bool
ignores_all_accents(const char *collation)
{
	static const char *const families[] = {"_general_", "_unicode_", "_0900_ai_", "_uca1400_ai_",
										   "_uca1400_nopad_ai_"};
	const char *family = strchr(collation, '_');

	/* In the character sets of one byte, general_ci tells most accents apart. */
	if (strncmp(collation, "utf", strlen("utf")) != 0 &&
		strncmp(collation, "ucs2", strlen("ucs2")) != 0 &&
		strncmp(collation, "ascii", strlen("ascii")) != 0)
		return false;
	for (size_t i = 0; i < lengthof(families); i++)
		if (strncmp(family, families[i], strlen(families[i])) == 0)
			return true;
	return false;
}

const Comparison *
comparison_by_collation(const char *collation)
{
	if (!pg_str_endswith(collation, "_ci"))
		return NULL;
	if (strstr(collation, "_turkish_") != NULL || strstr(collation, "_tr_") != NULL)
		return &comparisons[AS_TURKISH];
	if (strstr(collation, "latin1_swedish_") != NULL)
		return &comparisons[AS_SWEDISH];
	return &comparisons[ignores_all_accents(collation) ? WITHOUT_ACCENTS : WITH_ACCENTS];
}

const Comparison *
comparison_nearest(const SchemaColumn *column)
{
	const Comparison *comparison =
		column_ignores_case(column) ? comparison_by_collation(column->collation) : NULL;

	if (COLLATIONS_HAVE_LIKE || comparison == NULL)
		return comparison;

	/* "I" and "i" are different letters in Turkish, and citext would take them for one. */
	return comparison == &comparisons[AS_TURKISH] ? NULL : &comparisons[BY_CITEXT];
}

bool
comparison_is_asked(const TableRecord *table, const TableOptions *options)
{
	return options->compare_as == COMPARE_AS_MYSQL && options->mode == MODE_MIRROR &&
		   table->naming != NAMING_ADOPTED;
}

const Comparison *
comparison_wanted(const TableRecord *table, const TableOptions *options, const SchemaColumn *column)
{
	if (!comparison_is_asked(table, options) ||
		names_position(options->exact_columns, column->name) >= 0)
		return NULL;
	return comparison_nearest(column);
}

bool
type_is_citext(Oid type)
{
	Oid input;
	Oid parameter;

	if (type < FirstNormalObjectId)
		return false;
	getTypeInputInfo(type, &input, &parameter);
	return strcmp(get_func_name(input), "citextin") == 0;
}

const Comparison *
comparison_held(const FormData_pg_attribute *attribute)
{
	const char *name;

	if (type_is_citext(attribute->atttypid))
		return &comparisons[BY_CITEXT];
	if (attribute->attcollation < FirstNormalObjectId)
		return NULL;
	name = get_collation_name(attribute->attcollation);
	for (size_t i = 0; i < lengthof(comparisons); i++)
		if (comparisons[i].collation != NULL && strcmp(comparisons[i].collation, name) == 0)
			return &comparisons[i];
	return NULL;
}

bool
column_is_caseless(const TableRecord *table, const FormData_pg_attribute *attribute,
				   const ValueCodec *codec)
{
	return table->options.compare_as != COMPARE_AS_UNSAID && table->naming != NAMING_ADOPTED &&
		   (codec->type == TEXTOID || codec->type == VARCHAROID) &&
		   comparison_held(attribute) != NULL;
}

bool
equality_is_loose(Oid type, Oid collation)
{
	return OidIsValid(collation) &&
		   (type_is_citext(type) || !get_collation_isdeterministic(collation));
}

/* A database's default collation is always deterministic. */
char *
exact_text_sql(const char *operand)
{
	return psprintf("(%s::text COLLATE \"default\")", operand);
}
