/*
 * archive.h
 *		Binary log files that the server no longer has, fetched by the source's restore_command.
 */
#ifndef LOG_ARCHIVE_H
#define LOG_ARCHIVE_H

#include "log/input.h"
#include "source/upstream.h"

extern int restore_timeout_seconds;

/* Raises if a restore_command lacks %f or %p, or has an unknown escape. */
extern void archive_check_command(const char *command);

/*
 * Fetches and opens the file that holds `position`, after checking that it belongs to the source's
 * log.
 */
extern LogInput *archive_open(Upstream *upstream, const SourcePosition *position);

/*
 * Returns the start of the next file, after a file that names no successor, as happens at a
 * shutdown or a crash.  `closed` says that the file ended with a shutdown event.  Raises an error
 * unless it is certain that nothing is missing in between.
 */
extern SourcePosition archive_successor(Upstream *upstream, const SourcePosition *end, bool closed);

#endif
