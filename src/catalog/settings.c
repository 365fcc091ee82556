/*
 * settings.c
 *		The settings that the extension works under, whatever its surroundings have set.
 */
#include "postgres.h"

#include "utils/guc.h"

#include "catalog/settings.h"

/* Who needs a setting.  Each level includes those before it. */
typedef enum Need
{
	FOR_VALUES, /* whoever converts, prints or reads a value */
	FOR_ROWS,	/* whoever writes MySQL's rows to a target */
	FOR_WORKERS
} Need;

/* Each value is spelled as SHOW prints it, so that a setting which is right already is not set. */
static const struct
{
	Need need;
	const char *name;
	const char *value;
} pinned[] = {
	{FOR_VALUES, "TimeZone", "UTC"},
	{FOR_VALUES, "timezone_abbreviations", "Default"},
	{FOR_VALUES, "DateStyle", "ISO, MDY"},
	{FOR_VALUES, "IntervalStyle", "postgres"},
	{FOR_VALUES, "extra_float_digits", "1"},
	{FOR_VALUES, "bytea_output", "hex"},
	{FOR_VALUES, "lc_monetary", "C"},
	{FOR_VALUES, "lc_numeric", "C"},
	{FOR_VALUES, "lc_time", "C"},
	{FOR_VALUES, "xmlbinary", "base64"},
	{FOR_VALUES, "xmloption", "content"},
	{FOR_VALUES, "array_nulls", "on"},
	{FOR_VALUES, "standard_conforming_strings", "on"},
	{FOR_VALUES, "transform_null_equals", "off"},
	{FOR_VALUES, "quote_all_identifiers", "off"},
	{FOR_VALUES, "row_security", "off"}, /* so that a policy raises instead of hiding rows */
	{FOR_ROWS, "session_replication_role", "replica"},
	{FOR_ROWS, "jit", "off"},
	{FOR_WORKERS, "search_path", SAFE_SEARCH_PATH},
	{FOR_WORKERS, "default_transaction_isolation", "read committed"},
	{FOR_WORKERS, "default_transaction_read_only", "off"},
	{FOR_WORKERS, "default_table_access_method", "heap"},
	{FOR_WORKERS, "lock_timeout", "0"},
#if PG_VERSION_NUM >= 170000
	{FOR_WORKERS, "transaction_timeout", "0"},
#endif
};

static bool pinned_for_worker;

/* With a source below PGC_S_SESSION, the value would lose to a worker's pinned settings. */
void
setting_for_level(const char *name, const char *value)
{
	set_config_option(name, value, PGC_SUSET, PGC_S_SESSION, GUC_ACTION_SAVE, true, 0, false);
}

void
setting_for_transaction(const char *name, const char *value)
{
	set_config_option(name, value, PGC_SUSET, PGC_S_SESSION, GUC_ACTION_LOCAL, true, 0, false);
}

static void
pin(const char *name, const char *value)
{
	if (strcmp(GetConfigOption(name, false, false), value) != 0)
		setting_for_level(name, value);
}

static void
pin_all(Need need)
{
	if (pinned_for_worker)
		return;
	for (size_t i = 0; i < lengthof(pinned); i++)
		if (pinned[i].need <= need)
			pin(pinned[i].name, pinned[i].value);

	/* No fixed value suits every database here, so we only undo what the session has SET. */
	pin("default_text_search_config", GetConfigOptionResetString("default_text_search_config"));
}

void
settings_pin(void)
{
	pin_all(FOR_VALUES);
}

void
settings_pin_for_rows(void)
{
	pin_all(FOR_ROWS);
}

void
settings_pin_for_worker(void)
{
	for (size_t i = 0; i < lengthof(pinned); i++)
		SetConfigOption(pinned[i].name, pinned[i].value, PGC_SUSET, PGC_S_SESSION);
	pinned_for_worker = true;
}

bool
settings_are_pinned_for_worker(void)
{
	return pinned_for_worker;
}
