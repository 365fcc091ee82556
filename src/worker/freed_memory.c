/*
 * freed_memory.c
 *		Keeping the memory of one large batch for the next.
 *
 * Every batch of a backlog allocates tens of megabytes, and frees them all.  Left to itself, glibc
 * would return them to the kernel, and the next batch would spend up to a sixth of its time on page
 * faults.  So we have it keep them for as long as the batches are large.
 */
#include "postgres.h"

#ifdef __GLIBC__
#include <malloc.h>
#endif

#include "worker/freed_memory.h"

#define LARGE_BATCH_BYTES ((size_t) 4 * 1024 * 1024)
#define MAX_KEPT_BYTES (128 * 1024 * 1024)

/* Larger blocks are mapped one by one, and are always returned.  This is the most that glibc
 * allows. */
#define MAX_KEPT_BLOCK_BYTES (32 * 1024 * 1024)

void
freed_memory_expect_batch(size_t bytes)
{
#ifdef __GLIBC__
	static bool is_keeping;

	if (is_keeping == (bytes >= LARGE_BATCH_BYTES))
		return;
	is_keeping = !is_keeping;
	mallopt(M_MMAP_THRESHOLD, MAX_KEPT_BLOCK_BYTES);
	mallopt(M_TRIM_THRESHOLD, is_keeping ? MAX_KEPT_BYTES : LARGE_BATCH_BYTES);
	if (!is_keeping)
		malloc_trim(0);
#endif
}
