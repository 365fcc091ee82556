/*
 * generated.h
 *		The values of generated columns that a row event leaves out.
 */
#ifndef APPLY_GENERATED_H
#define APPLY_GENERATED_H

#include "apply/applier.h"

#define NOT_LOGGED "the log omits the value that MySQL computed for column \"%s\""

/* The values that were recovered for the rows of one event. */
typedef struct GeneratedValues GeneratedValues;

/*
 * Has the server compute the generated values that an event omits, where it can.  Returns NULL if
 * the event omits none.  The event's cursor is not advanced.
 */
extern GeneratedValues *generated_recover(Applier *applier, TableWork *work, const TableMap *map,
										  const RowsEvent *event);

/* Adds what was recovered to the old form of the event's row with this number. */
extern void generated_complete_old(const GeneratedValues *values, int number, Row *old);

/*
 * Adds what was recovered to the row's new form.  If a generated value has changed and is still
 * unknown, sets the table's obstacle, so that the row is read from MySQL; see suspect.c.
 */
extern void generated_complete_new(const GeneratedValues *values, int number, Row *new,
								   const LogValue *before, const LogValue *after);

#endif
