/*
 * outbound.h
 *		How the rows of one Postgres relation become those of one MySQL table.
 *
 * An Outbound pairs the columns of a published relation with those of its MySQL table.  It converts
 * rows to MySQL literals, and builds the pieces of SQL that writer.c sends.  A "column number" here
 * is an index into Outbound.columns, which has only the columns that are sent.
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
	Bitmapset *key;		   /* the column numbers of the key */
	bool key_is_unique;	   /* MySQL has a unique index on the key, so upserts work */
	bool has_own_columns;  /* MySQL's table has columns that we do not write */
	bool is_converted;	   /* different values in MySQL may be one value in Postgres */
	bool key_is_converted; /* MySQL's stored key may differ from the literal that we make */
	bool logs_key;		   /* the relation's replica identity includes the key */
} Outbound;

/* A literal for each of an outbound table's columns, where NULL is "NULL". */
typedef const char **Literals;

/*
 * Reads the definition of a MySQL table.  Raises if there is no such table, or if it is not InnoDB,
 * since its rows must commit in one transaction with the destination's position.
 */
extern SchemaTable *outbound_describe(Upstream *server, const char *database, const char *name);

/*
 * Raises if the relation does not fit the definition.  The outbound table lasts as long as the
 * memory context.
 */
extern Outbound *outbound_create(const PublishedRecord *published, Relation relation,
								 const SchemaTable *definition);

/*
 * Converts a row to literals.  `wanted` has the numbers of the columns to convert, or is NULL for
 * all; the other columns come out as "NULL".
 *
 * Raises, naming the row, if MySQL cannot hold a value.  A NULL for a NOT NULL column is let
 * through if the column is in `unchanged` and not in the key, since an update does not assign that
 * column.
 */
extern Literals outbound_convert(const Outbound *outbound, const Datum *values, const bool *nulls,
								 const Bitmapset *wanted, const Bitmapset *unchanged);

/* Converts one column of a row.  Unlike outbound_convert(), it never refuses a NULL. */
extern char *outbound_convert_column(const OutboundColumn *column, const Datum *values,
									 const bool *nulls);

/* The numbers of the outbound table's columns that are made from any of these attributes. */
extern Bitmapset *outbound_columns_from(const Outbound *outbound, const Bitmapset *attributes);

/* "(1,'a')" of all the columns, or of the key's. */
extern char *outbound_tuple(const Outbound *outbound, Literals row, bool key_only);

/* The condition that finds exactly this row: by its key, or else by all of its columns. */
extern char *outbound_condition(const Outbound *outbound, Literals row);

/*
 * The ON DUPLICATE KEY UPDATE clause for an INSERT, or "" if MySQL has no unique index on the key.
 * It sets the `changed` columns of an existing row, or all columns if `changed` is NULL.
 *
 * MySQL also takes this clause when the new row collides with a different row, in another unique
 * index or under a collation that ignores case.  The clause then fails with "value is out of
 * range", rather than overwrite that row.
 */
extern char *outbound_upsert_clause(const Outbound *outbound, const Bitmapset *changed);

/* An UPDATE of the `changed` columns, or of all if NULL, in one row that meets the condition. */
extern char *outbound_update_sql(const Outbound *outbound, Literals row, const Bitmapset *changed,
								 const char *condition);

/* The number of the outbound table's column that goes to one of MySQL's, or -1. */
extern int outbound_find_column(const Outbound *outbound, const SchemaColumn *column);

/* Whether MySQL computes the column's values, so that it cannot be written. */
static inline bool
column_is_computed(const SchemaColumn *column)
{
	return column->generated != NULL || column->row_start || column->row_end;
}

/* "(`a`,`b`)" of all the columns, or of the key's. */
extern char *outbound_names(const Outbound *outbound, bool key_only);

#endif
