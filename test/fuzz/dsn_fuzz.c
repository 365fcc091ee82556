/*
 * dsn_fuzz.c
 *		Any string is refused with a proper error, or has a description that means the same.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "mysql/dsn.h"
#include "report/hint.h"

#include "shim.h"

extern int LLVMFuzzerTestOneInput(const uint8 *bytes, size_t length);

/* There is no server log here to keep a statement out of. */
int
errhidestmt(bool hide_stmt)
{
	return 0;
}

/* Postgres's edit distance is not linked in. */
int
errhint_nearest(const char *name, List *candidates, const char *otherwise)
{
	return errhint("%s", otherwise);
}

static void
check_description(const Dsn *dsn)
{
	Dsn *again = dsn_parse(dsn_describe(dsn));

	if (again->values[DSN_PASSWORD] != NULL || dsn_ssl_mode(again) != dsn_ssl_mode(dsn) ||
		strcmp(dsn_describe(again), dsn_describe(dsn)) != 0 ||
		strpbrk(dsn_host(dsn), ";=,/") != NULL)
		abort();
}

int
LLVMFuzzerTestOneInput(const uint8 *bytes, size_t length)
{
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "input", ALLOCSET_DEFAULT_SIZES);
	MemoryContext outer = MemoryContextSwitchTo(context);
	Dsn *volatile dsn = NULL;

	SHIM_CATCH(dsn = dsn_parse(pnstrdup((const char *) bytes, length)));
	if (dsn != NULL)
		check_description(dsn);
	else if (shim_error.sqlstate != ERRCODE_INVALID_PARAMETER_VALUE)
		abort();

	MemoryContextSwitchTo(outer);
	MemoryContextDelete(context);
	return 0;
}
