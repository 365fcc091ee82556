/*
 * detours.h
 *		The triggers, views and functions that the log has created; see follow/ddl_objects.c.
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
 * A "detour" is an object through which a statement can change tables that it does not name.  Names
 * are compared without regard to case.
 */
typedef struct Detour
{
	DetourKind kind;
	TableName reached_by; /* a trigger's table, or else the object's own name */
} Detour;

/* `name` is the object's own name.  detour_remove() returns whether the object was on record. */
extern void detour_add(int source_id, const Detour *detour, const char *name);
extern bool detour_remove(int source_id, DetourKind kind, const TableName *name);
extern bool detour_is_logged(int source_id, const Detour *detour);

/*
 * Follow the rename of a table or view, and the drop of a table, which takes its triggers along.  A
 * NULL `name` means that the whole database was dropped.
 */
extern void detours_rename(int source_id, const TableName *from, const TableName *to);
extern void detours_remove_with(int source_id, const char *database, const char *name);

/* Notes that a statement was judged harmless on the assumption that this object does not exist. */
extern void detour_assume_absent(int source_id, const Detour *detour);

/*
 * An object of this name turns out to have existed.  Deletes the assumptions that this contradicts,
 * and returns whether there were any.
 */
extern bool detour_refute_absence(int source_id, DetourKind kind, const TableName *name);

#endif
