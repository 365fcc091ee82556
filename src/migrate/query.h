/*
 * query.h
 *		What the files that translate expressions and queries share.
 *
 * A translation goes on after a part has failed, and spells that part much as MySQL does.  The
 * result is then never run, but is shown to the user as a starting point.
 */
#ifndef MIGRATE_QUERY_H
#define MIGRATE_QUERY_H

#include "migrate/operand.h"
#include "schema/syntax.h"

typedef struct Field
{
	const char *name;	  /* MySQL's */
	const char *sql_name; /* quoted */
	Operand value;
	const char *problem; /* why it cannot be read, or NULL */
} Field;

/* Whatever can be selected from: a table, a view or a query. */
typedef struct Rowset
{
	const char *sql; /* a name, or the query */
	int count;
	Field *fields;
	List *keys;		   /* sets of numbers of fields, in which no two rows are the same */
	bool is_updatable; /* in Postgres: it is a table, or selects from just one that is */
} Rowset;

/* A Rowset's place in a FROM.  The fields of all of a SELECT's ranges are numbered together. */
typedef struct Range
{
	const char *database; /* NULL unless it is a table without an alias */
	const char *name;
	const char *alias; /* in Postgres, quoted */
	const Rowset *rows;
	int first_field;
	bool is_optional; /* it is on the right of a LEFT JOIN */
} Range;

/* How a name without a table is looked up, which depends on the clause that it is in. */
typedef enum NameOrder
{
	COLUMNS_ONLY,
	COLUMNS_FIRST, /* and then the names of the outputs */
	OUTPUTS_FIRST
} NameOrder;

/* One SELECT, while it is translated. */
typedef struct Level
{
	struct Level *outer;
	const Syntax *select;
	List *ranges;
	int field_count;
	NameOrder name_order;
	Bitmapset *read_fields; /* since its last reset */

	/* See grouping.c. */
	List *implications;
	List *group_keys;
	Bitmapset *determined;
	Bitmapset *identical;
	List *further_keys; /* SQL */
	bool has_aggregate;
	bool sees_groups; /* what is being read has a value for each group, and not for each row */
} Level;

typedef struct Translation Translation;

struct Translation
{
	Dialect dialect;
	const char *problem; /* the first */
	size_t effort;		 /* the bytes of SQL that have been made */
	int vagueness;

	/* For an expression of a table. */
	const PlannedTable *table;
	int generating; /* the number of the column, or -1 */

	/* For a view.  find_table() may refuse, and then gives NULL if it knows of no columns. */
	const Rowset *(*find_table)(Translation *translation, const char *database, const char *name);
	const TableOptions *options; /* for the case of names */
	bool folds_names;			 /* MySQL ignores the case of tables' names */
	Level *level;
	List *common_tables;
	List *aliases;
};

/* translate.c */

extern Operand translate_tree(Translation *translation, const Syntax *node);
extern const char *translate_truth(Translation *translation, const Syntax *node);

/* Notes why the translation fails.  Returns an unfit operand with that SQL. */
extern Operand translation_refuse(Translation *translation, const char *sql, const char *problem);

/* The same for a function that cannot take these arguments. */
extern Operand translation_refuse_call(Translation *translation, const char *name,
									   const Operand *arguments, int count);

/* select.c.  The rows of a `sorted` query keep the order that MySQL gives them unasked. */

extern Rowset *translate_query(Translation *translation, const Syntax *query, bool sorted);

/* The first gives the fields other names in MySQL, if there are any.  The second has ours follow.
 */
extern void rowset_rename(Rowset *rows, const Syntax *names);
extern void rowset_name_fields(const Translation *translation, Rowset *rows);

/* A CALL that has a QUERY among its arguments, or a QUERY that is a value. */
extern Operand translate_subquery(Translation *translation, const Syntax *node);

/* "a DESC NULLS LAST, b", from a clause of sort keys. */
extern const char *translate_order(Translation *translation, const Syntax *clause);
extern const char *translate_key(Translation *translation, Operand value);

/* from.c */

extern Rowset *rowset_of_table(const PlannedTable *table);
extern const char *translate_from(Translation *translation, const Syntax *node, bool is_optional);
extern const char *translate_with(Translation *translation, const Syntax *query);
extern const char *translation_alias(Translation *translation, const char *name);
extern Operand translate_column(Translation *translation, const Syntax *column);

/* The number of the field that a node names at the present level, or -1. */
extern int find_field(const Translation *translation, const Syntax *node);

/* The expression of the output that a key of GROUP BY or ORDER BY stands for; else the key. */
extern const Syntax *resolve_output(const Translation *translation, const Syntax *key,
									NameOrder order);

/* The second half of a recursive query reads the first by this name. */
typedef struct CommonTable
{
	const Syntax *syntax;
	const char *alias;
	const Rowset *rows; /* NULL until they are known */
	bool is_read;
} CommonTable;

extern Rowset *translate_recursive(Translation *translation, CommonTable *table);

/* grouping.c */

/* Notes what a condition on the fields says.  Those from `first_optional` on may lack a match. */
extern void grouping_learn(Translation *translation, const Syntax *condition, int first_optional,
						   bool always_holds);
extern void grouping_begin(Translation *translation);
extern const char *grouping_clause(const Level *level);
extern List *grouping_find_keys(Translation *translation);

/* The value that a group has for an expression which is one of its keys.  False if it is none. */
extern bool grouping_read_key(Translation *translation, const Syntax *node, Operand *value);
extern Operand grouping_read_field(Translation *translation, Level *level, int field,
								   Operand value);

/* aggregates.c */

extern bool is_aggregate(const Syntax *call);
extern Operand translate_aggregate(Translation *translation, const Syntax *call);
extern const char *translate_window(Translation *translation, const Syntax *window);

#endif
