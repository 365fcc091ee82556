/*
 * change.c
 *		The net effect of a batch on one key, as the writers take it.
 */
#include "postgres.h"

#include "relation/blame.h"
#include "write/change.h"

Row *
change_decode(Mapping *mapping, const Change *change)
{
	return change->row ? change->row : row_from_image(&mapping->codec, &change->image);
}

Row *
change_row(Mapping *mapping, Change *change)
{
	Row *row = change_decode(mapping, change);

	change->altered = row->altered != NIL;
	return row;
}

static bool
change_is_partial(const Mapping *mapping, const Change *change)
{
	return change->row != NULL && !row_is_whole(change->row, mapping->codec.column_count);
}

Row *
change_whole_row(Mapping *mapping, Change *change)
{
	if (change_is_partial(mapping, change))
		ereport(ERROR, errcode(ERRCODE_NEEDS_MEND), errmsg(ROW_IS_MISSING));
	return change_row(mapping, change);
}

bool
change_is_moot(const Mapping *mapping, const Change *change)
{
	return !change->found && change->expectation == EXPECT_EITHER &&
		   change_is_partial(mapping, change);
}
