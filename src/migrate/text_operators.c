/*
 * text_operators.c
 *		Comparing translated texts as MySQL's collations do.
 *
 * In a table's CHECK, default or generated column, we translate a comparison of texts only if it is
 * exact without any collation.  A view has to do more.  It cannot rely on the types of its columns
 * to ignore case, since those differ between versions of Postgres.  Instead each comparison names
 * an ICU collation that ignores what MySQL's collation ignores, and trims trailing spaces if
 * MySQL's collation ignores them.
 *
 * The exception is a test for equality on an indexed column.  That test uses the column's own type,
 * as the application's queries do, because a join must be able to use the index.
 *
 * Postgres refuses to combine texts that have different explicit collations.  So a result that was
 * computed under some collation is always given the collation "C" afterwards.
 */
#include "postgres.h"

#include "common/string.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "base/collation.h"
#include "migrate/operand.h"
#include "schema/lexer.h"
#include "target/caseless.h"

/* In Swedish, a ring or two dots over A or O make another letter. */
#define ACCENTS "[\\u0300-\\u036f]"
#define SWEDISH_ACCENTS "(?!(?<=[AOao])[\\u0308\\u030a])" ACCENTS

#define UNICODE_RULES "\"und-x-icu\""

/* Where two collations meet, MySQL takes that of the wider character set, and then a binary one. */
static int
precedence(Operand text)
{
	if (text.collation == NULL)
		return 0;
	if (text.is_collated)
		return PG_INT32_MAX;
	return 1 + pg_str_endswith(text.collation, "_bin") +
		   2 * (strncmp(text.collation, "utf", 3) == 0) +
		   2 * (strncmp(text.collation, "utf8mb4", strlen("utf8mb4")) == 0);
}

void
text_merge_collation(Operand *text, Operand other)
{
	if (precedence(other) <= precedence(*text))
		return;
	text->collation = other.collation;
	text->is_collated = other.is_collated;
	text->model = other.model;
}

static const char *
collation_of(const Dialect *dialect, Operand text)
{
	return text.collation ? text.collation : dialect->collation;
}

Operand
text_as_output(const Dialect *dialect, Operand text)
{
	if (text.model == NULL && comparison_by_collation(collation_of(dialect, text)) != NULL)
		text.model = dialect->model;
	return text;
}

static Operand
without_padding(Operand text)
{
	if (text.literal ?
			!pg_str_endswith(text.literal, " ") :
			text.column && (text.column->kind == COLUMN_CHAR || text.column->kind == COLUMN_ENUM))
		return text;
	return operand_like(text, psprintf("rtrim(%s)", text.sql));
}

static const char *
require_collation(Dialect *dialect, const char *collation)
{
	const Comparison *comparison = comparison_by_collation(collation);
	const PlannedTable *anchor = dialect->anchor;
	Provision provision;

	if (comparison == NULL)
		return pg_str_endswith(collation, "_cs") ? UNICODE_RULES : "\"C\"";
	provision =
		caseless_provision(comparison, get_rel_namespace(anchor->record->target), anchor->owner);
	dialect->requirements = names_union(dialect->requirements, provision.statements);
	return provision.name;
}

const char *
text_key(Dialect *dialect, Operand text)
{
	const char *collation = collation_of(dialect, text);

	return psprintf("(%s::text COLLATE %s)",
					(collation_pads(collation) ? without_padding(text) : text).sql,
					require_collation(dialect, collation));
}

static bool
is_label(const SchemaColumn *column, const char *literal)
{
	for (int i = 0; literal != NULL && i < column->label_count; i++)
		if (bytes_equal(column->labels[i], bytes_of(literal)))
			return true;
	return false;
}

/*
 * Whether a column can be tested for equality with another text without a collation.  If that
 * requires trimming their trailing spaces, both operands are rewritten.
 */
