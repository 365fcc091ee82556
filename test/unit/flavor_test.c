/*
 * flavor_test.c
 *		Tests of servers' versions and traits.
 */
#include "postgres.h"

#include "base/flavor.h"

#include "unit.h"

static bool
has(const char *version, Trait trait)
{
	return flavor_has(flavor_parse(version), trait);
}

int
main(void)
{
	CHECK_STR(flavor_name(flavor_parse("10.11.6-MariaDB-0+deb12u1-log")), "MariaDB 10.11.6");
	CHECK_STR(flavor_name(flavor_parse("8.0.36-28")), "MySQL 8.0.36");
	CHECK_STR(flavor_name(flavor_parse("8.0.mysql_aurora.3.04.0")), "MySQL 8.0.0");
	CHECK_STR(flavor_name(flavor_parse("999999999999.-1")), "MySQL 99.0.0");
	CHECK_STR(flavor_name(flavor_parse("")), "MySQL 0.0.0");

	CHECK(has("8.0.0", TRAIT_DESCENDING_INDEXES) && !has("5.7.44", TRAIT_DESCENDING_INDEXES));
	CHECK(has("10.8.0-MariaDB", TRAIT_DESCENDING_INDEXES));
	CHECK(!has("10.7.8-MariaDB", TRAIT_DESCENDING_INDEXES));
	CHECK(!has("99.99.99-MariaDB", TRAIT_DATA_DICTIONARY) && !has("99.99.99", TRAIT_DOMAIN_GTIDS));
	return unit_done();
}
