/*
 * waiting.h
 *		Our wait events, which pg_stat_activity shows by name from PostgreSQL 17 on.
 */
#ifndef REPORT_WAITING_H
#define REPORT_WAITING_H

typedef enum Waiting
{
	WAITING_CONNECT,
	WAITING_QUERY,
	WAITING_BINLOG,
	WAITING_ARCHIVE,
	WAITING_WORKER,
	WAITING_SLEEP,
	WAITING_COUNT
} Waiting;

/* The wait_event_info to wait with. */
extern uint32 waiting_event(Waiting waiting);

/* Sleeps until our latch is set or the time has passed, and then processes interrupts. */
extern void waiting_sleep(Waiting waiting, long milliseconds);

#endif
