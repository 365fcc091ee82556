/*
 * unpublished.h
 *		Keeping the extension's own tables out of logical replication.
 */
#ifndef CATALOG_UNPUBLISHED_H
#define CATALOG_UNPUBLISHED_H

extern void unpublished_install_hook(void);

/* For a new staging or link table, before anything is written to it. */
extern void unpublished_mark_table(Oid relation);

/* Puts back the marks that pg_upgrade or a restore has lost. */
extern void unpublished_mark_all(void);

#endif
