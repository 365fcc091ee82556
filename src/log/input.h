/*
 * input.h
 *		Where a reader gets its events: from a server, or from one binary log file.
 */
#ifndef LOG_INPUT_H
#define LOG_INPUT_H

#include "mysql/connection.h"

typedef struct LogInput LogInput;

struct LogInput
{
	/* The next event, which lasts until the next call.  NULL at the end of a file. */
	const uint8 *(*next)(LogInput *input, size_t *length);

	/* Whether next() is sure not to block.  Waits up to `wait_ms` for input to arrive. */
	bool (*has_more)(LogInput *input, int wait_ms);

	bool checksummed; /* whether events before the first format event have checksums */
	uint64 offset;	  /* where it starts, after any format event; at or before what was asked for */
};

/* An input from either of these functions lasts as long as the current memory context. */
extern LogInput *input_from_server(Connection *connection, const char *file_name, uint64 offset);

/* Starts at the file's first event.  `label` names the file in errors. */
extern LogInput *input_from_file(const char *path, const char *label);

#endif
