/*
 * position.h
 *		Places in one server's binary log.
 */
#ifndef BASE_POSITION_H
#define BASE_POSITION_H

#define LOG_FILE_NAME_SIZE 512

/* The offset of the first event of every file. */
#define LOG_FIRST_OFFSET 4

/* A comparable place in the log.  All zeroes means "nowhere", and precedes every real place. */
typedef struct LogPoint
{
	uint32 file; /* the number that ends the file's name */
	uint64 offset;
} LogPoint;

static inline bool
point_is_valid(LogPoint point)
{
	return point.offset != 0;
}

static inline int
point_compare(LogPoint a, LogPoint b)
{
	if (a.file != b.file)
		return a.file < b.file ? -1 : 1;
	return (a.offset > b.offset) - (a.offset < b.offset);
}

/* The point at `offset` in a file named like "binlog.000012".  Raises on any other name. */
extern LogPoint point_in_file(const char *file_name, uint64 offset);

/* The name of the file that holds `point`, given the name of any file of the same log. */
extern char *point_file_name(LogPoint point, const char *sibling_name);

#endif
