/*
 * waiting.c
 *		Our wait events, which pg_stat_activity shows by name from PostgreSQL 17 on.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "storage/latch.h"
#include "utils/wait_event.h"

#include "report/waiting.h"

uint32
waiting_event(Waiting waiting)
{
#if PG_VERSION_NUM >= 170000
	static const char *const names[WAITING_COUNT] = {
		[WAITING_CONNECT] = "MysqlCdcConnect", [WAITING_QUERY] = "MysqlCdcQuery",
		[WAITING_BINLOG] = "MysqlCdcBinlog",   [WAITING_ARCHIVE] = "MysqlCdcArchive",
		[WAITING_WORKER] = "MysqlCdcWorker",   [WAITING_SLEEP] = "MysqlCdcSleep",
	};
	static uint32 events[WAITING_COUNT];

	if (events[waiting] == 0)
		events[waiting] = WaitEventExtensionNew(names[waiting]);
	return events[waiting];
#else
	return PG_WAIT_EXTENSION;
#endif
}

void
waiting_sleep(Waiting waiting, long milliseconds)
{
	(void) WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH, milliseconds,
					 waiting_event(waiting));
	ResetLatch(MyLatch);
	CHECK_FOR_INTERRUPTS();
}
