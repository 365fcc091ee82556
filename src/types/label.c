/*
 * label.c
 *		ENUM and SET.
 *
 * MySQL stores an ENUM as the 1-based position of its label, with 0 for the error value, and a SET
 * as a bitmap of its labels.  A row event holds only that number.  When we read a table, we select
 * the number as well as the text, in the form "number:text", because MySQL sorts by the number and
 * the text does not always determine it.  In both cases the label is looked up in the table's
 * definition.
 *
 * A label in the definition may be uncertain, because SHOW CREATE TABLE prints some characters as
 * '?' (see source/literals.c).  For such a label we use the selected text, or the labels in the
 * table map if the server logs them.  If we have neither, we raise ERRCODE_NEEDS_DEFINITION.  The
 * definition is then read again, and the label can be learned from the row that now has it.
 *
 * A label that is printed with a '?' may also have been replaced by another that prints alike.  So
 * we use the selected text for every value of a column that has such a label.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/datum.h"

#include "types/family.h"

#define SET_MAX_MEMBERS 64

static bool
prints_with_question_mark(Bytes label)
{
	for (int i = 0; i < label.length; i++)
		if (label.data[i] == '?' || (uint8) label.data[i] >= UTF8_FIRST_OF_FOUR)
			return true;
	return schema_label_is_uncertain(label);
}

void
label_setup(ValueCodec *codec)
{
	const SchemaColumn *column = codec->column;
	CodecState *state = codec->state;

	if (column->kind == COLUMN_SET && column->label_count > SET_MAX_MEMBERS)
		report_corruption("A SET has %d members.", column->label_count);
	state->labels = palloc0(column->label_count * sizeof(text *));
	for (int i = 0; i < column->label_count; i++)
	{
		Bytes label = column->labels[i];

		if (charset_is_clean_utf8(state->utf8, label.data, label.length) &&
			!schema_label_is_uncertain(label))
			state->labels[i] = cstring_to_text_with_len(label.data, label.length);
		state->has_garbled_label |=
			charset_max_char_size(state->charset) == 4 && prints_with_question_mark(label);
		state->has_empty_label |= label.length == 0;
	}
}

static int
stored_size(const SchemaColumn *column)
{
	int set_size = (column->label_count + 7) / 8;

	if (column->kind == COLUMN_ENUM)
		return column->label_count <= PG_UINT8_MAX ? 1 : 2;
	return set_size > 4 ? 8 : set_size;
}

static text *
logged_label(const ValueCodec *codec, const LogColumn *logged, int label, AlteredValue *altered)
{
	return string_to_text(codec->state->charset, logged->labels[label],
						  logged->label_lengths[label], altered);
}

bool
label_matches(const ValueCodec *codec, LogColumn *logged)
{
	if (logged->size != stored_size(codec->column) ||
		(logged->label_count != 0 && logged->label_count != codec->column->label_count))
		return false;

	for (int i = 0; i < logged->label_count; i++)
	{
		text *known = codec->state->labels[i];
		AlteredValue altered = {0};
		text *label = logged_label(codec, logged, i, &altered);
		bool differs = known != NULL && altered.reason == NULL &&
					   !datumIsEqual(PointerGetDatum(known), PointerGetDatum(label), false, -1);

		pfree(label);
		if (differs)
			return false;
	}
	return true;
}

/*
 * Returns the text of a label.  The result may be the codec's cached copy, so the caller must not
 * modify or free it.  `logged` is NULL for a value that came from SELECT.
 */
static inline text *
find_label(const ValueCodec *codec, const LogColumn *logged, int label, AlteredValue *altered)
{
	const Bytes *defined = &codec->column->labels[label];

	if (likely(codec->state->labels[label] != NULL))
		return codec->state->labels[label];
	if (logged != NULL && label < logged->label_count)
		return logged_label(codec, logged, label, altered);
	if (schema_label_is_uncertain(*defined))
		ereport(ERROR, errcode(ERRCODE_NEEDS_DEFINITION),
				errmsg("MySQL does not show label %d of column \"%s\", and a row now has it",
					   label + 1, codec->column->name));
	return string_to_text(codec->state->utf8, defined->data, defined->length, altered);
}

/*
 * Returns the number of a selected "number:text" value, and advances *chars and *length to the
 * text.
 */
