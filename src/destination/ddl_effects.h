/*
 * ddl_effects.h
 *		Finds the DDL that changes the rows of a table without logging a change for each row.
 *
 * Except for ddl_effects_install_hook(), these functions may be called only during logical
 * decoding.  The argument `since` is a command id in the transaction that is being decoded.  A
 * function that takes it compares the system catalogs as they were before that command with the
 * catalogs as they are at the change being decoded.
 */
#ifndef DESTINATION_DDL_EFFECTS_H
#define DESTINATION_DDL_EFFECTS_H

#include "utils/relcache.h"
#include "utils/snapshot.h"

/* The prefix of a logical message whose content is the OID of a partition that has no rows. */
#define EMPTY_PARTITION_MESSAGE_PREFIX "mysql_cdc_empty_partition"

/*
 * Installs the hook that logs this message when an empty partition is attached, detached or
 * dropped.  It also calls destination_keep_column_name() when a column is renamed.
 */
extern void ddl_effects_install_hook(void);

/* The id of the transaction's first command whose catalog changes are not yet visible. */
extern CommandId ddl_effects_next_command(void);

/* The OIDs of the partitions, at any depth, that a table has gained or lost. */
extern List *ddl_effects_moved_partitions(Oid table, CommandId since);

/* The attnums of the columns that were added, and with `or_altered` also of altered columns. */
extern List *ddl_effects_added_columns(Oid table, CommandId since, bool or_altered);

/*
 * Finds the constant default that ADD COLUMN has given to the rows that already existed.  Returns
 * the type that the column had at the time, or InvalidOid if there is no such constant.
 */
extern Oid ddl_effects_initial_value(Relation table, AttrNumber number, CommandId since,
									 Datum *value);

/* A snapshot of the catalogs from before a command, for the argument `then` below. */
extern Snapshot ddl_effects_before_command(CommandId command);

/*
 * A snapshot of the catalogs that hides the DDL that other transactions have committed since the
 * snapshot `first` was taken.  Returns NULL if they have committed none.
 */
extern Snapshot ddl_effects_before_others(Snapshot first);

/* The old Form_pg_enum of each label renamed since `then`.  NIL if the type is not an enum. */
extern List *ddl_effects_renamed_labels(Oid type, Snapshot then);

/* Whether any label of the enum now has a name that one of `old_labels` used to have. */
extern bool ddl_effects_reuses_label(Oid type, List *old_labels);

/*
 * Whether DDL since `then` may have changed the text output of a type's stored values.  That
 * happens when an enum label is renamed or a composite type's fields change, at any depth within
 * the type.
 */
extern bool ddl_effects_changed_text(Oid type, Snapshot then);

#endif
