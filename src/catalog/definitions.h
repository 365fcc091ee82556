/*
 * definitions.h
 *		Telling whether what was learned from Postgres's catalogs is still true.
 */
#ifndef CATALOG_DEFINITIONS_H
#define CATALOG_DEFINITIONS_H

/*
 * A number, never 0, that changes whenever this process receives a relcache invalidation, that is,
 * after any relation has been created, altered or dropped.  Read it before looking something up,
 * and keep it with the answer.  Before comparing it later, take the lock that the lookup needed,
 * since taking a lock is what processes pending invalidations.
 */
extern uint64 definitions_version(void);

#endif
