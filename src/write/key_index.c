/*
 * key_index.c
 *		Choosing the index by which the direct writer finds a target's rows.
 *
 * For a small batch the choice would cost as much as the writing, so it is kept in the mapping's
 * TargetFacts.  Those are forgotten whenever any relation's definition changes.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/sysattr.h"
#include "catalog/pg_am.h"
#include "optimizer/optimizer.h"
#include "utils/fmgroids.h"

#include "write/index_lookup.h"
#include "write/key_index.h"

static bool
index_is_on_key_hash(const Target *target, Relation index)
{
	const RowKey *key = &target->mapping->key;
	List *expressions = RelationGetIndexExpressions(index);
	Bitmapset *wanted = NULL;
	Bitmapset *hashed = NULL;
	Node *expression;

	if (index->rd_rel->relam != BTREE_AM_OID || !index->rd_index->indisvalid ||
		index->rd_index->indnatts != 1 || expressions == NIL ||
		RelationGetIndexPredicate(index) != NIL)
		return false;
	expression = linitial(expressions);
	pull_varattnos(expression, 1, &hashed);
	for (int i = 0; i < key->count; i++)
		wanted = bms_add_member(wanted, target->attributes[key->columns[i]] -
											FirstLowInvalidHeapAttributeNumber);
	return IsA(expression, FuncExpr) && castNode(FuncExpr, expression)->funcid == F_HASH_RECORD &&
		   bms_equal(wanted, hashed);
}

static void
describe_index(KeyIndex *chosen, const Target *target, Relation index)
{
	const RowKey *key = &target->mapping->key;

	chosen->index = RelationGetRelid(index);
	chosen->finds_other_keys = key->hashed || index_is_loose(index);
	for (int i = 0; i < IndexRelationGetNumberOfKeyAttributes(index); i++)
	{
		ScanKeyData condition;

		index_condition_init(&condition, index, i, BTEqualStrategyNumber);
		chosen->equalities[i] = condition.sk_func.fn_oid;
		for (int position = 0; position < key->count; position++)
			if (target->attributes[key->columns[position]] == index->rd_index->indkey.values[i])
				chosen->positions[i] = (int16) position;
	}
}

/* Describes an index on the target's key in *chosen.  A unique index is preferred. */
static void
choose(KeyIndex *chosen, const Target *target)
{
	ListCell *cell;

	foreach(cell, RelationGetIndexList(target->relation))
	{
		Relation index = index_open(lfirst_oid(cell), AccessShareLock);
		bool fits = target->mapping->key.hashed ? index_is_on_key_hash(target, index) :
												  target_index_is_on_key(target, index);

		if (fits && (!OidIsValid(chosen->index) || index->rd_index->indisunique))
			describe_index(chosen, target, index);
		index_close(index, AccessShareLock);
	}
}

bool
key_index_choose(const Target *target, KeyIndex *chosen)
{
	KeyIndex *known = &target->mapping->facts.key_index;
	bool is_partition = RelationGetRelid(target->relation) != target->mapping->relation;

	*chosen = is_partition ? (KeyIndex){InvalidOid} : *known;
	if (OidIsValid(chosen->index))
		return true;
	choose(chosen, target);
	if (!is_partition)
		*known = *chosen;
	return OidIsValid(chosen->index);
}
