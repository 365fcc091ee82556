/*
 * functions.c
 *		MySQL's operators and functions, by the names that syntax.h gives them.
 *
 * Most are translated by a row of `templates`, which gives the Postgres SQL with placeholders for
 * the arguments.  The others need code, and are listed in `special_forms`. A call that fits neither
 * table is unfit (operand.h).
 */
#include "postgres.h"

#include "utils/builtins.h"

#include "migrate/operand.h"
#include "schema/lexer.h"

#define ANY (PURPOSE_STORED | PURPOSE_INDEX | PURPOSE_VIEW)
#define INDEX PURPOSE_INDEX
#define VIEW PURPOSE_VIEW
#define MAX_TEMPLATE_ARGUMENTS 3

/*
 * In `sql`, $1 to $3 are the arguments and $z is the time zone.  `takes` has a letter for each
 * argument, and `gives` is one such letter:
 *
 *	b	a truth value
 *	n	an exact number; a result has the scale of $1
 *	w	an exact number without a fraction
 *	i	an integer
 *	c	a count: an integer, of which less than 0 counts as 0
 *	p	a positive integer that is written out
 *	f	any number, as a float
 *	F	a float
 *	t	a text
 *	0-9	just that number
 *	k	one character that is written out
 *	d	a date or a DATETIME; a result is a date
 *	D	the same, but NULL for a zero date
 *	s	the same, if it has no fraction of a second
 *	m	a DATETIME
 *	z	any time, as an instant
 *	*	anything
 *
 * The first row whose arguments fit is taken.
 */
typedef struct Template
{
	const char *names; /* with "|" between them */
	const char *takes;
	char gives;
	int purposes;
	const char *sql;
} Template;

#define CLOCK "(statement_timestamp() AT TIME ZONE $z)"
#define PART(field) "(CASE WHEN $1 = '-infinity' THEN 0 ELSE " field " END)"
#define WEEK_FROM_SUNDAY "div(extract(doy FROM $1) + 6 - extract(dow FROM $1), 7)"
#define TAIL                                                                                       \
	"(CASE WHEN $2 > 0 THEN substr($1, $2) WHEN -$2 <= char_length($1) THEN right($1, -$2)"        \
	" WHEN -$2 > char_length($1) THEN '' END)"

