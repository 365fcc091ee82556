/*
 * objects.h
 *		What a source's server has today that can take a statement to tables which it does not name.
 *
 * Answers are cached for a while.  They leave out what the account may not see, and the server's
 * own databases.  While the server is down, every answer is "no".
 */
#ifndef SOURCE_OBJECTS_H
#define SOURCE_OBJECTS_H

#include "source/upstream.h"

typedef enum ObjectKind
{
	KNOWN_TABLE,
	KNOWN_VIEW,
	KNOWN_FUNCTION,
	KNOWN_TABLE_WITH_TRIGGER, /* only the TRIGGER privilege shows these */
	KNOWN_PARENT_TABLE		  /* of a foreign key in the same database */
} ObjectKind;

extern bool objects_include(Upstream *upstream, ObjectKind kind, const TableName *name);
extern bool objects_include_functions(Upstream *upstream);

/* Clears the cache.  To be called when the log has DDL. */
extern void objects_forget(Upstream *upstream);

#endif
