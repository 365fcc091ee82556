/*
 * table_map.h
 *		The layout of a table's row images, as a TABLE_MAP event gives it.
 */
#ifndef BINLOG_TABLE_MAP_H
#define BINLOG_TABLE_MAP_H

#include "base/flavor.h"

/* Storage types, numbered as in the log. */
typedef enum LogType
{
	LOG_TINY = 1,
	LOG_SHORT = 2,
	LOG_LONG = 3,
	LOG_FLOAT = 4,
	LOG_DOUBLE = 5,
	LOG_OLD_TIMESTAMP = 7,
	LOG_LONGLONG = 8,
	LOG_INT24 = 9,
	LOG_DATE = 10,
	LOG_OLD_TIME = 11,
	LOG_OLD_DATETIME = 12,
	LOG_YEAR = 13,
	LOG_VARCHAR = 15,
	LOG_BIT = 16,
	LOG_TIMESTAMP = 17,
	LOG_DATETIME = 18,
	LOG_TIME = 19,
	LOG_BLOB_COMPRESSED = 140,
	LOG_VARCHAR_COMPRESSED = 141,
	LOG_VECTOR = 242,
	LOG_JSON = 245,
	LOG_DECIMAL = 246,
	LOG_ENUM = 247,
	LOG_SET = 248,
	LOG_BLOB = 252,
	LOG_STRING = 254,
	LOG_GEOMETRY = 255
} LogType;

typedef struct LogColumn
{
	LogType type; /* ENUM and SET are told apart from STRING */
	bool nullable;
	uint8 prefix_size; /* bytes of the length before a value; 0 for a value of fixed size */
	uint32 size;	   /* bytes of a fixed-size value; the maximum for STRING and VARCHAR */
	int precision;	   /* DECIMAL's digits, BIT's bits */
	int scale;		   /* digits after the point, of DECIMAL and the temporal types */

	/* Optional metadata. */
	int8 is_unsigned; /* 0, 1, or -1 when not logged */
	int collation;	  /* 0 when not logged */
	const char *name; /* NULL when not logged */
	int label_count;  /* ENUM and SET labels in the column's character set; 0 when not logged */
	const char **labels;
	int *label_lengths;
	bool in_primary_key; /* false when not logged */
} LogColumn;

typedef struct TableMap
{
	const char *database;
	const char *name;
	int column_count;
	LogColumn *columns;
} TableMap;

/* Parses the body of a TABLE_MAP event.  The result does not point into `bytes`. */
extern TableMap *table_map_parse(const uint8 *bytes, size_t length, Flavor flavor);

/*
 * MariaDB's old temporal formats can have fractional seconds, but the table map omits the number of
 * digits, on which the size of a value depends.  This sets the column's scale and size from the
 * scale in the table's definition.  Columns of other types are left alone.
 */
extern void table_map_set_old_temporal_scale(LogColumn *column, int scale);

#endif
