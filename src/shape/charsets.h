/*
 * charsets.h
 *		The option "charsets": text that MySQL has under the wrong character set.
 */
#ifndef SHAPE_CHARSETS_H
#define SHAPE_CHARSETS_H

#include "catalog/options.h"
#include "schema/table.h"

/* Raises unless text can be read in each character set that the option says it is in. */
extern void charsets_check(const TableOptions *options);

/* Whether a key of the option stands for a character set, and not for a column. */
extern bool charsets_is_name(const char *key);

/* The character set that a column's bytes are really in, or NULL if it is the declared one. */
extern const char *charsets_of(const TableOptions *options, const SchemaColumn *column);

/*
 * The true text for a `value` of the column's mapped type, and the value for a true text.  For a
 * SET, those texts are arrays.  These raise if the column's own character set will not do.
 */
extern const char *charsets_read_sql(const SchemaColumn *column, const char *charset,
									 const char *value);
extern const char *charsets_write_sql(const SchemaColumn *column, const char *charset,
									  const char *text);

#endif
