/*
 * json_binary.c
 *		MySQL's binary JSON to jsonb.
 *
 * A document is a type byte (BinaryType) followed by a value.  json_scalar.c reads the scalar
 * values.  An object or array, a "container", is laid out as follows, where a word is two bytes in
 * the small layout and four in the large:
 *
 *	word             the number of members
 *	word             the container's size in bytes
 *	key entries      for objects only: an offset (word) and a length (2 bytes) each
 *	value entries    a type (1 byte) and an offset (word) each
 *	data             the keys and values, in any order and possibly with gaps
 *
 * Offsets count from the start of the container.  A literal (null, true or false) or an integer
 * whose type fits a word is stored in its value entry, in place of the offset.
 *
 * jsonb has a similar layout, and sorts its keys in the same way, so we write it directly in one
 * pass.  The initial copy reads the same document as text, so our result must be byte for byte what
 * JsonbValueToJsonb() makes of the text that MySQL would print.  We produce that text only to
 * report the original of a document that had to be altered, for example because it contains a NUL.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "types/json.h"

#define KEY_LENGTH_SIZE 2

typedef struct Container
{
	bool is_object;
	int word_size;
	uint32 count;
	Cursor whole;
	Cursor key_entries;
	Cursor value_entries;
} Container;

typedef struct Writer
{
	const CodecState *state;
	StringInfoData out;
	const char *reason; /* why the document had to be altered */
} Writer;

static JEntry write_element(Writer *writer, Element element, int depth);

static inline bool
is_container(Element element)
{
	return element.type <= BINARY_LARGE_ARRAY;
}

static Container
open_container(Element element)
{
	bool large = element.type == BINARY_LARGE_OBJECT || element.type == BINARY_LARGE_ARRAY;
	Container container = {.is_object = element.type <= BINARY_LARGE_OBJECT,
						   .word_size = large ? 4 : 2};
	Cursor header = element.bytes;
	uint64 count = cursor_le(&header, container.word_size);

	container.count = count;
	container.whole = cursor_slice(&element.bytes, cursor_le(&header, container.word_size));
	header = container.whole;
	cursor_take(&header, 2 * container.word_size);
	container.key_entries = cursor_slice(
		&header, container.is_object ? count * (container.word_size + KEY_LENGTH_SIZE) : 0);
	container.value_entries = cursor_slice(&header, count * (1 + container.word_size));
	return container;
}

/* Reads an offset, and returns the container's bytes from there on. */
static inline Cursor
follow_offset(const Container *container, Cursor *entry)
{
	Cursor bytes = container->whole;

	cursor_take(&bytes, cursor_le(entry, container->word_size));
	if (bytes.next < container->value_entries.end)
		report_corruption("An offset in a JSON document points into a header.");
	return bytes;
}

static inline Cursor
container_key(const Container *container, uint32 index)
{
	Cursor entry = container->key_entries;
	Cursor bytes;

	cursor_take(&entry, (uint64) index * (container->word_size + KEY_LENGTH_SIZE));
	bytes = follow_offset(container, &entry);
	return cursor_slice(&bytes, cursor_u16(&entry));
}

static inline Element
container_value(const Container *container, uint32 index)
{
	Cursor entry = container->value_entries;
	uint8 last_inlined = container->word_size == 4 ? BINARY_UINT32 : BINARY_UINT16;
	uint8 type;

	cursor_take(&entry, (uint64) index * (1 + container->word_size));
	type = cursor_u8(&entry);
	if (type >= BINARY_LITERAL && type <= last_inlined)
		return (Element){type, entry};
	return (Element){type, follow_offset(container, &entry)};
}

static inline JsonbValue
acceptable_string(Writer *writer, const void *chars, size_t length)
{
	StringInfoData converted;
	const char *reason;
	JsonbValue result;

	if (likely(charset_is_clean_utf8(writer->state->utf8, chars, length)))
		return json_string_value(chars, length);
	initStringInfo(&converted);
	reason = string_append_utf8(writer->state->utf8, chars, length, &converted);
	if (reason != NULL)
		writer->reason = reason;
	result = json_string_value(pnstrdup(converted.data, converted.len), converted.len);
	pfree(converted.data);
	return result;
}

/* Adds room to the output, and returns its offset. */
static inline int
reserve(Writer *writer, uint64 size)
{
	int offset = writer->out.len;

	if (unlikely(offset + size > JENTRY_OFFLENMASK))
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("JSON document is too large for jsonb"),
				errdetail("The limit is %d bytes.", JENTRY_OFFLENMASK));
	if (unlikely(offset + size >= writer->out.maxlen))
		enlargeStringInfo(&writer->out, size);
	writer->out.len += size;
	return offset;
}

static inline void
write_bytes(Writer *writer, const void *bytes, size_t size)
{
	int offset = reserve(writer, size);

	memcpy(writer->out.data + offset, bytes, size);
}

static inline void
write_padding(Writer *writer)
{
	while (writer->out.len != INTALIGN(writer->out.len))
		write_bytes(writer, "", 1);
}

/* Tracks the JEntry array and the data of the jsonb container that is being written. */
typedef struct Entries
{
	int offset;
	int count;		/* so far */
	int data_start; /* of the first child */
	int data_end;	/* of the last one so far */
} Entries;

/* Writes a container's header, and leaves room for its entries. */
static inline Entries
begin_entries(Writer *writer, uint32 header, uint64 entry_count)
{
	int offset;

	write_padding(writer);
	write_bytes(writer, &header, sizeof(header));
	offset = reserve(writer, entry_count * sizeof(JEntry));
	return (Entries){offset, 0, writer->out.len, writer->out.len};
}

