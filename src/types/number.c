/*
 * number.c
 *		Integers, DECIMAL, floats, BIT and YEAR.
 */
#include "postgres.h"

#include <math.h>

#include "catalog/pg_type.h"
#include "utils/varbit.h"

#include "types/family.h"

#define BIGINT_UNSIGNED_DIGITS 20

/* More than a DOUBLE(255,30) prints. */
#define FLOAT_TEXT_SIZE 512

/* 0 for a kind that is no integer. */
int
number_integer_bits(ColumnKind kind)
{
	static const uint8 bits[COLUMN_KIND_COUNT] = {
		[COLUMN_TINYINT] = 8, [COLUMN_SMALLINT] = 16, [COLUMN_MEDIUMINT] = 24,
		[COLUMN_INT] = 32,	  [COLUMN_BIGINT] = 64,
	};

	return bits[kind];
}

uint64
number_parse_unsigned(const char *chars, size_t length)
{
	uint64 value = 0;

	if (length == 0)
		value_report_malformed("integer", chars, length);
	for (size_t i = 0; i < length; i++)
	{
		uint8 digit = chars[i] - '0';

		if (digit > 9 || (value >= PG_UINT64_MAX / 10 && value > (PG_UINT64_MAX - digit) / 10))
			value_report_malformed("integer", chars, length);
		value = value * 10 + digit;
	}
	return value;
}

int32
numeric_typmod(int precision, int scale)
{
	return (precision << 16 | scale) + VARHDRSZ;
}

void
number_setup_integer(ValueCodec *codec)
{
	if (!codec->column->is_unsigned)
		return;
	if (codec->column->kind == COLUMN_SMALLINT)
		codec->type = INT4OID;
	else if (codec->column->kind == COLUMN_INT)
		codec->type = INT8OID;
	else if (codec->column->kind == COLUMN_BIGINT)
	{
		codec->type = NUMERICOID;
		codec->typmod = numeric_typmod(BIGINT_UNSIGNED_DIGITS, 0);
	}
}

bool
number_matches_sign(const ValueCodec *codec, LogColumn *logged)
{
	return logged->is_unsigned < 0 || logged->is_unsigned == codec->column->is_unsigned;
}

/* The value is in two's complement, unless the column is unsigned. */
static inline Datum
integer_datum(const ValueCodec *codec, uint64 value)
{
	switch (codec->type)
	{
		case INT2OID:
			return Int16GetDatum((int16) value);
		case INT4OID:
			return Int32GetDatum((int32) value);
		case INT8OID:
			return Int64GetDatum((int64) value);
		default:
			return NumericGetDatum(decimal_from_scaled(false, value, 0));
	}
}

Datum
number_integer_from_log(const ValueCodec *codec, const LogColumn *logged, Cursor bytes,
						AlteredValue *altered)
{
	int bits = number_integer_bits(codec->column->kind);
	uint64 sign_bit = codec->column->is_unsigned ? 0 : UINT64CONST(1) << (bits - 1);
	uint64 value;

	if (bits == 32)
		value = cursor_u32(&bytes);
	else if (bits == 64)
		value = cursor_u64(&bytes);
	else
		value = cursor_le(&bytes, bits / 8);
	return integer_datum(codec, (value ^ sign_bit) - sign_bit);
}

Datum
number_integer_from_text(const ValueCodec *codec, const char *chars, size_t length,
						 AlteredValue *altered)
{
	bool negative = length > 0 && chars[0] == '-';
	uint64 magnitude = number_parse_unsigned(chars + negative, length - negative);
	uint64 limit = PG_UINT64_MAX >> (64 - number_integer_bits(codec->column->kind));

	if (!codec->column->is_unsigned)
		limit = limit / 2 + negative;
	else if (negative)
		limit = 0;
	if (magnitude > limit)
		value_report_malformed(schema_column_type(codec->column), chars, length);
	return integer_datum(codec, negative ? -magnitude : magnitude);
}

void
number_setup_decimal(ValueCodec *codec)
{
	codec->typmod = numeric_typmod(codec->column->length, codec->column->scale);
}

bool
number_matches_decimal(const ValueCodec *codec, LogColumn *logged)
{
	return logged->precision == codec->column->length && logged->scale == codec->column->scale &&
		   number_matches_sign(codec, logged);
}

