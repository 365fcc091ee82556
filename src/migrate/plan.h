/*
 * plan.h
 *		What a source's targets lack before an application can write to them, and what they will
 *		still lack afterwards.
 *
 * A plan is made anew for each call, from MySQL's definitions and from what the targets have.  So
 * the report, the preparation and the cut-over cannot disagree, and none of them keeps any state.
 */
#ifndef MIGRATE_PLAN_H
#define MIGRATE_PLAN_H

#include "catalog/pg_attribute.h"
#include "catalog/pg_type.h"

#include "migrate/finding.h"
#include "relation/mapping.h"

typedef struct PlannedColumn
{
	AttrNumber number; /* in the target, even if it is transformed; 0 if the target lacks it */
	const char *name;  /* quoted; NULL if the target lacks the column, or transforms it */
	bool exact;		   /* its values have not been converted either */
	bool converted;	   /* by an option, which costs it its default and perhaps NOT NULL */
	bool has_sequence;
	FormData_pg_attribute attribute;
} PlannedColumn;

static inline bool
planned_column_is_integer(const PlannedColumn *column)
{
	Oid type = column->attribute.atttypid;

	return type == INT2OID || type == INT4OID || type == INT8OID;
}

struct PlannedTable
{
	TableRecord *record;
	const SchemaTable *definition;
	const ShownTable *shown;
	Mapping *mapping;
	Oid owner;
	const char *schema;
	const char *name; /* of the target, qualified */
	bool adopted;	  /* the application's own, which gets nothing added */
	bool partitioned;
	bool partial; /* it may lack some of MySQL's rows */
	PlannedColumn *columns;
	List *provisionals;
	List *unique_keys; /* that it will have, as sets of attribute numbers */
	List *names;	   /* given to its constraints and triggers */
};

typedef enum RuleKind
{
	RULE_UNIQUE,
	RULE_CHECK,
	RULE_FOREIGN_KEY
} RuleKind;

typedef enum RuleState
{
	RULE_MISSING,
	RULE_UNVALIDATED,
	RULE_READY
} RuleState;

/* Something that every row must obey, and so takes time in proportion to the rows. */
typedef struct Rule
{
	RuleKind kind;
	PlannedTable *table;
	PlannedTable *parent;
	const char *name;
	const char *body;	   /* a constraint's definition, or an index's columns */
	const char *broken_by; /* a condition on the rows of "t" */
	bool loose;			   /* MySQL lets through rows that break it */

	/* Set by plan_add_rule(). */
	const char *provisional_name;
	RuleState state;
} Rule;

typedef struct Step
{
	Oid role; /* to run it as; InvalidOid for the caller */
	const char *sql;
} Step;

struct Migration
{
	Upstream *upstream;
	List *tables;	/* in the order of their ids */
	List *obsolete; /* Steps that drop the provisional objects which no rule has a use for */
	List *rules;	/* each after those that it needs */
	List *steps;	/* the quick ones that follow the rules */
	List *findings;
	List *names; /* given to relations and functions */

	/* For finding.c. */
	List *leave_out;		/* names and patterns */
	Bitmapset *met_entries; /* the places of those that have matched something */
	List *known_names;

	/* For the gate. */
	bool is_preparing;
	bool has_breaches; /* rows that break a constraint are among what blocks */
	List *waivers;	   /* Steps that are needed because of what is left out */
};

extern Migration *plan_make(Upstream *upstream, List *leave_out);
extern Step *plan_make_step(Oid role, const char *sql);

/* The rest is for the files that make a plan. */

/* Returns false if the rule is to be left out. */
extern bool plan_add_rule(Migration *plan, Rule rule);
extern void plan_add_step(Migration *plan, Oid role, const char *sql);

/* These give NULL for a table that is not in the plan. */
extern PlannedTable *plan_find_table(const Migration *plan, int id);
extern PlannedTable *plan_find_parent(const Migration *plan, const SchemaForeignKey *key);

/* "table_detail_label", or a variant that is free in the target's schema. */
extern char *plan_schema_name(Migration *plan, PlannedTable *table, const char *detail,
							  const char *label);

/* MySQL's name, or a variant that is free among the target's constraints. */
extern char *plan_constraint_name(PlannedTable *table, const char *name);

extern char *join_texts(List *texts, const char *separator);

extern void plan_unique_keys(Migration *plan, PlannedTable *table);
extern void plan_foreign_keys(Migration *plan, PlannedTable *table);
extern void plan_checks(Migration *plan, PlannedTable *table);
extern void plan_columns(Migration *plan, PlannedTable *table);
extern void plan_sequences(Migration *plan);
extern void plan_adopted(Migration *plan, PlannedTable *table);
extern void plan_note_missing_index(Migration *plan, PlannedTable *table, const SchemaIndex *index);

#endif
