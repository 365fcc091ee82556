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

/* Gives NULL if the event leaves no generated column out.  It does not advance the event. */
extern GeneratedValues *generated_recover(Applier *applier, TableWork *work, const TableMap *map,
										  const RowsEvent *event);

/* Adds what was recovered to the old form of the event's row with this number. */
extern void generated_complete_old(const GeneratedValues *values, int number, Row *old);

/* The same for its new form.  Sets an obstacle if a changed value is still unknown. */
extern void generated_complete_new(const GeneratedValues *values, int number, Row *new,
								   const LogValue *before, const LogValue *after);

#endif
