/*
 * confirm.h
 *		Having the server confirm the cascades and partitions that were read from the text of DDL.
 */
#ifndef SOURCE_CONFIRM_H
#define SOURCE_CONFIRM_H

#include "source/registry.h"

/* To be called when a statement has made or changed a table's definition. */
extern void confirm_note_statement(Table *table, const Statement *statement);

/*
 * Checks the tables so noted, and has those that are wrong mended.  `applied` is the main
 * lane's place.  Returns whether some are left to check.
 */
extern bool confirm_cascades(Registry *registry, LogPoint applied);

#endif