static const Template templates[] = {
	{"not", "b", 'b', ANY, "(NOT $1)"},
	{"xor", "bb", 'b', VIEW, "($1 <> $2)"},
	{"isnull", "*", 'b', ANY, "($1 IS NULL)"},
	{"is true", "b", 'b', ANY, "($1 IS TRUE)"},
	{"is false", "b", 'b', ANY, "($1 IS FALSE)"},

	{"abs", "n", 'n', ANY, "abs($1)"},
	{"abs", "F", 'f', ANY, "abs($1)"},
	{"ceiling", "n", 'w', ANY, "ceil($1)"},
	{"ceiling", "F", 'f', VIEW, "ceil($1)"},
	{"floor", "n", 'w', ANY, "floor($1)"},
	{"floor", "F", 'f', VIEW, "floor($1)"},
	{"round", "n", 'w', ANY, "round($1)"},
	{"round", "F", 'f', VIEW, "round($1)"},
	{"round", "Fc", 'f', VIEW, "(round($1 * 10::float8 ^ $2) / 10::float8 ^ $2)"},
	{"sign", "f", 'i', VIEW, "sign($1)::integer"},
	{"sqrt", "f", 'f', VIEW, "(CASE WHEN $1 >= 0 THEN sqrt($1) END)"},
	{"ln|log", "f", 'f', VIEW, "(CASE WHEN $1 > 0 THEN ln($1) END)"},
	{"exp", "f", 'f', VIEW, "exp($1)"},
	{"pow", "ff", 'f', VIEW, "power($1, $2)"},
	{"&", "np", 'i', VIEW, "($1::bigint & $2)"},
	{"cast as signed", "n", 'i', VIEW | INDEX, "$1::bigint"},
	{"cast as signed", "F", 'i', VIEW | INDEX, "$1::bigint"},
	{"cast as unsigned", "w", 'w', VIEW,
	 "(CASE WHEN $1 < 0 THEN $1 + 18446744073709551616 ELSE $1 END)"},
	{"cast as double", "f", 'f', VIEW, "$1"},

	{"char_length", "t", 'i', ANY, "char_length($1)"},
	{"ltrim", "t", 't', ANY, "ltrim($1)"},
	{"rtrim", "t", 't', ANY, "rtrim($1)"},
	{"trim", "t", 't', ANY, "btrim($1)"},
	{"trim leading", "kt", 't', VIEW, "ltrim($2, $1)"},
	{"trim trailing", "kt", 't', VIEW, "rtrim($2, $1)"},
	{"trim both", "kt", 't', VIEW, "btrim($2, $1)"},
	{"left", "tc", 't', ANY, "left($1, $2)"},
	{"right", "tc", 't', ANY, "right($1, $2)"},
	{"substr", "tp", 't', ANY, "substr($1, $2)"},
	{"substr", "tpc", 't', ANY, "substr($1, $2, $3)"},
	{"substr", "ti", 't', VIEW, TAIL},
	{"substr", "tic", 't', VIEW, "left(" TAIL ", $3)"},
	{"substring_index", "tkp", 't', VIEW,
	 "array_to_string((string_to_array($1 COLLATE \"C\", $2))[:$3], $2)"},
	{"substring_index", "tki", 't', VIEW,
	 "(CASE WHEN $3 >= 0 THEN array_to_string((string_to_array($1 COLLATE \"C\", $2))[:$3], $2)"
	 " ELSE reverse(array_to_string((string_to_array(reverse($1) COLLATE \"C\", $2))[:-$3], $2)) END)"},
	{"replace", "ttt", 't', VIEW, "replace($1 COLLATE \"C\", $2, $3)"},
	{"lpad", "tpk", 't', VIEW, "lpad($1, $2, $3)"},
	{"rpad", "tpk", 't', VIEW, "rpad($1, $2, $3)"},
	{"repeat", "tc", 't', VIEW, "repeat($1, $2)"},
	{"reverse", "t", 't', VIEW, "reverse($1)"},
	{"lower|lcase", "t", 't', INDEX, "lower($1)"},
	{"upper|ucase", "t", 't', INDEX, "upper($1)"},

	{"date|cast as date", "m", 'd', ANY, "date($1)"},
	{"date|cast as date|date literal", "d", 'd', VIEW, "$1::date"},
	{"cast as datetime|timestamp literal", "s", 'm', VIEW, "$1::timestamp"},
	{"year", "d", 'i', INDEX, "extract(year FROM $1)"},
	{"month", "d", 'i', INDEX, "extract(month FROM $1)"},
	{"year|extract year", "d", 'i', VIEW, PART("extract(year FROM $1)")},
	{"quarter|extract quarter", "d", 'i', VIEW, PART("extract(quarter FROM $1)")},
	{"month|extract month", "d", 'i', VIEW, PART("extract(month FROM $1)")},
	{"dayofmonth|extract day", "d", 'i', VIEW, PART("extract(day FROM $1)")},
	{"hour|extract hour", "d", 'i', VIEW, PART("extract(hour FROM $1::timestamp)")},
	{"minute|extract minute", "d", 'i', VIEW, PART("extract(minute FROM $1::timestamp)")},
	{"second|extract second", "d", 'i', VIEW, PART("floor(extract(second FROM $1::timestamp))")},
	{"extract year_month", "d", 'i', VIEW, PART("to_char($1, 'YYYYMM')::integer")},
	{"week", "D", 'i', VIEW, WEEK_FROM_SUNDAY},
	{"week", "D0", 'i', VIEW, WEEK_FROM_SUNDAY},
	{"week", "D3", 'i', VIEW, "extract(week FROM $1)"},
	{"yearweek", "D3", 'i', VIEW, "to_char($1, 'IYYYIW')::integer"},
	{"yearweek", "D0", 'i', VIEW,
	 "(extract(year FROM $1::date - extract(dow FROM $1)::integer) * 100"
	 " + div(extract(doy FROM $1::date - extract(dow FROM $1)::integer) + 6, 7))"},
	{"dayofweek", "D", 'i', VIEW, "(extract(dow FROM $1) + 1)"},
	{"weekday", "D", 'i', VIEW, "(extract(isodow FROM $1) - 1)"},
	{"dayofyear", "D", 'i', VIEW, "extract(doy FROM $1)"},
	{"dayname", "D", 't', VIEW, "to_char($1, 'FMDay')"},
	{"monthname", "D", 't', VIEW, "to_char($1, 'FMMonth')"},
	{"to_days", "D", 'i', VIEW, "($1::date - DATE '0001-01-01' + 366)"},
	{"last_day", "D", 'd', VIEW,
	 "(date_trunc('month', $1::timestamp) + INTERVAL '1 month -1 day')::date"},
	{"unix_timestamp", "z", 'n', VIEW, "extract(epoch FROM nullif($1, '-infinity'))"},
	{"unix_timestamp", "", 'i', VIEW, "floor(extract(epoch FROM statement_timestamp()))"},
	{"from_unixtime", "w", 'm', VIEW,
	 "(CASE WHEN $1 >= 0 THEN to_timestamp($1) AT TIME ZONE $z END)"},
	{"now|current_timestamp", "", 'm', VIEW, "date_trunc('second', " CLOCK ")"},
	{"curdate", "", 'd', VIEW, CLOCK "::date"},
	{"utc_timestamp", "", 'm', VIEW,
	 "date_trunc('second', statement_timestamp() AT TIME ZONE 'UTC')"},
	{"utc_date", "", 'd', VIEW, "(statement_timestamp() AT TIME ZONE 'UTC')::date"},
};

