/*
 * events.h
 *		The records that are kept for people: events, and the originals of altered values.
 */
#ifndef CATALOG_EVENTS_H
#define CATALOG_EVENTS_H

#include "catalog/table.h"

/* `detail` may be NULL.  It may hold row data, and only readers of the table will see it. */
extern void event_record(int source_id, const char *event, const char *message);
extern void event_record_for(const TableRecord *table, const char *event, const char *message,
							 const char *detail);

/* What anyone may be told about an error, and the rest, which may be NULL. */
extern char *error_summary(const ErrorData *error);
extern char *error_particulars(const ErrorData *error);

extern void altered_value_record(int table_id, const char *key, const char *column,
								 const char *reason, Bytes original);
extern bool altered_values_exist(int table_id, const char *column); /* NULL: in any */
extern void altered_values_forget(int table_id);

#endif
