/*
 * internals.h
 *		Whether this major version of Postgres is one whose internals we know.
 *
 * Two short cuts rest on more than Postgres promises.  index_entry.c writes to indexes from
 * parallel workers, which core never does, and rebuild.c trades the storage of two relations by
 * editing pg_class.  A new major version could break either and still compile it.  Both therefore
 * give way to the plain path there: one process inserts, and ALTER TABLE runs in place.
 *
 * To admit a version, compare those files with its parallel.c, nbtinsert.c and
 * swap_relation_files(), raise the number, and run the tests on a build with assertions.
 */
#ifndef WRITE_INTERNALS_H
#define WRITE_INTERNALS_H

/* test/t/unchecked_major.t sets a lower one. */
#ifndef NEWEST_CHECKED_MAJOR
#define NEWEST_CHECKED_MAJOR 18
#endif

#define INTERNALS_ARE_CHECKED (PG_MAJORVERSION_NUM <= NEWEST_CHECKED_MAJOR)

#endif
