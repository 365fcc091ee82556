/*
 * archive.c
 *		Binary log files that the server no longer has, fetched by the source's restore_command.
 *
 * No part of the log is ever skipped.  A missing file is asked for again and again, since it may be
 * on its way to the archive.  A file is refused if another server wrote it, or if its header lists
 * earlier transactions that we do not have.
 */
#include "postgres.h"

#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/file_utils.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "storage/fd.h"
#include "storage/ipc.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "base/cursor.h"
#include "base/errcodes.h"
#include "log/archive.h"
#include "report/waiting.h"

#define COMMAND_POLL_MS 5

/*
 * A log begins with its format and the earlier GTIDs.  A server sends the file's name before those.
 */
#define HEAD_EVENTS 3

#define PLAIN_NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-"
#define FILE_VARIABLE "MYSQL_CDC_FILE"

#define GIVE_UP_HINT                                                                               \
	"Put the right file in the archive, or call mysql_cdc.resync() to go on without it."

int restore_timeout_seconds = 600;

/* Returns the kind of shell quote that is still open at the end of the text, or 0. */
static char
open_quote(const char *text)
{
	char quote = 0;

	for (const char *next = text; *next != '\0'; next++)
	{
		if (*next == '\\' && quote != '\'' && next[1] != '\0')
			next++;
		else if (*next == quote)
			quote = 0;
		else if (quote == 0 && (*next == '"' || *next == '\''))
			quote = *next;
	}
	return quote;
}

/* The name comes from MySQL, and the shell must never read it as anything but one word of text. */
static void
append_file_name(StringInfo command, const char *file_name)
{
	char quote[] = {open_quote(command->data), '\0'};

	if (strspn(file_name, PLAIN_NAME_CHARACTERS) == strlen(file_name))
		appendStringInfoString(command, file_name);
	else
		appendStringInfo(command, "%s\"$" FILE_VARIABLE "\"%s", quote, quote);
}

static char *
expand_command(const char *command, const char *file_name, const char *path)
{
	StringInfoData expanded;

	initStringInfo(&expanded);
	for (const char *next = command; *next != '\0'; next++)
	{
		if (*next != '%')
			appendStringInfoChar(&expanded, *next);
		else if (*++next == 'f')
			append_file_name(&expanded, file_name);
		else if (*next == 'p' || *next == '%')
			appendStringInfoString(&expanded, *next == 'p' ? path : "%");
		else
			ereport(
				ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("restore_command has a \"%%\" that is not \"%%f\", \"%%p\" or \"%%%%\""));
	}
	return expanded.data;
}

void
archive_check_command(const char *command)
{
	const char *expanded = expand_command(command, "_file_", "\1");

	if (strstr(expanded, "_file_") == NULL || strchr(expanded, '\1') == NULL)
		ereport(
			ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("restore_command must have both %%f and %%p"),
			errhint(
				"They stand for the file's name and for where to put it, as in 'cp /archive/%%f %%p'."));
}

static void
end_command(int code, Datum child)
{
	kill(-DatumGetInt32(child), SIGKILL);
	waitpid(DatumGetInt32(child), NULL, 0);
}

/* Starts the command in its own process group, so that a whole pipeline can be terminated. */
static pid_t
start_command(char *command, const char *file_name)
{
	char *arguments[] = {"sh", "-c", command, NULL};
	posix_spawnattr_t attributes;
	sigset_t signals;
	pid_t child;

	setenv(FILE_VARIABLE, file_name, true);
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGDEF);
	sigfillset(&signals);
	posix_spawnattr_setsigdefault(&attributes, &signals);
	errno = posix_spawn(&child, "/bin/sh", NULL, &attributes, arguments, environ);
	posix_spawnattr_destroy(&attributes);
	if (errno != 0)
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_RESOURCES),
				errmsg("could not start restore_command: %m"));
	return child;
}

static int
await_command(pid_t child, const char *file_name)
{
	TimestampTz started = GetCurrentTimestamp();
	int status;

	while (waitpid(child, &status, WNOHANG) != child)
	{
		if (TimestampDifferenceExceeds(started, GetCurrentTimestamp(),
									   restore_timeout_seconds * 1000))
			ereport(ERROR, errcode(ERRCODE_NOT_IN_ARCHIVE),
					errmsg("restore_command did not fetch \"%s\" within %d s", file_name,
						   restore_timeout_seconds),
					errhint("If it needs longer, raise mysql_cdc.restore_timeout."));
		waiting_sleep(WAITING_ARCHIVE, COMMAND_POLL_MS);
	}
	return status;
}

static void
remove_file(int code, Datum path)
{
	unlink(DatumGetCString(path));
}

