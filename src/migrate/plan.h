/*
 * plan.h
 *		What a source's targets lack before an application can write to them, and what they will
 *		still lack afterwards.
 *
 * A source is a MySQL server, and a target is the Postgres table that one of its tables is
 * replicated into.  While MySQL enforces the constraints, a target does without most of them, and
 * without sequences and computed defaults.  The plan (struct Migration) lists what the cut-over has
 * to add.  It consists of:
 *
 * - Rules: constraints and indexes, which take a scan of the table to add.
 * - Steps: other SQL statements, each with the role that is to run it.
 * - Findings: whatever cannot be carried over, or blocks the cut-over; see finding.h.
 *
 * The preparation, which is prepare_cutover(), adds the rules ahead of time, while replication goes
 * on.  It gives them temporary names, and such a constraint or index is called "provisional".  The
 * cut-over then only has to rename it.
 *
 * A plan is never stored.  Each call makes it anew, from MySQL's definitions and from what the
 * targets have.  So the report, the preparation and the cut-over cannot disagree, and an
 * interrupted preparation can simply be called again.
 */
#ifndef MIGRATE_PLAN_H
#define MIGRATE_PLAN_H

#include "catalog/pg_attribute.h"
#include "catalog/pg_type.h"
#include "utils/hsearch.h"

#include "migrate/finding.h"
#include "relation/comparison.h"
#include "relation/mapping.h"

/* The advice for a key or an index on a column that is excluded, transformed or converted. */
#define SHAPED_ADVICE "The target does not hold MySQL's values of all its columns."

/* One of MySQL's columns, and the target's column that corresponds to it. */
typedef struct PlannedColumn
{
	AttrNumber number; /* in the target, even if it is transformed; 0 if the target lacks it */
	const char *name;  /* quoted; NULL if the target lacks the column, or transforms it */
	bool exact;		   /* it holds MySQL's values unchanged, in a similar type */

	/* An option converts its values, so it lacks its default and perhaps NOT NULL. */
	bool converted;

	bool has_sequence;

	/* How a text will compare after the cut-over; see text.c.  The names are qualified. */
	const Comparison *comparison; /* how we make it ignore case; NULL if we do not */
	const char *citext;			  /* its type, if that is citext */
	const char *collation;		  /* its collation, if that is nondeterministic */
	bool lacks_collation;		  /* that collation has yet to be created */
	const char *why_exact;		  /* why it cannot ignore case, or NULL */

	FormData_pg_attribute attribute; /* the target's column before the cut-over */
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
	const char *name;	   /* the target's qualified name */
	const char *signature; /* a digest of the definition, plus any retyping */
	bool adopted;		   /* the user created the target, so we add nothing to it */
	bool partitioned;
	bool partial; /* it may lack some of MySQL's rows */
	PlannedColumn *columns;
	const char *retyping; /* the actions of ALTER TABLE that its text columns still need, or NULL */
	List *retyped_numbers; /* the attribute numbers of the columns that `retyping` alters */

	/*
	 * The unique index that compares bytes, which the target has in place of a primary key if its
	 * key ignores case; see relation/comparison.c.
	 */
	Oid exact_index;

	/* The target's provisional objects, less those that a rule of this plan has claimed. */
	List *provisionals;
	List *unique_keys; /* the keys it will have, as lists of attribute numbers */
	List *rules;
	List *referrers; /* the rules of the foreign keys that refer to it */
	List *names;	 /* the constraint names that this plan has used on it */
};

typedef enum RuleKind
{
	RULE_UNIQUE,
	RULE_CHECK,
	RULE_FOREIGN_KEY,
	RULE_EXCLUSION,
	RULE_INDEX /* a non-unique index, which no row can break */
} RuleKind;

/* How far a preparation has got with a rule's provisional object. */
typedef enum RuleState
{
	RULE_MISSING,
	RULE_UNVALIDATED,
	RULE_READY
} RuleState;

/* A constraint or an index to add to a target.  Adding it takes time in proportion to the rows. */
typedef struct Rule
{
	RuleKind kind;
	PlannedTable *table;
	PlannedTable *parent;
	const char *name;
	const char *body; /* a constraint's definition, or an index's columns */

	/* SQL that is true for a row "t" which breaks the rule; NULL if no scan is needed. */
	const char *broken_by;

	bool loose;			   /* rows may break it even after it has been validated */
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
	Oid role; /* the role to run it as; InvalidOid for the caller */
	const char *sql;

	/* What a subscriber, which lacks the extension, runs in its place; or NULL. */
	const char *subscriber_sql;

	const PlannedTable *retyped; /* the table whose text columns it alters, or NULL */
} Step;

