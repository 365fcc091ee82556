/*
 * attach.c
 *		Finding where to go on in the log of whichever server the source now leads to.
 *
 * On the same server as before, we go on at the stored file and offset.  On another server, we go
 * on at the first transaction that is not among the stored GTIDs.  If the server has lost that
 * place, every table is mended.  But we refuse another server unless its GTIDs show that it has
 * every transaction that we have applied: a mend from it could destroy rows that exist nowhere
 * else.
 *
 * A log can also have gaps that nothing in it shows, as when a replica does not log what it
 * applies.  Such a server is refused, and the refusal is remembered: once the server's settings are
 * corrected, every table is mended.
 */
#include "postgres.h"

#include "base/scratch.h"
#include "catalog/deferred.h"
#include "catalog/events.h"
#include "mysql/requirements.h"
#include "source/enrol.h"
#include "source/locate.h"
#include "worker/attach.h"
#include "worker/process.h"

#define START_OVER_HINT                                                                            \
	"Point the source at the right server with mysql_cdc.alter_source(), or call "                 \
	"mysql_cdc.resync() to make every target equal to this one."

/* Has the tables mended, because their positions in the old log mean nothing in a new log. */
static void
recopy_tables(Stream *stream, const char *reason, bool even_streaming)
{
	ListCell *cell;

	table_forget_places(stream->source_id);
	foreach(cell, table_ids(stream->source_id))
	{
		MemoryContext caller = scratch_begin();
		TableRecord *table = table_load(lfirst_int(cell));

		if (table->life.place == PLACE_BEHIND ||
			(table->life.place == PLACE_MAIN && (even_streaming || table->life.reading)))
		{
			event_record_for(table, "recopy", reason, NULL);
			table_lose_definition(table, (LogPoint){0});
		}
		scratch_end(caller);
	}
}

/*
 * Raises if the source is to stop at a file and offset.  Call this before leaving the stored
 * position: in another log the stop would come at once or never, and in the same log we might jump
 * over it.
 */
static void
refuse_stop_at_position(Stream *stream)
{
	const char *stop_at = stream->upstream->source->stop_at;

	stream_begin_unmarked(stream);
	if (point_is_valid(stop_parse(stop_at).point))
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("the source can no longer stop at \"%s\"", stop_at),
				errdetail("It has moved to another server, or lost its place in the binary log, "
						  "since that position was given."),
				errhint("Cancel the stop with mysql_cdc.pause(), or give that a GTID set or a time "
						"instead.  Then call mysql_cdc.resume()."));
	process_commit();
}

static void
start_anew(Stream *stream, const char *reason)
{
	Upstream *upstream = stream->upstream;
	Registry *registry;

	refuse_stop_at_position(stream);
	upstream->source->position = locate_present(upstream);
	stream_begin(stream);
	recopy_tables(stream, reason, true);
	prepared_forget_all(stream->source_id);
	registry = registry_load(upstream);
	enrol_add_matches(registry);
	registry_free(registry);
	stream_save_position(stream, &upstream->source->position);
	process_commit();
}

static void
relocate(Stream *stream)
{
	Upstream *upstream = stream->upstream;
	SourcePosition *position = &upstream->source->position;

	refuse_stop_at_position(stream);
	*position = locate_after(upstream, position->gtids);
	stream_begin(stream);
	recopy_tables(stream, "the table was behind when the source moved to another server", false);
	prepared_prune(stream->source_id);
	stream_save_position(stream, position);
	event_record(stream->source_id, "failover",
				 psprintf("going on at %s:" UINT64_FORMAT " on server %s", position->file_name,
						  position->point.offset, upstream->server->identity));
	process_commit();
}

static void
open_main_lane(Stream *stream)
{
	const SourcePosition *position = &stream->upstream->source->position;

	if (stream->upstream->restore_command == NULL &&
		!upstream_has_place(stream->upstream, position))
		ereport(ERROR, errcode(ERRCODE_LOG_POSITION_LOST),
				errmsg("the binary log no longer has %s:" UINT64_FORMAT, position->file_name,
					   position->point.offset));
	stream->main.reader = reader_open(stream->upstream, LANE_MAIN, position);
}

static void
check_successor(Upstream *upstream)
{
	if (upstream->source->position.gtids == NULL || !upstream->server->has_gtids)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("the source leads to another server than before"),
				errdetail("Without GTIDs, there is no telling where to go on in its binary log."),
				errhint(START_OVER_HINT));
	if (!server_has_gtids(upstream->connection, upstream->source->position.gtids))
		ereport(
			ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("the source leads to a server that lacks transactions which have been applied"),
			errdetail("Applied are \"%s\".", gtid_set_format(upstream->source->position.gtids)),
			errhint(START_OVER_HINT));
}

