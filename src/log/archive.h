/*
 * archive.h
 *		Binary log files that the server no longer has, fetched by the source's restore_command.
 */
#ifndef LOG_ARCHIVE_H
#define LOG_ARCHIVE_H

#include "log/input.h"
#include "source/upstream.h"

extern int restore_timeout_seconds;

/* Raises unless it is a command that could work. */
extern void archive_check_command(const char *command);

/* The file that holds a position, once it is known to be a part of the same log. */
extern LogInput *archive_open(Upstream *upstream, const SourcePosition *position);

/*
 * For a file that has been read to its end and names no successor, as after a shutdown or a crash:
 * the start of the next one.  Raises unless it is certain that nothing is missing in between.
 */
extern SourcePosition archive_successor(Upstream *upstream, const SourcePosition *end, bool closed);

#endif
