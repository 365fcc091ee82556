/*
 * effects.h
 *		Folding the changes that wait to be written to MySQL.
 */
#ifndef DESTINATION_EFFECTS_H
#define DESTINATION_EFFECTS_H

#include "destination/outbound.h"
#include "write/fold.h"
#include "write/keyed_set.h"

/*
 * The net effect of the queued changes on one key.  In a table without a key, it is their effect on
 * all rows that have the same values.
 *
 * A bare count of rows (see write/fold.h) would not be enough here.  A row that is deleted and
 * inserted must start again from the defaults of the columns that only MySQL has, and an update
 * must assign only the columns that it has changed.  A Fold keeps both facts.
 */
typedef struct Effect
{
	Fold fold;
	const char *condition; /* finds the row or rows in MySQL */
	const char *tuple;	   /* the row as "(1,'a')", if the table has no key */
	Literals row;		   /* the latest row, if the table has a key */
	bool must_exist;	   /* MySQL may store the key differently, so not finding it is an error */
	Datum identity[FLEXIBLE_ARRAY_MEMBER]; /* its key in the set: `condition`, or else `tuple` */
} Effect;

/* The queued changes of one table. */
typedef struct Pending
{
	const Outbound *outbound;
	KeyedSet effects;
} Pending;

typedef struct EffectQueue
{
	MemoryContext context; /* holds the queued changes */
	List *tables;		   /* a Pending for each table that has any */
	size_t bytes;
	size_t max_bytes;
	void (*flush)(void *arg);
	void *flush_arg;
} EffectQueue;

/*
 * Returns an empty queue.  Before a change would take it past `max_bytes` of SQL, it calls `flush`,
 * which must write the changes and then call effects_clear().
 */
extern EffectQueue effects_start(size_t max_bytes, void (*flush)(void *arg), void *flush_arg);
extern void effects_clear(EffectQueue *queue);

extern void effects_add_insert(EffectQueue *queue, const Outbound *outbound, Literals row);
extern void effects_add_delete(EffectQueue *queue, const Outbound *outbound, Literals row);

/* The update must keep the row's key.  `changed` has the columns to set, or is NULL for all. */
extern void effects_add_update(EffectQueue *queue, const Outbound *outbound, Literals row,
							   const Bitmapset *changed);

/*
 * Whether a row has a value that may be the stand-in for a MySQL value that Postgres cannot hold.
 * With `in_key`, only the key's columns count.
 */
extern bool literals_may_be_altered(const Outbound *outbound, Literals row, bool in_key);

#endif
