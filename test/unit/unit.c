/*
 * unit.c
 *		Assertions that print TAP.
 */
#include "postgres.h"

#include "unit.h"

static int checks;
static int failures;

bool
unit_check(bool passed, int line, const char *name)
{
	/* In TAP, a hash starts a directive. */
	printf("%sok %d - line %d: %.*s\n", passed ? "" : "not ", ++checks, line,
		   (int) strcspn(name, "#\n"), name);
	fflush(stdout);
	if (!passed)
	{
		failures++;
		fprintf(stderr, "# failed at line %d: %s\n", line, name);
	}
	return passed;
}

bool
unit_check_int(int64 got, int64 expected, int line, const char *name)
{
	if (!unit_check(got == expected, line, name))
		fprintf(stderr, "#   got " INT64_FORMAT ", expected " INT64_FORMAT "\n", got, expected);
	return got == expected;
}

static void
print_bytes(const char *label, const uint8 *bytes, size_t length)
{
	fprintf(stderr, "# %10s: ", label);
	for (size_t i = 0; i < length; i++)
		fprintf(stderr, bytes[i] >= ' ' && bytes[i] <= '~' ? "%c" : "\\x%02x", bytes[i]);
	fprintf(stderr, "\n");
}

bool
unit_check_bytes(const void *got, size_t length, const void *expected, size_t expected_length,
				 int line, const char *name)
{
	if (unit_check(length == expected_length && memcmp(got, expected, length) == 0, line, name))
		return true;
	print_bytes("got", got, length);
	print_bytes("expected", expected, expected_length);
	return false;
}

bool
unit_check_str(const char *got, const char *expected, int line, const char *name)
{
	got = got ? got : "(NULL)";
	expected = expected ? expected : "(NULL)";
	return unit_check_bytes(got, strlen(got), expected, strlen(expected), line, name);
}

bool
unit_check_raised(int sqlstate, int line, const char *name)
{
	if (unit_check(shim_error.sqlstate == sqlstate, line, name))
		return true;
	fprintf(stderr, "#   raised %s\n", shim_error.sqlstate ? shim_error.message : "nothing");
	return false;
}

void
unit_seed(const void *bytes, size_t length)
{
	static int seeds;
	const char *directory = getenv("SEED_DIRECTORY");
	char path[MAXPGPATH];
	FILE *file;

	if (directory == NULL)
		return;
	snprintf(path, sizeof(path), "%s/seed%d", directory, ++seeds);
	file = fopen(path, "wb");
	if (file == NULL || fwrite(bytes, 1, length, file) != length || fclose(file) != 0)
		elog(ERROR, "could not write \"%s\": %m", path);
}

int
unit_done(void)
{
	printf("1..%d\n", checks);
	return failures != 0;
}
