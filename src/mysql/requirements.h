/*
 * requirements.h
 *		What a server and an account must offer to be a source.
 */
#ifndef MYSQL_REQUIREMENTS_H
#define MYSQL_REQUIREMENTS_H

#include "nodes/pg_list.h"

#include "mysql/connection.h"

/* For a server that refuses LOCK TABLES whatever the account's privileges are. */
#define LOCK_REFUSED_HINT                                                                          \
	"Set gtid_mode = ON, or have the server allow LOCK TABLES. On Percona XtraDB Cluster, that is pxc_strict_mode = PERMISSIVE."

typedef struct Requirement
{
	const char *name;
	bool ok;
	const char *detail; /* what was found */
	const char *fix;	/* the statement or setting that mends it; NULL when ok */
	bool leaves_gaps;	/* while it is not met, changes go missing from the log */
} Requirement;

/* Tests every requirement that can be tested, changing nothing.  Returns Requirement pointers. */
extern List *requirements_check(const Dsn *dsn, bool polled);

/*
 * Tests only the server's version and settings, on an existing connection that stays usable.  The
 * account's privileges are not tested: a missing privilege causes an error when it is first needed,
 * for the table that needs it.
 */
extern List *requirements_check_server(Connection *connection, bool polled);

/* Raises, naming every requirement that is not met. */
extern void requirements_enforce(List *requirements, const Dsn *dsn);

#endif
