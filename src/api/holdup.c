/*
 * holdup.c
 *		What keeps a source or a table from catching up, for the calls that wait for that.
 */
#include "postgres.h"

#include "storage/proc.h"
#include "storage/procarray.h"
#include "utils/wait_event.h"

#include "api/holdup.h"
#include "catalog/shared.h"
#include "catalog/totals.h"
#include "source/enrol.h"

#define WAIT_CLASS_MASK 0xFF000000U

const char *
holdup_describe(int source_id)
{
	SourceSlot slot = shared_read(source_id);
	const SourceRecord *source = source_load(source_id);
	const char *problem = shared_problem(&slot);

	if (problem == NULL && source != NULL)
		problem = source->last_error;
	if (problem == NULL)
		problem = totals_of_source(source_id).trouble;
	return problem ? psprintf("It is retrying: %s", problem) : NULL;
}

bool
holdup_is_ours(int worker_pid)
{
	return worker_pid != 0 &&
		   catalog_query("SELECT WHERE pg_backend_pid() = ANY (pg_blocking_pids($1))",
						 param_int(worker_pid))
				   .count > 0;
}

/* We ask the server, since the stream worker's last answer may be old, or from before a pause. */
void
holdup_warn_of_stopped_replica(const Upstream *upstream)
{
	ReplicaState replica = server_replica_state(upstream->connection);

	if (replica.stopped)
		ereport(
			WARNING, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("source \"%s\" may lack its primary's latest changes", upstream->source->name),
			errhint("%s", replica.advice));
}

/* Adds to `ids` the parents of `table` whose foreign keys cascade directly into it. */
static List *
add_parents(List *ids, Upstream *upstream, const TableRecord *table)
{
	/*
	 * If the table's definition is to be read again, its parents are those that it has in MySQL
	 * now.
	 */
	const SchemaTable *definition = table->life.redefine == REDEFINE_LOST ?
										enrol_try_to_describe(upstream, table) :
										table->definition;

	for (int i = 0;
		 definition != NULL && table->options.stream && i < definition->foreign_key_count; i++)
	{
		const SchemaForeignKey *foreign_key = &definition->foreign_keys[i];

		if (foreign_key_cascades(foreign_key))
			ids = list_append_unique_int(
				ids, table_find(table->source_id,
								upstream_normal_name(upstream, foreign_key->parent_database),
								upstream_normal_name(upstream, foreign_key->parent_name)));
	}
	return ids;
}

TableRecord *
holdup_find_failed_parent(Upstream *upstream, const TableRecord *table)
{
	List *ids;
	char *error;

	if (upstream->server->logs_cascades || table_first_failure(table->source_id, &error) == 0)
		return NULL;
	ids = add_parents(NIL, upstream, table);
	for (int i = 0; i < list_length(ids); i++)
	{
		TableRecord *parent = table_load(list_nth_int(ids, i));

		if (parent != NULL && parent->life.failed)
			return parent;
		if (parent != NULL)
			ids = add_parents(ids, upstream, parent);
	}
	return NULL;
}

PieceSurvey
holdup_survey_pieces(int source_id, TimestampTz before)
{
	SourceSlot slot = shared_read(source_id);
	PieceSurvey survey = {0};

	for (const Piece *piece = slot.pieces; piece < slot.pieces + MAX_SOURCE_WORKERS; piece++)
	{
		const PGPROC *process = piece->began < before ? BackendPidGetProc(piece->pid) : NULL;
		uint32 wait_class;

		if (process == NULL)
			continue;
		survey.count++;
		survey.bytes_read += piece->bytes_read;

		/*
		 * A worker that waits for other processes counts as computing, since those are the parallel
		 * workers that build its indexes.
		 */
		wait_class = process->wait_event_info & WAIT_CLASS_MASK;
		survey.computing |=
			wait_class == 0 || wait_class == PG_WAIT_IO || wait_class == PG_WAIT_IPC;
	}
	return survey;
}