Datum
number_decimal_from_log(const ValueCodec *codec, const LogColumn *logged, Cursor bytes,
						AlteredValue *altered)
{
	return NumericGetDatum(decimal_from_packed(&bytes, logged->precision, logged->scale));
}

Datum
number_decimal_from_text(const ValueCodec *codec, const char *chars, size_t length,
						 AlteredValue *altered)
{
	Numeric value = decimal_from_text(chars, length, codec->column->scale);

	if (value == NULL)
		value_report_malformed("decimal", chars, length);
	return NumericGetDatum(value);
}

Datum
number_float_from_log(const ValueCodec *codec, const LogColumn *logged, Cursor bytes,
					  AlteredValue *altered)
{
	uint32 bits = cursor_u32(&bytes);
	float4 value;

	memcpy(&value, &bits, sizeof(value));
	return Float4GetDatum(value);
}

Datum
number_double_from_log(const ValueCodec *codec, const LogColumn *logged, Cursor bytes,
					   AlteredValue *altered)
{
	uint64 bits = cursor_u64(&bytes);
	float8 value;

	memcpy(&value, &bits, sizeof(value));
	return Float8GetDatum(value);
}

/*
 * A FLOAT is parsed as a double and then narrowed.  That is exact for a selected value, which we
 * select as a double, and it is also how MySQL reads a constant.
 */
Datum
number_float_from_text(const ValueCodec *codec, const char *chars, size_t length,
					   AlteredValue *altered)
{
	char terminated[FLOAT_TEXT_SIZE];
	char *end;
	float8 value;

	if (length == 0 || length >= sizeof(terminated))
		value_report_malformed("floating-point number", chars, length);
	memcpy(terminated, chars, length);
	terminated[length] = '\0';
	value = strtod(terminated, &end);
	if (end != terminated + length || !isfinite(value))
		value_report_malformed("floating-point number", chars, length);
	return codec->type == FLOAT4OID ? Float4GetDatum((float4) value) : Float8GetDatum(value);
}

void
number_setup_bit(ValueCodec *codec)
{
	if (codec->column->length == 1)
		codec->type = BOOLOID;
	else
		codec->typmod = codec->column->length;
}

bool
number_matches_bit(const ValueCodec *codec, LogColumn *logged)
{
	return logged->precision == codec->column->length;
}

static Datum
bit_datum(const ValueCodec *codec, uint64 value)
{
	int bits = codec->column->length;
	int size = (bits + 7) / 8;
	VarBit *result;

	if (bits < 1 || bits > 64 || value > PG_UINT64_MAX >> (64 - bits))
		report_corruption("The number " UINT64_FORMAT " does not fit BIT(%d).", value, bits);
	if (codec->type == BOOLOID)
		return BoolGetDatum(value != 0);

	result = value_allocate_varlena(VARBITHDRSZ + size);
	VARBITLEN(result) = bits;
	value <<= 64 - bits;
	for (int i = 0; i < size; i++, value <<= 8)
		VARBITS(result)[i] = value >> 56;
	return VarBitPGetDatum(result);
}

Datum
number_bit_from_log(const ValueCodec *codec, const LogColumn *logged, Cursor bytes,
					AlteredValue *altered)
{
	return bit_datum(codec, cursor_be(&bytes, (codec->column->length + 7) / 8));
}

Datum
number_bit_from_text(const ValueCodec *codec, const char *chars, size_t length,
					 AlteredValue *altered)
{
	return bit_datum(codec, number_parse_unsigned(chars, length));
}

Datum
number_year_from_log(const ValueCodec *codec, const LogColumn *logged, Cursor bytes,
					 AlteredValue *altered)
{
	uint8 year = cursor_u8(&bytes);

	return Int16GetDatum(year == 0 ? 0 : 1900 + year);
}

Datum
number_year_from_text(const ValueCodec *codec, const char *chars, size_t length,
					  AlteredValue *altered)
{
	uint64 year = number_parse_unsigned(chars, length);

	/* MariaDB's YEAR(2) stores the century, but does not print it. */
	if (length == 2)
		year += year < 70 ? 2000 : 1900;
	if (year > 1900 + PG_UINT8_MAX)
		value_report_malformed("year", chars, length);
	return Int16GetDatum(year);
}
