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

#include "migrate/shown.h"
#include "relation/mapping.h"

typedef struct PlannedColumn
{
	const char *name; /* quoted; NULL if the target lacks the column, or transforms it */
	bool exact;		  /* its values have not been converted either */
	bool converted;	  /* by "types" or "zero_dates", which cost it NOT NULL and its default */
	FormData_pg_attribute attribute;
} PlannedColumn;

static inline bool
planned_column_is_integer(const PlannedColumn *column)
{
	Oid type = column->attribute.atttypid;

	return type == INT2OID || type == INT4OID || type == INT8OID;
}

typedef struct PlannedTable
{
	TableRecord *record;
	const SchemaTable *definition;
	const ShownTable *shown;
	Mapping *mapping;
	Oid owner;
	const char *schema;
	const char *name; /* of the target, qualified */
	bool partitioned;
	bool partial; /* it may lack some of MySQL's rows */
	PlannedColumn *columns;
	List *provisionals;
	List *unique_keys; /* that it will have, as sets of attribute numbers */
	List *names;	   /* given to its constraints and triggers */
} PlannedTable;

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

/* A row of the report. */
typedef struct Finding
{
	const char *kind;
	const char *database;
	const char *table;
	const char *name;
	const char *definition;
	const char *advice;
} Finding;

typedef struct Migration
{
	Origin *origin;
	List *leave_out;  /* names of rules */
	List *rule_names; /* with those */
	List *tables;
	List *obsolete; /* Steps that drop the provisional objects which no rule has a use for */
	List *rules;	/* each after those that it needs */
	List *steps;	/* the quick ones that follow the rules */
	List *findings;
	List *names; /* given to relations and functions */
} Migration;

extern Migration *plan_make(Origin *origin, List *leave_out);
extern Step *plan_make_step(Oid role, const char *sql);

/* The rest is for the files that make a plan. */

/* Returns false if the rule is to be left out. */
extern bool plan_add_rule(Migration *plan, Rule rule);
extern void plan_add_step(Migration *plan, Oid role, const char *sql);
extern void plan_add_finding(Migration *plan, Finding finding);
extern void plan_note(Migration *plan, const PlannedTable *table, const char *kind,
					  const ShownPart *part, const char *advice);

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

#endif
