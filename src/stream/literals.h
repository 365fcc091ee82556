/*
 * literals.h
 *		The labels and defaults that SHOW CREATE TABLE does not print as they are.
 */
#ifndef STREAM_LITERALS_H
#define STREAM_LITERALS_H

#include "stream/origin.h"

/* Asks the server for the true ones, and puts them into a definition that it has just printed. */
extern void literals_correct(Origin *origin, SchemaTable *table);

#endif
