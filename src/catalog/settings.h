/*
 * settings.h
 *		The settings that the extension works under, whatever its surroundings have set.
 *
 * A row must come out the same whether a worker writes it or a call such as verify() does, and
 * whatever the session, the role or the database has set.
 */
#ifndef CATALOG_SETTINGS_H
#define CATALOG_SETTINGS_H

#define SAFE_SEARCH_PATH "pg_catalog, pg_temp"

/* These change one setting, until the current GUC nesting level is left or the transaction ends. */
extern void setting_for_level(const char *name, const char *value);
extern void setting_for_transaction(const char *name, const char *value);

/* Sets all that affects the conversion of values, until the current GUC nesting level is left. */
extern void settings_pin(void);

/*
 * Like settings_pin(), but also sets what writing to targets depends on, such as which triggers
 * fire.
 */
extern void settings_pin_for_rows(void);

/* Pins every setting for the life of a worker, after which the other calls cost nothing. */
extern void settings_pin_for_worker(void);
extern bool settings_are_pinned_for_worker(void);

#endif
