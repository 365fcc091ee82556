/*
 * spatial.c
 *		The spatial types and VECTOR.
 *
 * MySQL stores a geometry as a 4-byte little-endian SRID, followed by well-known binary (WKB).  We
 * convert it to PostGIS's extended form, EWKB, which is then either passed to PostGIS or kept as
 * bytea.  A VECTOR is a series of little-endian 4-byte floats, and becomes a real[].
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/dependency.h"
#include "catalog/pg_type.h"
#include "commands/extension.h"
#include "utils/array.h"
#include "utils/catcache.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "types/family.h"

#define SRID_SIZE 4

/* PostGIS would replace a larger SRID with a different number, so we raise an error instead. */
#define POSTGIS_MAX_SRID 999999

Oid
value_geometry_type(void)
{
	Oid postgis = get_extension_oid("postgis", true);
	Oid result = InvalidOid;
	CatCList *types;

	if (!OidIsValid(postgis))
		return InvalidOid;
	types = SearchSysCacheList1(TYPENAMENSP, CStringGetDatum("geometry"));
	for (int i = 0; i < types->n_members; i++)
	{
		Oid type = ((Form_pg_type) GETSTRUCT(&types->members[i]->tuple))->oid;

		if (getExtensionOfObject(TypeRelationId, type) == postgis)
			result = type;
	}
	ReleaseSysCacheList(types);
	return result;
}

void
spatial_setup_geometry(ValueCodec *codec)
{
	Oid receive;
	Oid parameter;

	if (!OidIsValid(codec->state->geometry_type))
		return;
	codec->type = codec->state->geometry_type;
	getTypeBinaryInputInfo(codec->type, &receive, &parameter);
	fmgr_info(receive, &codec->state->geometry_receive);
}

/* MySQL puts the SRID before the WKB.  EWKB has it after the type, and only if it is not 0. */
static bytea *
make_ewkb(uint32 srid, Cursor wkb)
{
	bytea *result = value_allocate_varlena(cursor_remaining(&wkb) + (srid != 0 ? SRID_SIZE : 0));
	uint8 *out = (uint8 *) VARDATA(result);

	if (srid != 0)
	{
		const uint8 *header = cursor_take(&wkb, WKB_HEADER_SIZE);
		bool little_endian = header[0] == WKB_LITTLE_ENDIAN;

		memcpy(out, header, WKB_HEADER_SIZE);
		out[little_endian ? WKB_HEADER_SIZE - 1 : 1] |= EWKB_HAS_SRID;
		out += WKB_HEADER_SIZE;
		for (int i = 0; i < SRID_SIZE; i++)
			*out++ = srid >> 8 * (little_endian ? i : SRID_SIZE - 1 - i);
	}
	memcpy(out, wkb.next, cursor_remaining(&wkb));
	return result;
}

static Datum
postgis_datum(const ValueCodec *codec, uint32 srid, Cursor wkb)
{
	bytea *ewkb = make_ewkb(srid, wkb);
	int size = VARSIZE(ewkb) - VARHDRSZ;
	StringInfoData input = {.data = VARDATA(ewkb), .len = size, .maxlen = size};
	Datum result;

	if (srid > POSTGIS_MAX_SRID)
		ereport(ERROR, errcode(ERRCODE_NUMERIC_VALUE_OUT_OF_RANGE),
				errmsg("SRID %u is out of range for PostGIS", srid),
				errhint("Map the column to bytea."));
	result = ReceiveFunctionCall(&codec->state->geometry_receive, &input, codec->type, -1);
	pfree(ewkb);
	return result;
}

Datum
spatial_geometry_from_bytes(const ValueCodec *codec, const char *chars, size_t length,
							AlteredValue *altered)
{
	static const uint8 empty_collection[] = {WKB_LITTLE_ENDIAN, 7, 0, 0, 0, 0, 0, 0, 0};
	Cursor wkb = cursor_make(chars, length);

	/* A NOT NULL column that was given no value holds no bytes at all. */
	uint32 srid = length > 0 ? cursor_u32(&wkb) : 0;

	if (codec->type == BYTEAOID)
		return PointerGetDatum(make_ewkb(srid, wkb));
	if (length == 0)
	{
		value_report_altered(altered, "geometry of no bytes", "", 0);
		wkb = cursor_make(empty_collection, sizeof(empty_collection));
	}
	return postgis_datum(codec, srid, wkb);
}

/* MariaDB logs a vector as VARBINARY. */
bool
spatial_matches_vector(const ValueCodec *codec, LogColumn *logged)
{
	return logged->type == LOG_VECTOR || logged->size == codec->column->length * sizeof(float4);
}

Datum
spatial_vector_from_bytes(const ValueCodec *codec, const char *chars, size_t length,
						  AlteredValue *altered)
{
	Cursor bytes = cursor_make(chars, length);
	ArrayType *result;
	uint32 *elements;

	if (length % sizeof(float4) != 0)
		report_corruption("A vector has %zu bytes.", length);
	if (length == 0)
		return PointerGetDatum(construct_empty_array(FLOAT4OID));

	result = value_allocate_varlena(ARR_OVERHEAD_NONULLS(1) - VARHDRSZ + length);
	result->ndim = 1;
	result->dataoffset = 0;
	result->elemtype = FLOAT4OID;
	ARR_DIMS(result)[0] = length / sizeof(float4);
	ARR_LBOUND(result)[0] = 1;
	/* Copied as integers, so that every NaN keeps its bits. */
	for (elements = (uint32 *) ARR_DATA_PTR(result); !cursor_at_end(&bytes); elements++)
		*elements = cursor_u32(&bytes);
	return PointerGetDatum(result);
}
