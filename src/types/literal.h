/*
 * literal.h
 *		Datums to MySQL literals: the way back through the table of mappings.
 */
#ifndef TYPES_LITERAL_H
#define TYPES_LITERAL_H

#include "lib/stringinfo.h"

#include "schema/table.h"

typedef struct LiteralCodec LiteralCodec;

/* Needs a transaction.  Raises if values of `type` can never go into such a column. */
extern LiteralCodec *literal_codec_create(const SchemaColumn *column, Oid type);

/*
 * Appends a value as a literal.  Raises an error if MySQL would silently store a different value,
 * even in a strict sql_mode.  Values that are simply too long or too large are left for MySQL to
 * reject.
 */
extern void literal_append(StringInfo out, LiteralCodec *codec, Datum value);

/*
 * Returns true if the literal may be our replacement for a MySQL value that Postgres cannot hold,
 * such as a date that is not on the calendar, or text with a NUL.
 */
extern bool literal_may_be_altered(const SchemaColumn *column, const char *literal);

#endif
