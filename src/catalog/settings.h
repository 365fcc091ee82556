/*
 * settings.h
 *		The settings under which values are converted, printed and read.
 *
 * A row must come out the same whether a worker writes it or a call such as verify() does, and
 * whatever the session, the role or the database has set.
 */
#ifndef CATALOG_SETTINGS_H
#define CATALOG_SETTINGS_H

/* Puts the settings in force until the current GUC nesting level is left. */
extern void settings_pin(void);

/* Puts them in force for the life of a worker, after which settings_pin() costs nothing. */
extern void settings_pin_for_worker(void);
extern bool settings_are_pinned_for_worker(void);

#endif