static bool
make_plainly_equal(Operand *column, Operand *other)
{
	const char *collation = column->collation;

	if (column->column == NULL ||
		(other->literal == NULL &&
		 (other->column == NULL || strcmp(other->collation, collation) != 0)))
		return false;

	/* Bytes are enough for an ENUM's label too, as no two labels are equal under its collation. */
	if (collation_is_bytewise(collation) || is_label(column->column, other->literal))
		return true;

	/*
	 * A _bin collation compares bytes after trimming.  The other two collations here ignore no
	 * character, so only a string of spaces can equal the empty string.
	 */
	if (!pg_str_endswith(collation, "_bin") &&
		!(other->literal != NULL && other->literal[0] == '\0' &&
		  (pg_str_endswith(collation, "_general_ci") ||
		   strcmp(collation, "latin1_swedish_ci") == 0)))
		return false;
	*column = without_padding(*column);
	*other = without_padding(*other);
	return true;
}

/*
 * Returns the equality operator of an indexed column's own type, and rewrites both sides for it.
 * Returns NULL if the column has no index, or if its type would not compare as MySQL does.
 */
static const char *
make_indexable(Operand *column, Operand *other)
{
	const PlannedColumn *model = column->model;

	if (!column->is_indexed || column->bare == NULL ||
		(other->literal ? pg_str_endswith(other->literal, " ") :
						  other->bare == NULL || other->column == NULL ||
							  strcmp(other->collation, column->collation) != 0) ||
		(comparison_by_collation(column->collation) != NULL && model->citext == NULL &&
		 model->collation == NULL))
		return NULL;
	column->sql = column->bare;
	other->sql = other->literal ? other->sql : other->bare;
	if (model->collation != NULL)
		other->sql = psprintf("(%s COLLATE %s)", other->sql, model->collation);
	if (model->citext == NULL)
		return "=";
	column->sql = psprintf("%s::%s", column->sql, model->citext);
	other->sql = psprintf("%s::%s", other->sql, model->citext);
	return psprintf("OPERATOR(%s.=)",
					pnstrdup(model->citext, strrchr(model->citext, '.') - model->citext));
}

const char *
text_make_comparable(Dialect *dialect, Operand *left, const char *symbol, Operand *right)
{
	bool orders = strchr("<>", symbol[0]) != NULL && strcmp(symbol, "<>") != 0;
	const char *indexable;

	if (strcmp(symbol, "=") == 0 && ((indexable = make_indexable(left, right)) != NULL ||
									 (indexable = make_indexable(right, left)) != NULL))
		return indexable;
	if (!orders && (make_plainly_equal(left, right) || make_plainly_equal(right, left)))
		return symbol;
	if (dialect->purpose != PURPOSE_VIEW)
		return NULL;
	text_merge_collation(left, *right);
	right->collation = left->collation;
	left->sql = text_key(dialect, *left);
	right->sql = text_key(dialect, *right);
	return symbol;
}

/*
 * MySQL changes the case of each character into exactly one character.  ICU turns a few into two,
 * such as sharp s, or goes by the next character, as for sigma.  translate() keeps those from ICU.
 */
Operand
text_change_case(Operand text, bool to_upper)
{
	return operand_like(
		text, to_upper ? psprintf("(translate(upper(translate(%s, 'ß', 'ẞ') COLLATE " UNICODE_RULES
								  "), 'ẞ', 'ß') COLLATE \"C\")",
								  text.sql) :
						 psprintf("(lower(translate(%s, 'İΣ', 'iσ') COLLATE " UNICODE_RULES
								  ") COLLATE \"C\")",
								  text.sql));
}

/* Before version 18, Postgres cannot search under a collation that ignores anything. */
Operand
text_for_search(const Dialect *dialect, Operand text, bool by_accents)
{
	const Comparison *comparison = comparison_by_collation(collation_of(dialect, text));

	if (comparison == NULL)
		return operand_like(text, psprintf("(%s COLLATE \"C\")", text.sql));
	if (text.literal != NULL && bytes_are_ascii(bytes_of(text.literal)))
		return operand_like(text, quote_literal_cstr(schema_fold_name(text.literal)));
	if (!by_accents && comparison->ignores_accents)
		text.sql = psprintf(
			"normalize(regexp_replace(normalize(%s, NFD) COLLATE \"C\", %s, '', 'g'))", text.sql,
			quote_literal_cstr(strncmp(comparison->locale, "sv", 2) == 0 ? SWEDISH_ACCENTS :
																		   ACCENTS));
	return text_change_case(text, false);
}
