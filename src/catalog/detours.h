/*
 * detours.h
 *		What the log has told of triggers, views and functions; see follow/ddl_objects.c.
 */
#ifndef CATALOG_DETOURS_H
#define CATALOG_DETOURS_H

#include "schema/statement.h"

typedef enum DetourKind
{
	DETOUR_TRIGGER,
	DETOUR_VIEW,
	DETOUR_FUNCTION
} DetourKind;

/*
 * An object that can take a statement to tables which the statement does not name.  Names are
 * compared without regard to case.
 */
typedef struct Detour
{
	DetourKind kind;
	TableName reached_by; /* a trigger's table, or else the object's own name */
} Detour;

/* `name` is the object's own.  Removing gives whether the log had created such an object. */
extern void detour_add(int source_id, const Detour *detour, const char *name);
extern bool detour_remove(int source_id, DetourKind kind, const TableName *name);
extern bool detour_is_logged(int source_id, const Detour *detour);

/* For a table or a view.  Without a name, all of the database has gone. */
extern void detours_rename(int source_id, const TableName *from, const TableName *to);
extern void detours_remove_with(int source_id, const char *database, const char *name);

/* Notes that a statement was judged on the assumption that there is no such object. */
extern void detour_assume_absent(int source_id, const Detour *detour);

/* Forgets the assumptions that an object of this name would refute.  Gives whether there were any.
 */
extern bool detour_refute_absence(int source_id, DetourKind kind, const TableName *name);

#endif