/*
 * GTIDs have been switched on.  The server can tell us which GTIDs we have applied only when our
 * position is at the end of its log.
 */
static void
take_up_gtids(Upstream *upstream)
{
	SourcePosition end = locate_present(upstream);
	LogPoint point = upstream->source->position.point;

	if (point_compare(point, end.point) == 0 &&
		point_compare(point, server_log_end(upstream->connection, NULL)) == 0)
		upstream->source->position.gtids = end.gtids;
}

static void
recopy_cascade_children(Stream *stream, const char *reason)
{
	ListCell *cell;

	foreach(cell, table_ids_with_cascades(stream->source_id))
	{
		TableRecord *table = table_load(lfirst_int(cell));

		if (!table->options.stream || table->life.place == PLACE_NOWHERE)
			continue;
		event_record_for(table, "recopy", reason, NULL);
		table_lose_definition(table, (LogPoint){0});
	}
}

/*
 * Handles a server that has started or stopped logging cascades.  The events between our position
 * and that change were still logged in the old way.
 */
static void
follow_cascade_logging(Stream *stream)
{
	const ServerInfo *known = source_recall_server(stream->source_id, NULL);

	if (known != NULL && known->logs_cascades != stream->upstream->server->logs_cascades)
		recopy_cascade_children(stream, "the server has changed how it logs cascades");
}

void
attach_check_server(Stream *stream)
{
	Upstream *upstream = stream->upstream;
	List *requirements =
		requirements_check_server(upstream->connection, !upstream_has_log(upstream));
	ListCell *cell;

	foreach(cell, requirements)
	{
		const Requirement *requirement = lfirst(cell);

		if (requirement->ok || !requirement->leaves_gaps)
			continue;
		stream_begin(stream);
		source_note_log_gaps(stream->source_id, upstream->server->identity);
		process_commit();
	}
	requirements_enforce(requirements, upstream->dsn);
}

static bool
log_has_gaps(Stream *stream, const char *replica_position)
{
	bool has_gaps;

	stream_begin(stream);
	has_gaps = source_log_has_gaps(stream->source_id, replica_position);
	process_commit();
	return has_gaps;
}

void
attach_to_log(Stream *stream)
{
	Upstream *upstream = stream->upstream;
	SourceRecord *source = upstream->source;
	SourcePosition *position = &source->position;
	const char *replica_position =
		upstream->online ? server_replica_position(upstream->connection) : NULL;
	bool has_gaps = upstream->online && log_has_gaps(stream, replica_position);

	if (source->server_identity == NULL)
		start_anew(stream, "the place in the binary log was lost");
	else if (strcmp(source->server_identity, upstream->server->identity) != 0)
	{
		check_successor(upstream);
		relocate(stream);
	}
	else if (has_gaps)
		start_anew(stream, "the server has made changes without logging them");
	else if (!upstream->server->has_gtids)
		position->gtids = NULL;
	else if (position->gtids == NULL && upstream->online)
		take_up_gtids(upstream);
	else if (position->gtids != NULL && upstream->online &&
			 !server_may_have_gtids(upstream->connection, position->gtids))
		ereport(ERROR, errcode(ERRCODE_LOG_POSITION_LOST),
				errmsg("the server no longer has transactions that have been applied"));

	open_main_lane(stream);
	stream->main.applied = *position;
	stream->saved = position->point;
	stream_begin(stream);
	stream->main.reader->stop = stop_parse(source->stop_at);
	if (upstream->online)
	{
		follow_cascade_logging(stream);
		upstream_remember(upstream);
		source_reset_log_gaps(stream->source_id, server_logs_replica_updates(upstream->connection) ?
													 NULL :
													 replica_position);
	}
	stream->registry = registry_load(upstream);
	process_commit();
}

void
attach_give_up_position(Stream *stream, const char *reason)
{
	stream_begin(stream);
	source_forget_position(stream->source_id);
	source_set_state(stream->source_id, "retrying", reason);
	event_record(stream->source_id, "error", psprintf("%s; copying every table again", reason));
	process_commit();
}

void
attach_distrust_cascade_logging(Stream *stream, const char *reason)
{
	stream_begin(stream);
	source_note_omitted_cascades(stream->source_id);
	recopy_cascade_children(stream, reason);
	process_commit();
}
