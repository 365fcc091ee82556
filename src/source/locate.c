/*
 * locate.c
 *		Finding a place in a server's log, with the GTID set that belongs to it.
 *
 * The GTID set must have every transaction before the place, or that transaction would be applied
 * again after a failover.  The set may also have later transactions, which the stream then skips.
 * That is harmless only if they have committed, since every future snapshot then contains them.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "binlog/event.h"
#include "mysql/dump.h"
#include "source/locate.h"

static SourcePosition
end_of_log(Upstream *upstream)
{
	SourcePosition position = {0};
	char *file_name;

	position.point = server_log_end(upstream->connection, &file_name);
	strlcpy(position.file_name, file_name, LOG_FILE_NAME_SIZE);
	return position;
}

SourcePosition
locate_after(Upstream *upstream, const GtidSet *applied)
{
	SourcePosition end = end_of_log(upstream);
	SourcePosition found = {.gtids = gtid_set_copy(applied)};
	Connection *connection = upstream_open_connection(upstream);
	EventDecoder *decoder = event_decoder_create(dump_start_after(connection, applied));

	end.gtids = found.gtids;
	while (!point_is_valid(found.point))
	{
		size_t length;
		const uint8 *bytes = dump_next(connection, &length);
		Event event;

		CHECK_FOR_INTERRUPTS();
		event_decoder_feed(decoder, bytes, length);
		if (!event_decoder_next(decoder, &event))
			continue;
		if (event.kind == EVENT_ROTATE)
			strlcpy(found.file_name, event.place.file_name, LOG_FILE_NAME_SIZE);
		else if (event.kind == EVENT_GTID)
			found.point = point_in_file(found.file_name, event.end_offset - length);
		else if (event.kind == EVENT_HEARTBEAT &&
				 point_compare(point_in_file(found.file_name, event.place.offset), end.point) >= 0)
			found = end;
	}
	connection_close(connection);
	return found;
}

/*
 * A transaction that owns its GTID may already be in the log, and about to commit.  But a replica's
 * applier owns a GTID from the start of the transaction, and may log it much later or never.  Only
 * the log itself tells these two cases apart, so we have the server search its last file.
 */
SourcePosition
locate_present(Upstream *upstream)
{
	SourcePosition end = end_of_log(upstream);
	GtidSet *owned;

	if (!upstream->server->has_gtids)
		return end;
	owned = server_owned_gtids(upstream->connection);
	end.gtids = server_logged_gtids(upstream->connection);
	return gtid_set_contains_all(end.gtids, owned) ? end : locate_after(upstream, end.gtids);
}
