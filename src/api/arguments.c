/*
 * arguments.c
 *		What the SQL-callable functions have in common.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "parser/scansup.h"
#include "tcop/utility.h"
#include "utils/acl.h"
#include "utils/builtins.h"

#include "api/arguments.h"
#include "catalog/credentials.h"
#include "catalog/generation.h"
#include "catalog/shared.h"
#include "report/hint.h"

char *
argument_text(FunctionCallInfo fcinfo, int number)
{
	return PG_ARGISNULL(number) ? NULL : text_to_cstring(PG_GETARG_TEXT_PP(number));
}

char *
trimmed(const char *text)
{
	size_t length;

	while (scanner_isspace(*text))
		text++;
	length = strlen(text);
	while (length > 0 && scanner_isspace(text[length - 1]))
		length--;
	return pnstrdup(text, length);
}

char *
argument_required(FunctionCallInfo fcinfo, int number, const char *name)
{
	char *text = PG_ARGISNULL(number) ? "" : trimmed(argument_text(fcinfo, number));

	if (text[0] == '\0')
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("%s must not be null or empty", name));
	return text;
}

static void
hide_statement(void *arg)
{
	errhidestmt(true);
}

void
call_discreetly(void (*function)(FunctionCallInfo), FunctionCallInfo fcinfo)
{
	ErrorContextCallback *outer = error_context_stack;
	ErrorContextCallback discretion = {.callback = hide_statement};

	/* Hide the callers' error contexts too, since they quote their statements. */
	error_context_stack = &discretion;
	function(fcinfo);
	error_context_stack = outer;
}

void
check_name_is_no_dsn(const char *name, const char *kind)
{
	if (strstr(name, "://") != NULL || strchr(name, '@') != NULL)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("the name of the %s looks like a DSN", kind),
				errhint("The name comes first, as in add_%s('shop', 'mysql://...').", kind));
}

static int
find_source_id(const char *name)
{
	int id = source_find(name);
	List *names;
	ListCell *cell;

	if (id != 0)
		return id;
	names = source_names();
	foreach(cell, names)
	{
		if (schema_names_equal(lfirst(cell), name))
			return source_find(lfirst(cell));
	}
	ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT), errmsg("source \"%s\" does not exist", name),
			errhint_nearest(name, names, "Add it with mysql_cdc.add_source()."));
}

static SourceRecord *
load_source(int id)
{
	SourceRecord *source = source_load(id);

	if (source == NULL)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
				errmsg("the source has just been removed"));
	return source;
}

SourceRecord *
argument_source(FunctionCallInfo fcinfo)
{
	shared_require();
	return load_source(find_source_id(argument_required(fcinfo, 0, "source")));
}

void
source_check_owner(const SourceRecord *source)
{
	if (!has_privs_of_role(GetUserId(), source->owner))
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("must be owner of source \"%s\"", source->name));
}

static SourceRecord *
lock_source(FunctionCallInfo fcinfo, bool interrupt)
{
	SourceRecord *source = argument_source(fcinfo);

	source_check_owner(source);
	PreventCommandIfReadOnly("a change to a source");
	if (interrupt && !source_try_lock(source->id, ExclusiveLock))
		shared_terminate(MyDatabaseId, source->id);
	source_lock(source->id, ExclusiveLock);
	return load_source(source->id);
}

SourceRecord *
argument_source_locked(FunctionCallInfo fcinfo)
{
	return lock_source(fcinfo, false);
}

SourceRecord *
argument_source_to_change(FunctionCallInfo fcinfo, bool interrupt)
{
	SourceRecord *source = lock_source(fcinfo, interrupt);

	generation_advance(source);
	if (interrupt)
		shared_terminate(MyDatabaseId, source->id);
	return source;
}

Upstream *
source_connect(SourceRecord *source)
{
	Upstream *upstream = upstream_create(source);

	upstream_connect(upstream);
	return upstream;
}

/* Reads up to the end or, with `to_dot`, to a dot that is not in quotes. */
static char *
read_name(const char **next, bool to_dot)
{
	const char *start = *next;
	char quote = *start;
	StringInfoData name;

	if (quote != '`' && quote != '"')
	{
		*next += to_dot ? strcspn(start, ".") : strlen(start);
		return trimmed(pnstrdup(start, *next - start));
	}
	initStringInfo(&name);
	for (const char *at = start + 1; *at != '\0'; at++)
	{
		if (*at == quote && *++at != quote)
		{
			*next = at;
			return name.data;
		}
		appendStringInfoChar(&name, *at);
	}
	*next += strlen(start);
	return pstrdup(start);
}

TableName
split_table_name(const char *text)
{
	const char *next = trimmed(text);
	char *first = read_name(&next, true);

	if (*next == '\0')
		return (TableName){NULL, first};
	if (*next != '.')
		return (TableName){NULL, trimmed(text)};
	next = trimmed(next + 1);
	return (TableName){first, read_name(&next, false)};
}

/*
 * Prefers the exact spelling, the source's own database, and a table that is not dropped.  Raises
 * if tables of two databases fit equally well.
 */
static TableRecord *
best_match(const SourceRecord *source, TableName name)
{
	const char *database = name.database;
	TableRecord *best = NULL;
	const TableRecord *rival = NULL;
	int best_score = -1;
	ListCell *cell;

	if (database == NULL)
		database = credentials_database(source->server);
	foreach(cell, table_ids_named(source->id, name.name))
	{
		TableRecord *table = table_load(lfirst_int(cell));
		bool in_database = database != NULL && schema_names_equal(table->database, database);
		int score = 8 * in_database + 4 * (strcmp(table->name, name.name) == 0) +
					2 * (in_database && strcmp(table->database, database) == 0) +
					(!table->life.dropped);

		if ((in_database || database == NULL) && score > best_score)
		{
			best = table;
			best_score = score;
			rival = NULL;
		}
		else if (database == NULL && score == best_score &&
				 strcmp(table->database, best->database) != 0)
			rival = table;
	}
	if (rival != NULL)
		ereport(ERROR, errcode(ERRCODE_AMBIGUOUS_ALIAS),
				errmsg("source \"%s\" replicates a table \"%s\" from more than one database",
					   source->name, name.name),
				errhint("Name the database too, as in '%s' or '%s'.", table_label(best),
						table_label(rival)));
	return best;
}

TableRecord *
find_replicated_table(const SourceRecord *source, const char *text)
{
	TableName name = split_table_name(text);
	TableRecord *table = best_match(source, name);

	/* The dot may be part of the name. */
	if (table == NULL)
		table = best_match(source, (TableName){NULL, text});
	if (table == NULL)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_TABLE),
				errmsg("source \"%s\" does not replicate table \"%s\"", source->name, text),
				errhint_nearest(name.name, table_names(source->id),
								"The view mysql_cdc.tables lists those that it does."));
	return table;
}

void
result_add_texts(ReturnSetInfo *result, const char *const *texts, int count)
{
	Datum *values = palloc(count * sizeof(Datum));
	bool *nulls = palloc(count * sizeof(bool));

	for (int i = 0; i < count; i++)
	{
		nulls[i] = texts[i] == NULL;
		values[i] = texts[i] ? CStringGetTextDatum(texts[i]) : 0;
	}
	tuplestore_putvalues(result->setResult, result->setDesc, values, nulls);
}
