/*
 * shim_error.c
 *		The backend's error reporting, interrupts and stack check, for code run without a server.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "shim.h"

#define MAX_STACK_DEPTH (2 * 1024 * 1024)

ShimError shim_error;
sigjmp_buf *PG_exception_stack;
ErrorContextCallback *error_context_stack;
volatile sig_atomic_t InterruptPending;

static char *stack_base;

#define DEFINE_FIELD_SETTER(function, field)                                                       \
	int function(const char *format, ...)                                                          \
	{                                                                                              \
		va_list arguments;                                                                         \
		va_start(arguments, format);                                                               \
		vsnprintf(shim_error.field, sizeof(shim_error.field), format, arguments);                  \
		va_end(arguments);                                                                         \
		return 0;                                                                                  \
	}

DEFINE_FIELD_SETTER(errmsg, message)
DEFINE_FIELD_SETTER(errmsg_internal, message)
DEFINE_FIELD_SETTER(errdetail, detail)
DEFINE_FIELD_SETTER(errdetail_internal, detail)
DEFINE_FIELD_SETTER(errhint, hint)

int
errcode(int sqlstate)
{
	shim_error.sqlstate = sqlstate;
	return 0;
}

/* Reports below ERROR are dropped. */
bool
errstart(int level, const char *domain)
{
	if (level < ERROR)
		return false;
	shim_error.sqlstate = ERRCODE_INTERNAL_ERROR;
	shim_error.message[0] = shim_error.detail[0] = shim_error.hint[0] = '\0';
	return true;
}

bool
errstart_cold(int level, const char *domain)
{
	return errstart(level, domain);
}

void
errfinish(const char *file, int line, const char *function)
{
	pg_re_throw();
}

void
pg_re_throw(void)
{
	if (PG_exception_stack != NULL)
		siglongjmp(*PG_exception_stack, 1);
	fprintf(stderr, "uncaught error: %s\n%s\n", shim_error.message, shim_error.detail);
	abort();
}

int
geterrcode(void)
{
	return shim_error.sqlstate;
}

void
FlushErrorState(void)
{
}

void
ProcessInterrupts(void)
{
	InterruptPending = false;
	ereport(ERROR, errcode(ERRCODE_QUERY_CANCELED), errmsg("canceling statement"));
}

static void __attribute__((constructor)) note_stack_base(void)
{
	stack_base = __builtin_frame_address(0);
}

void
check_stack_depth(void)
{
	if (stack_base - (char *) __builtin_frame_address(0) > MAX_STACK_DEPTH)
		ereport(ERROR, errcode(ERRCODE_STATEMENT_TOO_COMPLEX),
				errmsg("stack depth limit exceeded"));
}

#ifdef USE_ASSERT_CHECKING
void
#if PG_VERSION_NUM >= 160000
ExceptionalCondition(const char *conditionName, const char *fileName, int lineNumber)
#else
ExceptionalCondition(const char *conditionName, const char *errorType, const char *fileName,
					 int lineNumber)
#endif
{
	fprintf(stderr, "%s:%d: assertion failed: %s\n", fileName, lineNumber, conditionName);
	abort();
}
#endif
