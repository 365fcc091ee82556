/*
 * collation_ids.h
 *		The character sets of the collation ids in a log, for when there is no server to ask.
 */
#ifndef INSPECT_COLLATION_IDS_H
#define INSPECT_COLLATION_IDS_H

/* NULL for 0, which is what a log without that id gives. */
extern const char *collation_id_charset(int id);

#endif