/*
 * Adds the entry for the child that was just written.  As in jsonb, most entries hold a length, and
 * some an end offset.
 */
static inline void
add_entry(Writer *writer, Entries *entries, JEntry type)
{
	JEntry *array = (JEntry *) (writer->out.data + entries->offset);

	if (entries->count % JB_OFFSET_STRIDE == 0)
		array[entries->count++] = type | JENTRY_HAS_OFF | (writer->out.len - entries->data_start);
	else
		array[entries->count++] = type | (writer->out.len - entries->data_end);
	entries->data_end = writer->out.len;
}

static void
write_array(Writer *writer, const Container *array, int depth)
{
	Entries entries = begin_entries(writer, JB_FARRAY | array->count, array->count);

	for (uint32 i = 0; i < array->count; i++)
		add_entry(writer, &entries, write_element(writer, container_value(array, i), depth));
}

static void
write_object(Writer *writer, const Container *object, int depth)
{
	JsonbPair *members = palloc_extended(object->count * sizeof(JsonbPair), MCXT_ALLOC_HUGE);
	Entries entries;
	int count;

	for (uint32 i = 0; i < object->count; i++)
	{
		Cursor key = container_key(object, i);

		members[i].key = acceptable_string(writer, key.next, cursor_remaining(&key));
		members[i].order = i;
	}
	/* An altered key may sort elsewhere, or be equal to another. */
	count = json_order_members(members, object->count);
	if (count < object->count)
		writer->reason = REASON_DUPLICATE_KEY;

	entries = begin_entries(writer, JB_FOBJECT | count, 2 * (uint64) count);
	for (int i = 0; i < count; i++)
	{
		write_bytes(writer, members[i].key.val.string.val, members[i].key.val.string.len);
		add_entry(writer, &entries, JENTRY_ISSTRING);
	}
	for (int i = 0; i < count; i++)
		add_entry(writer, &entries,
				  write_element(writer, container_value(object, members[i].order), depth));
	pfree(members);
}

static JEntry
write_scalar(Writer *writer, JsonbValue value)
{
	switch (value.type)
	{
		case jbvString:
			value = acceptable_string(writer, value.val.string.val, value.val.string.len);
			write_bytes(writer, value.val.string.val, value.val.string.len);
			return JENTRY_ISSTRING;
		case jbvNumeric:
			write_padding(writer);
			write_bytes(writer, value.val.numeric, VARSIZE(value.val.numeric));
			pfree(value.val.numeric);
			return JENTRY_ISNUMERIC;
		case jbvBool:
			return value.val.boolean ? JENTRY_ISBOOL_TRUE : JENTRY_ISBOOL_FALSE;
		default:
			return JENTRY_ISNULL;
	}
}

/* Returns the type bits of the element's entry. */
static JEntry
write_element(Writer *writer, Element element, int depth)
{
	Container container;

	if (!is_container(element))
		return write_scalar(writer, json_read_scalar(writer->state, element));

	if (depth == JSON_MAX_DEPTH)
		report_corruption("A JSON document is nested more than %d deep.", JSON_MAX_DEPTH);
	check_stack_depth();
	CHECK_FOR_INTERRUPTS();
	container = open_container(element);
	if (container.is_object)
		write_object(writer, &container, depth + 1);
	else
		write_array(writer, &container, depth + 1);
	return JENTRY_ISCONTAINER;
}

static void
print_element(const Writer *writer, Element element, StringInfo out)
{
	Container container;

	if (!is_container(element))
	{
		json_print_scalar(writer->state, element, out);
		return;
	}
	check_stack_depth();
	CHECK_FOR_INTERRUPTS();
	container = open_container(element);
	appendStringInfoChar(out, container.is_object ? '{' : '[');
	for (uint32 i = 0; i < container.count; i++)
	{
		if (i > 0)
			appendStringInfoString(out, ", ");
		if (container.is_object)
		{
			json_print_string(out, container_key(&container, i));
			appendStringInfoString(out, ": ");
		}
		print_element(writer, container_value(&container, i), out);
	}
	appendStringInfoChar(out, container.is_object ? '}' : ']');
}

Datum
json_from_binary(const ValueCodec *codec, const LogColumn *logged, Cursor bytes,
				 AlteredValue *altered)
{
	static const uint8 null_document[] = {BINARY_LITERAL, 0};
	Writer writer = {.state = codec->state};
	Element root;

	/*
	 * A NOT NULL column that was given no value holds zero bytes, which MySQL reads as JSON null.
	 */
	if (cursor_at_end(&bytes))
		bytes = cursor_make(null_document, sizeof(null_document));
	root.type = cursor_u8(&bytes);
	root.bytes = bytes;

	/* Most documents grow by less than half. */
	writer.out.maxlen = Min(cursor_remaining(&bytes) * 3 / 2 + 32, JENTRY_OFFLENMASK);
	writer.out.data = palloc(writer.out.maxlen);
	reserve(&writer, VARHDRSZ);
	if (is_container(root))
		write_element(&writer, root, 0);
	else
	{
		Entries entries = begin_entries(&writer, JB_FARRAY | JB_FSCALAR | 1, 1);

		add_entry(&writer, &entries, write_element(&writer, root, 0));
	}
	SET_VARSIZE(writer.out.data, writer.out.len);

	if (writer.reason != NULL)
	{
		StringInfoData original;

		initStringInfo(&original);
		print_element(&writer, root, &original);
		*altered = (AlteredValue){writer.reason, original.data, original.len};
	}
	return PointerGetDatum(writer.out.data);
}
