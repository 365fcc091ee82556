/*
 * watch.h
 *		Which rows of a table the log has changed since a low mark.
 *
 * A row that was read from MySQL is correct at the high mark of its snapshot if the log has not
 * changed it between the low and the high mark.  A watch records what the log has changed, as
 * hashes: the keys of logged changes, and the foreign key values that cascades have looked up.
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

/* Lasts as long as the shape, unless it is freed earlier.  A load has no `marks`. */
extern Watch *watch_create(const Shape *shape, const LogMarks *marks);
extern void watch_free(Watch *watch);

/* Whether a transaction is to be noted, since the snapshot may lack it. */
extern bool watch_concerns(const Watch *watch, LogPoint point, const Gtid *gtid);

/* `row` is a source row with at least its key.  Returns whether the key was noted before. */
extern bool watch_note_key(Watch *watch, const Row *row, Touch touch);
extern void watch_note_cascade(Watch *watch, const SchemaForeignKey *foreign_key, const Row *row);

/* For a change whose row is not known.  Every row counts as touched from then on. */
extern void watch_note_unknown(Watch *watch);

/*
 * Whether the watch now takes every row for touched, after watch_note_unknown() or because it has
 * too many entries.
 */
extern bool watch_is_blind(const Watch *watch);

/*
 * How the log has changed a row since the low mark.  If MySQL did not have the row, `row` has only
 * the key.
 */
extern Touch watch_touch_of(const Watch *watch, const Row *row);

/*
 * Declares that only the keys of `rows` can be wrong in the target.  Before this call, and after
 * watch_suspect_all(), any key can be.  Without this, a mend could never end while the table's rows
 * keep changing.
 */
extern void watch_suspect_only(Watch *watch, List *rows);
extern void watch_suspect_children_too(Watch *watch, const SchemaForeignKey *foreign_key,
									   const Row *row);
extern void watch_suspect_all(Watch *watch);

/*
 * The first tells whether the row with this key may be wrong.  The second tells whether any row
 * that has these values in a foreign key may be wrong.
 */
extern bool watch_suspects(const Watch *watch, const Row *row);
extern bool watch_suspects_children(const Watch *watch, const SchemaForeignKey *foreign_key,
									const Row *row);

#endif
