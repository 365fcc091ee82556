# Prepared XA transactions outlast restarts of both servers, and end as MySQL ends them.
use v5.36;
use Harness qw(servers is_replicated);
use Test::More;

my ($mysql, $pg) = servers(durable => 1);
my $replica = Replica->new($mysql, $pg, 'bank');
my $source = $replica->mysql;

sub prepare ($xid, $statement) {
    return $source->script("XA START $xid; $statement; XA END $xid; XA PREPARE $xid");
}

$source->script('CREATE TABLE entry (v INT); CREATE TABLE account (id INT PRIMARY KEY, v INT)');
$source->script('INSERT INTO account VALUES (1, 0), (2, 0)');
$replica->add->wait;

prepare(q{'kept', 'branch', 7},
    'INSERT INTO entry VALUES (1); UPDATE account SET v = 1 WHERE id = 1');
prepare(q{x'00FF27'}, 'INSERT INTO entry VALUES (2); DELETE FROM account WHERE id = 2');
$source->sql('INSERT INTO entry VALUES (3)');
is_replicated($replica, 'prepared rows do not show');

$pg->crash;
$mysql->restart;
$pg->start;
is_replicated($replica, 'nor after both servers have restarted');

$source->script(q{XA COMMIT 'kept', 'branch', 7; XA ROLLBACK x'00FF27'});
prepare(q{x'00FF27'}, 'INSERT INTO entry VALUES (4)');
$source->script(q{XA COMMIT x'00FF27'});
is_replicated($replica, 'one is committed, one rolled back, and its name used again');
is(join(' ', $replica->recopied), '', 'nothing was copied again');

done_testing();
