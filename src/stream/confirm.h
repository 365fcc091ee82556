/*
 * confirm.h
 *		Having the server confirm the cascades that were read from the text of DDL.
 */
#ifndef STREAM_CONFIRM_H
#define STREAM_CONFIRM_H

#include "stream/registry.h"

/* Notes that a statement has given a table its foreign keys, or may have. */
extern void confirm_later(Table *table);

/*
 * Checks the tables so noted, and has those that are wrong copied again.  `applied` is the main
 * lane's place.  Returns whether some are left to check.
 */
extern bool confirm_cascades(Registry *registry, LogPoint applied);

#endif
