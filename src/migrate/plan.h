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
#include "utils/hsearch.h"

#include "migrate/finding.h"
#include "relation/comparison.h"
#include "relation/mapping.h"

#define SHAPED_ADVICE "The target does not hold MySQL's values of all its columns."

typedef struct PlannedColumn
{
	AttrNumber number; /* in the target, even if it is transformed; 0 if the target lacks it */
	const char *name;  /* quoted; NULL if the target lacks the column, or transforms it */
	bool exact;		   /* its values have not been converted either */
	bool converted;	   /* by an option, which costs it its default and perhaps NOT NULL */
	bool has_sequence;

	/* How a text will compare after the cut-over; see text.c.  The names are qualified. */
	const Comparison *comparison; /* NULL unless it is we who have it ignore case */
	const char *citext;			  /* its type, if that is citext */
	const char *collation;		  /* its collation, if that is nondeterministic */
	bool lacks_collation;		  /* which has yet to be created */
	const char *why_exact;		  /* why it cannot ignore case, or NULL */

	FormData_pg_attribute attribute; /* as it is now */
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
	const char *name;	   /* of the target, qualified */
	const char *signature; /* changes with the definition */
	bool adopted;		   /* the application's own, which gets nothing added */
	bool partitioned;
	bool partial; /* it may lack some of MySQL's rows */
	PlannedColumn *columns;
	const char *retyping; /* the actions of ALTER TABLE that its text columns still need, or NULL */
	List *retyped_numbers; /* of those attributes */
	Oid exact_index; /* that the mirror has in place of a primary key; see relation/comparison.c */
	List *provisionals;
	List *unique_keys; /* that it will have, as lists of attribute numbers */
	List *rules;
	List *referrers; /* the rules of the foreign keys that refer to it */
	List *names;	 /* given to its constraints and triggers */
};

typedef enum RuleKind
{
	RULE_UNIQUE,
	RULE_CHECK,
	RULE_FOREIGN_KEY,
	RULE_EXCLUSION,
	RULE_INDEX /* a plain one, which no row can break */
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
	const char *broken_by; /* a condition on the rows of "t"; NULL if none need be looked for */
	bool loose;			   /* MySQL lets through rows that break it */
	const char *alias;	   /* another name by which leave_out knows it, or NULL */
	const char *method;	   /* of an index; NULL for a B-tree */
	const char *predicate; /* of a partial index, or NULL; a prepared index may have another */
	const SchemaForeignKey *foreign_key;

	/* Set by plan_add_rule(). */
	const char *label; /* its name in the report */
	const char *provisional_name;
	RuleState state;
} Rule;

static inline bool
rule_is_index(const Rule *rule)
{
	return rule->kind == RULE_UNIQUE || rule->kind == RULE_INDEX;
}

typedef struct Step
{
	Oid role; /* to run it as; InvalidOid for the caller */
	const char *sql;
	const char *subscriber_sql;	 /* in the script for a subscriber, which lacks the extension */
	const PlannedTable *retyped; /* if the step is that table's retyping */
} Step;

struct Migration
{
	Upstream *upstream;
	List *tables;		 /* in the order of their ids */
	List *obsolete;		 /* Steps that drop the provisional objects which no rule has a use for */
	List *preliminaries; /* Steps that the rules need */
	List *retypings;	 /* Steps that follow those */
	List *rules;		 /* each after those that it needs */
	List *steps;		 /* the quick ones that follow the rules */
	List *findings;
	HTAB *names;		   /* given to relations and functions, or kept free for MySQL's views */
	const char *time_zone; /* MySQL's, once zone.c has asked for it */

	/* For text.c. */
	CompareAs compare_as;
	bool looks_afresh;		  /* at what an earlier preparation has decided */
	List *missing_collations; /* the statements among the preliminaries that create them */

	/* For finding.c. */
	List *leave_out;		/* names and patterns */
	Bitmapset *met_entries; /* the places of those that have matched something */
	List *known_names;

	/* For the gate. */
	bool is_preparing;
	bool has_breaches; /* rows that break a constraint are among what blocks */
	List *last_steps;  /* those needed because of what is left out, and then MySQL's views */
};

extern Migration *plan_make(Upstream *upstream, List *leave_out, CompareAs compare_as);

/* Only the start of a plan: its tables, with nothing planned for them. */
extern Migration *plan_begin(Upstream *upstream, List *leave_out, CompareAs compare_as);

extern Step *plan_make_step(Oid role, const char *sql);

/* The rest is for the files that make a plan. */

/* Returns false if the rule is to be left out. */
extern bool plan_add_rule(Migration *plan, Rule rule);
extern bool plan_add_check(Migration *plan, PlannedTable *table, const char *name,
						   const char *condition);
extern void plan_add_step(Migration *plan, Oid role, const char *sql);

/* For a step that is not the same on a subscriber.  Either statement may be NULL. */
extern void plan_add_local_step(Migration *plan, Oid role, const char *sql,
								const char *subscriber_sql);

/* Does nothing if the plan has that statement already. */
extern void plan_add_preliminary(Migration *plan, Oid role, const char *sql);

/* Whether a preparation has already created this rule, which has not yet been added to the plan. */
extern bool plan_is_prepared(const PlannedTable *table, RuleKind kind, const char *body);

/* These give NULL for a table that is not in the plan. */
extern PlannedTable *plan_find_table(const Migration *plan, int id);
extern PlannedTable *plan_find_parent(const Migration *plan, const SchemaForeignKey *key);

/* "table_detail_label", or a variant that is free in the target's schema. */
extern char *plan_schema_name(Migration *plan, PlannedTable *table, const char *detail,
							  const char *label);

/* MySQL's name for an index, or NULL if that is not free in the target's schema. */
extern char *plan_claim_name(Migration *plan, const PlannedTable *table, const char *name);

/* MySQL's name, or a variant that is free among the target's constraints. */
extern char *plan_constraint_name(PlannedTable *table, const char *name);

/* The same for "table_column_label". */
extern char *plan_column_constraint_name(PlannedTable *table, int column, const char *label);

/* Whether the target is going to have a unique key on just these attributes. */
extern bool plan_has_unique_key(const PlannedTable *table, List *numbers);

/* What CURRENT_TIMESTAMP stores in a column, or NULL if its type takes no time. */
extern const char *plan_now_sql(Migration *plan, const PlannedTable *table, int number);

extern char *join_texts(List *texts, const char *separator);
extern char *text_array_sql(List *texts);
extern char *dollar_quote(const char *text);

extern void plan_indexes(Migration *plan, PlannedTable *table);
extern void plan_foreign_keys(Migration *plan, PlannedTable *table);
extern void plan_checks(Migration *plan, PlannedTable *table);
extern void plan_columns(Migration *plan, PlannedTable *table);
extern void plan_default(Migration *plan, PlannedTable *table, int number, const ShownPart *shown);
extern void plan_range(Migration *plan, PlannedTable *table, int number);
extern void plan_cascade_order(Migration *plan);
extern void plan_sequences(Migration *plan);
extern void plan_adopted(Migration *plan, PlannedTable *table);
extern void plan_note_missing_index(Migration *plan, PlannedTable *table, const SchemaIndex *index);

#endif
