/*
 * sides.h
 *		A MySQL table and its target, each read as the rows that the target should hold.
 */
#ifndef VERIFY_SIDES_H
#define VERIFY_SIDES_H

#include "stream/origin.h"
#include "target/sink.h"

typedef enum Side
{
	SIDE_SOURCE,
	SIDE_TARGET,
	SIDE_COUNT
} Side;

typedef struct Sides
{
	Origin *origin;
	Shape *shape;
	Mapping *source; /* the shape's two, of which the target's data columns are compared */
	Mapping *mapping;
	bool rendered;			 /* MySQL's values bypass our converters, and are not fit for writing */
	const char *presence;	 /* MySQL's condition for the rows that count, or NULL */
	const char *select_list; /* what row_from_select() reads */
	int16 *type_lengths;
	bool *type_by_value;
	struct SidesState *state; /* private */
} Sides;

/* The row lasts until the call returns. */
typedef void RowVisitor(void *arg, Row *row);

/* It lasts as long as the current memory context, but no longer than the transaction. */
extern Sides *sides_create(Origin *origin, const TableRecord *table);

/* Starts a snapshot on the origin's connection, which keeps DDL off the table until it ends. */
extern void sides_open_snapshot(const Origin *origin, const TableRecord *table);

extern void sides_scan(Sides *sides, Side side, RowVisitor *visit, void *arg);

/* Whether the row with this key can be fetched from MySQL without reading them all. */
extern bool sides_can_fetch(const Sides *sides, const Row *key);

/* Visits the rows that have these keys, and on MySQL's side, those that collate like them. */
extern void sides_fetch(Sides *sides, Side side, List *keys, RowVisitor *visit, void *arg);

extern uint64 sides_hash_value(const Sides *sides, const Row *row, int column);
extern uint64 sides_hash_key(const Sides *sides, const Row *row);
extern uint64 sides_hash_row(const Sides *sides, const Row *row);

#endif
