/*
 * consumer.h
 *		Named readers of events, and the pruning of what they are done with.
 */
#ifndef FEED_CONSUMER_H
#define FEED_CONSUMER_H

#include "utils/tuplestore.h"

#include "catalog/sql.h"

typedef struct Consumer
{
	const char *name;
	Oid owner;
	int64 acknowledged_id;
	int64 swept_id;
} Consumer;

/* The highest id that has been committed, or 0. */
extern int64 consumer_newest_id(void);

/* `source` and `tables` may be NULL and NIL for all.  False if the name is taken. */
extern bool consumer_insert(const Consumer *consumer, const char *source, List *tables);
extern void consumer_delete(const Consumer *consumer);
extern List *consumer_names(void);

/* Keeps other sessions from using the consumer until the transaction ends.  NULL if unknown. */
extern Consumer *consumer_lock(const char *name);

/*
 * Reading adds rows of mysql_cdc.changes to `result`.  Both calls raise rather than give or pass an
 * event that the consumer's owner may not read.
 */
extern void consumer_read(const Consumer *consumer, int limit, Tuplestorestate *result);
extern void consumer_acknowledge(const Consumer *consumer, int64 up_to);

/* Deletes and counts the events of `role`'s tables that no consumer waits for. */
extern int64 consumer_prune_unwanted(Oid role, int64 up_to);

#endif
