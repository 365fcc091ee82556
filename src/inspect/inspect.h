/*
 * inspect.h
 *		The events of a piece of a binary log, with no replication.
 */
#ifndef INSPECT_INSPECT_H
#define INSPECT_INSPECT_H

#include "feed/sink.h"
#include "source/upstream.h"

typedef struct InspectedTable
{
	TableName name;		   /* either part may be NULL for a statement */
	Datum temporal_fields; /* jsonb */
	Datum description;	   /* jsonb, or 0 for a statement */
} InspectedTable;

typedef struct Inspection
{
	Upstream *upstream; /* connected; NULL to read a local file */
	const char *file;	/* the name of the server's first file to read, or a local path */
	uint64 start;		/* show the transactions from this offset on */
	LogPoint stop;		/* stop before this place, if valid; a local file has number 0 */
	List *definitions;	/* texts of CREATE TABLE */
	void (*take)(void *arg, const InspectedTable *table, const FeedEvent *event);
	void *arg;
} Inspection;

extern void inspect_log(const Inspection *inspection);

#endif
