/*
 * settings.c
 *		The settings under which values are converted, printed and read.
 */
#include "postgres.h"

#include "utils/guc.h"

#include "catalog/settings.h"

/* Each value is spelled as SHOW prints it, so that a setting which is right already is not set. */
static const struct
{
	const char *name;
	const char *value;
} pinned[] = {
	{"TimeZone", "UTC"},
	{"timezone_abbreviations", "Default"},
	{"DateStyle", "ISO, MDY"},
	{"IntervalStyle", "postgres"},
	{"extra_float_digits", "1"},
	{"bytea_output", "hex"},
	{"lc_monetary", "C"},
	{"lc_numeric", "C"},
	{"lc_time", "C"},
	{"xmlbinary", "base64"},
	{"xmloption", "content"},
	{"array_nulls", "on"},
	{"standard_conforming_strings", "on"},
	{"transform_null_equals", "off"},
	{"quote_all_identifiers", "off"},
};

static bool pinned_for_worker;

static void
pin(const char *name, const char *value)
{
	if (strcmp(GetConfigOption(name, false, false), value) != 0)
		set_config_option(name, value, PGC_SUSET, PGC_S_SESSION, GUC_ACTION_SAVE, true, 0, false);
}

void
settings_pin(void)
{
	if (pinned_for_worker)
		return;
	for (size_t i = 0; i < lengthof(pinned); i++)
		pin(pinned[i].name, pinned[i].value);

	/* No one language suits every database, so only what the session has SET is undone. */
	pin("default_text_search_config", GetConfigOptionResetString("default_text_search_config"));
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
