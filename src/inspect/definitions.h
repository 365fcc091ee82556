/*
 * definitions.h
 *		The definitions of tables, as far as one reading of a log knows them.
 */
#ifndef INSPECT_DEFINITIONS_H
#define INSPECT_DEFINITIONS_H

#include "source/upstream.h"

typedef struct Definitions Definitions;

/* `upstream` is NULL if there is no server to ask.  Lives in the current memory context. */
extern Definitions *definitions_create(const ServerInfo *server, Upstream *upstream);

/* Takes a CREATE TABLE that the user gave.  Unless it names a database, it holds for any. */
extern void definitions_declare(Definitions *definitions, const char *text);

/* Parses a logged statement, and follows it. */
extern Statement *definitions_follow(Definitions *definitions, const QueryEvent *query);

/*
 * What the log or the user has said of a table, else what the server has today, else NULL.  It
 * lasts as long as `definitions`.  *declared tells whether it is just as the user gave it.
 */
extern const SchemaTable *definitions_find(Definitions *definitions, const TableName *name,
										   bool *declared);

#endif
