/*
 * blame.c
 *		Which table and row are being worked on, so that an error can name them.
 */
#include "postgres.h"

#include "relation/blame.h"

static Blame blame;

void
blame_table(const TableRecord *table)
{
	blame = (Blame){.table = table};
}

void
blame_rows_of(const Mapping *mapping)
{
	blame = (Blame){.table = mapping->table, .mapping = mapping};
}

void
blame_key(const Datum *key, const bool *nulls)
{
	blame.key = key;
	blame.key_nulls = nulls;
}

void
blame_reading(bool reading)
{
	blame.reading = reading;
}

void
blame_writing(bool writing)
{
	blame.writing = writing;
}

void
blame_shift_to(const TableRecord *table)
{
	blame.table = table;
}

const Blame *
blame_current(void)
{
	return &blame;
}

void
blame_restore(const Blame *outer)
{
	blame = *outer;
}

static void
prepend_context(ErrorData *error, const char *line)
{
	error->context = error->context ? psprintf("%s\n%s", line, error->context) : pstrdup(line);
}

void
blame_annotate(ErrorData *error)
{
	const Mapping *mapping = blame.mapping;

	if (mapping == NULL)
		return;
	if (blame.key != NULL)
		prepend_context(error, psprintf("row with key %s",
										mapping_key_text(mapping, blame.key, blame.key_nulls)));
	if (mapping->codec.converting >= 0)
		prepend_context(error,
						psprintf("column \"%s\"",
								 mapping->definition->columns[mapping->codec.converting].name));
}

void
raise_needs_definition(const char *reason)
{
	ereport(ERROR, errcode(ERRCODE_NEEDS_DEFINITION), errmsg("%s", reason));
}