typedef struct Call
{
	Dialect *dialect;
	const char *name;
	const Operand *arguments;
	int count;
} Call;

/*
 * Whether `name` is in a list that is separated by "|".  An entry that ends in a space matches
 * every name that begins with it.
 */
static bool
is_among(const char *name, const char *names)
{
	for (;;)
	{
		size_t length = strcspn(names, "|");

		if (strncmp(name, names, length) == 0 && (name[length] == '\0' || names[length - 1] == ' '))
			return true;
		if (names[length] == '\0')
			return false;
		names += length + 1;
	}
}

static Operand
only_if(bool fits, Operand operand)
{
	return fits ? operand : UNFIT;
}

static Operand
fit_number(const Dialect *dialect, char kind, Operand operand)
{
	Operand number = operand_as_number(operand);
	bool is_exact = number.sort == SORT_EXACT;

	if (number.sort == SORT_UNFIT)
		return UNFIT;
	if (kind == 'f' || kind == 'F')
		return only_if(kind == 'f' || !is_exact,
					   (Operand){SORT_FLOAT, operand_widened(number, SORT_FLOAT)});
	if (kind == 'n' || kind == 'w')
		return only_if(is_exact && (kind == 'n' || number.scale == 0),
					   operand_like(number, operand_widened(number, SORT_EXACT)));
	if (operand_literal_count(number) >= (kind == 'p'))
		return number;
	if (kind == 'p' || !is_exact || dialect->purpose != PURPOSE_VIEW)
		return UNFIT;
	return operand_of_integer(
		kind == 'i' ? psprintf("%s::integer", number.sql) :
					  psprintf("(CASE WHEN %1$s < 0 THEN 0 ELSE %1$s END)::integer", number.sql));
}

static Operand
fit_time(const Dialect *dialect, char kind, Operand operand)
{
	Operand local = operand_as_local_time(dialect, operand);

	if (kind == 'z' && operand.sort == SORT_TIMESTAMP)
		return operand;
	if (kind == 'z')
		local.sql = psprintf("(%s::timestamp AT TIME ZONE %s)", local.sql, dialect->zone);
	else if (kind == 'D')
		local.sql = psprintf("nullif(%s, '-infinity')", local.sql);
	return only_if((kind != 'm' || operand.sort == SORT_DATETIME) && (kind != 's' || !local.scale),
				   local);
}

static Operand
fit_argument(const Dialect *dialect, char kind, Operand operand)
{
	if (kind == '*')
		return operand;
	if (kind == 'b')
		return operand_as_truth(operand);
	if (kind == 't')
		return operand_as_text(dialect, operand);
	if (is_digit(kind))
		return only_if(operand_literal_count(operand) == kind - '0', operand);
	if (kind == 'k')
		return only_if(operand.sort == SORT_TEXT && operand.literal != NULL &&
						   bytes_count_characters(bytes_of(operand.literal)) == 1,
					   operand);
	return (strchr("dDmsz", kind) ? fit_time : fit_number)(dialect, kind, operand);
}

