/*
 * shim.h
 *		What tests may ask of the stand-in for the Postgres backend.
 */
#ifndef TEST_SHIM_H
#define TEST_SHIM_H

typedef struct ShimError
{
	int sqlstate;
	char message[1024];
	char detail[1024];
	char hint[1024];
} ShimError;

/* The last error that was raised. */
extern ShimError shim_error;

/* Bytes in use, over all memory contexts. */
extern size_t shim_allocated;

/* Runs a statement, and leaves shim_error.sqlstate at 0 unless it raised. */
#define SHIM_CATCH(...)                                                                            \
	do                                                                                             \
	{                                                                                              \
		MemoryContext shim_context = CurrentMemoryContext;                                         \
		PG_TRY();                                                                                  \
		{                                                                                          \
			__VA_ARGS__;                                                                           \
			shim_error.sqlstate = 0;                                                               \
		}                                                                                          \
		PG_CATCH();                                                                                \
		{                                                                                          \
			MemoryContextSwitchTo(shim_context);                                                   \
		}                                                                                          \
		PG_END_TRY();                                                                              \
	} while (0)

#endif
