/*
 * rate.h
 *		Keeping the bulk reads of a source under mysql_cdc.max_copy_rate.
 */
#ifndef COPY_RATE_H
#define COPY_RATE_H

/* In kilobytes a second; 0 for no limit. */
extern int max_copy_rate;

/* Counts bytes that have been read. */
extern void rate_charge(int source_id, size_t bytes);

/* How many milliseconds the next read has to wait. */
extern long rate_delay(int source_id);

/* Waits for a while if the next read is not due yet.  Returns whether it is due. */
extern bool rate_await(int source_id);

/*
 * Records that our wait for a lock has blocked MySQL's writers in vain.  We then do not block them
 * again for a minute.
 */
extern void rate_note_stall(int source_id);
extern bool rate_allows_stall(int source_id);

#endif
