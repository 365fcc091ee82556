/*
 * handover.h
 *		Giving all that a migration has made to the application's role.
 */
#ifndef MIGRATE_HANDOVER_H
#define MIGRATE_HANDOVER_H

#include "migrate/migrate.h"

/* Raises an error if the role is missing or reserved, or if the steps would lack a privilege. */
extern void handover_check(const Cutover *cutover);

/* The step that changes the owners.  It must be made before the source is removed, and run last. */
extern char *handover_owners_sql(const Cutover *cutover);

/* The step that sets the role's search_path.  It is to be run as that role. */
extern char *handover_path_sql(const Cutover *cutover);

#endif
