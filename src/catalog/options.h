/*
 * options.h
 *		The options of a replicated table, which are stored as one JSON object.
 */
#ifndef CATALOG_OPTIONS_H
#define CATALOG_OPTIONS_H

#include "nodes/pg_list.h"

typedef enum TableMode
{
	MODE_MIRROR,
	MODE_SOFT_DELETE, /* deleted rows stay, and are marked */
	MODE_HISTORY,	  /* every change appends a row */
	MODE_NONE		  /* the target stays empty */
} TableMode;

typedef enum CompareAs
{
	COMPARE_AS_UNSAID, /* as Postgres in a mirror, and as MySQL from the cut-over on */
	COMPARE_AS_POSTGRES,
	COMPARE_AS_MYSQL
} CompareAs;

/* An option that says something of each of several columns. */
typedef struct OptionMap
{
	List *names;
	List *texts;
} OptionMap;

typedef struct TableOptions
{
	const char *json;
	List *key; /* names of columns; NIL for MySQL's own key */
	bool drop_target;
	bool adopt; /* the target is the application's own table of that name */
	bool follow_ddl;
	bool copy;
	const char *start_at; /* without a copy, where in the log to begin */
	bool stream;
	CompareAs compare_as;
	List *exact_columns; /* our own note of those that compare_as leaves out; see migrate/text.c */
	OptionMap reverse_transforms; /* for the way back; see destination/inverse.c */

	/* The shaping options.  What is NIL or a null pointer does not apply. */
	TableMode mode;
	bool system_columns;
	bool feed;
	bool keep_names; /* tables and columns keep their letter case */
	const char *history_target;
	List *columns;
	List *exclude_columns;
	List *exclude_patterns; /* these two are explained in column_pattern.c */
	List *own_patterns;
	OptionMap rename;
	OptionMap types;
	OptionMap target_types; /* our own note, which overrules `types`; see target/adoption.c */
	const char *time_zone;
	OptionMap charsets;
	OptionMap transforms;
	const char *row_filter;
	const char *zero_dates;
	const char *source_column; /* the target is shared, and this column has `shard` in our rows */
	const char *shard;

	/* Our own notes on those; see shape/rules.c. */
	bool lenient;
	List *absent_columns;
	List *matched_columns;
	const char *doubt;
	int edition;
} TableOptions;

static inline bool
mode_keeps_past(TableMode mode)
{
	return mode == MODE_SOFT_DELETE || mode == MODE_HISTORY;
}

/* Whether something has the table's past, be it the target or a history beside it. */
static inline bool
options_keep_past(const TableOptions *options)
{
	return mode_keeps_past(options->mode) || options->history_target != NULL;
}

/* Whether all that matters of a change is the row that it leaves, if any. */
static inline bool
options_need_only_outcome(const TableOptions *options)
{
	return options->mode == MODE_MIRROR && !options->feed && options->history_target == NULL;
}

/* Raises if an option is not valid. */
extern TableOptions options_parse(const char *json);

/* Whether an option is given at all, if only with an empty value. */
extern bool options_mention(const TableOptions *options, const char *option);

/* The options, with those of another JSON object put over them. */
extern TableOptions options_merge(const TableOptions *options, const char *json);

/* The options with one of them replaced.  NIL or a null pointer takes it away. */
extern TableOptions options_with_names(const TableOptions *options, const char *option,
									   List *names);
extern TableOptions options_with_map(const TableOptions *options, const char *option,
									 OptionMap map);
extern TableOptions options_with_text(const TableOptions *options, const char *option,
									  const char *text);

/* The options, less those that another JSON object has. */
extern TableOptions options_without(const TableOptions *options, const char *json);

/* The options, less those that `other` has with the same value. */
extern TableOptions options_beyond(const TableOptions *options, const TableOptions *other);

/* Without copy => false, and its place to start at. */
extern TableOptions options_with_copy(const TableOptions *options);

/* Whether no shaping option is set, and whether two sets of options agree in those and the key. */
extern bool options_are_plain(const TableOptions *options);
extern bool options_shape_alike(const TableOptions *a, const TableOptions *b);

/* These compare names as MySQL does, and give -1 or NULL for one that is not there. */
extern int names_position(List *names, const char *name);
extern const char *option_map_find(OptionMap map, const char *name);

/* A new list: the first, and those names of the second that it lacks. */
extern List *names_union(List *names, List *more);

#endif
