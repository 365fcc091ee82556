/*
 * operand.h
 *		Translated parts of an expression, and the ways to combine them that are exact.
 *
 * An operand that cannot be translated is "unfit", and so is anything that is made from it.
 */
#ifndef MIGRATE_OPERAND_H
#define MIGRATE_OPERAND_H

#include "migrate/plan.h"

/* What an expression is translated for.  Each purpose admits all that PURPOSE_STORED does. */
typedef enum Purpose
{
	/* A CHECK, default or generated column.  It is immutable, and exact for every value. */
	PURPOSE_STORED = 1,

	/* An index, which is immutable and spelled as an application would, so that it is used. */
	PURPOSE_INDEX = 2,

	/* A view, which may depend on MySQL's settings and use ICU for its collations. */
	PURPOSE_VIEW = 4
} Purpose;

typedef struct Dialect
{
	Purpose purpose;

	/* The rest is for views. */
	const char *zone;			   /* an operand of AT TIME ZONE */
	const char *collation;		   /* MySQL's, for literals */
	const char *default_collation; /* of utf8mb4 */
	const PlannedColumn *model;	   /* any that ignores case, or NULL */
	int division_digits;		   /* div_precision_increment */
	bool keeps_literals;		   /* the text has characters beyond ASCII as they were meant */
	bool rounds_to_compare;		   /* a quotient is compared as it would be shown */
	bool rounds_quotients;		   /* further arithmetic uses a quotient as it is shown */
	bool round_adds_digits;		   /* ROUND(1.5, 2) is 1.50 */
	bool sorts_groups;			   /* GROUP BY implies ORDER BY */
	const PlannedTable *anchor;	   /* whose owner is to use the collations that it needs */
	List *requirements;			   /* statements that create those, which the translation adds to */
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
	SORT_OPAQUE /* can only be passed on, or compared with its like */
} OperandSort;

/* Flags for what MySQL leaves to chance in a text, on which the two servers need not agree. */
#define VAGUE_SPELLING 1 /* which of several equal texts stands for them all */
#define VAGUE_ORDER 2	 /* the order of a GROUP_CONCAT's parts */

typedef struct Operand
{
	OperandSort sort;
	const char *sql;			/* safe inside any other expression */
	int scale;					/* digits after the point, of an exact number or a time */
	const SchemaColumn *column; /* if it has just that column's values */
	const char *literal;		/* if it is one, a string's or a number's text */
	const char *bare;			/* if it is a column, its name */
	bool is_indexed;			/* an index begins with that column */
	bool not_null;
	bool is_zerofill;
	bool is_integer; /* MySQL's type for it is an integer that bigint holds */
	int carried;	 /* digits after the point that MySQL goes on with, if more than `scale` */

	/* Of a text.  A literal has no collation, and takes that of the text it meets. */
	const char *collation;
	bool is_collated; /* by COLLATE, which overrides any other */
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

/* An operand of the same type, which `sql` computes. */
extern Operand operand_like(Operand operand, const char *sql);

/* The same, for a column of a query that has the operand's values. */
extern Operand operand_as_column(Operand operand, const char *name);

extern bool operand_is_number(Operand operand);
extern bool operand_is_time(Operand operand);

/* The value of a small whole number that is written out, or -1. */
extern int operand_literal_count(Operand operand);

extern Operand operand_as_truth(Operand operand);
extern Operand operand_as_number(Operand operand);
extern Operand operand_as_text(const Dialect *dialect, Operand operand);

/* A date or a DATETIME, from one of those, a TIMESTAMP or a string that is written in full. */
extern Operand operand_as_local_time(const Dialect *dialect, Operand operand);

/* A number in a type that cannot overflow before MySQL's does. */
extern const char *operand_widened(Operand number, OperandSort sort);

/*
 * Rounds a number to its scale, dropping the further digits that MySQL computes with and does not
 * show.
 */
extern Operand operand_settled(Operand operand);

/* The type of a value that is one of several.  operand_convert() then gives each that type. */
extern Operand operand_common_type(const Dialect *dialect, Operand a, Operand b);
extern Operand operand_convert(const Dialect *dialect, Operand operand, Operand type);

/* The value with an explicit type, as an output of a query. */
extern const char *operand_typed_sql(Operand operand);

/* The operand made fit for storing in a column. */
extern Operand operand_assign(Operand operand, const SchemaColumn *column);

/* operators.c */

extern Operand operand_logic(Operand left, const char *connective, Operand right);

/* `symbol` is MySQL's.  Arithmetic also takes "div". */
extern Operand operand_compare(Dialect *dialect, Operand left, const char *symbol, Operand right);
extern Operand operand_calculate(const Dialect *dialect, Operand left, const char *symbol,
								 Operand right);

/* Rewrites both sides for the operator that it returns, which is NULL if there is none. */
extern const char *operand_make_comparable(Dialect *dialect, Operand *left, const char *symbol,
										   Operand *right);

/* CASE: conditions and values in turn, and then the value for ELSE. */
extern Operand operand_choose(const Dialect *dialect, const Operand *arms, int count);

/* What to group by, and what to sort by, so that Postgres does it as MySQL does.  NULL if unfit. */
extern const char *operand_group_key(Dialect *dialect, Operand operand);
extern const char *operand_sort_key(Dialect *dialect, Operand operand);

/* text_operators.c */

/* Gives `text` the collation that results when it meets `other`. */
extern void text_merge_collation(Operand *text, Operand other);
extern const char *text_make_comparable(Dialect *dialect, Operand *left, const char *symbol,
										Operand *right);
extern const char *text_key(Dialect *dialect, Operand text);

/* A text without what its collation ignores in a search, but with its accents if `by_accents`. */
extern Operand text_for_search(const Dialect *dialect, Operand text, bool by_accents);

/* A text that is made from no column is still to ignore case in a query on the view. */
extern Operand text_as_output(const Dialect *dialect, Operand text);
extern Operand text_change_case(Operand text, bool to_upper);

/* functions.c: any operator or function that has only operands for arguments; see syntax.h. */
extern Operand operand_call(Dialect *dialect, const char *name, const Operand *arguments,
							int count);

/* time_functions.c: likewise, for those that a plain template cannot express. */
extern Operand time_add(const Dialect *dialect, Operand time, const char *sign, Operand amount,
						const char *unit);
extern Operand time_difference(const Dialect *dialect, const char *unit, Operand from, Operand to);
extern Operand time_format(const Dialect *dialect, Operand time, const char *format);

#endif
