/*
 * alter.h
 *		Changing the options of a table that is replicated.
 */
#ifndef API_ALTER_H
#define API_ALTER_H

#include "catalog/table.h"
#include "source/upstream.h"

typedef struct OptionChange
{
	SourceRecord *source;
	Upstream *upstream; /* if NULL, a connection is made when needed, and the caller closes it */
	const char *json;	/* the options that are given */
	bool by_pattern;	/* they may name columns that the table does not have */
} OptionChange;

/* Raises unless the current user may make the change, and it fits the table. */
extern void alter_options(OptionChange *change, TableRecord *table);

extern void alter_copy_again(TableRecord *table, const char *reason);

/* Tries a table in trouble again, with the types that its target has by now. */
extern void alter_retry(const SourceRecord *source, TableRecord *table);

#endif