static Operand
make_result(const Template *template, const Operand *arguments, const char *sql)
{
	Operand text = {SORT_TEXT, sql};

	switch (template->gives)
	{
		case 'b':
			return (Operand){SORT_TRUTH, sql};
		case 'n':
			return (Operand){SORT_EXACT, sql, arguments[0].scale, .carried = arguments[0].carried,
							 .is_integer = arguments[0].is_integer ||
										   (operand_is_time(arguments[0]) && !arguments[0].scale)};
		case 'w':
			return (Operand){SORT_EXACT, sql};
		case 'i':
			return operand_of_integer(sql);
		case 'f':
			return (Operand){SORT_FLOAT, sql};
		case 'd':
			return (Operand){SORT_DATE, sql};
		case 'm':
			return (Operand){SORT_DATETIME, sql};
		default:
			for (int i = 0; template->takes[i] != '\0'; i++)
				text_merge_collation(&text, arguments[i]);
			return text;
	}
}

static Operand
apply_template(const Call *call, const Template *template)
{
	Operand fitted[MAX_TEMPLATE_ARGUMENTS] = {0};
	StringInfoData sql;

	if (!(template->purposes & call->dialect->purpose) ||
		strlen(template->takes) != (size_t) call->count || !is_among(call->name, template->names))
		return UNFIT;
	for (int i = 0; i < call->count; i++)
	{
		fitted[i] = fit_argument(call->dialect, template->takes[i], call->arguments[i]);
		if (fitted[i].sort == SORT_UNFIT)
			return UNFIT;
	}
	initStringInfo(&sql);
	for (const char *c = template->sql; *c != '\0'; c++)
	{
		if (*c != '$')
			appendStringInfoChar(&sql, *c);
		else
			appendStringInfoString(&sql, *++c == 'z' ? call->dialect->zone : fitted[*c - '1'].sql);
	}
	return make_result(template, fitted, sql.data);
}

static Operand
join_conditions(const Operand *conditions, int count, const char *connective)
{
	List *parts = NIL;

	for (int i = 0; i < count; i++)
	{
		Operand truth = operand_as_truth(conditions[i]);

		if (truth.sort == SORT_UNFIT)
			return UNFIT;
		parts = lappend(parts, unconstify(char *, truth.sql));
	}
	return (Operand){SORT_TRUTH, psprintf("(%s)", join_texts(parts, connective))};
}

static Operand
call_logic(const Call *call)
{
	return join_conditions(call->arguments, call->count, call->name[0] == 'a' ? " AND " : " OR ");
}

static Operand
compare(const Call *call, int left, const char *symbol, int right)
{
	return operand_compare(call->dialect, call->arguments[left], symbol, call->arguments[right]);
}

static Operand
call_comparison(const Call *call)
{
	return compare(call, 0, call->name, 1);
}

static Operand
call_between(const Call *call)
{
	return operand_logic(compare(call, 0, ">=", 1), "AND", compare(call, 0, "<=", 2));
}

static Operand
call_in(const Call *call)
{
	Operand *tests = palloc(call->count * sizeof(Operand));

	for (int i = 1; i < call->count; i++)
		tests[i - 1] = compare(call, 0, "=", i);
	return join_conditions(tests, call->count - 1, " OR ");
}

static Operand
call_arithmetic(const Call *call)
{
	return operand_calculate(call->dialect, call->arguments[0], call->name, call->arguments[1]);
}

static Operand
call_negate(const Call *call)
{
	Operand number = call->arguments[0];

	if (number.sort == SORT_EXACT && number.literal != NULL && number.literal[0] != '-')
		return operand_of_number(psprintf("-%s", number.literal));
	return operand_calculate(call->dialect, operand_of_number("0"), "-", number);
}

static Operand
call_case(const Call *call)
{
	return operand_choose(call->dialect, call->arguments, call->count);
}

