/*
 * shim_list.c
 *		The backend's pointer lists, for code run without a server.
 */
#include "postgres.h"

#include "nodes/pg_list.h"

List *
list_insert_nth(List *list, int position, void *datum)
{
	if (list == NIL)
	{
		list = palloc0(sizeof(List));
		list->type = T_List;
		list->max_length = 4;
		list->elements = palloc(list->max_length * sizeof(ListCell));
	}
	else if (list->length == list->max_length)
	{
		list->max_length *= 2;
		list->elements = repalloc(list->elements, list->max_length * sizeof(ListCell));
	}
	memmove(&list->elements[position + 1], &list->elements[position],
			(list->length++ - position) * sizeof(ListCell));
	list->elements[position].ptr_value = datum;
	return list;
}

List *
lappend(List *list, void *datum)
{
	return list_insert_nth(list, list_length(list), datum);
}

List *
lcons(void *datum, List *list)
{
	return list_insert_nth(list, 0, datum);
}

List *
list_make1_impl(NodeTag type, ListCell cell)
{
	return lappend(NIL, cell.ptr_value);
}

List *
list_concat(List *list, const List *tail)
{
	for (int i = 0, count = list_length(tail); i < count; i++)
		list = lappend(list, list_nth(tail, i));
	return list;
}

List *
list_copy(const List *list)
{
	return list_concat(NIL, list);
}

void
list_free(List *list)
{
	if (list == NIL)
		return;
	pfree(list->elements);
	pfree(list);
}

List *
list_delete_nth_cell(List *list, int position)
{
	memmove(&list->elements[position], &list->elements[position + 1],
			(--list->length - position) * sizeof(ListCell));
	if (list->length > 0)
		return list;
	list_free(list);
	return NIL;
}

List *
list_delete_cell(List *list, ListCell *cell)
{
	return list_delete_nth_cell(list, cell - list->elements);
}

List *
list_delete_ptr(List *list, void *datum)
{
	for (int i = 0; i < list_length(list); i++)
		if (list_nth(list, i) == datum)
			return list_delete_nth_cell(list, i);
	return list;
}
