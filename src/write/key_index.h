/*
 * key_index.h
 *		Choosing the index by which the direct writer finds a target's rows.
 */
#ifndef WRITE_KEY_INDEX_H
#define WRITE_KEY_INDEX_H

#include "relation/relation.h"

/* Returns false if the target has no index on its key, or on the hash of a key that needs one. */
extern bool key_index_choose(const Target *target, KeyIndex *chosen);

#endif
