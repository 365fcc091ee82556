/*
 * watchdog.h
 *		Breaks a blocking call of the client library, on an interrupt or on a silent link.
 */
#ifndef MYSQL_WATCHDOG_H
#define MYSQL_WATCHDOG_H

/* Brackets one call that reads from `socket`.  Nothing in between may raise. */
extern void watchdog_enter(pgsocket socket, int patience_seconds);

/* Returns whether the socket was shut down for its silence. */
extern bool watchdog_leave(void);

/* Stops the timer, which otherwise runs on so that a series of calls costs no system call. */
extern void watchdog_rest(void);

#endif
