/*
 * definitions.h
 *		The definitions of tables, as far as one reading of a log knows them.
 */
#ifndef INSPECT_DEFINITIONS_H
#define INSPECT_DEFINITIONS_H

#include "source/upstream.h"

typedef struct Definitions Definitions;

/*
 * Creates an empty set of definitions in the current memory context. `upstream` is a connection for
 * looking up unknown tables, or NULL if there is no server to ask.
 */
extern Definitions *definitions_create(const ServerInfo *server, Upstream *upstream);

/*
 * Records a CREATE TABLE that the user supplied.  If it names no database, it applies to a table of
 * that name in every database.
 */
extern void definitions_declare(Definitions *definitions, const char *text);

/* Parses a logged statement, applies it to the known definitions, and returns it. */
extern Statement *definitions_follow(Definitions *definitions, const QueryEvent *query);

/*
 * Returns a table's definition as the log or the user gave it, or else as the server has it now, or
 * else NULL.  The result lasts as long as `definitions`.  *declared is set if the user supplied the
 * definition and no logged DDL has changed it since.
 */
extern const SchemaTable *definitions_find(Definitions *definitions, const TableName *name,
										   bool *declared);

#endif
