/*
 * reshape.h
 *		The DDL that brings a target from one definition to another.
 */
#ifndef TARGET_RESHAPE_H
#define TARGET_RESHAPE_H

#include "target/reshaping.h"

/*
 * The steps, to be taken as the target's owner.  The first is optional: it only spares readers a
 * wait.
 */
extern void reshape_not_null_ahead(const Reshaping *reshaping);
extern void reshape_columns(Reshaping *reshaping);
extern void reshape_constraints(Reshaping *reshaping);

#endif
