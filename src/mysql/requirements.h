/*
 * requirements.h
 *		What a server and an account must offer to be a source.
 */
#ifndef MYSQL_REQUIREMENTS_H
#define MYSQL_REQUIREMENTS_H

#include "nodes/pg_list.h"

#include "mysql/dsn.h"

typedef struct Requirement
{
	const char *name;
	bool ok;
	const char *detail; /* what was found */
	const char *fix;	/* the statement or setting that mends it; NULL when ok */
} Requirement;

/* Tests every requirement that can be tested, changing nothing.  Returns Requirement pointers. */
extern List *requirements_check(const Dsn *dsn, bool polled);

#endif
