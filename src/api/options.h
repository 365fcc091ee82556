/*
 * options.h
 *		Named arguments that are options of a table.
 */
#ifndef API_OPTIONS_H
#define API_OPTIONS_H

#include "fmgr.h"

#include "catalog/options.h"
#include "catalog/source.h"
#include "catalog/table.h"

/* A JSON object of the arguments from `first` on that are not NULL, under their SQL names. */
extern char *options_from_arguments(FunctionCallInfo fcinfo, int first);

/* Raises if an option that converts values is malformed. */
extern void options_check_conversions(const TableOptions *options);

/* Like options_check_conversions(), but also raises if some options contradict each other. */
extern void options_check(const SourceRecord *source, const TableOptions *options);
extern TableOptions options_for_new_table(const SourceRecord *source, FunctionCallInfo fcinfo,
										  int first);

/* Raises if the table's row_filter could keep changes from rows that it once let in. */
extern void options_check_filter(const TableRecord *table, const SchemaTable *definition);

/* The parts of a name in Postgres, which is written as in SQL. */
extern List *parse_postgres_name(const char *text, const char *argument, int most_parts);

#endif
