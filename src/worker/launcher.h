/*
 * launcher.h
 *		The process that keeps a stream worker going for each running source.
 */
#ifndef WORKER_LAUNCHER_H
#define WORKER_LAUNCHER_H

/* Registers the launcher, and the hook that terminates workers which would block a DROP. */
extern void launcher_register(void);

#endif
