/*
 * likeness.h
 *		Brings a value in MySQL and the literal that we would write there into a comparable form.
 */
#ifndef DESTINATION_LIKENESS_H
#define DESTINATION_LIKENESS_H

#include "destination/outbound.h"

/* How the values of one column are brought into that form. */
typedef struct Likeness Likeness;

/*
 * If `exact` is false, MySQL values that the table's options turn into the same Postgres value get
 * the same form.  For example, 1 and 2 both became true, so either agrees with true.
 */
extern Likeness *likeness_create(const Outbound *outbound, const OutboundColumn *column,
								 int server_version, bool exact);

/* What to select, under character_set_results = binary, for likeness_of_selected() to read. */
extern char *likeness_select_sql(const Likeness *likeness);

/*
 * The form of a value that was selected from MySQL, and the form of a literal.  Two values agree if
 * their forms have the same bytes.  The form of NULL has a NULL `data`.
 */
extern Bytes likeness_of_selected(const Likeness *likeness, const char *text, size_t length);
extern Bytes likeness_of_literal(const Likeness *likeness, const char *literal);

/* Whether the column's forms are valid text, as opposed to arbitrary bytes. */
extern bool likeness_is_text(const Likeness *likeness);

#endif