static Operand
call_case_of(const Call *call)
{
	Operand *arms = palloc(call->count * sizeof(Operand));

	for (int i = 1; i < call->count; i++)
		arms[i - 1] =
			i % 2 == 1 && i < call->count - 1 ? compare(call, 0, "=", i) : call->arguments[i];
	return operand_choose(call->dialect, arms, call->count - 1);
}

static Operand
call_field(const Call *call)
{
	Operand *arms = palloc(2 * sizeof(Operand) * call->count);
	int count = 0;

	for (int i = 1; i < call->count; i++)
	{
		arms[count++] = compare(call, 0, "=", i);
		arms[count++] = operand_of_number(psprintf("%d", i));
	}
	arms[count++] = operand_of_number("0");
	return operand_choose(call->dialect, arms, count);
}

static Operand
call_nullif(const Call *call)
{
	return operand_choose(
		call->dialect, (Operand[]){compare(call, 0, "=", 1), NULL_OPERAND, call->arguments[0]}, 3);
}

/* Postgres's GREATEST() passes over a NULL, where MySQL's is NULL. */
static Operand
call_extreme(const Call *call)
{
	Operand result = call->arguments[0];
	List *values = NIL;

	for (int i = 1; i < call->count; i++)
		result = operand_common_type(call->dialect, result, call->arguments[i]);
	if (!operand_is_number(result) && !operand_is_time(result))
		return UNFIT;
	for (int i = 0; i < call->count; i++)
		values = lappend(values,
						 pstrdup(operand_convert(call->dialect, call->arguments[i], result).sql));
	return operand_like(result, psprintf("(CASE WHEN num_nulls(%1$s) = 0 THEN %2$s(%1$s) END)",
										 join_texts(values, ", "), call->name));
}

static Operand
call_coalesce(const Call *call)
{
	Operand type = NULL_OPERAND;
	List *values = NIL;

	for (int i = 0; i < call->count; i++)
		type = operand_common_type(call->dialect, type, call->arguments[i]);
	for (int i = 0; i < call->count; i++)
		values =
			lappend(values, pstrdup(operand_convert(call->dialect, call->arguments[i], type).sql));
	return only_if(type.sort != SORT_NULL,
				   operand_like(type, psprintf("coalesce(%s)", join_texts(values, ", "))));
}

static Operand
call_concat(const Call *call)
{
	Operand result = {SORT_TEXT};
	List *parts = NIL;

	for (int i = 0; i < call->count; i++)
	{
		Operand part = operand_as_text(call->dialect, call->arguments[i]);

		if (part.sort == SORT_UNFIT)
			return UNFIT;
		text_merge_collation(&result, part);
		parts = lappend(parts, unconstify(char *, part.sql));
	}
	result.sql = strcmp(call->name, "concat") == 0 ?
					 psprintf("(%s)", join_texts(parts, " || ")) :
					 psprintf("concat_ws(%s)", join_texts(parts, ", "));
	return result;
}

static Operand
call_length(const Call *call)
{
	Operand text = operand_as_text(call->dialect, call->arguments[0]);
	const char *collation = text.collation ? text.collation : call->dialect->collation;

	if (text.sort == SORT_UNFIT || collation == NULL)
		return UNFIT;
	if (strncmp(collation, "utf8", strlen("utf8")) == 0)
		return operand_of_integer(psprintf("octet_length(%s)", text.sql));
	return only_if(strncmp(collation, "latin", strlen("latin")) == 0 ||
					   strncmp(collation, "ascii", strlen("ascii")) == 0,
				   operand_of_integer(psprintf("char_length(%s)", text.sql)));
}

static Operand
call_round(const Call *call)
{
	Operand number = operand_as_number(call->arguments[0]);
	int digits = operand_literal_count(call->arguments[1]);

	if (call->dialect->purpose == PURPOSE_VIEW && digits > number.scale &&
		(number.is_integer || !call->dialect->round_adds_digits))
		digits = number.scale;
	return only_if(number.sort == SORT_EXACT && digits >= 0,
				   (Operand){SORT_EXACT,
							 psprintf("%s(%s, %d)", call->name[0] == 'r' ? "round" : "trunc",
									  operand_widened(number, SORT_EXACT), digits),
							 digits, .is_integer = number.is_integer && digits == 0});
}

