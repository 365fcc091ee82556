/*
 * errcodes.h
 *		The SQLSTATEs of the errors that one part of the extension raises for another to act on.
 *
 * A worker throws its position away, or mends a table, on the strength of such a code alone.
 * So each has a subclass that begins with "C", which Postgres never raises.  The class is
 * Postgres's own, and decides how the error is treated by code that does not know the signal.
 */
#ifndef BASE_ERRCODES_H
#define BASE_ERRCODES_H

/* The connection to MySQL was not closed, but went silent. */
#define ERRCODE_LINK_HUNG MAKE_SQLSTATE('0', '8', 'C', '0', '1')

/* A batch has changed so many tables that their locks are about to fill the lock table. */
#define ERRCODE_TOO_MANY_TABLES MAKE_SQLSTATE('5', '4', 'C', '0', '1')

/* A target lacks a row that the log has only a part of, so the table has to be mended. */
#define ERRCODE_NEEDS_MEND MAKE_SQLSTATE('5', '5', 'C', '0', '1')

/* A table is not what its stored definition says, so MySQL has to be asked for it again. */
#define ERRCODE_NEEDS_DEFINITION MAKE_SQLSTATE('5', '5', 'C', '0', '2')

/* Not a failure: the transaction's work may no longer be wanted, so it must not commit. */
#define ERRCODE_SUPERSEDED MAKE_SQLSTATE('5', '5', 'C', '0', '3')

/* A server that is set to log cascades has logged a change without them. */
#define ERRCODE_CASCADES_OMITTED MAKE_SQLSTATE('5', '5', 'C', '0', '4')

/* The server no longer has, or never had, the place in its log that we asked for. */
#define ERRCODE_LOG_POSITION_LOST MAKE_SQLSTATE('5', '8', 'C', '0', '1')

/* restore_command did not deliver a file of the log.  It may succeed later. */
#define ERRCODE_NOT_IN_ARCHIVE MAKE_SQLSTATE('5', '8', 'C', '0', '2')

#endif
