/*
 * swap.c
 *		Giving a target the definition and the rows of the table that took its name, after the fact.
 *
 * The table that took the name is the "donor".  It counts as dropped from the statement on, so its
 * record and its target stay as they were at that moment.
 */
#include "postgres.h"

#include "catalog/oids.h"
#include "follow/swap.h"
#include "source/doubt.h"
#include "target/takeover.h"

void
swap_put_off(Table *heir, const TableRecord *donor, SchemaTable *definition, LogPoint end)
{
	TableRecord left = *donor;

	left.definition = definition;
	table_save(&left);
	table_hand_over(heir->record, end, SLOW_SWAP, donor->id);
}

void
swap_finish(Registry *registry, Table *heir, int donor_id)
{
	TableRecord *record = heir->record;
	const TableRecord *donor = table_load(donor_id);
	bool has_rows = donor != NULL && donor->life.dropped &&
					relation_lock_if_exists(donor->target, AccessShareLock);

	if (has_rows)
		schema_set_table_name(donor->definition, record->database, record->name);
	if (!has_rows ||
		!takeover_rows(record, donor->definition, donor->target, donor->target_columns))
	{
		doubt_definition(registry, heir, (LogPoint){0}, "another table took its name", NULL);
		return;
	}
	table_save(record);
	table_set_keys_unconfirmed(record->id, true);

	/* The main lane has kept a journal of cascades only for the keys that the table had before. */
	if (!registry->upstream->server->logs_cascades && first_cascade(record->definition) != NULL)
		doubt_table(heir, "it got other cascading foreign keys while it was behind", NULL);
}
