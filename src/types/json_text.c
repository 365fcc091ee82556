/*
 * json_text.c
 *		JSON text to jsonb: what MySQL prints, and what MariaDB stores.
 *
 * We cannot use Postgres's JSON parser.  It raises an error on \u0000, lone surrogates and huge
 * numbers, which we must instead replace and report as altered.  It also rejects the unescaped line
 * breaks that MySQL prints inside base64.  Finally, a MariaDB column can hold any text at all if
 * its check was disabled.  Text that is not JSON becomes a JSON string, and is reported as altered
 * too.
 */
#include "postgres.h"

#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "utils/memutils.h"

#include "types/json.h"

#define FIRST_CAPACITY 8

typedef struct Parser
{
	Cursor input;
	const char *reason; /* why the document had to be altered */
} Parser;

static bool parse_value(Parser *parser, int depth, JsonbValue *value);

void
json_setup(ValueCodec *codec)
{
	codec->state->scratch =
		AllocSetContextCreate(CurrentMemoryContext, "mysql_cdc JSON", ALLOCSET_DEFAULT_SIZES);
}

static int
compare_keys(const JsonbPair *a, const JsonbPair *b)
{
	if (a->key.val.string.len != b->key.val.string.len)
		return a->key.val.string.len - b->key.val.string.len;
	return memcmp(a->key.val.string.val, b->key.val.string.val, a->key.val.string.len);
}

/*
 * Orders members by key.  Among duplicates, the member that came last in the text sorts first, so
 * that it is kept.
 */
static int
compare_members(const void *left, const void *right)
{
	const JsonbPair *a = left;
	const JsonbPair *b = right;
	int order = compare_keys(a, b);

	return order != 0 ? order : (int) b->order - (int) a->order;
}

int
json_order_members(JsonbPair *members, int count)
{
	int kept = 1;

	while (kept < count && compare_keys(&members[kept - 1], &members[kept]) < 0)
		kept++;
	if (kept >= count)
		return count;

	qsort(members, count, sizeof(JsonbPair), compare_members);
	kept = 1;
	for (int i = 1; i < count; i++)
	{
		if (compare_keys(&members[kept - 1], &members[i]) != 0)
			members[kept++] = members[i];
	}
	return kept;
}

/* The next byte, or -1. */
static inline int
peek(const Cursor *input)
{
	return cursor_at_end(input) ? -1 : *input->next;
}

static inline void
skip_space(Cursor *input)
{
	for (int c = peek(input); c == ' ' || c == '\n' || c == '\t' || c == '\r'; c = peek(input))
		cursor_u8(input);
}

static inline bool
accept_token(Cursor *input, const char *token)
{
	skip_space(input);
	return json_accept(input, token);
}

/* Reads what follows the backslash of a Unicode escape: "u" and four hex digits. */
static bool
scan_code_unit(Cursor *input, pg_wchar *unit)
{
	if (!json_accept(input, "u"))
		return false;
	*unit = 0;
	for (int i = 0; i < 4; i++)
	{
		int c = peek(input);

		if (c < 0 || !isxdigit(c))
			return false;
		*unit = *unit << 4 | (c <= '9' ? c - '0' : (c | 0x20) - 'a' + 10);
		cursor_u8(input);
	}
	return true;
}

/* Reads what follows a backslash. */
static bool
scan_escape(Cursor *input, pg_wchar *character)
{
	static const char letters[] = "\"\\/bfnrt";
	static const char meanings[] = "\"\\/\b\f\n\r\t";
	const char *letter = peek(input) > 0 ? strchr(letters, peek(input)) : NULL;
	Cursor ahead;
	pg_wchar second;

	if (letter != NULL)
	{
		cursor_u8(input);
		*character = (unsigned char) meanings[letter - letters];
		return true;
	}
	if (!scan_code_unit(input, character))
		return false;
	ahead = *input;
	if (is_utf16_surrogate_first(*character) && json_accept(&ahead, "\\") &&
		scan_code_unit(&ahead, &second) && is_utf16_surrogate_second(second))
	{
		*character = surrogate_pair_to_codepoint(*character, second);
		*input = ahead;
	}
	return true;
}