/* MySQL gives the type's greatest value for a number that is too large. */
static Operand
call_cast_as_decimal(const Call *call)
{
	Operand number = operand_as_number(call->arguments[0]);
	int precision = operand_literal_count(call->arguments[1]);
	int scale = operand_literal_count(call->arguments[2]);
	const char *limit = psprintf("(1e%d - 1e-%d)", precision - scale, scale);

	/* A float's text has all its digits, where its cast to numeric has only 15. */
	const char *value = number.sort == SORT_FLOAT ?
							psprintf("%s::float8::text::numeric", number.sql) :
							operand_widened(number, SORT_EXACT);

	return only_if(
		number.sort != SORT_UNFIT && scale >= 0 && precision >= scale,
		(Operand){SORT_EXACT,
				  psprintf("round(sign(%1$s) * least(abs(%1$s), %2$s), %3$d)", value, limit, scale),
				  scale});
}

static Operand
call_cast_as_char(const Call *call)
{
	Operand text = operand_as_text(call->dialect, call->arguments[0]);
	const char *charset = strrchr(call->name, ' ') + 1;
	bool is_wide = strcmp(charset, "utf8mb4") == 0;
	int length = call->count > 1 ? operand_literal_count(call->arguments[1]) : 0;

	if (call->count == 1 && text.literal != NULL && bytes_are_ascii(bytes_of(text.literal)) &&
		strcmp(charset, "latin1") == 0)
		return text;
	if (text.sort == SORT_UNFIT || length < 0 || strncmp(charset, "utf8", strlen("utf8")) != 0)
		return UNFIT;
	if (call->count > 1)
		text.sql = psprintf("left(%s, %d)", text.sql, length);
	return (Operand){SORT_TEXT, text.sql,
					 .collation = is_wide ? call->dialect->default_collation : "utf8mb3_general_ci",
					 .model = text.model};
}

static Operand
call_collate(const Call *call)
{
	Operand text = operand_like(call->arguments[0], call->arguments[0].sql);

	text.collation = call->arguments[1].literal;
	text.is_collated = true;
	text.model = NULL;
	return only_if(text.sort == SORT_TEXT, text);
}

static Operand
call_change_case(const Call *call)
{
	Operand text = operand_as_text(call->dialect, call->arguments[0]);

	return text_change_case(text, call->name[0] == 'u');
}

/* Translates LIKE and LOCATE.  The searched text is LIKE's first argument, but LOCATE's second. */
static Operand
call_search(const Call *call)
{
	bool is_like = strcmp(call->name, "like") == 0;
	Operand text = operand_as_text(call->dialect, call->arguments[is_like ? 0 : 1]);
	Operand sought = operand_as_text(call->dialect, call->arguments[is_like ? 1 : 0]);
	const char *escape = call->count > 2 ? call->arguments[2].literal : "\\";

	if (text.sort == SORT_UNFIT || sought.sort == SORT_UNFIT || escape == NULL ||
		strlen(escape) != 1 || is_word_char(escape[0]))
		return UNFIT;
	text_merge_collation(&text, sought);
	sought.collation = text.collation;
	text = text_for_search(call->dialect, text, !is_like);
	sought = text_for_search(call->dialect, sought, !is_like);
	if (!is_like)
		return operand_of_integer(psprintf("strpos(%s, %s)", text.sql, sought.sql));
	return (Operand){SORT_TRUTH, psprintf("(%s LIKE %s ESCAPE %s)", text.sql, sought.sql,
										  quote_literal_cstr(escape))};
}

/* Translates only a path of plain keys, such as $.address.city. */
static Operand
call_json_extract(const Call *call)
{
	const char *path = call->arguments[1].literal;
	const char *sql = call->arguments[0].sql;

	if (call->arguments[0].sort != SORT_JSON || path == NULL || *path++ != '$' || *path != '.')
		return UNFIT;
	while (*path == '.' && is_word_char(path[1]))
	{
		const char *key = ++path;

		while (is_word_char(*path))
			path++;
		sql = psprintf("%s -> %s", sql, quote_literal_cstr(pnstrdup(key, path - key)));
	}
	return only_if(*path == '\0', (Operand){SORT_JSON, psprintf("(%s)", sql)});
}

