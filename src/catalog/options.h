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
	COMPARE_AS_UNSAID, /* as Postgres until the cut-over, and then as MySQL */
	COMPARE_AS_POSTGRES,
	COMPARE_AS_MYSQL
} CompareAs;

/* An option that maps names, mostly of columns, to texts.  The two lists are parallel. */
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
	List *exact_columns;		  /* internal: exempt from compare_as; see migrate/text.c */
	OptionMap reverse_transforms; /* for the way back; see destination/inverse.c */

	/* The options that make a target differ from its MySQL table.  NIL and NULL mean unset. */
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
	OptionMap target_types; /* internal, and overrules `types`; see target/adoption.c */
	const char *time_zone;
	OptionMap charsets;
	OptionMap transforms;
	const char *row_filter;
	const char *zero_dates;
	const char *date_order;	   /* "DMY" or "YMD", kept from version 1.0; NULL for month first */
	const char *source_column; /* in a shared target, the column that holds `shard` */
	const char *shard;

	/* Internal notes that keep the shaping options true through DDL; see shape/rules.c. */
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

/* Whether old versions of rows are kept, in the target itself or in a history_target. */
static inline bool
options_keep_past(const TableOptions *options)
{
	return mode_keeps_past(options->mode) || options->history_target != NULL;
}

/* Whether only the latest state of each row matters, with no feed or history to get each change. */
static inline bool
options_need_only_outcome(const TableOptions *options)
{
	return options->mode == MODE_MIRROR && !options->feed && options->history_target == NULL;
}

/* Raises if an option is not valid. */
extern TableOptions options_parse(const char *json);

/* Whether an option is given at all, if only with an empty value. */
extern bool options_mention(const TableOptions *options, const char *option);

/* The options, overridden by those in `json`. */
extern TableOptions options_merge(const TableOptions *options, const char *json);

/* The options with one of them replaced.  NIL or a null pointer takes it away. */
extern TableOptions options_with_names(const TableOptions *options, const char *option,
									   List *names);
extern TableOptions options_with_map(const TableOptions *options, const char *option,
									 OptionMap map);
extern TableOptions options_with_text(const TableOptions *options, const char *option,
									  const char *text);

/* The options, without those that are named in `json`. */
extern TableOptions options_without(const TableOptions *options, const char *json);

/* The options, less those that `other` has with the same value. */
extern TableOptions options_beyond(const TableOptions *options, const TableOptions *other);

/* The options, without "copy" and "start_at", so that the table is copied. */
extern TableOptions options_with_copy(const TableOptions *options);

/*
 * A table is "plain" if its target holds MySQL's rows as they are.  Two sets of options "shape
 * alike" if they agree in the shaping options and the key.
 */
extern bool options_are_plain(const TableOptions *options);
extern bool options_shape_alike(const TableOptions *a, const TableOptions *b);

/* These compare names as MySQL does, and give -1 or NULL for one that is not there. */
extern int names_position(List *names, const char *name);
extern const char *option_map_find(OptionMap map, const char *name);
extern bool option_maps_are_equal(OptionMap a, OptionMap b);

/* A new list of `names`, followed by those of `more` that are not among them. */
extern List *names_union(List *names, List *more);

#endif
