/*
 * view.h
 *		A MySQL view, presented as a table.
 */
#ifndef SOURCE_VIEW_H
#define SOURCE_VIEW_H

#include "mysql/connection.h"

/* What SHOW CREATE TABLE would give for a table like the view.  NULL if there is no such view. */
extern QueryResult *view_show_as_table(Connection *connection, const char *database,
									   const char *name);

#endif
