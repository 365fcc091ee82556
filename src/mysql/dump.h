/*
 * dump.h
 *		Streams the binary log as a replica does.  The connection can then serve no other purpose.
 */
#ifndef MYSQL_DUMP_H
#define MYSQL_DUMP_H

#include "base/errcodes.h"
#include "base/gtid.h"
#include "mysql/connection.h"

/* An idle server sends a heartbeat this often, so dump_next() never blocks for much longer. */
#define DUMP_HEARTBEAT_MS 100

/*
 * These start the stream at a file and offset, or after a set of GTIDs.  Both pick a server id that
 * no other replica is likely to have.
 *
 * They return whether the first events will have a checksum.  The log says that in its format
 * description event, but the server sends other events before that one.
 */
extern bool dump_start_at(Connection *connection, const char *file_name, uint32 offset);
extern bool dump_start_after(Connection *connection, const GtidSet *applied);

/* Whether the account may read the log.  This starts a dump, so close the connection afterwards. */
extern bool dump_is_permitted(Connection *connection);

/* The next event, from its common header to its checksum.  It lasts until the next call. */
extern const uint8 *dump_next(Connection *connection, size_t *length);

/*
 * Whether more events are known to be waiting.  If none are, waits up to `wait_ms` for some or for
 * the latch.  A result of false does not mean that dump_next() would block, since the client
 * library may have read ahead.
 *
 * This is cheap enough to call after every transaction: it asks the kernel how many bytes are
 * waiting only once the bytes that it last counted have been consumed.
 */
extern bool dump_has_input(Connection *connection, int wait_ms);

#endif
