/*
 * decoder.h
 *		Reads the slot that this process holds, with this library as its output plugin.
 */
#ifndef DESTINATION_DECODER_H
#define DESTINATION_DECODER_H

#include "destination/sender.h"

/* Needs a transaction.  Changes that came from the server with this echo name are skipped. */
extern void decoder_start(Sender *sender, const char *server_name, XLogRecPtr start);

/*
 * Passes whole transactions to the sender, until `end` or for about so long, and returns the
 * position reached.  Needs there to be no transaction.  It fills the catalog caches with the past,
 * so they must be emptied both before and after any other use of the catalogs.
 */
extern XLogRecPtr decoder_run(XLogRecPtr end, int milliseconds);

/* Of the latest transaction that was read; 0 before the first. */
extern TimestampTz decoder_commit_time(void);

#endif
