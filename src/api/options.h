/*
 * options.h
 *		Named arguments that are options of a table.
 */
#ifndef API_OPTIONS_H
#define API_OPTIONS_H

#include "fmgr.h"

/* A JSON object of the arguments from `first` on that are not NULL, under their SQL names. */
extern char *options_from_arguments(FunctionCallInfo fcinfo, int first);

#endif
