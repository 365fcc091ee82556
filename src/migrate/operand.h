/*
 * operand.h
 *		Translated parts of an expression, and the ways to combine them that are exact.
 *
 * MySQL's expressions are translated from the leaves up.  Each part becomes an Operand: its SQL for
 * Postgres, and what we know of its type in MySQL.  The kind of type is called the operand's
 * "sort".  The functions here combine operands only where Postgres will compute the value that
 * MySQL would.
 *
 * An operand that cannot be translated is "unfit", and so is anything that is made from it.  A
 * caller can therefore combine several operands, and test only the result.
 */
#ifndef MIGRATE_OPERAND_H
#define MIGRATE_OPERAND_H

#include "migrate/plan.h"

/*
 * What an expression is translated for.  Whatever translates for PURPOSE_STORED also translates for
 * the other two purposes.
 */
typedef enum Purpose
{
	/* A CHECK, default or generated column.  It is immutable, and exact for every value. */
	PURPOSE_STORED = 1,

	/*
	 * An index expression.  It is immutable, and is spelled as an application would spell it, so
	 * that the planner matches it with the application's queries.
	 */
	PURPOSE_INDEX = 2,

	/* A view, which may depend on MySQL's settings and use ICU for its collations. */
	PURPOSE_VIEW = 4
} Purpose;

/* The purpose of a translation, and the settings and traits of the MySQL server that affect it. */
typedef struct Dialect
{
	Purpose purpose;

	/* The rest is for views. */
	const char *zone;			   /* MySQL's time zone, as an operand of AT TIME ZONE */
	const char *collation;		   /* MySQL's collation for the view's literals */
	const char *default_collation; /* MySQL's default collation for utf8mb4 */

	/* Some column that ignores case, or NULL; see text_as_output(). */
	const PlannedColumn *model;

	int division_digits;		/* div_precision_increment */
	bool keeps_literals;		/* non-ASCII characters in literals can be trusted */
	bool rounds_to_compare;		/* a quotient is compared as it would be shown */
	bool rounds_quotients;		/* further arithmetic uses a quotient as it is shown */
	bool round_adds_digits;		/* ROUND(1.5, 2) is 1.50 */
	bool sorts_groups;			/* GROUP BY implies ORDER BY */
	const PlannedTable *anchor; /* the table whose schema and owner the view gets */
	List *requirements;			/* statements that create the collations used so far */
} Dialect;

typedef enum OperandSort
{
	SORT_UNFIT,
	SORT_NULL,
	SORT_TRUTH,
	SORT_EXACT, /* an integer or a decimal */
	SORT_FLOAT,
	SORT_TEXT,
	SORT_DATE,
	SORT_DATETIME,
	SORT_TIMESTAMP,
	SORT_JSON,
	SORT_OPAQUE /* can only be selected, or compared with a value of its type */
} OperandSort;

/*
 * A text is "vague" if MySQL leaves part of it to chance, so that the two servers need not agree on
 * it.  These flags say which part, and view_comparison.c ignores that part.
 */
#define VAGUE_SPELLING 1 /* which of several equal texts stands for them all */
#define VAGUE_ORDER 2	 /* the order of a GROUP_CONCAT's parts */

typedef struct Operand
{
	OperandSort sort;
	const char *sql;			/* safe inside any other expression */
	int scale;					/* digits after the point, of an exact number or a time */
	const SchemaColumn *column; /* the MySQL column whose unchanged values it has, or NULL */
	const char *literal;		/* the text of a string or number literal, or NULL */
	const char *bare;			/* if it is a column, its name */
	bool is_indexed;			/* an index begins with that column */
	bool not_null;
	bool is_zerofill;
	bool is_integer; /* MySQL's type for it is an integer that bigint holds */

	/*
	 * The digits after the point that MySQL uses in further arithmetic, if there are more than
	 * `scale`; see operators.c.
	 */
	int carried;

	/* These are for a text.  A literal has no collation, and takes that of the text it meets. */
	const char *collation;
	bool is_collated; /* it comes from COLLATE, and so overrides any other collation */
	int vagueness;

	/* The column whose Postgres type it has, for a text or an opaque value; or NULL. */
	const PlannedColumn *model;
} Operand;

#define UNFIT ((Operand){SORT_UNFIT, ""})
#define NULL_OPERAND ((Operand){SORT_NULL, "NULL"})

/* operand.c: values of each sort, and conversions between them. */

extern Operand operand_of_column(const SchemaColumn *column, const char *sql);
extern Operand operand_of_number(const char *text);
extern Operand operand_of_string(const Dialect *dialect, const char *text);
extern Operand operand_of_integer(const char *sql);

