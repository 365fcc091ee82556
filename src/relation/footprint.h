/*
 * footprint.h
 *		What a process takes of Postgres's caches and lock table as it works on many relations.
 */
#ifndef RELATION_FOOTPRINT_H
#define RELATION_FOOTPRINT_H

/* Says that a relation is in use.  This may flush the caches, as taking any lock may. */
extern void footprint_note_relation(Oid relation, int column_count);

/*
 * Returns the share of the shared lock table that this process holds.  This is slow, since it
 * visits every lock.
 */
extern double footprint_share_of_locks(void);

#endif
