/*
 * home.h
 *		Telling the database in which a source or destination was started from copies of it.
 */
#ifndef CATALOG_HOME_H
#define CATALOG_HOME_H

#include "catalog/sql.h"

/* The postmaster calls this at its start, before recovery removes the signal files. */
extern void home_note_recovery(void);

/* This cluster's identity, for the column "cluster" of source_running and destination_running. */
extern char *home_cluster(void);

/*
 * Reads "database" and "cluster" from a row of source_running or destination_running.  Returns
 * false if the row came here with a copy.
 */
extern bool home_next_is_here(SqlRow *row);

/*
 * Pauses the sources and destinations whose rows came here with a copy, and records why.  Stores
 * this cluster's present identity in the rows of the others.
 */
extern void home_settle(void);

#endif
