/*
 * position_test.c
 *		Tests of places in the log.
 */
#include "postgres.h"

#include "base/position.h"

#include "unit.h"

int
main(void)
{
	static const char *const bad_names[] = {
		"", "binlog", "binlog.", "binlog.index", "binlog.-1", "binlog.1x", "binlog.4294967296"};
	LogPoint point = point_in_file("db.example-bin.000012", UINT64CONST(5000000000));

	CHECK_INT(point.file, 12);
	CHECK_INT(point.offset, INT64CONST(5000000000));
	CHECK_STR(point_file_name(point, "db.example-bin.1000000"), "db.example-bin.000012");
	CHECK_STR(point_file_name(point_in_file("b.1000000", 4), "b.000001"), "b.1000000");

	CHECK(point_compare(point_in_file("b.999999", 900), point_in_file("b.1000000", 4)) < 0);
	CHECK(point_compare(point, point_in_file("b.000012", PG_UINT32_MAX)) > 0);
	CHECK(point_compare(point, point) == 0);
	CHECK(point_compare((LogPoint){0}, point) < 0);
	CHECK(point_is_valid(point) && !point_is_valid((LogPoint){0}));

	for (size_t i = 0; i < lengthof(bad_names); i++)
		CHECK_RAISES(ERRCODE_INVALID_PARAMETER_VALUE, point_in_file(bad_names[i], 4));
	return unit_done();
}