static void
append_character(StringInfo out, pg_wchar character, const char **reason)
{
	unsigned char utf8[MAX_MULTIBYTE_CHAR_LEN];

	if (character == 0)
	{
		appendStringInfoString(out, NUL_SYMBOL);
		*reason = REASON_NUL;
	}
	else if (is_utf16_surrogate_first(character) || is_utf16_surrogate_second(character))
	{
		appendStringInfoString(out, REPLACEMENT_CHARACTER);
		*reason = "lone surrogate in JSON";
	}
	else
	{
		unicode_to_utf8(character, utf8);
		appendBinaryStringInfo(out, (char *) utf8, pg_utf_mblen(utf8));
	}
}

/* Steps over the characters that stand for themselves. */
static inline JsonbValue
scan_plain_run(Cursor *input)
{
	const uint8 *end = input->next;
	size_t length;

	while (end < input->end && *end != '"' && *end != '\\' && *end != '\0')
		end++;
	length = end - input->next;
	return json_string_value(cursor_take(input, length), length);
}

bool
json_scan_string(Cursor *input, JsonbValue *string, const char **reason)
{
	StringInfoData out;

	if (!json_accept(input, "\""))
		return false;
	*string = scan_plain_run(input);
	if (json_accept(input, "\""))
		return true;

	initStringInfo(&out);
	for (;;)
	{
		pg_wchar character = 0;

		appendBinaryStringInfo(&out, string->val.string.val, string->val.string.len);
		if (json_accept(input, "\""))
			break;
		if (cursor_at_end(input) || (cursor_u8(input) == '\\' && !scan_escape(input, &character)))
			return false;
		append_character(&out, character, reason);
		*string = scan_plain_run(input);
	}
	*string = json_string_value(memcpy(palloc(out.len), out.data, out.len), out.len);
	pfree(out.data);
	return true;
}

static bool
skip_digits(Cursor *input)
{
	const uint8 *start = input->next;

	while (peek(input) >= '0' && peek(input) <= '9')
		cursor_u8(input);
	return input->next > start;
}

static bool
parse_number(Parser *parser, JsonbValue *value)
{
	Cursor *input = &parser->input;
	const char *start = (const char *) input->next;
	size_t length;

	json_accept(input, "-");
	if (!json_accept(input, "0") && !skip_digits(input))
		return false;
	/* MariaDB takes "1." for a number. */
	if (json_accept(input, "."))
		skip_digits(input);
	if (json_accept(input, "e") || json_accept(input, "E"))
	{
		if (!json_accept(input, "+"))
			json_accept(input, "-");
		if (!skip_digits(input))
			return false;
	}

	length = (const char *) input->next - start;
	value->type = jbvNumeric;
	value->val.numeric = decimal_from_text(start, length, 0);
	if (value->val.numeric == NULL)
	{
		*value = json_string_value(start, length);
		parser->reason = "JSON number out of range";
	}
	return true;
}

/* Makes room for one more item in an array that doubles whenever it is full. */
static inline void *
grow(void *items, int count, size_t item_size)
{
	if (count == 0)
		return palloc(FIRST_CAPACITY * item_size);
	if (count < FIRST_CAPACITY || (count & (count - 1)) != 0)
		return items;
	CHECK_FOR_INTERRUPTS();
	return repalloc_huge(items, 2 * item_size * count);
}

static bool
parse_array(Parser *parser, int depth, JsonbValue *array)
{
	JsonbValue *elements = NULL;
	int count = 0;

	while (!accept_token(&parser->input, "]"))
	{
		if (count > 0 && !accept_token(&parser->input, ","))
			return false;
		elements = grow(elements, count, sizeof(JsonbValue));
		if (!parse_value(parser, depth, &elements[count++]))
			return false;
	}
	*array = (JsonbValue){.type = jbvArray, .val.array = {.nElems = count, .elems = elements}};
	return true;
}

