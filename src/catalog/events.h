/*
 * events.h
 *		Records for people to read: the event log, and the originals of values that we had to alter.
 */
#ifndef CATALOG_EVENTS_H
#define CATALOG_EVENTS_H

#include "catalog/table.h"

/* `detail` may be NULL.  It may hold row data, so only readers of the target are shown it. */
extern void event_record(int source_id, const char *event, const char *message);
extern void event_record_for(const TableRecord *table, const char *event, const char *message,
							 const char *detail);

/*
 * Split an error in two.  The summary may be shown to anyone.  The particulars may hold row data,
 * and are NULL if there are none.
 */
extern char *error_summary(const ErrorData *error);
extern char *error_particulars(const ErrorData *error);

extern void altered_value_record(int table_id, const char *key, const char *column,
								 const char *reason, Bytes original);
extern bool altered_values_exist(int table_id, const char *column); /* NULL: any column */
extern void altered_values_forget(int table_id);

#endif
