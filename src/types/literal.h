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
 * Raises if MySQL would store something else without a word, even in a strict sql_mode.  What is
 * plainly too long or too large is left for MySQL to refuse.
 */
extern void literal_append(StringInfo out, LiteralCodec *codec, Datum value);

/* Whether a literal may be what became of a value that Postgres cannot hold. */
extern bool literal_may_be_altered(const SchemaColumn *column, const char *literal);

#endif
