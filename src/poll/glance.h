/*
 * glance.h
 *		Telling by a query or less that a table needs no visit.
 */
#ifndef POLL_GLANCE_H
#define POLL_GLANCE_H

#include "datatype/timestamp.h"

#include "mysql/connection.h"

/* A cheap query that finds a row whenever a poll would find one. */
typedef struct Probe
{
	char *sql;		   /* NULL if there is none; lasts until it is set again */
	TimestampTz until; /* from then on, the table must be polled in any case */
	bool is_indexed;
} Probe;

/* Takes a copy of `sql`, which may be NULL. */
extern void probe_set(Probe *probe, const char *sql, TimestampTz until, bool is_indexed);

/* Runs some Probes in one query.  Returns for each whether it has found a row. */
extern bool *probes_run(Connection *connection, List *probes);

/* What MySQL shows of a table's definition, in brief.  It starts as zeros. */
typedef struct Glimpse
{
	uint64 digest;
	bool is_view;
} Glimpse;

/* To be called before some glimpses, with no other query in between. */
extern void glimpses_begin(Connection *connection);

/* Takes a new glimpse, and returns whether it differs from the old. */
extern bool glimpse_renew(Glimpse *glimpse, Connection *connection, const char *quoted_table);

#endif