/*
 * MySQL gives the word "null" for JSON's null, where Postgres's "->>" gives NULL.  A view keeps
 * MySQL's result.  An index uses "->>" all the same, since the application's queries will.
 */
static Operand
call_json_unquote(const Call *call)
{
	Operand value = call->arguments[0];
	const char *arrow = strrchr(value.sql, '>');
	Operand text = {SORT_TEXT, psprintf("coalesce(%1$s #>> '{}', %1$s::text)", value.sql),
					.collation = "utf8mb4_bin"};

	if (call->dialect->purpose == PURPOSE_INDEX && value.column == NULL && arrow != NULL)
		text.sql = psprintf("%s>%s", pnstrdup(value.sql, arrow - value.sql), arrow);
	return only_if(value.sort == SORT_JSON, text);
}

static Operand
call_date_add(const Call *call)
{
	return time_add(call->dialect, call->arguments[0], strcmp(call->name, "date_add") ? "-" : "+",
					call->arguments[1],
					call->arguments[2].literal ? call->arguments[2].literal : "");
}

static Operand
call_timestampdiff(const Call *call)
{
	return time_difference(call->dialect, strchr(call->name, ' ') + 1, call->arguments[0],
						   call->arguments[1]);
}

static Operand
call_date_format(const Call *call)
{
	return time_format(call->dialect, call->arguments[0], call->arguments[1].literal);
}

static const struct
{
	const char *names;
	int least_arguments;
	int most_arguments;
	int purposes;
	Operand (*translate)(const Call *call);
} special_forms[] = {
	{"and|or", 2, PG_INT32_MAX, ANY, call_logic},
	{"=|<>|<|<=|>|>=|<=>", 2, 2, ANY, call_comparison},
	{"between", 3, 3, ANY, call_between},
	{"in", 2, PG_INT32_MAX, ANY, call_in},
	{"+|-|*|/|%|div", 2, 2, ANY, call_arithmetic},
	{"negate", 1, 1, ANY, call_negate},
	{"case", 3, PG_INT32_MAX, ANY, call_case},
	{"if", 3, 3, ANY, call_case},
	{"case of", 4, PG_INT32_MAX, ANY, call_case_of},
	{"field", 2, PG_INT32_MAX, VIEW, call_field},
	{"nullif", 2, 2, ANY, call_nullif},
	{"coalesce|ifnull", 1, PG_INT32_MAX, ANY, call_coalesce},
	{"greatest|least", 2, PG_INT32_MAX, VIEW, call_extreme},
	{"concat", 1, PG_INT32_MAX, ANY, call_concat},
	{"concat_ws", 2, PG_INT32_MAX, VIEW, call_concat},
	{"length|octet_length", 1, 1, ANY, call_length},
	{"round|truncate", 2, 2, ANY, call_round},
	{"cast as decimal", 3, 3, VIEW, call_cast_as_decimal},
	{"cast as char charset ", 1, 2, VIEW | INDEX, call_cast_as_char},
	{"collate", 2, 2, VIEW | INDEX, call_collate},
	{"upper|ucase|lower|lcase", 1, 1, VIEW, call_change_case},
	{"like", 2, 3, VIEW, call_search},
	{"locate", 2, 2, VIEW, call_search},
	{"json_extract", 2, 2, VIEW | INDEX, call_json_extract},
	{"json_unquote", 1, 1, VIEW | INDEX, call_json_unquote},
	{"date_add|date_sub", 3, 3, VIEW, call_date_add},
	{"timestampdiff ", 2, 2, VIEW, call_timestampdiff},
	{"date_format", 2, 2, VIEW, call_date_format},
};

Operand
operand_call(Dialect *dialect, const char *name, const Operand *arguments, int count)
{
	Call call = {dialect, name, arguments, count};
	Operand result = UNFIT;

	for (size_t i = 0; i < lengthof(templates) && result.sort == SORT_UNFIT; i++)
		result = apply_template(&call, &templates[i]);
	for (size_t i = 0; i < lengthof(special_forms) && result.sort == SORT_UNFIT; i++)
		if ((special_forms[i].purposes & dialect->purpose) &&
			count >= special_forms[i].least_arguments && count <= special_forms[i].most_arguments &&
			is_among(name, special_forms[i].names))
			result = special_forms[i].translate(&call);
	return result;
}
