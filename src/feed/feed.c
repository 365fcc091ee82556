/*
 * feed.c
 *		Turns changes of rows into events.
 */
#include "postgres.h"

#include "utils/fmgrprotos.h"
#include "utils/json.h"
#include "utils/jsonb.h"
#include "utils/memutils.h"

#include "feed/document.h"
#include "feed/store.h"

const char *const feed_operation_names[] = {
	[FEED_SNAPSHOT] = "snapshot", [FEED_INSERT] = "insert",		[FEED_UPDATE] = "update",
	[FEED_DELETE] = "delete",	  [FEED_TRUNCATE] = "truncate", [FEED_DDL] = "ddl",
};

struct Feed
{
	FeedSink *sink;
	void *arg;
	DocumentForm *key_form; /* or NULL */
	DocumentForm *row_form;
	MemoryContext scratch;
	StringInfoData key;
	StringInfoData old_key;
	StringInfoData value;
	StringInfoData old_value;
};

Feed *
feed_create(const RowCodec *codec, List *names, const bool *key, FeedSink *sink, void *arg)
{
	Feed *feed = palloc(sizeof(Feed));

	feed->sink = sink;
	feed->arg = arg;
	feed->key_form = key ? document_form(codec, names, key) : NULL;
	feed->row_form = document_form(codec, names, NULL);
	feed->scratch = AllocSetContextCreate(CurrentMemoryContext, "event", ALLOCSET_DEFAULT_SIZES);
	initStringInfo(&feed->key);
	initStringInfo(&feed->old_key);
	initStringInfo(&feed->value);
	initStringInfo(&feed->old_value);
	return feed;
}

char *
feed_temporal_fields(const Feed *feed)
{
	return document_temporal_fields(feed->row_form);
}

static void
add_to_store(void *subject, const FeedEvent *event)
{
	store_add(*(int *) subject, event);
}

Feed *
feed_open(const Mapping *mapping, List *names, const FieldSource *field_sources)
{
	int *subject = palloc(sizeof(int));
	Feed *feed = feed_create(&mapping->codec, names, mapping->key.includes, add_to_store, subject);

	*subject =
		store_subject(mapping->table, feed_temporal_fields(feed),
					  description_write(&mapping->codec, names, field_sources, &mapping->key));
	return feed;
}

/* Sets `json_nulls`, unless that is NULL. */
static Datum
document_or_null(const DocumentForm *form, const Row *row, StringInfo buffer, List **json_nulls)
{
	List *fields;

	if (form == NULL || row == NULL)
		return 0;
	fields = document_write(form, row, buffer);
	if (json_nulls != NULL)
		*json_nulls = fields;
	return PointerGetDatum(buffer->data);
}

static void
append_names(StringInfo json, const char *member, List *names)
{
	ListCell *cell;

	appendStringInfo(json, "\"%s\":[", member);
	foreach(cell, names)
	{
		appendStringInfoString(json, foreach_current_index(cell) > 0 ? "," : "");
		escape_json(json, lfirst(cell));
	}
	appendStringInfoChar(json, ']');
}

static Datum
list_json_nulls(List *of_value, List *of_old_value)
{
	StringInfoData json;

	if (likely(of_value == NIL && of_old_value == NIL))
		return 0;
	initStringInfo(&json);
	appendStringInfoChar(&json, '{');
	append_names(&json, "value", of_value);
	appendStringInfoChar(&json, ',');
	append_names(&json, "old_value", of_old_value);
	appendStringInfoChar(&json, '}');
	return DirectFunctionCall1(jsonb_in, CStringGetDatum(json.data));
}

void
feed_emit(Feed *feed, FeedOperation operation, const FeedPlace *place, const Row *new,
		  const Row *old)
{
	MemoryContext caller = MemoryContextSwitchTo(feed->scratch);
	List *nulls = NIL;
	List *old_nulls = NIL;
	Datum key = document_or_null(feed->key_form, new, &feed->key, NULL);
	Datum old_key = document_or_null(feed->key_form, old, &feed->old_key, NULL);
	Datum value = document_or_null(feed->row_form, new, &feed->value, &nulls);
	Datum old_value = document_or_null(feed->row_form, old, &feed->old_value, &old_nulls);

	if (key && old_key &&
		(feed->key.len != feed->old_key.len ||
		 memcmp(feed->key.data, feed->old_key.data, feed->key.len) != 0))
	{
		feed->sink(feed->arg, &(FeedEvent){FEED_DELETE, place, old_key, 0, old_value,
										   list_json_nulls(NIL, old_nulls)});
		feed->sink(feed->arg,
				   &(FeedEvent){FEED_INSERT, place, key, value, 0, list_json_nulls(nulls, NIL)});
	}
	else
		feed->sink(feed->arg, &(FeedEvent){operation, place, key ? key : old_key, value, old_value,
										   list_json_nulls(nulls, old_nulls)});
	MemoryContextSwitchTo(caller);
	MemoryContextReset(feed->scratch);
}

FeedEvent
feed_table_event(FeedOperation operation, const FeedPlace *place, const char *statement)
{
	FeedEvent event = {operation, place};

	if (operation == FEED_DDL && statement != NULL)
	{
		StringInfoData json;

		initStringInfo(&json);
		appendStringInfoString(&json, "{\"statement\":");
		escape_json(&json, statement);
		appendStringInfoChar(&json, '}');
		event.value = DirectFunctionCall1(jsonb_in, CStringGetDatum(json.data));
	}
	return event;
}

void
feed_emit_for_table(const TableRecord *table, FeedOperation operation, const FeedPlace *place,
					const char *statement)
{
	FeedEvent event = feed_table_event(operation, place, statement);

	store_add(store_subject(table, NULL, NULL), &event);
}
