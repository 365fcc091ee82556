/*
 * syntax_test.c
 *		Tests of the trees of expressions and views.
 */
#include "postgres.h"

#include "schema/syntax.h"

#include "unit.h"

#define VIEW "CREATE ALGORITHM=MERGE DEFINER=`u`@`%` SQL SECURITY DEFINER VIEW `d`.`v` AS "

/* As MariaDB prints each, and as MySQL does. */
static const char *const twins[][2] = {
	{"`a` + `b` * 2 - 1", "((`a` + (`b` * 2)) - 1)"},
	{"`a` or `b` xor `c` and `d`", "(`a` or (`b` xor (`c` and `d`)))"},
	{"`a` between 1 and 2 and `b` is not null", "((`a` between 1 and 2) and (`b` is not null))"},
	{"!`a` = 1", "((not(`a`)) = 1)"},
	{"`a` = `b` in (1,2)", "(`a` = (`b` in (1,2)))"},
	{"`a` MOD 2 <=> -`b` | 1 << 2", "((`a` % 2) <=> (-(`b`) | (1 << 2)))"},
	{"`a` + interval 1 day > `b`", "((`a` + interval 1 day) > `b`)"},
	{"!(`a` in (select 1 union select 2))", "`a` not in (select 1 union select 2)"},
	{"`a`  not like 'x' escape '!'", "(not((`a` like 'x' escape '!')))"},
	{"cast(`a` as char charset utf8mb4)", "convert(`a` using utf8mb4)"},
};

static const char *const views[] = {
	VIEW "with recursive r(`n`) as (select 1 AS `n` union all select `r`.`n` + 1 AS `n` from `r`)"
		 "select `r`.`n` AS `n` from `r` order by 1 desc limit 1,2",
	VIEW
	"select distinct case `x`.`k` when 1 then _utf8'a' else DATE'2020-01-01' end AS `a` from "
	"(((select 1 AS `k`) union (select 2 AS `k`)) `x` left join (`d`.`t` FORCE INDEX (PRIMARY) "
	"join `d`.`u` `w`) on(exists(select 1))) WITH LOCAL CHECK OPTION",
	VIEW
	"select group_concat(distinct `a` order by `b` ASC separator ',') AS `g`,sum(`a`) OVER (`w` "
	"ROWS BETWEEN 1 PRECEDING AND CURRENT ROW) AS `s`,extract(year from `d`) AS `y` from `d`.`t` "
	"group by `a` with rollup having `g` > all (select 1) window `w` AS (PARTITION BY `a`)",
};

static const Syntax *
parse(const Syntax *(*read)(const char *, const char **), const char *text, const char **problem)
{
	unit_seed(text, strlen(text));
	return read(text, problem);
}

static void
check_too_deep(const char *head, const char *repeated)
{
	StringInfoData text;
	const char *problem;

	initStringInfo(&text);
	appendStringInfo(&text, "%s%s", VIEW, head);
	for (int i = 0; i < 100000; i++)
		appendStringInfoString(&text, repeated);
	syntax_of_view(text.data, &problem);
	CHECK_STR(problem, "it is nested too deeply");
}

int
main(void)
{
	const char *problem;

	for (size_t i = 0; i < lengthof(twins); i++)
	{
		const Syntax *first = parse(syntax_of_expression, twins[i][0], &problem);
		const Syntax *second = parse(syntax_of_expression, twins[i][1], &problem);

		unit_check(first && second && syntax_equal(first, second), __LINE__, twins[i][0]);
	}
	for (size_t i = 0; i < lengthof(views); i++)
	{
		parse(syntax_of_view, views[i], &problem);
		CHECK_STR(problem, NULL);
	}
	parse(syntax_of_view, VIEW "select `d`.`f`(1) AS `a`", &problem);
	CHECK_STR(problem, "it calls the stored function \"f\"");

	check_too_deep("", "(");
	check_too_deep("select ", "(");
	check_too_deep("select ", "not ");
	check_too_deep("select ", "- ");
	check_too_deep("select ", "1 + ");
	check_too_deep("select 1 ", "in (1 ");
	check_too_deep("select ", "f() over (order by ");
	check_too_deep("select 1 from ", "(");
	check_too_deep("select 1 from ", "`t` join ");
	check_too_deep("", "select 1 union ");
	check_too_deep("", "with `a` as (");
	return unit_done();
}
