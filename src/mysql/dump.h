/*
 * dump.h
 *		Reading the binary log over a connection, which is then good for nothing else.
 */
#ifndef MYSQL_DUMP_H
#define MYSQL_DUMP_H

#include "base/errcodes.h"
#include "base/gtid.h"
#include "mysql/connection.h"

/* An idle server sends a heartbeat this often, so dump_next() never blocks for much longer. */
#define DUMP_HEARTBEAT_MS 100

/*
 * Both pick a server id that no other reader is likely to have, and return whether events that
 * come before the first format description carry a checksum.
 */
extern bool dump_start_at(Connection *connection, const char *file_name, uint32 offset);
extern bool dump_start_after(Connection *connection, const GtidSet *applied);

/* Whether the account may read the log.  This too uses the connection up. */
extern bool dump_is_permitted(Connection *connection);

/* The next event, from its common header to its checksum.  It lasts until the next call. */
extern const uint8 *dump_next(Connection *connection, size_t *length);

/*
 * Whether more input is known to be there, waiting up to `wait_ms` for it or the latch.  False does
 * not mean that dump_next() would block, as the library may have read ahead.  Cheap enough to call
 * after every transaction: it asks the kernel only when the bytes last counted have been consumed.
 */
extern bool dump_has_input(Connection *connection, int wait_ms);

#endif
