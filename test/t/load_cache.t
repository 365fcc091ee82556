# A large load leaves most of shared buffers to others, and a small one stays in them.
use v5.36;
use Faults qw(series);
use Harness qw(servers);
use Test::More;

my ($mysql, $pg) =
  servers(pg => { settings => { shared_buffers => '128MB', 'mysql_cdc.max_copy_workers' => 1 } });
$pg->sql('CREATE EXTENSION pg_buffercache');

# Returns the megabytes of the new target, and how many of those are in shared buffers.
sub load ($name, $rows) {
    my $replica = Replica->new($mysql, $pg, $name);
    $replica->mysql->script(<<~"SQL");
        CREATE TABLE t (id INT PRIMARY KEY, note VARCHAR(1500));
        INSERT INTO t SELECT i, REPEAT('x', 1500) FROM @{[ series($rows) ]};
        SQL
    $replica->add->wait;
    my $cached = $pg->value(<<~"SQL");
        SELECT count(*) * current_setting('block_size')::int FROM pg_buffercache
        WHERE relfilenode = pg_relation_filenode('$name.t') AND relforknumber = 0
        SQL
    is($pg->value("SELECT count(*) FROM $name.t WHERE note = repeat('x', 1500)"), $rows, "all $name rows");
    return map { $_ / 2**20 } $pg->value("SELECT pg_relation_size('$name.t')"), $cached;
}

my ($size, $cached) = load('small', 15_000);
cmp_ok($cached, '>', 0.95 * $size, 'a small table stays in shared buffers');

($size, $cached) = load('large', 80_000);
cmp_ok($size, '>', 120, 'a large one could fill them');
cmp_ok($cached, '<', 80, '... and does not');

done_testing();
