/*
 * recompute.h
 *		Having MariaDB compute a table's generated columns from the values in row images.
 */
#ifndef SOURCE_RECOMPUTE_H
#define SOURCE_RECOMPUTE_H

#include "relation/mapping.h"
#include "source/upstream.h"

/* A row to compute from. */
typedef struct RecomputeInput
{
	LogValue *logged;
	Row *stored; /* the target's values, for the columns that are not logged; or NULL */
} RecomputeInput;

typedef struct Recomputation
{
	Upstream *upstream;
	Mapping *mapping;
	const TableMap *map;
	const ImageShape *logged; /* the columns that every image has */
	bool **generated_from;	  /* as in TableWork */
	const bool *computed;	  /* the generated columns to compute */
	const bool *wanted;		  /* those of them to return; NULL for all */
} Recomputation;

/*
 * `images` is a list of RecomputeInputs and NULLs.  Returns a list of as many Rows, each of which
 * has only the values that are certain.  Returns NIL if nothing could be computed.
 */
extern List *recompute_images(const Recomputation *job, List *images);

#endif
