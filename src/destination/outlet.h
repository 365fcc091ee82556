/*
 * outlet.h
 *		How the rows of one Postgres relation become those of one MySQL table.
 */
#ifndef DESTINATION_OUTLET_H
#define DESTINATION_OUTLET_H

#include "utils/rel.h"

#include "catalog/destination.h"
#include "destination/inverse.h"
#include "source/origin.h"
#include "types/literal.h"

typedef struct OutletColumn
{
	int attribute;			/* in the relation, from 0 */
	Oid type;				/* of that attribute, without any domain */
	const Inverse *inverse; /* or NULL */
	Bitmapset *inputs;		/* the attributes that its values are made from */
	const SchemaColumn *column;
	const char *name; /* quoted */
	LiteralCodec *codec;
	bool in_key;
} OutletColumn;

typedef struct Outlet
{
	const PublishedRecord *published;
	TupleDesc descriptor; /* of the relation */
	const SchemaTable *definition;
	const char *table; /* quoted */
	int column_count;
	OutletColumn *columns;
	int key_count;
	Bitmapset *key;		   /* the numbers of its columns */
	bool key_is_unique;	   /* in MySQL, so that it can be upserted by */
	bool has_own_columns;  /* MySQL's table has some that are not sent */
	bool is_converted;	   /* different values in MySQL may be one value in Postgres */
	bool key_is_converted; /* MySQL may spell a key otherwise than we do */
	bool logs_key;		   /* the relation's replica identity includes the key */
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

/*
 * Converts the `wanted` columns of a row, or all if NULL; others are NULL.  Raises, with the row
 * named, if MySQL cannot hold a value.  It need not be able to hold a NULL that is `unchanged`.
 */
extern Literals outlet_convert(const Outlet *outlet, const Datum *values, const bool *nulls,
							   const Bitmapset *wanted, const Bitmapset *unchanged);

/* One column of a row, where any NULL is let through. */
extern char *outlet_convert_column(const OutletColumn *column, const Datum *values,
								   const bool *nulls);

/* The numbers of the outlet's columns that are made from any of these attributes. */
extern Bitmapset *outlet_columns_from(const Outlet *outlet, const Bitmapset *attributes);

/* "(1,'a')" of all the columns, or of the key's. */
extern char *outlet_tuple(const Outlet *outlet, Literals row, bool key_only);

/* The condition that finds exactly this row: by its key, or else by all of its columns. */
extern char *outlet_condition(const Outlet *outlet, Literals row);

/*
 * What follows the rows of an INSERT, to set the `changed` columns of a row that is there, or all
 * if NULL.  It fails with a number out of range on meeting another row.
 */
extern char *outlet_upsert_clause(const Outlet *outlet, const Bitmapset *changed);

/* The statement that sets those columns in a row that meets a condition. */
extern char *outlet_update_sql(const Outlet *outlet, Literals row, const Bitmapset *changed,
							   const char *condition);

/* The number of the outlet's column that goes to one of MySQL's, or -1. */
extern int outlet_find_column(const Outlet *outlet, const SchemaColumn *column);

static inline bool
column_is_computed(const SchemaColumn *column)
{
	return column->generated != NULL || column->row_start || column->row_end;
}

/* "(`a`,`b`)" of all the columns, or of the key's. */
extern char *outlet_names(const Outlet *outlet, bool key_only);

#endif
