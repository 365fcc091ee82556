/*
 * collation_test.c
 *		Tests of the coarse key.
 */
#include "postgres.h"

#include "base/collation.h"

#include "unit.h"

static char *
fold(const char *text)
{
	StringInfo key = makeStringInfo();

	collation_fold(text, strlen(text), key);
	return key->data;
}

int
main(void)
{
	CHECK(collation_is_bytewise("binary"));
	CHECK(collation_is_bytewise("utf8mb4_0900_bin"));
	CHECK(collation_is_bytewise("latin1_nopad_bin"));
	CHECK(!collation_is_bytewise("utf8mb4_bin"));
	CHECK(!collation_is_bytewise("utf8mb4_general_nopad_ci"));

	CHECK_STR(fold("abc  "), fold("ÀBÇ"));
	CHECK_STR(fold("e\u0301\u200B"), fold("É"));
	CHECK_STR(fold("Straße"), fold("STRASSE"));
	CHECK_STR(fold("Straße"), fold("strase"));
	CHECK_STR(fold("Müller"), fold("Mueller"));
	CHECK_STR(fold("Müller"), fold("Muller"));
	CHECK_STR(fold("Müller"), fold("Myller"));
	CHECK_STR(fold("Æøłı"), fold("aeoli"));
	CHECK_STR(fold("ﬁ１"), fold("fi1"));
	CHECK_STR(fold("ЁЖ"), fold("еж"));
	CHECK_STR(fold("ΟΔΟΣ"), fold("οδός"));
	CHECK_STR(fold("ｶﾞナ"), fold("かな"));
	CHECK_STR(fold("🍣"), fold("🍺"));

	/* These are in users' indexes, and so must never change. */
	CHECK_STR(fold("Ann.Lee@Example.com"), "ann.lee@example.com");
	CHECK_STR(fold("0F8FAD5B-D9CB-469F"), "0f8fad5b-d9cb-469f");
	CHECK_STR(fold("Москва"), "москва");
	CHECK_STR(fold("東京"), "東京");
	return unit_done();
}
