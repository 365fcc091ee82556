/*
 * definitions.h
 *		Telling whether what was learned from Postgres's catalogs is still true.
 */
#ifndef CATALOG_DEFINITIONS_H
#define CATALOG_DEFINITIONS_H

/*
 * A number, never 0, that changes whenever this process hears that any relation has been created,
 * altered or dropped.  Take it before looking something up, and keep it with the answer.  Before
 * comparing it later, take the lock that the lookup needed: that is when a process hears.
 */
extern uint64 definitions_version(void);

#endif
