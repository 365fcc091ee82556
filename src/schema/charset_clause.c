/*
 * charset_clause.c
 *		Works out which collation CHARACTER SET, COLLATE and BINARY mean together.
 */
#include "postgres.h"

#include "schema/apply.h"

/* Spells "utf8" as "utf8mb3", in the name of a character set or a collation. */
static const char *
modern_name(const char *name)
{
	if (name && strncmp(name, "utf8", 4) == 0 && (name[4] == '\0' || name[4] == '_'))
		return psprintf("utf8mb3%s", name + 4);
	return name;
}

static bool
is_default(const char *name)
{
	return name && strcmp(name, "default") == 0;
}

const char *
collation_charset_name(const char *collation)
{
	return pnstrdup(collation, strcspn(collation, "_"));
}

bool
schema_column_has_charset_of(const SchemaColumn *column, const char *collation)
{
	return strcmp(column->charset, collation_charset_name(modern_name(collation))) == 0;
}

static const char *
default_collation(const StatementContext *context, const char *charset)
{
	const char *collation;

	if (strcmp(charset, "binary") == 0)
		return charset;
	if (strcmp(charset, "utf8mb4") == 0 && context->utf8mb4_collation)
		return context->utf8mb4_collation;
	if (!context->default_collation)
		return NULL;

	collation = context->default_collation(context->arg, charset);
	if (!collation && strcmp(charset, "utf8mb3") == 0)
		collation = context->default_collation(context->arg, "utf8");
	return modern_name(collation);
}

const char *
collation_choose(const StatementContext *context, CharsetClause clause, const char *inherited,
				 const char **problem)
{
	const char *charset = is_default(clause.charset) ? NULL : modern_name(clause.charset);
	const char *collation = modern_name(clause.collation);
	bool is_named = collation && !is_default(collation);

	/*
	 * MariaDB's uca1400 collations can be named without a character set.  The character set then
	 * comes from the CHARACTER SET clause, or is inherited.
	 */
	bool is_relative = is_named && strncmp(collation, "uca1400_", 8) == 0;

	inherited = modern_name(inherited);
	if (!charset && (!is_named || is_relative))
	{
		if (!inherited)
		{
			*problem = "the default collation of the database is not known";
			return NULL;
		}
		charset = collation_charset_name(inherited);
		if (!collation && !clause.binary)
			collation = inherited;
	}

	if (is_relative)
		collation = psprintf("%s_%s", charset, collation);
	else if (!is_named && clause.binary && strcmp(charset, "binary") != 0)
		collation = psprintf("%s_bin", charset);
	else if (!is_named && (!collation || is_default(collation)))
		collation = default_collation(context, charset);

	if (!collation)
		*problem = psprintf("the default collation of \"%s\" is not known", charset);
	else if (strcmp(collation, "binary") != 0 && !charset_find(collation_charset_name(collation)))
		*problem = psprintf("the character set of collation \"%s\" is not known", collation);
	else
		return collation;
	return NULL;
}
