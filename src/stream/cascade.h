/*
 * cascade.h
 *		Doing to child rows what InnoDB did to them without logging it.
 */
#ifndef STREAM_CASCADE_H
#define STREAM_CASCADE_H

#include "stream/applier.h"

/* Whether a change of a row says enough to tell what it does to the table's children. */
extern bool cascade_is_known(const TableWork *parent, const Row *old, const Row *new);

/* A table's key, and the columns that its children refer to. */
extern bool *cascade_needed_columns(const TableWork *work);

/* Carries a change of a parent row to its children.  `new` is NULL for a delete. */
extern void cascade_from(Applier *applier, TableWork *parent, const Row *old, const Row *new);

/* Applies what was journalled for the lane's tables before a place. */
extern void cascade_replay_journal(Applier *applier, EventPlace before);

#endif
