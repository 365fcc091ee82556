/*
 * outlet.h
 *		How the rows of one Postgres relation become those of one MySQL table.
 */
#ifndef DESTINATION_OUTLET_H
#define DESTINATION_OUTLET_H

#include "utils/rel.h"

#include "catalog/destination.h"
#include "source/origin.h"
#include "types/literal.h"

typedef struct OutletColumn
{
	int attribute; /* in the relation, from 0 */
	const SchemaColumn *column;
	const char *name; /* quoted */
	LiteralCodec *codec;
	bool in_key;
} OutletColumn;

typedef struct Outlet
{
	const SchemaTable *definition;
	const char *table; /* quoted */
	int column_count;
	OutletColumn *columns;
	int key_count;
	bool key_is_unique;	  /* in MySQL, so that it can be upserted by */
	bool has_own_columns; /* MySQL's table has some that are not sent */
	bool logs_key;		  /* the relation's replica identity includes the key */
} Outlet;

/* A literal for each of an outlet's columns, where NULL is "NULL". */
typedef const char **Literals;

/* Raises if there is no such table, or it cannot commit together with a position. */
extern SchemaTable *outlet_describe(Origin *server, const char *database, const char *name);

/*
 * Raises if the relation does not fit the definition.  The outlet lasts as long as the memory
 * context.
 */
extern Outlet *outlet_create(const PublishedRecord *published, Relation relation,
							 const SchemaTable *definition);

/* Raises, with the row named, if MySQL cannot hold a value.  With `key_only`, others are NULL. */
extern Literals outlet_convert(const Outlet *outlet, TupleDesc descriptor, const Datum *values,
							   const bool *nulls, bool key_only);

/* "(1,'a')" of all the columns, or of the key's. */
extern char *outlet_tuple(const Outlet *outlet, Literals row, bool key_only);

/* The condition that finds exactly this row: by its key, or else by all of its columns. */
extern char *outlet_condition(const Outlet *outlet, Literals row);

/*
 * What follows the rows of an INSERT.  It fails with a number out of range on meeting another row.
 */
extern char *outlet_upsert_clause(const Outlet *outlet);

/* "(`a`,`b`)" of all the columns, or of the key's. */
extern char *outlet_names(const Outlet *outlet, bool key_only);

#endif
