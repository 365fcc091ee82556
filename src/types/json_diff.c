/*
 * json_diff.c
 *		Applies the edits that MySQL logs for a partial update of a JSON document.
 *
 * With binlog_row_value_options = PARTIAL_JSON, an updated column may hold a series of edits
 * instead of the new document.  Each edit is laid out as follows, where "packed" is a
 * length-encoded integer:
 *
 *	1 byte        the operation: replace, insert or remove
 *	packed + n    the path, as text such as $.a[last-1]
 *	packed + n    the new value, in binary JSON; absent for a removal
 *
 * We first follow the path through the stored document.  That resolves "last" to an index, and
 * checks that the edit fits the document.  jsonb_set(), jsonb_insert() or jsonb_delete_path() then
 * makes the change.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/datum.h"
#include "utils/memutils.h"

#include "types/json.h"

typedef enum Operation
{
	OPERATION_REPLACE,
	OPERATION_INSERT,
	OPERATION_REMOVE
} Operation;

/* A path, as far as it has been followed. */
typedef struct Walk
{
	Cursor path;		/* the rest of it */
	const char *reason; /* why a key had to be altered */
	JsonbValue *found;	/* NULL if the last step led to nothing */
	Datum *steps;
	int step_count;
} Walk;

/* Steps over everything up to one of the given characters. */
static JsonbValue
take_until(Cursor *path, const char *stops)
{
	const uint8 *start = path->next;

	while (!cursor_at_end(path) && strchr(stops, *path->next) == NULL)
		cursor_u8(path);
	return json_string_value(start, path->next - start);
}

static JsonbContainer *
found_container(const Walk *walk, uint32 kind)
{
	JsonbContainer *container;

	if (walk->found->type != jbvBinary)
		return NULL;
	container = walk->found->val.binary.data;
	return (container->header & (kind | JB_FSCALAR)) == kind ? container : NULL;
}

static bool
follow_key(Walk *walk)
{
	JsonbContainer *object = found_container(walk, JB_FOBJECT);
	JsonbValue key = take_until(&walk->path, ".[\"");

	if (object == NULL ||
		(key.val.string.len == 0 && !json_scan_string(&walk->path, &key, &walk->reason)))
		return false;
	walk->found =
		getKeyJsonValueFromContainer(object, key.val.string.val, key.val.string.len, NULL);
	walk->steps[walk->step_count++] =
		PointerGetDatum(cstring_to_text_with_len(key.val.string.val, key.val.string.len));
	return true;
}

static bool
follow_index(Walk *walk)
{
	JsonbContainer *array = found_container(walk, JB_FARRAY);
	bool from_end = json_accept(&walk->path, "last");
	int64 index = 0;
	int64 count;

	if (!from_end || json_accept(&walk->path, "-"))
	{
		JsonbValue digits = take_until(&walk->path, "]");
		uint64 number = number_parse_unsigned(digits.val.string.val, digits.val.string.len);

		index = Min(number, PG_INT32_MAX);
	}
	if (!json_accept(&walk->path, "]"))
		return false;
	/* MySQL treats a value that is not an array as an array with that value as its only element. */
	if (array == NULL)
		return index == 0;

	count = JsonContainerSize(array);
	if (from_end)
		index = count - 1 - index;
	walk->found = index < 0 ? NULL : getIthJsonbValueFromContainer(array, index);
	walk->steps[walk->step_count++] =
		CStringGetTextDatum(psprintf("%d", (int) Max(Min(index, count), 0)));
	return true;
}

/* False if the path is malformed, or leads to nothing before its last step. */
static bool
follow_path(Walk *walk)
{
	if (!json_accept(&walk->path, "$"))
		return false;
	while (!cursor_at_end(&walk->path))
	{
		uint8 mark = cursor_u8(&walk->path);

		if (walk->found == NULL ||
			!(mark == '.' ? follow_key(walk) : mark == '[' && follow_index(walk)))
			return false;
	}
	return true;
}

