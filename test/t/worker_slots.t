# More sources than max_worker_processes can serve: those that run get their copies, by turns.
use v5.36;
use Faults qw(series workers);
use Harness qw(servers is_replicated);
use Test::More;

# One process is the launcher's, one that of logical replication, and one is kept for copies.
my ($mysql, $pg) = servers(pg => { settings => { max_worker_processes => 5 } });

sub replica ($name, $rows) {
    my $replica = Replica->new($mysql, $pg, $name);
    $replica->mysql->script(<<~"SQL");
        CREATE TABLE t (id INT PRIMARY KEY, note TEXT);
        INSERT INTO t SELECT i, REPEAT('x', 200) FROM @{[ series($rows) ]};
        SQL
    return $replica->add_source;
}

sub limit_copy_rate ($rate) {
    $pg->sql("ALTER SYSTEM SET mysql_cdc.max_copy_rate = '$rate'");
    return $pg->sql('SELECT pg_reload_conf()');
}

my ($large, $small) = map { replica(@$_)->wait } [ large => 50_000 ], [ small => 10 ];
my @waiting = map { replica($_, 10)->add_tables } qw(third fourth);
ok($_->poll_source(q{last_error ~ 'free for streaming'}), 'a further source says why it waits') for @waiting;

limit_copy_rate('50kB');
$large->add_tables->poll_table('t', 'rows_copied > 0');
is_replicated($small->add_tables, 'a source that runs gets its copy');
is($large->table('t', 'state'), 'copying', '... without waiting for the end of a long one');
limit_copy_rate(0);
is_replicated($large, 'the long copy goes on');
is($large->table('t', 'rows_copied'), 50_000, '... and reads no row twice');

is_replicated($small->call('resync'), "a source keeps its process through a call ($_)") for 1 .. 3;
is(scalar(() = workers($pg, 'stream')), 2, 'only two sources have come to run');

$small->pause;
is_replicated($waiting[0], 'a source that is paused makes way for the next');
done_testing();
