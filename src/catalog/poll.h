/*
 * poll.h
 *		Polled sources in the catalog, and how far each of their tables has been read.
 */
#ifndef CATALOG_POLL_H
#define CATALOG_POLL_H

#include "catalog/table.h"

/*
 * Where the next polls of a table start; see poll/table.c.  Each place is stored as a condition in
 * MySQL's SQL, which selects the rows that come after it.
 */
typedef struct PollProgress
{
	const char *basis; /* what the places are valid for; NULL if there are none */
	const char *place;
	const char *next_overlap;
	const char *later_overlap;
	TimestampTz overlapped_at;
} PollProgress;

/* All zeros for a table that has never been compared. */
typedef struct PollComparison
{
	TimestampTz began_at;
	TimestampTz ended_at;
	double seconds;
} PollComparison;

/* What the catalog says of a table that is to be kept current. */
typedef struct PolledRecord
{
	int id;
	const char *database;
	const char *name;
	int64 epoch;
	bool is_behind;
	bool is_in_trouble; /* an error has left it behind */
	int64 rows_copied;
	int64 changes;
	bool has_place;
	PollComparison comparison;
} PolledRecord;

extern bool source_is_polled(int source_id);

/* Makes a source a polled one, or changes its interval.  Raises unless that is valid. */
extern void poll_set_interval(int source_id, const char *interval);
extern int64 poll_interval_ms(int source_id);
extern void poll_forget_source(int source_id);

/* Notes the server that is being read, and forgets the tables that have been removed. */
extern void poll_attach(int source_id, const char *server_identity);

/* PolledRecords of the tables that stream or may catch up now. */
extern List *poll_list_tables(int source_id);

extern List *poll_dropped_tables(int source_id);

/* An option's text, or NULL. */
extern char *poll_option(const TableOptions *options, const char *name);

extern PollProgress poll_load_progress(int table_id);
extern void poll_save_progress(int table_id, const PollProgress *progress);

/*
 * Records a comparison.  This creates the row that poll_save_progress() updates, so it must come
 * first.  Without `replaces`, an existing record is left alone.
 */
extern void poll_save_comparison(const TableRecord *table, PollComparison comparison,
								 bool replaces);

#endif
