/*
 * decoder.c
 *		Reads the slot that this process holds, with this library as its output plugin.
 *
 * A destination's worker runs logical decoding in its own process, without a WAL sender.  The
 * plugin's callbacks produce no output.  They hand each change to the Sender, which writes it to
 * MySQL.
 *
 * Code that applies a source's changes first writes a logical message with the name of the source's
 * server (source/echo.h).  If that is the server that we write to, the changes after the message
 * are an "echo" of what MySQL already has, except for those that a trigger makes.  A later message
 * in the same transaction can end the echo, as when a user's transaction repairs a table and then
 * goes on with changes of its own.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "replication/decode.h"
#include "replication/output_plugin.h"
#include "utils/timestamp.h"

#include "destination/ddl_effects.h"
#include "destination/decoder.h"
#include "destination/slot.h"
#include "source/echo.h"

#define RECORDS_PER_CLOCK_CHECK 256

/* NOLINTNEXTLINE(bugprone-reserved-identifier) */
PGDLLEXPORT void _PG_output_plugin_init(OutputPluginCallbacks *callbacks);

static struct
{
	Sender *sender;
	const char *server_name;
	LogicalDecodingContext *context;
	XLogRecPtr position;
	TimestampTz commit_time;
	bool is_echo;	   /* the changes now being decoded came from our MySQL server */
	int trigger_depth; /* the calls of triggers that are under way */
} decoder;

static void
handle_startup(LogicalDecodingContext *context, OutputPluginOptions *options, bool is_init)
{
	options->output_type = OUTPUT_PLUGIN_BINARY_OUTPUT;
	options->receive_rewrites = true;
	if (!is_init && decoder.sender == NULL)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("only a destination's worker can read a slot of mysql_cdc"));
}

static void
handle_begin(LogicalDecodingContext *context, ReorderBufferTXN *transaction)
{
	decoder.is_echo = false;
	decoder.trigger_depth = 0;
	sender_begin(decoder.sender, transaction);
}

static ChangeMaker
current_maker(void)
{
	if (!decoder.is_echo)
		return MAKER_OTHER;
	return decoder.trigger_depth > 0 ? MAKER_TRIGGER : MAKER_SOURCE;
}

static void
handle_message(LogicalDecodingContext *context, ReorderBufferTXN *transaction, XLogRecPtr lsn,
			   bool transactional, const char *prefix, Size size, const char *message)
{
	Oid partition;

	if (!transactional)
		return;
	if (strcmp(prefix, ECHO_MESSAGE_PREFIX) == 0)
	{
		decoder.is_echo =
			size == strlen(decoder.server_name) && memcmp(message, decoder.server_name, size) == 0;
		decoder.trigger_depth = 0;
	}
	else if (strcmp(prefix, TRIGGER_START_MESSAGE_PREFIX) == 0)
		decoder.trigger_depth++;
	else if (strcmp(prefix, TRIGGER_END_MESSAGE_PREFIX) == 0)
		decoder.trigger_depth--;
	else if (strcmp(prefix, TRIGGER_EDIT_MESSAGE_PREFIX) == 0)
	{
		/* A nested trigger edits another trigger's change, and not the source's. */
		if (decoder.is_echo && decoder.trigger_depth == 1 &&
			size >= offsetof(TriggerEdit, affected))
			sender_check_edit(decoder.sender, transaction, lsn, (const TriggerEdit *) message,
							  (int) (size - offsetof(TriggerEdit, affected)));
	}
	else if (strcmp(prefix, EMPTY_PARTITION_MESSAGE_PREFIX) == 0 && size == sizeof(partition))
	{
		memcpy(&partition, message, size);
		sender_note_empty_partition(decoder.sender, partition);
	}
	sender_set_maker(decoder.sender, transaction, lsn, current_maker());
}

static void
handle_change(LogicalDecodingContext *context, ReorderBufferTXN *transaction, Relation relation,
			  ReorderBufferChange *change)
{
	sender_change(decoder.sender, transaction, relation, change);
}

static void
handle_truncate(LogicalDecodingContext *context, ReorderBufferTXN *transaction, int count,
				Relation relations[], ReorderBufferChange *change)
{
	sender_truncate(decoder.sender, transaction, count, relations, change);
}

static void
handle_commit(LogicalDecodingContext *context, ReorderBufferTXN *transaction, XLogRecPtr lsn)
{
	sender_commit(decoder.sender, transaction, lsn);
	decoder.commit_time = transaction->xact_time.commit_time;
}

void
_PG_output_plugin_init(OutputPluginCallbacks *callbacks)
{
	callbacks->startup_cb = handle_startup;
	callbacks->begin_cb = handle_begin;
	callbacks->message_cb = handle_message;
	callbacks->change_cb = handle_change;
	callbacks->truncate_cb = handle_truncate;
	callbacks->commit_cb = handle_commit;
}

void
decoder_start(Sender *sender, const char *server_name, XLogRecPtr start)
{
	decoder.sender = sender;
	decoder.server_name = server_name;
	decoder.position = start;
	decoder.context = slot_start_decoding(start);
}

XLogRecPtr
decoder_run(XLogRecPtr end, int milliseconds)
{
	MemoryContext caller = CurrentMemoryContext;
	XLogReaderState *reader = decoder.context->reader;
	TimestampTz deadline = TimestampTzPlusMilliseconds(GetCurrentTimestamp(), milliseconds);

	for (int64 count = 1; reader->EndRecPtr < end; count++)
	{
		char *problem;

		CHECK_FOR_INTERRUPTS();

		/*
		 * The WAL reader allocates long-lived buffers in the current memory context.  Switch for
		 * every record, because decoding a commit leaves us in another context.
		 */
		MemoryContextSwitchTo(decoder.context->context);
		if (XLogReadRecord(reader, &problem) == NULL)
			ereport(ERROR, errcode(ERRCODE_DATA_CORRUPTED),
					errmsg("could not read the WAL: %s", problem ? problem : "it ends early"));
		LogicalDecodingProcessRecord(decoder.context, reader);
		MemoryContextSwitchTo(caller);
		if (count % RECORDS_PER_CLOCK_CHECK == 0 && GetCurrentTimestamp() >= deadline)
			break;
	}

	/* Reading begins at the slot's restart_lsn, so the reader may still be short of the start. */
	decoder.position = Max(decoder.position, reader->EndRecPtr);
	return decoder.position;
}

TimestampTz
decoder_commit_time(void)
{
	return decoder.commit_time;
}
