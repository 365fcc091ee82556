/*
 * document.h
 *		Rows as jsonb objects.
 */
#ifndef FEED_DOCUMENT_H
#define FEED_DOCUMENT_H

#include "lib/stringinfo.h"

#include "types/row.h"

/* Which columns an object has, and how each is written. */
typedef struct DocumentForm DocumentForm;

/* Takes the columns that have a name and, unless `wanted` is NULL, are wanted. */
extern DocumentForm *document_form(const RowCodec *codec, List *names, const bool *wanted);

/*
 * Replaces the content of `out` with a jsonb Datum.  Returns the names of the fields whose null is
 * JSON's, and not SQL's.  Leaves garbage in the current context.
 */
extern List *document_write(const DocumentForm *form, const Row *row, StringInfo out);

/* A JSON object that gives "date", "time", "datetime" or "timestamp" for each such field. */
extern char *document_temporal_fields(const DocumentForm *form);

#endif
