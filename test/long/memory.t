# A worker's memory on one transaction, and on a copy, of ROWS rows.
use v5.36;
use Bounds qw(check_bulk_memory);
use Harness qw(servers);
use Test::More;

check_bulk_memory(servers(), $ENV{ROWS} // 10_000_000, 40);

done_testing();
