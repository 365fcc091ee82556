/*
 * objects.c
 *		What a source's server has today that can take a statement to tables which it does not name.
 *
 * The server is asked for one kind of object in one database at a time, since older servers open
 * every table that a question covers.
 */
#include "postgres.h"

#include "access/xact.h"
#include "utils/hsearch.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "source/objects.h"

/* Answers expire after this long, since DDL can be kept out of the log. */
#define MAX_AGE_MS 60000

#define SYSTEM_DATABASES "'mysql', 'sys', 'information_schema', 'performance_schema'"

/* A kind, and two names of 64 characters. */
#define KEY_SIZE 400

typedef struct ObjectCache
{
	MemoryContext context;
	TimestampTz created;
	HTAB *keys; /* a key with an empty name marks a database as fetched */
	bool asked_for_functions;
	bool has_functions;
} ObjectCache;

/* Each ends in the column that is to equal the database. */
static const char *const listings[] = {
	[KNOWN_TABLE] = "SELECT table_name FROM information_schema.tables WHERE table_schema",
	[KNOWN_VIEW] = "SELECT table_name FROM information_schema.views WHERE table_schema",
	[KNOWN_FUNCTION] = "SELECT routine_name FROM information_schema.routines"
					   " WHERE routine_type = 'FUNCTION' AND routine_schema",
	[KNOWN_TABLE_WITH_TRIGGER] =
		"SELECT event_object_table FROM information_schema.triggers WHERE event_object_schema",
	[KNOWN_PARENT_TABLE] = "SELECT referenced_table_name FROM information_schema.key_column_usage"
						   " WHERE referenced_table_schema = table_schema AND table_schema",
};

void
objects_forget(Upstream *upstream)
{
	if (upstream->objects != NULL)
		MemoryContextDelete(upstream->objects->context);
	upstream->objects = NULL;
}

static ObjectCache *
current_cache(Upstream *upstream)
{
	TimestampTz now = GetCurrentTransactionStartTimestamp();
	HASHCTL keys = {.keysize = KEY_SIZE, .entrysize = KEY_SIZE};
	ObjectCache *cache = upstream->objects;

	if (cache != NULL && !TimestampDifferenceExceeds(cache->created, now, MAX_AGE_MS))
		return cache;
	objects_forget(upstream);
	keys.hcxt = AllocSetContextCreate(upstream->context, "objects", ALLOCSET_DEFAULT_SIZES);
	cache = MemoryContextAlloc(keys.hcxt, sizeof(ObjectCache));
	*cache = (ObjectCache){
		.context = keys.hcxt,
		.created = now,
		.keys = hash_create("objects", 64, &keys, HASH_ELEM | HASH_STRINGS | HASH_CONTEXT),
	};
	upstream->objects = cache;
	return cache;
}

/* Returns whether the key was there. */
static bool
search(ObjectCache *cache, ObjectKind kind, const char *database, const char *name,
	   HASHACTION action)
{
	char *folded = schema_fold_name(name);
	char key[KEY_SIZE];
	bool found;

	snprintf(key, sizeof(key), "%d%s/%s", kind, database, folded);
	pfree(folded);
	hash_search(cache->keys, key, action, &found);
	return found;
}

bool
objects_include(Upstream *upstream, ObjectKind kind, const TableName *name)
{
	ObjectCache *cache = current_cache(upstream);

	if (upstream->online && !search(cache, kind, name->database, "", HASH_FIND))
	{
		char *database = quote_mysql_string(name->database);
		QueryResult *result = connection_query(
			upstream->connection, psprintf("%s = %s AND %s NOT IN (" SYSTEM_DATABASES ")",
										   listings[kind], database, database));

		for (int i = 0; i < result->row_count; i++)
			search(cache, kind, name->database, result_value(result, i, 0), HASH_ENTER);
		search(cache, kind, name->database, "", HASH_ENTER);
	}
	return search(cache, kind, name->database, name->name, HASH_FIND);
}

bool
objects_include_functions(Upstream *upstream)
{
	ObjectCache *cache = current_cache(upstream);

	if (upstream->online && !cache->asked_for_functions)
		cache->has_functions =
			connection_query_value(upstream->connection,
								   psprintf("%s NOT IN (" SYSTEM_DATABASES ") LIMIT 1",
											listings[KNOWN_FUNCTION])) != NULL;
	cache->asked_for_functions = true;
	return cache->has_functions;
}
