/*
 * literals.h
 *		The labels and defaults that SHOW CREATE TABLE does not print as they are.
 */
#ifndef SOURCE_LITERALS_H
#define SOURCE_LITERALS_H

#include "source/upstream.h"

/*
 * Asks the server for the true labels and defaults, and puts them into a definition that it has
 * just printed.  `known` is the definition that the caller expects, or NULL.
 */
extern void literals_correct(Upstream *upstream, SchemaTable *table, const SchemaTable *known);

#endif