/* Returns an operand of the same type as `operand`, whose value is computed by `sql`. */
extern Operand operand_like(Operand operand, const char *sql);

/* Returns the operand as an outer query sees it, when a query selects it as the column `name`. */
extern Operand operand_as_column(Operand operand, const char *name);

extern bool operand_is_number(Operand operand);
extern bool operand_is_time(Operand operand);

/* Returns the value of an unsigned integer literal of at most six digits, and otherwise -1. */
extern int operand_literal_count(Operand operand);

extern Operand operand_as_truth(Operand operand);
extern Operand operand_as_number(Operand operand);
extern Operand operand_as_text(const Dialect *dialect, Operand operand);

/*
 * Converts to a date or a DATETIME.  The operand may be one of those already, a TIMESTAMP in a
 * view, or a literal such as '2024-01-31' or '2024-01-31 12:00:00'.
 */
extern Operand operand_as_local_time(const Dialect *dialect, Operand operand);

/*
 * Returns SQL that casts a number to numeric or float8, so that it overflows no sooner than in
 * MySQL.
 */
extern const char *operand_widened(Operand number, OperandSort sort);

/*
 * Rounds a number to its scale, dropping the further digits that MySQL computes with and does not
 * show.
 */
extern Operand operand_settled(Operand operand);

/*
 * Returns the type of a result that may be either `a` or `b`, as in CASE or UNION.
 * operand_convert() then converts each alternative to that type.
 */
extern Operand operand_common_type(const Dialect *dialect, Operand a, Operand b);
extern Operand operand_convert(const Dialect *dialect, Operand operand, Operand type);

/* Returns the operand's SQL with an explicit type, for a query's select list. */
extern const char *operand_typed_sql(Operand operand);

/* Converts the operand for storing in `column`.  The result is unfit unless that is exact. */
extern Operand operand_assign(Operand operand, const SchemaColumn *column);

/* operators.c */

extern Operand operand_logic(Operand left, const char *connective, Operand right);

/* `symbol` is the operator as MySQL spells it.  operand_calculate() also takes "div". */
extern Operand operand_compare(Dialect *dialect, Operand left, const char *symbol, Operand right);
extern Operand operand_calculate(const Dialect *dialect, Operand left, const char *symbol,
								 Operand right);

/*
 * Rewrites both sides so that Postgres compares them as MySQL does.  Returns the Postgres operator
 * to put between them, or NULL if the comparison cannot be translated.
 */
extern const char *operand_make_comparable(Dialect *dialect, Operand *left, const char *symbol,
										   Operand *right);

/* Makes a CASE.  `arms` has conditions and values in turn, and then the value for ELSE. */
extern Operand operand_choose(const Dialect *dialect, const Operand *arms, int count);

/* These return SQL by which Postgres groups or sorts an operand as MySQL does, or else NULL. */
extern const char *operand_group_key(Dialect *dialect, Operand operand);
extern const char *operand_sort_key(Dialect *dialect, Operand operand);

/* text_operators.c */

/* Gives `text` the collation that results when it meets `other`. */
extern void text_merge_collation(Operand *text, Operand other);
extern const char *text_make_comparable(Dialect *dialect, Operand *left, const char *symbol,
										Operand *right);
extern const char *text_key(Dialect *dialect, Operand text);

/*
 * Prepares a text for LIKE or LOCATE, by folding the case and removing the accents that its
 * collation ignores.  With `by_accents`, the accents are kept in any case.
 */
extern Operand text_for_search(const Dialect *dialect, Operand text, bool by_accents);

/*
 * Prepares a text for a view's select list.  If it comes from no column and MySQL ignores its case,
 * it borrows the type of a column that ignores case, so that queries on the view ignore case too.
 */
extern Operand text_as_output(const Dialect *dialect, Operand text);
extern Operand text_change_case(Operand text, bool to_upper);

/*
 * functions.c: translates an operator or function whose arguments are all operands.  `name` is as
 * schema/syntax.h gives it.
 */
extern Operand operand_call(Dialect *dialect, const char *name, const Operand *arguments,
							int count);

/* time_functions.c: the date functions that take a unit or a format. */
extern Operand time_add(const Dialect *dialect, Operand time, const char *sign, Operand amount,
						const char *unit);
extern Operand time_difference(const Dialect *dialect, const char *unit, Operand from, Operand to);
extern Operand time_format(const Dialect *dialect, Operand time, const char *format);

#endif
