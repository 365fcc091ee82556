/*
 * doubt.h
 *		What the stream does when the log does not say enough to keep a target right.
 */
#ifndef SOURCE_DOUBT_H
#define SOURCE_DOUBT_H

#include "source/registry.h"

/*
 * Has all of a table's rows compared with MySQL's, and records why.  `detail` may be NULL.  Returns
 * false if such a comparison was already due.
 */
extern bool doubt_table(Table *table, const char *reason, const char *detail);

/* Calls doubt_table() for each table that a cascade from this one can reach directly. */
extern void doubt_children(Registry *registry, Table *table);

/*
 * Like doubt_children(), but only after this table has been mended, since further cascades may be
 * missed until then.
 */
extern void doubt_children_later(Registry *registry, Table *table);

/*
 * Has the table's definition read from MySQL, and its rows compared.  The table goes on from
 * `position`.  If that is invalid, it goes on from wherever the main lane is when MySQL has
 * answered.
 */
extern void doubt_definition(Registry *registry, Table *table, LogPoint position,
							 const char *reason, const char *detail);

#endif
