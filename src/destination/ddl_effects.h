/*
 * ddl_effects.h
 *		Finds the DDL that changes the rows of a table without logging a change for each row.
 *
 * Apart from the hook, all of this is for use during logical decoding.  `since` is a command of
 * the transaction that is being decoded, and the functions compare the catalog as it was before
 * that command with the catalog as it is at the present change.
 */
#ifndef DESTINATION_DDL_EFFECTS_H
#define DESTINATION_DDL_EFFECTS_H

#include "nodes/pg_list.h"

/* The prefix of a logical message whose content is the OID of a partition that has no rows. */
#define EMPTY_PARTITION_MESSAGE_PREFIX "mysql_cdc_empty_partition"

/* Has every session log that message for each empty partition that comes or goes. */
extern void ddl_effects_install_hook(void);

/* The first command whose changes to the catalog are not yet visible. */
extern CommandId ddl_effects_next_command(void);

/* The OIDs of the partitions, at any depth, that a table has gained or lost. */
extern List *ddl_effects_moved_partitions(Oid table, CommandId since);

/* The numbers of the columns that were added, and with `or_altered` of those that were altered. */
extern List *ddl_effects_added_columns(Oid table, CommandId since, bool or_altered);

#endif
