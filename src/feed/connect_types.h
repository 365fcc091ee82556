/*
 * connect_types.h
 *		MySQL's types as Debezium maps them, and as Kafka Connect's JSON converter writes them.
 */
#ifndef FEED_CONNECT_TYPES_H
#define FEED_CONNECT_TYPES_H

#include "feed/description.h"

typedef struct ConnectField
{
	const DescribedField *described;
	const struct ConnectType *type;
} ConnectField;

extern ConnectField connect_field(const DescribedField *described);

/* The field's entry in the schema of a struct. */
extern void connect_write_schema(StringInfo out, const ConnectField *field, bool optional);

/*
 * A value of an event, where a jbvNull stands for JSON's null: the caller writes SQL's NULL.
 * `was_read` says that the row comes from a snapshot, and not from the log.
 */
extern void connect_write_value(StringInfo out, const ConnectField *field, const JsonbValue *value,
								bool was_read);

#endif
