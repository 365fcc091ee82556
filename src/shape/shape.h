/*
 * shape.h
 *		What a table's options make of its rows: the columns of the target, and their values.
 */
#ifndef SHAPE_SHAPE_H
#define SHAPE_SHAPE_H

#include "relation/mapping.h"

/* In the order in which they follow the other columns. */
typedef enum SystemColumn
{
	SYSTEM_OPERATION,
	SYSTEM_TIMESTAMP,
	SYSTEM_FILE,
	SYSTEM_POSITION,
	SYSTEM_GTID,
	SYSTEM_ORDER,
	SYSTEM_DELETED,
	SYSTEM_COLUMN_COUNT
} SystemColumn;

/* How one column of the target gets its values. */
typedef struct Recipe
{
	const char *label;	   /* what the options call it */
	int source_column;	   /* the source column that it stands for, or -1 */
	const char *transform; /* or NULL */
	bool computed;		   /* by a transform, or by a conversion */
	bool faithful;		   /* different values of the source column stay different */
	bool takes_original;   /* it can hold a value that the default type cannot */
	bool loses_zero_dates; /* their replacement may equal a real value */
	bool *inputs;		   /* by source column, if it is computed */
	struct Expression *expression;
	struct Conversion *conversion; /* if the expression ends by changing the type */
} Recipe;

/*
 * What it means if the filter rejects a row.  A filter that calls a STABLE function may have let
 * the same row in before.
 */
typedef enum Rejection
{
	REJECTION_IS_FINAL,	  /* the target cannot have the row */
	REJECTION_IS_CHECKED, /* the target may have the row, so we look it up */
	REJECTION_IS_UNSURE	  /* the target may have the row, but we cannot look it up */
} Rejection;

typedef struct Shape
{
	TableMode mode;
	bool plain;	   /* no option touches the rows; all mappings are the same */
	bool filtered; /* some rows may be left out */
	Rejection rejection;

	/* The rows as MySQL has them.  Unless the shape is plain, no relation holds those. */
	Mapping *source;

	/*
	 * The target's columns, and the key by which a MySQL row is found in it.  The definition is
	 * derived by us, and the type of a computed column is only in the codec.  System columns come
	 * after `data_count`.
	 */
	Mapping *target;
	int data_count;

	/*
	 * Like `target`, but with the key that is unique in the target.  In a history table that is
	 * _cdc_order.
	 */
	Mapping *stored;

	/* For each column of the target, the source column that it holds unchanged, or -1. */
	int *mirrored;
	Recipe *recipes;

	/*
	 * By source column: whether it is needed at all, whether the filter needs it, and whether it is
	 * needed to find a row in the target.
	 */
	bool *used;
	bool *filter_inputs;
	bool *key_inputs;

	/* By column of the target: those that hold one of MySQL's unique keys.  NULL if none do. */
	bool *identifying;

	/* Private. */
	struct Evaluator *evaluator;
	struct Expression *filter;
	struct Shape *history; /* use history_shape() */
	int64 next_order;
	int64 order_limit;
} Shape;

/* The column of the target that holds a source column unchanged, or -1. */
static inline int
shape_place_of(const Shape *shape, int source_column)
{
	int place = shape->data_count - 1;

	while (place >= 0 && shape->mirrored[place] != source_column)
		place--;
	return place;
}

/* Whether the target's key is one that MySQL does not keep unique. */
static inline bool
shape_lacks_own_key(const Shape *shape)
{
	return shape->target->key.keyless || shape->target->key.declared;
}

/* Whether a row can be fetched from the target by its key. */
static inline bool
shape_can_fetch(const Shape *shape)
{
	return shape->mode != MODE_NONE && !shape->target->key.keyless;
}

/* Whether the target's key is one that the user named, and that MySQL does not keep unique. */
static inline bool
shape_key_is_named(const Shape *shape)
{
	return shape->target->key.declared && shape->source->table->options.key != NIL;
}

/* Raises if the table's options do not fit the definition.  Lasts as its memory context does. */
extern Shape *shape_create(const TableRecord *table, const SchemaTable *definition,
						   int server_version);

/*
 * Returns the shape that the target was last fitted to, whatever the options are now.  It cannot be
 * used to make rows.
 */
extern Shape *shape_of_target(const TableRecord *table);

/*
 * The target's row for a whole source row, or NULL if the filter leaves it out.  System columns are
 * NULL.  The result may be `source` itself, or share memory with it.
 */
extern Row *shape_row(Shape *shape, Row *source);

/*
 * The filter and the columns of shape_row() as separate steps, for a row that may lack some
 * columns.
 */
typedef enum Admission
{
	ROW_IS_OUT,
	ROW_IS_IN,
	ROW_MAY_BE_IN
} Admission;

extern Admission shape_admits(Shape *shape, const Row *source);

/* Raises the error of a table whose rejections are REJECTION_IS_UNSURE. */
extern __attribute__((noreturn)) void shape_refuse_unsure_filter(const Shape *shape);

/* Makes the `wanted` columns, or all if NULL.  Those that cannot be made are absent. */
extern Row *shape_columns(Shape *shape, const Row *source, const bool *wanted);

/* When and where in the log something happened.  What is not known is a null pointer. */
typedef struct Stamp
{
	TimestampTz time;
	const char *file;
	uint64 position;
	const char *gtid;
	const char *found_as; /* "snapshot" or "gap" for a row that was read, and not logged */
	uint32 server_id;
	uint32 thread_id;
} Stamp;

/*
 * For rows that are read from MySQL now.  `file` is any file of the log, or NULL if there is none.
 */
extern Stamp stamp_of_mend(const TableRecord *table, LogPoint point, const char *file);

/* Makes sure that every later row gets a _cdc_order above `highest`. */
extern void shape_reserve_orders(int64 highest);

/* Fills in the system columns of a target's row, if there are any. */
extern void shape_stamp(Shape *shape, Row *row, const Stamp *stamp, const char *operation,
						bool deleted);

#endif
