/*
 * position.c
 *		Converts between the names of binary log files and comparable places.
 */
#include "postgres.h"

#include "base/position.h"

/* The digits after the last dot of a log file's name. */
static const char *
file_number(const char *file_name)
{
	const char *dot = strrchr(file_name, '.');

	if (dot == NULL || dot[1] == '\0' || dot[1 + strspn(dot + 1, "0123456789")] != '\0' ||
		strtoull(dot + 1, NULL, 10) > PG_UINT32_MAX || strlen(file_name) >= LOG_FILE_NAME_SIZE)
		ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
						errmsg("invalid binary log file name \"%s\"", file_name),
						errdetail("The name must end in a dot and a number.")));
	return dot + 1;
}

LogPoint
point_in_file(const char *file_name, uint64 offset)
{
	return (LogPoint){.file = strtoul(file_number(file_name), NULL, 10), .offset = offset};
}

char *
point_file_name(LogPoint point, const char *sibling_name)
{
	int stem_length = file_number(sibling_name) - sibling_name;

	return psprintf("%.*s%06u", stem_length, sibling_name, point.file);
}
