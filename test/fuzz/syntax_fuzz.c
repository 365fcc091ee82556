/*
 * syntax_fuzz.c
 *		No text raises as a view or an expression, and any tree that results is of bounded height.
 */
#include "postgres.h"

#include "schema/syntax.h"

#include "fuzz.h"

static void
check_tree(const Syntax *node, int depth)
{
	if (depth > MAX_SYNTAX_DEPTH)
		abort();
	fuzz_touch(node->text, strlen(node->text));
	for (int i = 0; i < node->count; i++)
		check_tree(node->items[i], depth + 1);
	for (int i = 0; i < node->clause_count; i++)
		check_tree(node->clauses[i], depth + 1);
}

static void
parse_both_ways(const uint8 *data, size_t size)
{
	const char *text = bytes_copy((const char *) data, (int) size).data;

	for (int as_view = 0; as_view < 2; as_view++)
	{
		const char *problem;
		const Syntax *tree = (as_view ? syntax_of_view : syntax_of_expression)(text, &problem);

		if ((tree == NULL) == (problem == NULL))
			abort();
		if (tree != NULL)
			check_tree(tree, 0);
	}
}

int
LLVMFuzzerTestOneInput(const uint8 *data, size_t size)
{
	if (size > 0 && fuzz_run(parse_both_ways, data, size) == 0 && shim_error.sqlstate != 0)
		abort();
	return 0;
}
