/*
 * operand.h
 *		Translated parts of an expression, and the ways to combine them that are exact.
 *
 * Failure spreads: whatever is made of an unfit operand is unfit.
 */
#ifndef MIGRATE_OPERAND_H
#define MIGRATE_OPERAND_H

#include "nodes/pg_list.h"

#include "schema/table.h"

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
	SORT_OPAQUE /* can only be tested for NULL */
} OperandSort;

typedef struct Operand
{
	OperandSort sort;
	const char *sql;			/* safe inside any other expression */
	int scale;					/* of an exact number */
	const SchemaColumn *column; /* if it is just that */
	const char *literal;		/* likewise, a string's or a number's text */
} Operand;

#define UNFIT ((Operand){SORT_UNFIT, ""})

extern Operand operand_of_column(const SchemaColumn *column, const char *sql);
extern Operand operand_of_number(const char *text);
extern Operand operand_of_string(Bytes text);

extern Operand operand_as_truth(Operand operand);
extern Operand operand_logic(Operand left, const char *connective, Operand right);
extern Operand operand_not(Operand operand);
extern Operand operand_is_null(Operand operand);

/* `symbol` is Postgres's.  Arithmetic also takes "div". */
extern Operand operand_compare(Operand left, const char *symbol, Operand right);
extern Operand operand_calculate(Operand left, const char *symbol, Operand right);

extern Operand operand_choose(Operand condition, Operand then, Operand otherwise);

/* `name` is MySQL's, in lower case. */
extern Operand operand_call(const char *name, const Operand *arguments, int count);

/* The operand made fit for storing in a column. */
extern Operand operand_assign(Operand operand, const SchemaColumn *column);

#endif
