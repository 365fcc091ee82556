/*
 * order.h
 *		Putting values roughly in index order, quickly.
 */
#ifndef WRITE_ORDER_H
#define WRITE_ORDER_H

typedef struct OrderItem
{
	uint64 rank; /* private */
	void *item;
} OrderItem;

/* Gives an item's value in one of the columns to sort by.  False for NULL. */
typedef bool (*OrderValue)(const void *item, int column, Datum *value);

/*
 * Sorts by up to the first two of the columns, whose types are given.  Ties keep their order.
 * Returns whether anything moved.
 */
extern bool order_items(OrderItem *items, size_t count, const Oid *types, int column_count,
						OrderValue value_of);

#endif
