/*
 * feed.c
 *		Turns changes of rows into events.
 */
#include "postgres.h"

#include "utils/json.h"
#include "utils/jsonb.h"
#include "utils/fmgrprotos.h"
#include "utils/memutils.h"

#include "feed/document.h"
#include "feed/store.h"

struct Feed
{
	int subject;
	DocumentForm *key_form;
	DocumentForm *row_form;
	MemoryContext scratch;
	StringInfoData key;
	StringInfoData old_key;
	StringInfoData value;
	StringInfoData old_value;
};

Feed *
feed_open(const Mapping *mapping, List *names)
{
	Feed *feed = palloc(sizeof(Feed));

	feed->key_form = document_form(&mapping->codec, names, mapping->key.includes);
	feed->row_form = document_form(&mapping->codec, names, NULL);
	feed->subject = store_subject(mapping->table, document_temporal_fields(feed->row_form));
	feed->scratch = AllocSetContextCreate(CurrentMemoryContext, "event", ALLOCSET_DEFAULT_SIZES);
	initStringInfo(&feed->key);
	initStringInfo(&feed->old_key);
	initStringInfo(&feed->value);
	initStringInfo(&feed->old_value);
	return feed;
}

static Datum
document_or_null(const DocumentForm *form, const Row *row, StringInfo buffer)
{
	if (row == NULL)
		return 0;
	document_write(form, row, buffer);
	return PointerGetDatum(buffer->data);
}

void
feed_emit(Feed *feed, FeedOperation operation, const FeedPlace *place, const Row *new,
		  const Row *old)
{
	MemoryContext caller = MemoryContextSwitchTo(feed->scratch);
	Datum key = document_or_null(feed->key_form, new, &feed->key);
	Datum old_key = document_or_null(feed->key_form, old, &feed->old_key);
	Datum value = document_or_null(feed->row_form, new, &feed->value);
	Datum old_value = document_or_null(feed->row_form, old, &feed->old_value);

	if (key && old_key &&
		(feed->key.len != feed->old_key.len ||
		 memcmp(feed->key.data, feed->old_key.data, feed->key.len) != 0))
	{
		store_add(&(FeedEvent){feed->subject, FEED_DELETE, place, old_key, 0, old_value});
		store_add(&(FeedEvent){feed->subject, FEED_INSERT, place, key, value, 0});
	}
	else
		store_add(
			&(FeedEvent){feed->subject, operation, place, key ? key : old_key, value, old_value});
	MemoryContextSwitchTo(caller);
	MemoryContextReset(feed->scratch);
}

void
feed_emit_for_table(const TableRecord *table, FeedOperation operation, const FeedPlace *place,
					const char *statement)
{
	FeedEvent event = {store_subject(table, NULL), operation, place};

	if (operation == FEED_DDL && statement != NULL)
	{
		StringInfoData json;

		initStringInfo(&json);
		appendStringInfoString(&json, "{\"statement\":");
		escape_json(&json, statement);
		appendStringInfoChar(&json, '}');
		event.value = DirectFunctionCall1(jsonb_in, CStringGetDatum(json.data));
	}
	store_add(&event);
}
