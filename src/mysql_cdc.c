/*
 * mysql_cdc.c
 *		Loading the library.
 */
#include "postgres.h"

#include <limits.h>

#include "fmgr.h"
#include "miscadmin.h"
#include "utils/guc.h"

#include "catalog/home.h"
#include "catalog/horizon.h"
#include "catalog/shared.h"
#include "catalog/unpublished.h"
#include "catalog/version.h"
#include "copy/rate.h"
#include "destination/ddl_effects.h"
#include "log/archive.h"
#include "migrate/views.h"
#include "report/progress.h"
#include "worker/check_worker.h"
#include "worker/launcher.h"

PG_MODULE_MAGIC;

PGDLLEXPORT void _PG_init(void);

static char *library_version;

void
_PG_init(void)
{
	/*
	 * If the library is not preloaded, do nothing rather than fail.  A dump can then still be
	 * restored, and the extension's functions tell the user what to set.
	 */
	if (!process_shared_preload_libraries_in_progress)
		return;

	DefineCustomIntVariable("mysql_cdc.max_copy_workers",
							"Sets how many workers copy the tables of one source at once.", NULL,
							&max_copy_workers, max_copy_workers, 1, MAX_COPY_WORKERS, PGC_SIGHUP, 0,
							NULL, NULL, NULL);
	DefineCustomIntVariable("mysql_cdc.max_copy_rate",
							"Sets how much of one source's tables is read in a second.",
							"Zero sets no limit.", &max_copy_rate, max_copy_rate, 0, INT_MAX / 1024,
							PGC_SIGHUP, GUC_UNIT_KB, NULL, NULL, NULL);
	DefineCustomIntVariable("mysql_cdc.verify_interval",
							"Sets how often each table is compared with MySQL in the background.",
							"Zero turns that off.", &verify_interval_seconds,
							verify_interval_seconds, 0, INT_MAX, PGC_SIGHUP, GUC_UNIT_S, NULL, NULL,
							NULL);
	DefineCustomBoolVariable(
		"mysql_cdc.synchronous_commit", "Makes the workers wait for their commits to be flushed.",
		"Without it, what a crash loses is read from MySQL again.", &commit_synchronously,
		commit_synchronously, PGC_SIGHUP, 0, NULL, NULL, NULL);
	DefineCustomIntVariable("mysql_cdc.restore_timeout",
							"Sets how long a restore_command may take to fetch one file.", NULL,
							&restore_timeout_seconds, restore_timeout_seconds, 1, INT_MAX / 1000,
							PGC_SIGHUP, GUC_UNIT_S, NULL, NULL, NULL);
	DefineCustomIntVariable("mysql_cdc.progress_interval",
							"Sets the time between the progress notices of a long call.",
							"Zero turns them off.", &progress_interval_ms, progress_interval_ms, 0,
							INT_MAX, PGC_USERSET, GUC_UNIT_MS, NULL, NULL, NULL);
	DefineCustomIntVariable("mysql_cdc.view_timeout",
							"Sets how long prepare_cutover may take to compare one view.", NULL,
							&view_timeout_ms, view_timeout_ms, 1, INT_MAX, PGC_USERSET, GUC_UNIT_MS,
							NULL, NULL, NULL);
	DefineCustomStringVariable("mysql_cdc.version", "Shows the version of the loaded library.",
							   NULL, &library_version, EXTENSION_VERSION, PGC_INTERNAL,
							   GUC_NOT_IN_SAMPLE | GUC_DISALLOW_IN_FILE, NULL, NULL, NULL);
	MarkGUCPrefixReserved("mysql_cdc");
	shared_install_hooks();
	horizon_install_hook();
	unpublished_install_hook();
	home_note_recovery();
	ddl_effects_install_hook();
	launcher_register();
}
