/*
 * errcodes.h
 *		The SQLSTATEs of the errors that one part of the extension raises for another to act on.
 *
 * A worker may discard its position in the log, or mend a table (compare it with MySQL and write
 * the differences), on the evidence of one of these codes alone.  So Postgres must never raise the
 * same code, which is ensured by subclasses that begin with "C".  The class, the first two
 * characters, is one of Postgres's own.  It decides how the error is treated by code that does not
 * know the specific SQLSTATE.
 */
#ifndef BASE_ERRCODES_H
#define BASE_ERRCODES_H

/* The connection to MySQL was not closed, but went silent. */
#define ERRCODE_LINK_HUNG MAKE_SQLSTATE('0', '8', 'C', '0', '1')

/* A destination has met a change that it may neither skip nor send; see source/echo.h. */
#define ERRCODE_DERIVED_CHANGE MAKE_SQLSTATE('0', 'A', 'C', '0', '1')

/* A batch has changed so many tables that their locks are about to fill the lock table. */
#define ERRCODE_TOO_MANY_TABLES MAKE_SQLSTATE('5', '4', 'C', '0', '1')

/*
 * The log has only some columns of a row, and the Postgres table lacks the row that would supply
 * the others.  The table has to be mended.
 */
#define ERRCODE_NEEDS_MEND MAKE_SQLSTATE('5', '5', 'C', '0', '1')

/* A table does not match its stored definition, which has to be read from MySQL again. */
#define ERRCODE_NEEDS_DEFINITION MAKE_SQLSTATE('5', '5', 'C', '0', '2')

/* Not a failure: the transaction's work may no longer be wanted, so it must not commit. */
#define ERRCODE_SUPERSEDED MAKE_SQLSTATE('5', '5', 'C', '0', '3')

/*
 * The server is set to log the rows that foreign key actions change, but has logged a change
 * without them.
 */
#define ERRCODE_CASCADES_OMITTED MAKE_SQLSTATE('5', '5', 'C', '0', '4')

/* The server no longer has, or never had, the place in its log that we asked for. */
#define ERRCODE_LOG_POSITION_LOST MAKE_SQLSTATE('5', '8', 'C', '0', '1')

/* restore_command did not deliver a file of the log.  It may succeed later. */
#define ERRCODE_NOT_IN_ARCHIVE MAKE_SQLSTATE('5', '8', 'C', '0', '2')

#endif
