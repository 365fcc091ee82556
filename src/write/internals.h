/*
 * internals.h
 *		Whether this major version of Postgres is one whose internals we know.
 *
 * Four files rest on more than Postgres promises.  A new major version could break any of them and
 * still compile it, so each gives way to a plain path there:
 *
 * - index_workers.c writes to indexes from parallel workers.  Instead, one process inserts.
 * - rebuild.c trades the storage of two relations.  Instead, ALTER TABLE runs in place.
 * - recycle.c reuses the number of a dropped column.  Instead, a target that has none left stops.
 * - remake.c gives the columns of a view other types.  Instead, a view stops a change of type.
 *
 * To admit a version, compare those files with its parallel.c, nbtinsert.c, swap_relation_files(),
 * RemoveAttributeById(), ATExecAlterColumnType() and CreateTriggerFiringOn().  Then raise the
 * number, and run the tests on a build with assertions.
 */
#ifndef WRITE_INTERNALS_H
#define WRITE_INTERNALS_H

/* test/t/unchecked_major.t builds with a lower number. */
#ifndef NEWEST_CHECKED_MAJOR
#define NEWEST_CHECKED_MAJOR 18
#endif

#define INTERNALS_ARE_CHECKED (PG_MAJORVERSION_NUM <= NEWEST_CHECKED_MAJOR)

#endif
