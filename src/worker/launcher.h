/*
 * launcher.h
 *		The process that keeps a stream worker going for each running source.
 */
#ifndef WORKER_LAUNCHER_H
#define WORKER_LAUNCHER_H

/* Registers it, and the hook that gets workers out of the way of a DROP. */
extern void launcher_register(void);

#endif
