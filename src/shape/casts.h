/*
 * casts.h
 *		The table of conversions from one type to another, each with its inverse.
 */
#ifndef SHAPE_CASTS_H
#define SHAPE_CASTS_H

#include "schema/table.h"
#include "shape/exactness.h"

/* What a conversion depends on, besides the two types. */
typedef struct CastContext
{
	const SchemaColumn *column; /* MySQL's, or NULL for the result of a transform */
	const char *time_zone;		/* the option, or NULL */
	bool texts_are_utc;			/* without the option, a text that names no zone is in UTC */
} CastContext;

/* The conditions are SQL for a value that is not NULL, and are NULL if they always hold. */
typedef struct Cast
{
	const char *sql;		  /* still to be assigned to the type, which applies its length */
	const char *fits;		  /* otherwise the value cannot be converted */
	const char *is_unaltered; /* otherwise it is converted, and its original is to be kept */
	const char *alteration;	  /* the reason to give for that */
	bool faithful;			  /* different values stay different */
} Cast;

/* Raises if there is no such conversion, or it lacks an option. */
extern Cast cast_forward(const CastContext *context, TypedSql value, Oid type, int32 typmod);

/*
 * Returns SQL that undoes the conversion of `value` from `type`.  It leaves out a final plain cast,
 * which might round, and which the caller must check.  Returns NULL if there is nothing else to
 * undo.
 */
extern const char *cast_backward(const CastContext *context, TypedSql value, Oid type);

/* Bytes without and with the zeros that pad a column of type BINARY. */
extern const char *cast_unpad(const SchemaColumn *column, const char *bytes);
extern const char *cast_pad(const SchemaColumn *column, const char *bytes);

/* Raises unless the text is valid for the option time_zone. */
extern void cast_check_time_zone(const char *zone);

#endif