struct Migration
{
	Upstream *upstream;
	List *tables; /* in the order of their ids */

	/* Steps that run first.  They drop the provisional objects that no rule has claimed. */
	List *obsolete;

	List *early_drops;	 /* Steps that drop replication's indexes before columns are altered */
	List *preliminaries; /* Steps that create extensions, collations and the like */
	List *retypings;	 /* Steps that then alter text columns; see text.c */
	List *rules;		 /* each comes after the rules that it depends on */
	List *steps;		 /* the quick Steps that follow the rules */
	List *findings;

	/* The names given to relations and functions, or kept free for MySQL's views. */
	HTAB *names;

	const char *time_zone; /* MySQL's, once zone.c has asked for it */

	/* For text.c. */
	CompareAs compare_as;
	bool looks_afresh;		  /* ignore an earlier preparation's choices, and scan again */
	List *missing_collations; /* the statements among the preliminaries that create them */

	/* For finding.c. */
	List *leave_out;		/* names and patterns */
	Bitmapset *met_entries; /* indexes of the leave_out entries that have matched */

	/* The names that leave_out was compared with, for the hint about a mistyped entry. */
	List *known_names;

	/* For gate.c, which refuses the cut-over while a finding blocks it. */
	bool is_preparing;
	bool has_breaches; /* rows that break a constraint are among what blocks */

	/*
	 * Steps to run last: those that mark a broken foreign key NOT VALID because leave_out names it,
	 * and then those that create MySQL's views.
	 */
	List *last_steps;
};

extern Migration *plan_make(Upstream *upstream, List *leave_out, CompareAs compare_as);

/* Returns a plan that lists the tables and their columns, but has no rules or steps yet. */
extern Migration *plan_begin(Upstream *upstream, List *leave_out, CompareAs compare_as);

extern Step *plan_make_step(Oid role, const char *sql);

/* The rest is for the files that make a plan. */

/* Adds a rule to the plan.  Returns false, and adds nothing, if leave_out names the rule. */
extern bool plan_add_rule(Migration *plan, Rule rule);
extern bool plan_add_check(Migration *plan, PlannedTable *table, const char *name,
						   const char *condition);
extern void plan_add_step(Migration *plan, Oid role, const char *sql);

/* For a step that is not the same on a subscriber.  Either statement may be NULL. */
extern void plan_add_local_step(Migration *plan, Oid role, const char *sql,
								const char *subscriber_sql);

/* Does nothing if the plan has that statement already. */
extern void plan_add_preliminary(Migration *plan, Oid role, const char *sql);

/*
 * Whether a preparation has already created a valid provisional object for a rule.  This must be
 * asked before plan_add_rule(), which takes the object off the table's list.
 */
extern bool plan_is_prepared(const PlannedTable *table, RuleKind kind, const char *body);

/* These give NULL for a table that is not in the plan. */
extern PlannedTable *plan_find_table(const Migration *plan, int id);
extern PlannedTable *plan_find_parent(const Migration *plan, const SchemaForeignKey *key);

/* Reserves the name "table_detail_label", or a variant that is free in the target's schema. */
extern char *plan_schema_name(Migration *plan, PlannedTable *table, const char *detail,
							  const char *label);

/* Reserves MySQL's name for an index.  Returns NULL if it is taken in the target's schema. */
extern char *plan_claim_name(Migration *plan, const PlannedTable *table, const char *name);

/* Reserves MySQL's name for a constraint, or a variant that is free on the target. */
extern char *plan_constraint_name(PlannedTable *table, const char *name);

/* Like plan_constraint_name(), for the name "table_column_label". */
extern char *plan_column_constraint_name(PlannedTable *table, int column, const char *label);

/* Whether the target is going to have a unique key on just these attributes. */
extern bool plan_has_unique_key(const PlannedTable *table, List *numbers);

/*
 * Returns SQL for the value that MySQL's CURRENT_TIMESTAMP would store in a column, or NULL if the
 * column's type cannot hold a time.
 */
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
