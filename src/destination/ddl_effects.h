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

#include "utils/relcache.h"
#include "utils/snapshot.h"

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

/*
 * Finds the constant that a newly added column has in the rows from before it.  Returns the type
 * that the column had at the time, or InvalidOid if there is no such constant.
 */
extern Oid ddl_effects_initial_value(Relation table, AttrNumber number, CommandId since,
									 Datum *value);

/* The catalog as it was before a command, for the argument `then` of the functions below. */
extern Snapshot ddl_effects_before_command(CommandId command);

/* Likewise, before other transactions' DDL since the `first` snapshot.  NULL if there is none. */
extern Snapshot ddl_effects_before_others(Snapshot first);

/* The former Form_pg_enum of each label that was renamed.  NIL if the type is not an enum. */
extern List *ddl_effects_renamed_labels(Oid type, Snapshot then);

/* Whether one of those former names is that of another label now. */
extern bool ddl_effects_reuses_label(Oid type, List *old_labels);

/* Whether the stored values of a type may have come to read differently as text. */
extern bool ddl_effects_changed_text(Oid type, Snapshot then);

#endif
