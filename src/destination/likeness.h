/*
 * likeness.h
 *		One form for the value that MySQL has and for the literal that an outbound table would
 *write.
 */
#ifndef DESTINATION_LIKENESS_H
#define DESTINATION_LIKENESS_H

#include "destination/outbound.h"

typedef struct Likeness Likeness;

/*
 * Unless it is `exact`, values that the table's options make the same have the same form, such as
 * the 1 and the 2 that both became true.
 */
extern Likeness *likeness_create(const Outbound *outbound, const OutboundColumn *column,
								 int server_version, bool exact);

/* What to select, under character_set_results = binary, for likeness_of_selected() to read. */
extern char *likeness_select_sql(const Likeness *likeness);

/* The forms.  That of NULL has no data. */
extern Bytes likeness_of_selected(const Likeness *likeness, const char *text, size_t length);
extern Bytes likeness_of_literal(const Likeness *likeness, const char *literal);

/* Whether the forms are valid text, and not any bytes. */
extern bool likeness_is_text(const Likeness *likeness);

#endif
