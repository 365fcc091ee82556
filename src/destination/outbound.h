/*
 * outbound.h
 *		How the rows of one Postgres relation become those of one MySQL table.
 */
#ifndef DESTINATION_OUTBOUND_H
#define DESTINATION_OUTBOUND_H

#include "utils/rel.h"

#include "catalog/destination.h"
#include "destination/inverse.h"
#include "source/upstream.h"
#include "types/literal.h"

typedef struct OutboundColumn
{
	int attribute;			/* in the relation, from 0 */
	Oid type;				/* of that attribute, without any domain */
	const Inverse *inverse; /* or NULL */
	Bitmapset *inputs;		/* the attributes that its values are made from */
	const SchemaColumn *column;
	const char *name; /* quoted */
	LiteralCodec *codec;
	bool in_key;
} OutboundColumn;

typedef struct Outbound
{
	const PublishedRecord *published;
	TupleDesc descriptor; /* of the relation */
	const SchemaTable *definition;
	const char *table; /* quoted */
	int column_count;
	OutboundColumn *columns;
	int key_count;
	Bitmapset *key;		   /* the numbers of its columns */
	bool key_is_unique;	   /* in MySQL, so that it can be upserted by */
	bool has_own_columns;  /* MySQL's table has some that are not sent */
	bool is_converted;	   /* different values in MySQL may be one value in Postgres */
	bool key_is_converted; /* MySQL may spell a key otherwise than we do */
	bool logs_key;		   /* the relation's replica identity includes the key */
} Outbound;

/* A literal for each of an outbound table's columns, where NULL is "NULL". */
typedef const char **Literals;

/* Raises if there is no such table, or it cannot commit together with a position. */
extern SchemaTable *outbound_describe(Upstream *server, const char *database, const char *name);

/*
 * Raises if the relation does not fit the definition.  The outbound table lasts as long as the
 * memory context.
 */
extern Outbound *outbound_create(const PublishedRecord *published, Relation relation,
								 const SchemaTable *definition);

/*
 * Converts the `wanted` columns of a row, or all if NULL; others are NULL.  Raises, with the row
 * named, if MySQL cannot hold a value.  It need not be able to hold a NULL that is `unchanged`.
 */
extern Literals outbound_convert(const Outbound *outbound, const Datum *values, const bool *nulls,
								 const Bitmapset *wanted, const Bitmapset *unchanged);

/* One column of a row, where any NULL is let through. */
extern char *outbound_convert_column(const OutboundColumn *column, const Datum *values,
									 const bool *nulls);

/* The numbers of the outbound table's columns that are made from any of these attributes. */
extern Bitmapset *outbound_columns_from(const Outbound *outbound, const Bitmapset *attributes);

/* "(1,'a')" of all the columns, or of the key's. */
extern char *outbound_tuple(const Outbound *outbound, Literals row, bool key_only);

/* The condition that finds exactly this row: by its key, or else by all of its columns. */
extern char *outbound_condition(const Outbound *outbound, Literals row);

/*
 * What follows the rows of an INSERT, to set the `changed` columns of a row that is there, or all
 * if NULL.  It fails with a number out of range on meeting another row.
 */
extern char *outbound_upsert_clause(const Outbound *outbound, const Bitmapset *changed);

/* The statement that sets those columns in a row that meets a condition. */
extern char *outbound_update_sql(const Outbound *outbound, Literals row, const Bitmapset *changed,
								 const char *condition);

/* The number of the outbound table's column that goes to one of MySQL's, or -1. */
extern int outbound_find_column(const Outbound *outbound, const SchemaColumn *column);

static inline bool
column_is_computed(const SchemaColumn *column)
{
	return column->generated != NULL || column->row_start || column->row_end;
}

/* "(`a`,`b`)" of all the columns, or of the key's. */
extern char *outbound_names(const Outbound *outbound, bool key_only);

#endif
