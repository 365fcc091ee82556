/*
 * query.h
 *		What the files that translate expressions and queries share.
 *
 * translate.c walks an expression, select.c and from.c walk a view's query, and grouping.c and
 * aggregates.c handle GROUP BY.  They share one Translation, which has a Level for each SELECT that
 * is being translated, linked from the innermost outwards.
 *
 * A translation goes on after a part has failed, and spells that part much as MySQL does.  Only the
 * first problem is recorded.  The result is then never run, but is shown to the user as a starting
 * point.
 */
#ifndef MIGRATE_QUERY_H
#define MIGRATE_QUERY_H

#include "migrate/operand.h"
#include "schema/syntax.h"

/* A column of a Rowset. */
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
	List *keys; /* its unique keys, as Bitmapsets of field numbers */

	/* Postgres can write to it: it is a table, or selects from just one updatable Rowset. */
	bool is_updatable;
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
	Bitmapset *read_fields; /* the fields read since the latest ON clause began */

	/*
	 * For grouping.c.  `determined` has the fields that are equal in all rows of a group, and
	 * `identical` has those that also come from a single row of their table.
	 */
	List *implications;
	List *group_keys;
	Bitmapset *determined;
	Bitmapset *identical;
	List *further_keys; /* the SQL of determined fields that we add to GROUP BY */
	bool has_aggregate;

	/*
	 * The expression that is being translated is computed once for each group, and not for each
	 * row.
	 */
	bool sees_groups;
} Level;

typedef struct Translation Translation;

struct Translation
{
	Dialect dialect;
	const char *problem; /* the first reason why it failed, or NULL */
	size_t effort;		 /* the bytes of SQL that have been made */
	int vagueness;

	/* For an expression of a table. */
	const PlannedTable *table;
	int generating; /* the generated column that is being translated, or -1 */

	/*
	 * For a view.  find_table() looks up a table or another view.  It may call
	 * translation_refuse(), and then returns NULL unless it knows the columns anyway.
	 */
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

/* Like translation_refuse(), for a function that has no translation for these arguments. */
extern Operand translation_refuse_call(Translation *translation, const char *name,
									   const Operand *arguments, int count);

/*
 * select.c.  Some servers sort by GROUP BY even without ORDER BY.  If `sorted` is set, the
 * translation keeps that order.
 */

extern Rowset *translate_query(Translation *translation, const Syntax *query, bool sorted);

/*
 * rowset_rename() applies a list of column aliases, if `names` is not NULL, to the fields' MySQL
 * names.  rowset_name_fields() derives the fields' Postgres names from their MySQL names.
 */
extern void rowset_rename(Rowset *rows, const Syntax *names);
extern void rowset_name_fields(const Translation *translation, Rowset *rows);

/* Translates EXISTS, ANY or ALL with its subquery, or a scalar subquery. */
extern Operand translate_subquery(Translation *translation, const Syntax *node);

/* Translates a list of sort keys into a text such as "a DESC NULLS LAST, b". */
extern const char *translate_order(Translation *translation, const Syntax *clause);
extern const char *translate_key(Translation *translation, Operand value);

/* from.c */

extern Rowset *rowset_of_table(const PlannedTable *table);
extern const char *translate_from(Translation *translation, const Syntax *node, bool is_optional);
extern const char *translate_with(Translation *translation, const Syntax *query);
extern const char *translation_alias(Translation *translation, const char *name);
extern Operand translate_column(Translation *translation, const Syntax *column);

/* Returns the number of the field that a node names in the innermost SELECT, or -1. */
extern int find_field(const Translation *translation, const Syntax *node);

/*
 * If a key of GROUP BY or ORDER BY names or numbers an entry of the select list, returns that
 * entry's expression.  Otherwise returns the key itself.
 */
extern const Syntax *resolve_output(const Translation *translation, const Syntax *key,
									NameOrder order);

/* A query of a WITH clause.  The second half of a recursive query reads the first through this. */
typedef struct CommonTable
{
	const Syntax *syntax;
	const char *alias;
	const Rowset *rows; /* NULL until they are known */
	bool is_read;
} CommonTable;

extern Rowset *translate_recursive(Translation *translation, CommonTable *table);

/* grouping.c */

/*
 * Notes which fields determine others, from the equalities in a WHERE or ON condition.  For an
 * outer join, `first_optional` is the number of the first field on its nullable side, and otherwise
 * it is -1.  `always_holds` is false if the whole join is on the nullable side of another join.
 */
extern void grouping_learn(Translation *translation, const Syntax *condition, int first_optional,
						   bool always_holds);
extern void grouping_begin(Translation *translation);
extern const char *grouping_clause(const Level *level);
extern List *grouping_find_keys(Translation *translation);

/* If `node` is one of the GROUP BY keys, sets *value to the group's value and returns true. */
extern bool grouping_read_key(Translation *translation, const Syntax *node, Operand *value);
extern Operand grouping_read_field(Translation *translation, Level *level, int field,
								   Operand value);

/* aggregates.c */

extern bool is_aggregate(const Syntax *call);
extern Operand translate_aggregate(Translation *translation, const Syntax *call);
extern const char *translate_window(Translation *translation, const Syntax *window);

#endif
