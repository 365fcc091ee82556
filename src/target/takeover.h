/*
 * takeover.h
 *		Giving a plain target the definition and the rows of another, after a swap in MySQL.
 */
#ifndef TARGET_TAKEOVER_H
#define TARGET_TAKEOVER_H

#include "relation/mapping.h"

/*
 * Makes the target hold just the rows of another relation, whose `columns` are those of
 * `definition`.  Readers see all of it or none.  Changes the record, and leaves saving it to the
 * caller.  Gives false, having changed nothing, if readers would have to wait for all of that.
 */
extern bool takeover_rows(TableRecord *table, SchemaTable *definition, Oid relation, List *columns);

/*
 * Copies a target's rows into a new staging table, before the target itself takes over other rows.
 */
extern Oid takeover_stage_rows(const Mapping *mapping);

#endif
