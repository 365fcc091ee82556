/*
 * inverse.h
 *		The expressions that undo a column's conversion or transform on its way to MySQL.
 */
#ifndef DESTINATION_INVERSE_H
#define DESTINATION_INVERSE_H

#include "utils/rel.h"

#include "catalog/destination.h"
#include "schema/table.h"

/* The state that all the inverses of one published relation share. */
typedef struct Inverter Inverter;

/* An expression that computes the value for one MySQL column from a row of the relation. */
typedef struct Inverse
{
	Inverter *inverter;
	const struct Expression *expression;
	Oid type;		   /* of its result */
	Bitmapset *inputs; /* the attributes that it reads, counted from 0 */
	bool is_users;	   /* the user wrote it, in the option reverse_transforms */
} Inverse;

/* The Inverter and its Inverses last as long as the current memory context. */
extern Inverter *inverter_create(const PublishedRecord *published, Relation relation);

/* Returns NULL if the attribute's values need no inverse, and go to MySQL's column as they are. */
extern Inverse *inverse_create(Inverter *inverter, int attribute, const SchemaColumn *column);

/* `values` and `nulls` are those of a whole row of the relation. */
extern Datum inverse_evaluate(const Inverse *inverse, const Datum *values, const bool *nulls,
							  bool *isnull);

#endif
