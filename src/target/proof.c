/*
 * proof.c
 *		Proving from a target's rows that ALTER TABLE changed none of their values.
 *
 * When we apply a statement, the target has the rows that MySQL had when it ran that statement.  If
 * each of those rows already fits the new definition, MySQL had nothing to change, and the target
 * can be altered in place.  A "demand" is a condition that all rows must meet for that.  The
 * demands for all columns are collected, and checked in one scan.
 *
 * Rows that the target does not have need no proof, as long as they stay out of it.  So a row
 * filter is no obstacle, unless it reads the column, or the link table holds the column for all
 * rows.
 *
 * In a history, or a target with soft deletes, only the rows that MySQL still has must fit,
 * provided that the column's type in Postgres can stay.  If that type has to change, the past rows
 * are converted too, and so must also fit.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "parser/parse_coerce.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "catalog/events.h"
#include "relation/comparison.h"
#include "relation/relation.h"
#include "shape/conversion.h"
#include "shape/exactness.h"
#include "shape/expression.h"
#include "target/links.h"
#include "target/proof.h"
#include "types/compatibility.h"
#include "types/narrowing.h"
#include "write/sink.h"

typedef struct Demand
{
	const char *condition;
	const char *reason;
	bool includes_past;
} Demand;

struct Proof
{
	const TableRecord *table;
	Shape *shape;
	List *demands;
	const char *failure; /* the reason of a demand that no rows could meet */
};

/* How the target holds a source column. */
typedef struct HeldColumn
{
	const char *sql;
	const ValueCodec *codec;
	Oid type; /* never a domain */
	int32 typmod;
} HeldColumn;

typedef struct Attempt
{
	const Proof *proof;
	List *demands;
	bool failed;
} Attempt;

Proof *
proof_begin(const TableRecord *table)
{
	Proof *proof = palloc0(sizeof(Proof));

	proof->table = table;
	proof->shape = shape_of_target(table);
	return proof;
}

static void
refuse(Proof *proof, const char *reason)
{
	if (proof->failure == NULL)
		proof->failure = reason;
}

static void
add_demand(Proof *proof, Demand demand)
{
	const TableOptions *options = &proof->table->options;

	/* The readers of a feed may have rows that the target does not. */
	if (proof->shape->mode == MODE_NONE || (options->feed && !options->copy))
		refuse(proof, demand.reason);
	proof->demands =
		lappend(proof->demands, memcpy(palloc(sizeof(Demand)), &demand, sizeof(Demand)));
}

void
proof_demand(Proof *proof, const char *condition, const char *reason)
{
	add_demand(proof, (Demand){condition, reason});
}

static bool
find_column(const Proof *proof, int column, HeldColumn *held)
{
	const TableRecord *table = proof->table;
	int place = shape_place_of(proof->shape, column);
	const char *name;
	AttrNumber number;
	Oid collation;

	if (place < 0)
		return false;
	name = list_nth(table->target_columns, place);
	target_lock(table, table->target, AccessShareLock);
	if ((number = get_attnum(table->target, name)) <= 0)
		return false;

	held->sql = psprintf("t.%s", quote_identifier(name));
	held->codec = &proof->shape->source->codec.columns[column];
	get_atttypetypmodcoll(table->target, number, &held->type, &held->typmod, &collation);
	if (comparison_is_asked(table, &table->target_options) &&
		(held->codec->type == TEXTOID || held->codec->type == VARCHAROID) &&
		equality_is_loose(held->type, collation))
	{
		held->sql = exact_text_sql(held->sql);
		held->type = held->codec->type;
		held->typmod = held->codec->typmod;
	}
	held->type = getBaseTypeAndTypmod(held->type, &held->typmod);
	return type_holds(held->type, held->typmod, held->codec->type, held->codec->typmod);
}

const char *
proof_column_sql(const Proof *proof, int column)
{
	HeldColumn held;

	return find_column(proof, column, &held) &&
				   TypeCategory(held.type) == TypeCategory(held.codec->type) ?
			   held.sql :
			   NULL;
}

/*
 * Whether the rows that the filter leaves out matter, because the change could let them in or
 * because cascades reach them.
 */
static bool
matters_beyond_filter(const Proof *proof, int column)
{
	const TableRecord *table = proof->table;
	const Links *links = links_of(proof->shape);

	if (!proof->shape->filtered)
		return false;
	return (links != NULL && links->kept[column]) ||
		   names_position(expression_names(table->target_options.row_filter, "row_filter"),
						  table->definition->columns[column].name) >= 0;
}

/*
 * Finds how the target holds a column.  Makes the proof fail if the target's values do not show
 * what MySQL's are.
 */
static bool
find_witness(Proof *proof, int column, HeldColumn *held, const char *reason)
{
	bool found = find_column(proof, column, held) && !matters_beyond_filter(proof, column);

	if (!found)
		refuse(proof, reason);
	return found;
}

void
proof_demand_no_rows(Proof *proof, const char *reason)
{
	proof_demand(proof, "false", reason);
}

void
proof_demand_no_nulls(Proof *proof, int column, const char *reason)
{
	HeldColumn held;

	if (find_witness(proof, column, &held, reason))
		proof_demand(proof, psprintf("%s IS NOT NULL", held.sql), reason);
}

