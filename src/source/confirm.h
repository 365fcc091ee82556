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
 * Checks the tables that confirm_note_statement() has noted, and has those mended whose keys are
 * wrong.  `applied` is the main lane's position.  Returns whether any must be checked again later.
 */
extern bool confirm_cascades(Registry *registry, LogPoint applied);

#endif
