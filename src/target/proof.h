/*
 * proof.h
 *		Proving from a target's rows that ALTER TABLE changed none of their values.
 */
#ifndef TARGET_PROOF_H
#define TARGET_PROOF_H

#include "shape/shape.h"

/* What has to hold of a target's rows, as it is before the change. */
typedef struct Proof Proof;

extern Proof *proof_begin(const TableRecord *table);

/*
 * Each adds a demand, with the reason to give if it is not met.  `column` is a column's number in
 * the old definition.
 */
extern void proof_demand_no_rows(Proof *proof, const char *reason);
extern void proof_demand_no_nulls(Proof *proof, int column, const char *reason);
extern void proof_demand_no_zeros(Proof *proof, int column, const char *reason);
extern void proof_demand_values_kept(Proof *proof, int column, const ValueCodec *new,
									 const char *utc_offset, const char *reason);

/* Adds the demand that `condition` holds for each row "t" that MySQL still has. */
extern void proof_demand(Proof *proof, const char *condition, const char *reason);

/*
 * Returns SQL for a source column of the row "t".  Returns NULL unless the target holds that
 * column's values unchanged, in a type that compares as the mapped type does.
 */
extern const char *proof_column_sql(const Proof *proof, int column);

/* Reads the target.  Gives the reason of a demand that is not met, or NULL. */
extern const char *proof_check(Proof *proof);

#endif