void
proof_demand_no_zeros(Proof *proof, int column, const char *reason)
{
	HeldColumn held;

	if (!find_witness(proof, column, &held, reason))
		return;

	/* MySQL rounds a float before it checks the range. */
	if (!type_is_number(held.type) && TypeCategory(held.type) != TYPCATEGORY_STRING)
		proof_demand_no_rows(proof, reason);
	else
		proof_demand(proof, psprintf("abs(%s::numeric) >= 1", held.sql), reason);
}

/*
 * Whether the change could make an entry of altered_values stale.  That goes for an altered date,
 * which the target cannot tell from the zero date, and for any entry whose key would be spelled
 * differently.
 */
static bool
may_outdate_originals(const Proof *proof, int column, const ValueCodec *old, const ValueCodec *new)
{
	bool respells_key = proof->shape->source->key.includes[column] &&
						(TypeCategory(old->type) != TypeCategory(new->type) ||
						 old->column->scale != new->column->scale);

	return (respells_key || column_is_date(old->column)) &&
		   altered_values_exist(proof->table->id, NULL);
}

/*
 * A conversion that does more than an assignment is written for the type that we map the column to.
 * It does not work for a type that the user chose, nor for the link table, whose columns are only
 * assigned.
 */
static bool
can_convert(const Proof *proof, int column, const HeldColumn *held, const ValueCodec *new,
			const Narrowing *narrowing)
{
	const Links *links = links_of(proof->shape);
	char category = TypeCategory(held->codec->type);

	if (strcmp(narrowing->result, held->sql) == 0 && TypeCategory(held->type) == category &&
		TypeCategory(new->type) == category)
		return true;
	return held->type == held->codec->type && held->typmod == held->codec->typmod &&
		   (links == NULL || !links->kept[column]);
}

void
proof_demand_values_kept(Proof *proof, int column, const ValueCodec *new, const char *utc_offset,
						 const char *reason)
{
	const TableRecord *table = proof->table;
	bool keeps_past = mode_keeps_past(proof->shape->mode);
	Narrowing narrowing;
	HeldColumn held;
	bool type_stays;

	if (!find_witness(proof, column, &held, reason))
		return;
	narrowing = narrowing_sql(held.codec, new, utc_offset, held.sql);
	type_stays = (keeps_past || table->naming == NAMING_ADOPTED || !table->options.follow_ddl ||
				  table->options.source_column != NULL) &&
				 type_holds(held.type, held.typmod, new->type, new->typmod);

	/* A column that stays text would keep the old spelling of a document. */
	if (!can_convert(proof, column, &held, new, &narrowing) ||
		may_outdate_originals(proof, column, held.codec, new) ||
		(type_stays && new->type == JSONBOID))
		refuse(proof, reason);
	else
		add_demand(proof, (Demand){psprintf("(%s IS NULL OR %s)", held.sql, narrowing.condition),
								   reason, keeps_past && !type_stays});
}

/*
 * Whether any row fails a demand.  Only the demands with this value of `includes_past` are checked.
 */
static bool
some_row_fails(const Proof *proof, List *demands, bool includes_past)
{
	const TableRecord *table = proof->table;
	StringInfoData all;
	const char *failed;
	ListCell *cell;

	initStringInfo(&all);
	foreach(cell, demands)
	{
		const Demand *demand = lfirst(cell);

		if (demand->includes_past == includes_past)
			appendStringInfo(&all, "%s%s", all.len > 0 ? " AND " : "", demand->condition);
	}
	if (all.len == 0)
		return false;
	failed = psprintf("NOT coalesce(%s, false)", all.data);
	if (mode_keeps_past(proof->shape->mode) && !includes_past)
		return sql_run("%s LIMIT 1", sink_rows_sql(proof->shape, "", failed)).count > 0;
	return sql_run("SELECT FROM %s t WHERE %s AND %s LIMIT 1", target_qualified_name(table->target),
				   target_own_rows_sql(table), failed)
			   .count > 0;
}

static void
scan_target(void *arg)
{
	Attempt *attempt = arg;
	const TableRecord *table = attempt->proof->table;
	RoleScope scope;

	role_scope_enter(&scope, target_lock(table, table->target, AccessShareLock));
	attempt->failed = some_row_fails(attempt->proof, attempt->demands, false) ||
					  some_row_fails(attempt->proof, attempt->demands, true);
	role_scope_leave(&scope);
}

/* A value that cannot even be cast, or is nested too deeply, fails like any other. */
static bool
demands_are_met(const Proof *proof, List *demands)
{
	Attempt attempt = {proof, demands};
	ErrorData *error = sql_attempt(scan_target, &attempt);

	if (error != NULL && ERRCODE_TO_CATEGORY(error->sqlerrcode) != ERRCODE_DATA_EXCEPTION &&
		ERRCODE_TO_CATEGORY(error->sqlerrcode) != ERRCODE_PROGRAM_LIMIT_EXCEEDED)
		ReThrowError(error);
	return error == NULL && !attempt.failed;
}

const char *
proof_check(Proof *proof)
{
	ListCell *cell;

	if (proof->failure != NULL || proof->demands == NIL || demands_are_met(proof, proof->demands))
		return proof->failure;

	/*
	 * Scan again for each demand, to find which one to report.  That costs little beside the mend
	 * that follows.
	 */
	foreach(cell, proof->demands)
	{
		if (lnext(proof->demands, cell) == NULL ||
			!demands_are_met(proof, list_make1(lfirst(cell))))
			return ((Demand *) lfirst(cell))->reason;
	}
	pg_unreachable();
}
