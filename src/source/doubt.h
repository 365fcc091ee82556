/*
 * doubt.h
 *		What the stream does when the log does not say enough to keep a target right.
 */
#ifndef SOURCE_DOUBT_H
#define SOURCE_DOUBT_H

#include "source/registry.h"

/* Has all of a table's rows compared with MySQL's, and records why.  `detail` may be NULL.  Gives
 * false if that was to be done anyway. */
extern bool doubt_table(Table *table, const char *reason, const char *detail);

/* Likewise each table that a cascade from this one can reach directly. */
extern void doubt_children(Registry *registry, Table *table);

/*
 * The same once this table's own rows are right, since until then further cascades may be missed.
 */
extern void doubt_children_later(Registry *registry, Table *table);

/*
 * Has MySQL asked for the table's definition, and its rows compared.  The table goes on from
 * `position`; without one, from wherever the main lane is when the answer has come.
 */
extern void doubt_definition(Registry *registry, Table *table, LogPoint position,
							 const char *reason, const char *detail);

#endif
