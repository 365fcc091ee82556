/*
 * reader.h
 *		Gathers whole source transactions from the log into a spool.
 *
 * The reader needs no Postgres transaction, so none is open while we wait for MySQL.
 */
#ifndef LOG_READER_H
#define LOG_READER_H

#include "log/input.h"
#include "log/layout.h"
#include "log/spool.h"
#include "log/stop.h"

/* A statement's session and text.  The pointers are only meaningful after statement_unpack(). */
typedef struct SpooledStatement
{
	QueryEvent query;
	uint32 timestamp;
	LogPoint before; /* its transaction's start; invalid unless this is the first change */
	bool grouped;	 /* it came after a BEGIN */
	char strings[FLEXIBLE_ARRAY_MEMBER];
} SpooledStatement;

extern QueryEvent statement_unpack(const SpooledStatement *statement);

typedef struct Reader
{
	Spool *spool;
	SourcePosition position; /* after the last transaction gathered */
	int64 commit_time;		 /* of the last transaction: Unix microseconds, by MySQL's clock */
	bool has_statement;		 /* the last transaction has a statement, or rows of an unknown table */
	bool drained;			 /* there was nothing more to read */
	TimestampTz ran_dry_at;	 /* when no input was last found waiting */
	Stop stop;				 /* for the caller to set */
	bool stopped;			 /* the reader has reached its stop, and reads no more */
	int transactions;		 /* in the spool */
	int max_transactions;	 /* for the caller to set; 0 for no limit */
	bool saw_format;
	struct ReaderState *state;
} Reader;

/*
 * Opens a reader at `start`.  It reads from the archive for as long as the server lacks the
 * position.  It tracks GTIDs only if `start` has a GTID set.
 */
extern Reader *reader_open(Upstream *upstream, LaneId lane, const SourcePosition *start);

/* Reads just this input, and is `stopped` at its end. */
extern Reader *reader_open_input(LogInput *input, const SourcePosition *start);
extern void reader_close(Reader *reader);

/*
 * Replaces the spool's content with the next batch, which may be empty.  Rows of tables that are
 * not in the lane are left out, unless the registry is NULL.  Stops at `until` if that is valid,
 * and else when input runs dry.
 */
extern void reader_gather(Reader *reader, Registry *registry, LogPoint until);

extern bool reader_has_input(Reader *reader);

/*
 * Waits for input.  Returns false if the latch is set first, unless the server has been silent for
 * so long that the link must be tested by a read.
 */
extern bool reader_await_input(Reader *reader);

#endif
