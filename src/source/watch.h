/*
 * watch.h
 *		Which rows of a table the log has changed since a low mark.
 *
 * A row that was read from MySQL is right at the high mark of its snapshot if the log has not
 * touched it between the two marks.  A watch gathers what was touched, by hash: the keys of logged
 * changes, and the foreign key values that cascades have sought.
 */
#ifndef SOURCE_WATCH_H
#define SOURCE_WATCH_H

#include "catalog/ranges.h"
#include "shape/shape.h"

typedef enum Touch
{
	TOUCH_NONE,
	TOUCH_PART, /* the change rested on what the target had, which may be wrong */
	TOUCH_WHOLE /* the change has made the target's row right, whatever it was before */
} Touch;

typedef struct Watch Watch;

/* Lasts as long as the shape, unless it is freed earlier. */
extern Watch *watch_create(const Shape *shape, const LogMarks *marks);
extern void watch_free(Watch *watch);

/* Whether a transaction is to be noted, since the snapshot may lack it. */
extern bool watch_concerns(const Watch *watch, LogPoint point, const Gtid *gtid);

/* `row` is a source row with at least its key.  Returns whether the key was noted before. */
extern bool watch_note_key(Watch *watch, const Row *row, Touch touch);
extern void watch_note_cascade(Watch *watch, const SchemaForeignKey *foreign_key, const Row *row);

/* For a change whose row is not known.  Every row counts as touched from then on. */
extern void watch_note_unknown(Watch *watch);

/* Whether it has stopped telling rows apart, for that reason or because there were too many. */
extern bool watch_is_blind(const Watch *watch);

/* `row` may have only its key, if MySQL did not have it. */
extern Touch watch_touch_of(const Watch *watch, const Row *row);

/*
 * Says that only the keys which are now named can be wrong in the target.  Until then, and after
 * watch_suspect_all(), any can.  This is what lets a mend end while the table's keys keep changing.
 */
extern void watch_suspect_only(Watch *watch, List *rows);
extern void watch_suspect_children_too(Watch *watch, const SchemaForeignKey *foreign_key,
									   const Row *row);
extern void watch_suspect_all(Watch *watch);

/* Whether the row with this key may be wrong, or any that has these values in a foreign key. */
extern bool watch_suspects(const Watch *watch, const Row *row);
extern bool watch_suspects_children(const Watch *watch, const SchemaForeignKey *foreign_key,
									const Row *row);

#endif
