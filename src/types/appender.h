/*
 * appender.h
 *		What the files that write MySQL literals share.  Private to this folder.
 */
#ifndef TYPES_APPENDER_H
#define TYPES_APPENDER_H

#include "base/quote.h"
#include "types/family.h"
#include "types/literal.h"

#define ZERO_DATE "'0000-00-00'"

typedef void Appender(StringInfo out, LiteralCodec *codec, Datum value);

struct LiteralCodec
{
	const SchemaColumn *column;
	Appender *append;
	Oid type;		 /* of the values, without any domain */
	Oid mapped_type; /* the type that `append` takes; other types are converted to it */
	FmgrInfo output;
	FmgrInfo mapped_output;
};

/* literal.c */
extern void literal_refuse(const LiteralCodec *codec, const char *reason)
	__attribute__((noreturn, cold));

/* literal_temporal.c */
extern Appender literal_append_date, literal_append_timestamp, literal_append_date_text,
	literal_append_time;

#endif
