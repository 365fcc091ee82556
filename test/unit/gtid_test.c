/*
 * gtid_test.c
 *		Tests of GTID sets.
 */
#include "postgres.h"

#include "common/pg_prng.h"

#include "base/gtid.h"

#include "unit.h"

#define A "00010203-0405-0607-0809-0a0b0c0d0e0f"
#define B "ffffffff-0000-0000-0000-000000000000"
#define A_BYTES "\x00\x01\x02\x03\x04\x05\x06\x07\x08\x09\x0a\x0b\x0c\x0d\x0e\x0f"
#define WORD(low_byte) low_byte "\0\0\0\0\0\0\0"

#define MODEL_SIZE 40

static char *
normalize(const char *text)
{
	return gtid_set_format(gtid_set_parse(text));
}

static bool
covers(const char *set, const char *other)
{
	return gtid_set_contains_all(gtid_set_parse(set), gtid_set_parse(other));
}

static void
test_text(void)
{
	static const char *const bad[] = {A,
									  A ":",
									  A ":0",
									  A ":5-4",
									  A ":1,",
									  A ":tag",
									  A ":1 x",
									  A ":9223372036854775807",
									  A ":a23456789012345678901234567890123:1",
									  A ":1,0-1-5",
									  "0-1",
									  "0-1--1",
									  "4294967296-1-1",
									  "0-1-18446744073709551616",
									  "0001"};

	CHECK_STR(normalize(" \n"), "");
	CHECK_STR(normalize(""), "");
	CHECK_STR(normalize(B ":7,\n" A ":9:1-3:4:2-5"), A ":1-5:9," B ":7");
	CHECK_STR(normalize("FFFFFFFF-0000-0000-0000-000000000000:1"), B ":1");
	CHECK_STR(normalize(A ":Zed:1:_b:2:4," A ":3," B ":t:1"), A ":3:_b:2:4:zed:1," B ":t:1");
	CHECK_STR(normalize("10-2-3, 0-1-18446744073709551615"), "0-1-18446744073709551615,10-2-3");
	CHECK_STR(normalize("12345678-1234-1234"), "12345678-1234-1234");
	for (size_t i = 0; i < lengthof(bad); i++)
		CHECK_RAISES(ERRCODE_INVALID_TEXT_REPRESENTATION, gtid_set_parse(bad[i]));

	CHECK(covers(A ":1-9," B ":1", A ":2-3:9"));
	CHECK(covers(A ":1", ""));
	CHECK(!covers(A ":1-4:6-9", A ":3-7"));
	CHECK(!covers(A ":1-9", A ":tag:1"));
	CHECK(!covers(A ":1-9", "0-1-1"));
}

static void
test_mariadb(void)
{
	GtidSet *set = gtid_set_parse("0-1-10,2-1-5");
	GtidSet *copy = gtid_set_copy(set);
	Gtid gtid = {.kind = GTID_MARIADB, .server_id = 7, .number = 8};

	CHECK_STR(gtid_format(&gtid), "0-7-8");
	CHECK(gtid_set_contains(set, &gtid));
	CHECK(!covers("0-1-10", "0-1-11") && !covers("0-1-10", "1-1-1"));

	/* A single transaction says what came last, while a union never goes back. */
	gtid_set_add(set, &gtid);
	gtid_set_add(set, &(Gtid){.kind = GTID_NONE});
	CHECK_STR(gtid_set_format(set), "0-7-8,2-1-5");
	gtid_set_add_all(copy, gtid_set_parse("0-2-9,1-1-1,2-3-6"));
	CHECK_STR(gtid_set_format(copy), "0-1-10,1-1-1,2-3-6");
	CHECK_RAISES(ERRCODE_INVALID_PARAMETER_VALUE, gtid_set_encode(set, makeStringInfo()));
}

static void
test_encoding(void)
{
	StringInfo out = makeStringInfo();

	gtid_set_encode(gtid_set_parse(A ":1-3:5"), out);
	CHECK_BYTES(out->data, out->len,
				WORD("\1") A_BYTES WORD("\2") WORD("\1") WORD("\4") WORD("\5") WORD("\6"));

	resetStringInfo(out);
	gtid_set_encode(gtid_set_parse(A ":1:xy:2"), out);
	CHECK_BYTES(out->data, out->len,
				"\1\2\0\0\0\0\0\1" A_BYTES "\0" WORD("\1") WORD("\1") WORD("\2") A_BYTES
				"\4xy" WORD("\1") WORD("\2") WORD("\3"));
}

/* Adds random numbers of two issuers, and compares the set with an array of flags. */
static bool
agrees_with_model(pg_prng_state *random)
{
	Gtid issuers[] = {{.kind = GTID_MYSQL}, {.kind = GTID_MYSQL, .tag = "t"}};
	bool model[2][MODEL_SIZE + 1] = {0};
	GtidSet *set = gtid_set_parse("");

	for (int step = 0; step < 3 * MODEL_SIZE; step++)
	{
		int issuer = pg_prng_bool(random);

		issuers[issuer].number = pg_prng_uint64_range(random, 1, MODEL_SIZE);
		if (gtid_set_contains(set, &issuers[issuer]) != model[issuer][issuers[issuer].number])
			return false;
		gtid_set_add(set, &issuers[issuer]);
		model[issuer][issuers[issuer].number] = true;
	}
	return strcmp(normalize(gtid_set_format(set)), gtid_set_format(set)) == 0;
}

int
main(void)
{
	pg_prng_state random;
	int agreed = 0;

	test_text();
	test_mariadb();
	test_encoding();

	pg_prng_seed(&random, 1);
	for (int i = 0; i < 200; i++)
		agreed += agrees_with_model(&random);
	CHECK_INT(agreed, 200);
	return unit_done();
}