/* Sets *reason if something in the edit had to be altered. */
static Datum
apply_edit(const ValueCodec *codec, Jsonb *document, Cursor *edits, const char **reason)
{
	uint8 operation = cursor_u8(edits);
	Cursor logged_path = cursor_packed_slice(edits);
	AlteredValue altered = {0};
	text *path = string_to_text(codec->state->utf8, (const char *) logged_path.next,
								cursor_remaining(&logged_path), &altered);
	JsonbValue root = {.type = jbvBinary, .val.binary.data = &document->root};
	Walk walk = {.path = cursor_make(VARDATA(path), VARSIZE(path) - VARHDRSZ),
				 .found = &root,
				 .steps = palloc(VARSIZE(path) * sizeof(Datum))};
	Datum value = 0;
	Datum steps;

	if (operation > OPERATION_REMOVE)
		report_corruption("A partial JSON update has the unknown operation %d.", operation);
	if (operation != OPERATION_REMOVE)
		value = json_from_binary(codec, NULL, cursor_packed_slice(edits), &altered);
	if (!follow_path(&walk) || (walk.found == NULL && operation != OPERATION_INSERT) ||
		(walk.step_count == 0 && operation != OPERATION_REPLACE))
		ereport(ERROR, errcode(ERRCODE_DATA_EXCEPTION),
				errmsg("partial JSON update does not fit the stored document"),
				errdetail("The document has no path %s.", text_to_cstring(path)),
				errhint("Copy the table again with mysql_cdc.resync()."));
	if (altered.reason != NULL || walk.reason != NULL)
		*reason = altered.reason != NULL ? altered.reason : walk.reason;
	if (walk.step_count == 0)
		return value;

	steps = PointerGetDatum(
		construct_array(walk.steps, walk.step_count, TEXTOID, -1, false, TYPALIGN_INT));
	if (operation == OPERATION_REMOVE)
		return DirectFunctionCall2(jsonb_delete_path, JsonbPGetDatum(document), steps);
	return DirectFunctionCall4(operation == OPERATION_INSERT ? jsonb_insert : jsonb_set,
							   JsonbPGetDatum(document), steps, value, BoolGetDatum(false));
}

/*
 * Reports the edited document as altered, and reconstructs its original text.  We have the document
 * only in its altered form, so we assume that each NUL_SYMBOL in it replaced a NUL.
 */
static void
report_altered_document(Jsonb *document, const char *reason, AlteredValue *altered)
{
	const char *next = JsonbToCString(NULL, &document->root, VARSIZE(document));
	const char *symbol;
	StringInfoData original;

	initStringInfo(&original);
	for (; (symbol = strstr(next, NUL_SYMBOL)) != NULL; next = symbol + STAND_IN_SIZE)
	{
		appendBinaryStringInfo(&original, next, symbol - next);
		appendStringInfoString(&original, "\\u0000");
	}
	appendStringInfoString(&original, next);
	*altered = (AlteredValue){reason, original.data, original.len};
}

Datum
value_apply_json_diff(const ValueCodec *codec, Datum document, const LogValue *diff,
					  AlteredValue *altered)
{
	Cursor edits = cursor_make(diff->data, diff->length);
	Jsonb *current = DatumGetJsonbPCopy(document);
	const char *reason = NULL;

	if (codec->column->kind != COLUMN_JSON)
		report_corruption("A partial update is logged for a column that is not JSON.");
	while (!cursor_at_end(&edits))
	{
		MemoryContext caller = MemoryContextSwitchTo(codec->state->scratch);
		Datum edited = apply_edit(codec, current, &edits, &reason);

		MemoryContextSwitchTo(caller);
		edited = datumCopy(edited, false, -1);
		pfree(current);
		current = DatumGetJsonbP(edited);
		MemoryContextReset(codec->state->scratch);
		CHECK_FOR_INTERRUPTS();
	}
	if (reason != NULL)
		report_altered_document(current, reason, altered);
	return JsonbPGetDatum(current);
}
