/*
 * inverse.h
 *		The expressions that undo a column's conversion or transform on its way to MySQL.
 */
#ifndef DESTINATION_INVERSE_H
#define DESTINATION_INVERSE_H

#include "utils/rel.h"

#include "catalog/destination.h"
#include "schema/table.h"

/* What the inverses of one published relation share. */
typedef struct Inverter Inverter;

typedef struct Inverse
{
	Inverter *inverter;
	const struct Expression *expression;
	Oid type;		   /* of its result */
	Bitmapset *inputs; /* attributes of the relation, from 0 */
	bool is_users;	   /* it comes from reverse_transforms */
} Inverse;

/* Lasts as long as the memory context, and so do its inverses. */
extern Inverter *inverter_create(const PublishedRecord *published, Relation relation);

/* NULL if the attribute's values go to MySQL's column as they are. */
extern Inverse *inverse_create(Inverter *inverter, int attribute, const SchemaColumn *column);

/* `values` and `nulls` are those of a whole row of the relation. */
extern Datum inverse_evaluate(const Inverse *inverse, const Datum *values, const bool *nulls,
							  bool *isnull);

#endif
