/*
 * description.h
 *		What the fields of an event were in MySQL, as the column changes.description has it.
 */
#ifndef FEED_DESCRIPTION_H
#define FEED_DESCRIPTION_H

#include "utils/jsonb.h"

#include "relation/mapping.h"

/* The column that a field holds. */
typedef struct FieldSource
{
	const char *name;
	const ValueCodec *codec; /* NULL if the field is computed, and known only by its own type */
} FieldSource;

/*
 * Returns the description as JSON text.  `names` is as for feed_open().  `field_sources` has an
 * entry for each column, or may be NULL if the codec's columns are MySQL's own.
 */
extern char *description_write(const RowCodec *codec, List *names, const FieldSource *field_sources,
							   const RowKey *key);

typedef struct DescribedField
{
	const char *field; /* its name in the event */
	const char *column;
	const char *type; /* MySQL's, as one word */
	int length;		  /* the numbers after that word, or 0 */
	int scale;
	bool is_unsigned;
	bool not_null;
	bool defaults_to_now;
	const JsonbValue *default_value; /* as an event would have it; or NULL */
	List *labels;
} DescribedField;

typedef struct Description
{
	List *fields; /* of DescribedField, in the table's order */
	List *key;	  /* likewise; NIL if the table has none */
} Description;

/* The result points into the argument.  Raises if that is no description. */
extern Description description_read(Jsonb *description);

/* A string as it is, and anything else as JSON. */
extern char *jsonb_value_text(const JsonbValue *value);

/* A member of an object, or NULL.  The object may be NULL too. */
extern JsonbValue *jsonb_member(JsonbContainer *object, const char *name);

/* The elements of an array, as JsonbValues.  NIL for NULL, or for a value that is no array. */
extern List *jsonb_elements(const JsonbValue *array);

#endif
