/*
 * home.h
 *		Tells the database in which a source or destination was started from copies of it.
 */
#ifndef CATALOG_HOME_H
#define CATALOG_HOME_H

#include "catalog/sql.h"

/* For the postmaster, before recovery removes the files that say what kind of recovery it is. */
extern void home_note_recovery(void);

/* What to store in the column "cluster" of a row that says that something runs here. */
extern char *home_cluster(void);

/* Reads the columns "database" and "cluster" of such a row.  False if it came with a copy. */
extern bool home_next_is_here(SqlRow *row);

/* Pauses all that came with a copy, and records why.  Brings the other rows up to date. */
extern void home_settle(void);

#endif
