# Consumers miss no event that commits late, are woken, and prune what they pass at the same time.
use v5.36;
use Faults qw(await_lock_wait);
use Harness qw(servers);
use Test::More;

my ($mysql, $pg) = servers();
my ($slow, $fast) = map { Replica->new($mysql, $pg, $_) } qw(slow fast);
for ($slow, $fast) {
    $_->mysql->script(
        'CREATE TABLE t (id INT PRIMARY KEY); CREATE TABLE gate (id INT PRIMARY KEY)');
    $_->add(feed => 1)->wait;
}
$pg->sql(q{SELECT mysql_cdc.add_consumer('one'), mysql_cdc.add_consumer('two')});

sub consume ($session, $consumer) {
    my $events =
      $session->selectall_arrayref('SELECT id, source FROM mysql_cdc.read_changes(?, 100000)',
        undef, $consumer);
    $session->do('SELECT mysql_cdc.acknowledge(?, ?)', undef, $consumer, $events->[-1][0])
      if @$events;
    my %counts;
    $counts{ $_->[1] }++ for @$events;
    return \%counts;
}

my ($one, $two, $gate) = map { $pg->session } 1 .. 3;
$one->do('LISTEN mysql_cdc');

# The slow source writes many events, and is then held up before its commit.
$gate->do('BEGIN; LOCK slow.gate');
my $rows = join ', ', map { "($_)" } 1 .. 2500;
$slow->mysql->script("BEGIN; INSERT INTO t VALUES $rows; INSERT INTO gate VALUES (1); COMMIT");
await_lock_wait($slow, $gate);
cmp_ok($pg->value(q{SELECT pg_relation_size('mysql_cdc.feed_events')}),
    '>', 0, 'events have been written and not committed');

$fast->mysql->sql('INSERT INTO t VALUES (1)');
is(Harness::poll_until('a notification', sub { $one->pg_notifies })->[0],
    'mysql_cdc', 'another source overtakes them, and wakes the consumer');
is_deeply(consume($one, 'one'), { fast => 1 }, 'which reads and acknowledges');
$gate->do('COMMIT');
$slow->wait;

$_->begin_work for $one, $two;
is_deeply(consume($one, 'one'), { slow => 2501 }, 'the late events follow');
is_deeply(consume($two, 'two'), { slow => 2501, fast => 1 },
    'consumers do not wait for each other');
is($one->selectrow_array(q{SELECT pg_stat_get_xact_numscans('mysql_cdc.feed_events'::regclass)}),
    0, 'consuming never scans all events, however few they were at first');
$_->commit for $one, $two;
is_deeply(consume($one, 'one'), {}, 'nothing comes twice');
is($pg->value('SELECT count(*) FROM mysql_cdc.changes'), 0, 'what both passed at once is pruned');

done_testing();