static bool
parse_object(Parser *parser, int depth, JsonbValue *object)
{
	JsonbPair *members = NULL;
	int count = 0;
	int distinct;

	while (!accept_token(&parser->input, "}"))
	{
		if (count > 0 && !accept_token(&parser->input, ","))
			return false;
		members = grow(members, count, sizeof(JsonbPair));
		members[count].order = count;
		skip_space(&parser->input);
		if (!json_scan_string(&parser->input, &members[count].key, &parser->reason) ||
			!accept_token(&parser->input, ":") ||
			!parse_value(parser, depth, &members[count++].value))
			return false;
	}
	distinct = json_order_members(members, count);
	if (distinct < count)
		parser->reason = REASON_DUPLICATE_KEY;
	*object = (JsonbValue){.type = jbvObject, .val.object = {.nPairs = distinct, .pairs = members}};
	return true;
}

static bool
parse_value(Parser *parser, int depth, JsonbValue *value)
{
	Cursor *input = &parser->input;

	skip_space(input);
	switch (peek(input))
	{
		case '"':
			return json_scan_string(input, value, &parser->reason);
		case '[':
		case '{':
			check_stack_depth();
			if (depth == JSON_MAX_DEPTH)
				return false;
			return cursor_u8(input) == '[' ? parse_array(parser, depth + 1, value) :
											 parse_object(parser, depth + 1, value);
		case 't':
			*value = (JsonbValue){.type = jbvBool, .val.boolean = true};
			return json_accept(input, "true");
		case 'f':
			*value = (JsonbValue){.type = jbvBool, .val.boolean = false};
			return json_accept(input, "false");
		case 'n':
			value->type = jbvNull;
			return json_accept(input, "null");
		default:
			return parse_number(parser, value);
	}
}

/* Leaves its working memory in the current context. */
static Jsonb *
parse_document(const Charset *charset, const char *chars, size_t length, const char **reason)
{
	Parser parser = {.input = cursor_make(chars, length)};
	StringInfoData utf8;
	JsonbValue value;
	bool is_json;

	if (!charset_is_clean_utf8(charset, chars, length))
	{
		initStringInfo(&utf8);
		if (!charset_to_utf8(charset, chars, length, &utf8))
			parser.reason = REASON_INVALID_BYTES;
		parser.input = cursor_make(utf8.data, utf8.len);
	}
	is_json = parse_value(&parser, 0, &value);
	skip_space(&parser.input);
	if (!is_json || !cursor_at_end(&parser.input))
	{
		initStringInfo(&utf8);
		string_append_utf8(charset, chars, length, &utf8);
		value = json_string_value(utf8.data, utf8.len);
		parser.reason = "text that is not JSON";
	}
	*reason = parser.reason;
	return JsonbValueToJsonb(&value);
}

static Datum
jsonb_datum(const ValueCodec *codec, const Charset *charset, const char *chars, size_t length,
			AlteredValue *altered)
{
	MemoryContext caller = MemoryContextSwitchTo(codec->state->scratch);
	const char *reason;
	Jsonb *parsed = parse_document(charset, chars, length, &reason);
	Jsonb *result;

	MemoryContextSwitchTo(caller);
	result = memcpy(palloc(VARSIZE(parsed)), parsed, VARSIZE(parsed));
	MemoryContextReset(codec->state->scratch);
	if (reason != NULL)
		value_report_altered(altered, reason, chars, length);
	return JsonbPGetDatum(result);
}

Datum
json_from_select(const ValueCodec *codec, const char *chars, size_t length, AlteredValue *altered)
{
	return jsonb_datum(codec, codec->state->charset, chars, length, altered);
}

Datum
json_from_constant(const ValueCodec *codec, const char *chars, size_t length, AlteredValue *altered)
{
	return jsonb_datum(codec, codec->state->utf8, chars, length, altered);
}
