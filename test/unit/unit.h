/*
 * unit.h
 *		Assertions that print TAP.  A test's main() ends with "return unit_done();".
 */
#ifndef TEST_UNIT_H
#define TEST_UNIT_H

#include "shim.h"

#define CHECK(condition) unit_check(condition, __LINE__, #condition)
#define CHECK_INT(got, expected) unit_check_int(got, expected, __LINE__, #got)

/* Either string may be NULL. */
#define CHECK_STR(got, expected) unit_check_str(got, expected, __LINE__, #got)

/* `expected` is a string literal, which may hold NULs. */
#define CHECK_BYTES(got, length, expected)                                                         \
	unit_check_bytes(got, length, "" expected, sizeof(expected) - 1, __LINE__, #got)

/* Leaves the error's texts in shim_error. */
#define CHECK_RAISES(sqlstate, ...)                                                                \
	do                                                                                             \
	{                                                                                              \
		SHIM_CATCH(__VA_ARGS__);                                                                   \
		unit_check_raised(sqlstate, __LINE__, #__VA_ARGS__);                                       \
	} while (0)

extern bool unit_check(bool passed, int line, const char *name);
extern bool unit_check_int(int64 got, int64 expected, int line, const char *name);
extern bool unit_check_str(const char *got, const char *expected, int line, const char *name);
extern bool unit_check_bytes(const void *got, size_t length, const void *expected,
							 size_t expected_length, int line, const char *name);
extern bool unit_check_raised(int sqlstate, int line, const char *name);

/* Saves an input for the fuzzer of the same name as this test, when test/fuzz/run asks for it. */
extern void unit_seed(const void *bytes, size_t length);

/* Prints the plan, and returns the exit status. */
extern int unit_done(void);

#endif
