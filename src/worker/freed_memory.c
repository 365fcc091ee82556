/*
 * freed_memory.c
 *		Keeping the memory of one large batch for the next.
 *
 * Every batch of a backlog allocates tens of megabytes, and frees them all.  Left to itself, glibc
 * would return them to the kernel, and the next batch would spend up to a sixth of its time on page
 * faults.  So we have it keep them until a second has passed without a large batch.
 */
#include "postgres.h"

#include <malloc.h>

#include "utils/timestamp.h"

#include "worker/freed_memory.h"

#define LARGE_BATCH_BYTES ((size_t) 2 * 1024 * 1024)
#define KEEP_MS 1000
#define MAX_KEPT_BYTES (128 * 1024 * 1024)

/*
 * glibc maps each block above this size separately, and always returns it to the kernel.  It allows
 * no higher limit.
 */
#define MAX_KEPT_BLOCK_BYTES (32 * 1024 * 1024)

void
freed_memory_expect_batch(size_t bytes)
{
	static TimestampTz keep_until; /* 0 while nothing is kept */
	bool was_keeping = keep_until != 0;
	bool is_keeping;

	if (bytes >= LARGE_BATCH_BYTES)
		keep_until = TimestampTzPlusMilliseconds(GetCurrentTimestamp(), KEEP_MS);
	else if (was_keeping && GetCurrentTimestamp() > keep_until)
		keep_until = 0;
	is_keeping = keep_until != 0;
	if (is_keeping == was_keeping)
		return;
	mallopt(M_MMAP_THRESHOLD, MAX_KEPT_BLOCK_BYTES);
	mallopt(M_TRIM_THRESHOLD, is_keeping ? MAX_KEPT_BYTES : LARGE_BATCH_BYTES);
	if (!is_keeping)
		malloc_trim(0);
}
