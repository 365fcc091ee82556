/*
 * collation_ids.h
 *		The character sets of the collation ids in a log, for when there is no server to ask.
 */
#ifndef INSPECT_COLLATION_IDS_H
#define INSPECT_COLLATION_IDS_H

/*
 * Returns the name of a collation's character set, or NULL for the id 0, which means "not logged".
 */
extern const char *collation_id_charset(int id);

#endif
