/*
 * registry_internal.h
 *		The registry's index of names, which registry.c keeps and registry_links.c reads.
 */
#ifndef SOURCE_REGISTRY_INTERNAL_H
#define SOURCE_REGISTRY_INTERNAL_H

#include "source/registry.h"

typedef struct NameEntry
{
	TableName key;
	Table *table;		   /* NULL if no replicated table has the name */
	dlist_head references; /* the foreign keys that refer to this name */
	bool is_missed;		   /* it is in Registry.missed_names */
} NameEntry;

/* Says that a table has a foreign key to a name. */
typedef struct Reference
{
	dlist_node node;
	NameEntry *parent;
	Table *child;
} Reference;

/* The tables that have any foreign key to the name, each once.  They need not be open. */
extern List *name_referrers(NameEntry *entry);

#endif
