/*
 * json.h
 *		What the readers of JSON share.  Private to this folder.
 */
#ifndef TYPES_JSON_H
#define TYPES_JSON_H

#include "utils/jsonb.h"

#include "types/family.h"

/* Well beyond what either server accepts. */
#define JSON_MAX_DEPTH 1000

#define REASON_DUPLICATE_KEY "duplicate JSON key"

typedef enum BinaryType
{
	BINARY_SMALL_OBJECT,
	BINARY_LARGE_OBJECT,
	BINARY_SMALL_ARRAY,
	BINARY_LARGE_ARRAY,
	BINARY_LITERAL,
	BINARY_INT16,
	BINARY_UINT16,
	BINARY_INT32,
	BINARY_UINT32,
	BINARY_INT64,
	BINARY_UINT64,
	BINARY_DOUBLE,
	BINARY_STRING,
	BINARY_OPAQUE = 15
} BinaryType;

/* A value that has been found but not read. */
typedef struct Element
{
	uint8 type;
	Cursor bytes; /* from its start to the end of its container */
} Element;

static inline JsonbValue
json_string_value(const void *chars, int length)
{
	return (JsonbValue){.type = jbvString, .val.string = {.len = length, .val = (char *) chars}};
}

/* Steps over the word, if it comes next. */
static inline bool
json_accept(Cursor *input, const char *word)
{
	size_t length = strlen(word);

	if (cursor_remaining(input) < length || memcmp(input->next, word, length) != 0)
		return false;
	cursor_take(input, length);
	return true;
}

/*
 * Sorts members as jsonb keeps them, and drops all but the last of equal keys.  Returns the count.
 */
extern int json_order_members(JsonbPair *members, int count);

/*
 * Reads the quoted string at the cursor, which is over valid UTF-8.  The result may point into the
 * input.  Sets *reason if the string had to be altered.  False if it is malformed.
 */
extern bool json_scan_string(Cursor *input, JsonbValue *string, const char **reason);

/*
 * Reads a scalar of binary JSON.  A string is returned as MySQL stores it, so it may contain NULs
 * or invalid bytes.  A number is returned as a newly allocated numeric.
 */
extern JsonbValue json_read_scalar(const CodecState *state, Element element);

/* These append what MySQL prints. */
extern void json_print_scalar(const CodecState *state, Element element, StringInfo out);
extern void json_print_string(StringInfo out, Cursor chars);

#endif
