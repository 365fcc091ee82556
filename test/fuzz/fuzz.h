/*
 * fuzz.h
 *		What the fuzzers share.
 */
#ifndef TEST_FUZZ_H
#define TEST_FUZZ_H

#include "utils/memutils.h"

#include "shim.h"

extern int LLVMFuzzerTestOneInput(const uint8 *data, size_t size);

/* Runs a parser in a memory context of its own.  It may refuse the input, but not by elog(). */
static inline int
fuzz_run(void (*parse)(const uint8 *data, size_t size), const uint8 *data, size_t size)
{
	MemoryContextSwitchTo(AllocSetContextCreate(TopMemoryContext, "input", ALLOCSET_DEFAULT_SIZES));
	SHIM_CATCH(parse(data, size));
	if (shim_error.sqlstate == ERRCODE_INTERNAL_ERROR)
		pg_re_throw();
	MemoryContextDelete(MemoryContextSwitchTo(TopMemoryContext));
	return 0;
}

/* Lets the sanitizer check that a result points at real bytes. */
static inline void
fuzz_touch(const void *bytes, size_t length)
{
	if (length > 0)
		(void) (((volatile const char *) bytes)[0] + ((volatile const char *) bytes)[length - 1]);
}

#endif