uint64
label_take_number(const char **chars, size_t *length)
{
	const char *start = *chars;
	const char *colon = memchr(start, ':', *length);

	if (colon == NULL)
		value_report_malformed("ENUM or SET value", start, *length);
	*chars = colon + 1;
	*length -= *chars - start;
	return number_parse_unsigned(start, colon - start);
}

static Datum
enum_datum(const ValueCodec *codec, const LogColumn *logged, uint64 number, AlteredValue *altered)
{
	if (number > codec->column->label_count)
		report_corruption("An ENUM of %d labels has the value " UINT64_FORMAT ".",
						  codec->column->label_count, number);
	if (number > 0)
		return datumCopy(PointerGetDatum(find_label(codec, logged, number - 1, altered)), false,
						 -1);

	if (codec->state->has_empty_label)
		value_report_altered(altered, "ENUM error value", "0", 1);
	return CStringGetTextDatum("");
}

Datum
label_enum_from_log(const ValueCodec *codec, const LogColumn *logged, Cursor bytes,
					AlteredValue *altered)
{
	return enum_datum(codec, logged, cursor_le(&bytes, logged->size), altered);
}

Datum
label_enum_from_select(const ValueCodec *codec, const char *chars, size_t length,
					   AlteredValue *altered)
{
	uint64 number = label_take_number(&chars, &length);

	if (number > 0 && number <= codec->column->label_count &&
		(codec->state->labels[number - 1] == NULL || codec->state->has_garbled_label))
		return string_text_from_select(codec, chars, length, altered);
	return enum_datum(codec, NULL, number, altered);
}

static Datum
text_array(Datum *members, int count)
{
	return PointerGetDatum(construct_array(members, count, TEXTOID, -1, false, TYPALIGN_INT));
}

/* Splits a SET's text into an array.  This is unambiguous because labels cannot contain commas. */
static Datum
split_members(const text *list)
{
	Datum members[SET_MAX_MEMBERS];
	const char *next = VARDATA(list);
	const char *end = next + VARSIZE(list) - VARHDRSZ;
	int count = 0;

	for (bool more = next < end; more; count++)
	{
		const char *comma = memchr(next, ',', end - next);

		if (count == SET_MAX_MEMBERS)
			value_report_malformed("SET value", next, end - next);
		more = comma != NULL;
		members[count] =
			PointerGetDatum(cstring_to_text_with_len(next, (more ? comma : end) - next));
		if (more)
			next = comma + 1;
	}
	return text_array(members, count);
}

static Datum
set_datum(const ValueCodec *codec, const LogColumn *logged, uint64 bits, AlteredValue *altered)
{
	Datum members[SET_MAX_MEMBERS];
	int count = 0;

	for (int label = 0; bits != 0; label++, bits >>= 1)
	{
		text *member;

		if ((bits & 1) == 0)
			continue;
		if (label >= codec->column->label_count)
			report_corruption("A SET of %d members has member %d.", codec->column->label_count,
							  label + 1);
		member = find_label(codec, logged, label, altered);
		/* MySQL prints nothing for an empty member that comes first. */
		if (count > 0 || VARSIZE(member) > VARHDRSZ)
			members[count++] = PointerGetDatum(member);
	}
	return text_array(members, count);
}

Datum
label_set_from_log(const ValueCodec *codec, const LogColumn *logged, Cursor bytes,
				   AlteredValue *altered)
{
	return set_datum(codec, logged, cursor_le(&bytes, logged->size), altered);
}

Datum
label_set_from_select(const ValueCodec *codec, const char *chars, size_t length,
					  AlteredValue *altered)
{
	uint64 bits = label_take_number(&chars, &length);

	for (int label = 0; label < codec->column->label_count; label++)
	{
		if ((codec->state->labels[label] == NULL || codec->state->has_garbled_label) &&
			(bits >> label & 1) != 0)
			return split_members(string_to_text(codec->state->charset, chars, length, altered));
	}
	return set_datum(codec, NULL, bits, altered);
}

Datum
label_set_from_constant(const ValueCodec *codec, const char *chars, size_t length,
						AlteredValue *altered)
{
	return split_members(string_to_text(codec->state->utf8, chars, length, altered));
}
