/*
 * decoder.h
 *		Reads the slot that this process holds, with this library as its output plugin.
 */
#ifndef DESTINATION_DECODER_H
#define DESTINATION_DECODER_H

#include "destination/sender.h"

/*
 * Prepares to decode the transactions that commit from `start` on.  Must be called in a
 * transaction.
 *
 * `server_name` is the echo_server_name() of the destination's MySQL server.  Changes that were
 * replicated from that same server are not sent back to it; see source/echo.h.
 */
extern void decoder_start(Sender *sender, const char *server_name, XLogRecPtr start);

/*
 * Passes whole transactions to the sender, until the WAL position `end` is reached or about
 * `milliseconds` have passed.  Returns the position reached.  Must be called outside a transaction.
 *
 * Decoding fills the catalog caches with entries from historic snapshots.  So the caller must call
 * InvalidateSystemCaches() both before and after any ordinary use of the catalogs.
 */
extern XLogRecPtr decoder_run(XLogRecPtr end, int milliseconds);

/* The commit time of the latest transaction that was decoded, or 0 if there has been none. */
extern TimestampTz decoder_commit_time(void);

#endif
