/*
 * quote.h
 *		Names, strings and bytes as MySQL reads them in the default sql_mode.
 *
 * Stored definitions and expressions are compared as text, so the spelling must never change.
 */
#ifndef BASE_QUOTE_H
#define BASE_QUOTE_H

#include "lib/stringinfo.h"

/* These append `name`, 'string' and x'00ff' respectively. */
extern void append_quoted_name(StringInfo out, const char *name);
extern void append_quoted_string(StringInfo out, const char *chars, size_t length);
extern void append_hex_string(StringInfo out, const char *bytes, size_t length);

/* These quote in the same three ways, but return a newly allocated string. */
extern char *quote_mysql_name(const char *name);
extern char *quote_mysql_string(const char *text);
extern char *quote_mysql_bytes(const char *bytes, size_t length);

/* The id of an XA transaction, as XA COMMIT takes it and as the log's statements spell it. */
extern char *quote_xid(const char *bytes, size_t global_length, size_t branch_length,
					   uint32 format);

#endif
