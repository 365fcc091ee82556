/*
 * freed_memory.h
 *		Keeping the memory of one large batch for the next.
 */
#ifndef WORKER_FREED_MEMORY_H
#define WORKER_FREED_MEMORY_H

/* To be called before each batch is applied, with the bytes of log that it has. */
extern void freed_memory_expect_batch(size_t bytes);

#endif