static void
run_command(const char *command, const char *file_name, const char *path)
{
	pid_t child = start_command(expand_command(command, file_name, path), file_name);
	int status;

	PG_ENSURE_ERROR_CLEANUP(end_command, Int32GetDatum(child));
	status = await_command(child, file_name);
	PG_END_ENSURE_ERROR_CLEANUP(end_command, Int32GetDatum(child));

	if (status != 0 || access(path, F_OK) != 0)
		ereport(ERROR, errcode(ERRCODE_NOT_IN_ARCHIVE),
				errmsg("binary log file \"%s\" is missing from the archive", file_name),
				status != 0 ? errdetail("restore_command failed: %s.", wait_result_to_str(status)) :
							  errdetail("restore_command made no file."),
				errhint(GIVE_UP_HINT));
}

/*
 * The file is fetched into Postgres's temporary directory, so that a restart removes whatever a
 * crash leaves.
 */
static char *
fetch(Upstream *upstream, const char *file_name)
{
	char directory[MAXPGPATH];
	char *path;

	if (first_dir_separator(file_name) != NULL || file_name[0] == '-')
		report_corruption("The log names \"%s\" as its next file.", file_name);
	TempTablespacePath(directory, InvalidOid);
	(void) MakePGDirectory(directory);
	path = psprintf("%s/%s%d.binlog", directory, PG_TEMP_FILE_PREFIX, MyProcPid);
	unlink(path);

	pgstat_report_activity(STATE_RUNNING, psprintf("restoring %s", file_name));
	PG_ENSURE_ERROR_CLEANUP(remove_file, CStringGetDatum(path));
	run_command(upstream->restore_command, file_name, path);
	PG_END_ENSURE_ERROR_CLEANUP(remove_file, CStringGetDatum(path));
	return path;
}

static void
report_foreign(const char *file_name, const char *detail)
{
	ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("archived file \"%s\" is foreign to the source's binary log", file_name),
			errdetail("%s", detail), errhint(GIVE_UP_HINT));
}

/* Checks the events that open a file.  Returns whether the GTIDs prove that nothing is missing. */
static bool
check_head(Upstream *upstream, LogInput *input, const SourcePosition *position)
{
	EventDecoder *decoder = event_decoder_create(false);

	for (int i = 0; i < HEAD_EVENTS; i++)
	{
		size_t length;
		const uint8 *bytes = input->next(input, &length);
		const GtidSet *earlier;
		Event event;

		if (bytes == NULL)
			return false;
		event_decoder_feed(decoder, bytes, length);
		event_decoder_next(decoder, &event);
		if (event.kind == EVENT_FORMAT && event.server_id != upstream->server->server_id)
			report_foreign(position->file_name,
						   psprintf("Server %u wrote it, and the source is server %u.",
									event.server_id, upstream->server->server_id));
		if (event.kind == EVENT_FORMAT && position->file_created != 0 &&
			event.timestamp != position->file_created)
			report_foreign(position->file_name,
						   "It is not the file of that name that was being read.");

		earlier = position->gtids ? event_earlier_gtids(&event) : NULL;
		if (earlier != NULL && !gtid_set_contains_all(position->gtids, earlier))
			report_foreign(
				position->file_name,
				psprintf(
					"It follows \"%s\", and only \"%s\" have been read, so it may also be that the file before it is partial.",
					gtid_set_format(earlier), gtid_set_format(position->gtids)));
		if (earlier != NULL)
			return true;
	}
	return false;
}

static LogInput *
open_checked(Upstream *upstream, const SourcePosition *position, bool *proven)
{
	const char *path = fetch(upstream, position->file_name);
	LogInput *input;

	PG_ENSURE_ERROR_CLEANUP(remove_file, CStringGetDatum(path));
	*proven = check_head(upstream, input_from_file(path, position->file_name), position);
	input = input_from_file(path, position->file_name);
	PG_END_ENSURE_ERROR_CLEANUP(remove_file, CStringGetDatum(path));
	unlink(path);
	return input;
}

LogInput *
archive_open(Upstream *upstream, const SourcePosition *position)
{
	bool proven;

	return open_checked(upstream, position, &proven);
}

SourcePosition
archive_successor(Upstream *upstream, const SourcePosition *end, bool closed)
{
	SourcePosition next = {.point = {end->point.file + 1, LOG_FIRST_OFFSET}, .gtids = end->gtids};

	strlcpy(next.file_name, point_file_name(next.point, end->file_name), LOG_FILE_NAME_SIZE);
	if (!closed && upstream_has_place(upstream, &next))
		closed = check_head(
			upstream,
			input_from_server(upstream_open_connection(upstream), next.file_name, LOG_FIRST_OFFSET),
			&next);
	else if (!closed && end->gtids != NULL)
		open_checked(upstream, &next, &closed);
	if (!closed)
		ereport(
			ERROR, errcode(ERRCODE_DATA_CORRUPTED),
			errmsg("binary log file \"%s\" is partial", end->file_name),
			errdetail(
				"It lacks the event that ends a file, and no GTIDs show that MySQL merely crashed there."),
			errhint(GIVE_UP_HINT));
	return next;
}
