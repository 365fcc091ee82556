/*
 * options.h
 *		The options of a replicated table, which are stored as one JSON object.
 */
#ifndef CATALOG_OPTIONS_H
#define CATALOG_OPTIONS_H

#include "nodes/pg_list.h"

typedef struct TableOptions
{
	const char *json;
	List *key; /* names of source columns; NIL for MySQL's own key */
	bool drop_target;
	bool follow_ddl;
} TableOptions;

/* Raises if an option is not valid. */
extern TableOptions options_parse(const char *json);

/* The options, with those of another JSON object put over them. */
extern TableOptions options_merge(const TableOptions *options, const char *json);

extern TableOptions options_with_key(const TableOptions *options, List *key);

#endif
