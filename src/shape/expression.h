/*
 * expression.h
 *		Postgres expressions of the user's over the columns of a source row.
 */
#ifndef SHAPE_EXPRESSION_H
#define SHAPE_EXPRESSION_H

#include "nodes/execnodes.h"

#include "relation/mapping.h"

/* What the expressions of one table share. */
typedef struct Evaluator Evaluator;

typedef struct Expression
{
	const char *purpose; /* for messages, such as "row_filter" */
	ExprState *state;
	Oid type;
	int32 typmod;
	bool is_varlena;
	bool secret; /* errors must quote no value; see evaluator_create() */
	bool may_run_users_code;
	bool wavers; /* it calls a function that may read more than its arguments */
} Expression;

/* The column names that an expression has in it.  Raises if the text is not a single expression. */
extern List *expression_names(const char *text, const char *purpose);

/* The same expression, with each name that is in the map replaced. */
extern char *expression_respell(const char *text, OptionMap names);

/*
 * Expressions see text as the table's option "charsets" says to read it.  With `secret`, an error
 * omits Postgres's own message, since that may quote a value.
 */
extern Evaluator *evaluator_create(const Mapping *source, Oid role, bool secret);

/*
 * If `type` is invalid, the result keeps its own type.  Otherwise it is converted as by an
 * assignment, so nothing is cut short silently.
 */
extern Expression *expression_compile(Evaluator *evaluator, const char *text, const char *purpose,
									  Oid type, int32 typmod);

/* The row must have the expression's columns.  The result is in the current memory context. */
extern Datum expression_evaluate(Evaluator *evaluator, const Expression *expression, const Row *row,
								 bool *isnull);

#endif
