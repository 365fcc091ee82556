# Index entries are inserted late, sorted and by parallel workers.  That must be sound beside
# VACUUM, CREATE INDEX CONCURRENTLY, readers and a standby, and when the batch aborts.
use v5.36;
use Harness qw(servers is_replicated);
use Process qw(background alive cores);
use Test::More;

my ($mysql, $pg) = servers(pg => { settings => { log_min_messages => 'debug1' } });
my $standby = $pg->new_standby;
my $replica = Replica->new($mysql, $pg, 'shop');
$replica->mysql->script(<<~'SQL');
    CREATE TABLE t (id INT PRIMARY KEY, k INT, name VARCHAR(32), price DECIMAL(9,2),
                    KEY (k), KEY (name), KEY (price, k));
    CREATE TABLE d (n INT PRIMARY KEY);
    INSERT INTO d VALUES (0), (1), (2), (3), (4), (5), (6), (7), (8), (9);
    SQL
$replica->add->wait;

my $agree = <<~'SQL';
    SET enable_seqscan = off;
    SELECT (SELECT count(*) FROM shop.t WHERE k >= 0) = (SELECT count(*) FROM shop.t WHERE name >= '')
       AND (SELECT count(*) FROM shop.t WHERE k >= 0) % 20000 = 0
    SQL
my %bystanders = (
    vacuum => sub { $pg->sql('VACUUM (INDEX_CLEANUP ON) shop.t') },
    index  => sub {
        $pg->sql($_) for 'CREATE INDEX CONCURRENTLY extra ON shop.t (name, id)',
          q{SELECT bt_index_check('shop.extra', true)}, 'DROP INDEX CONCURRENTLY shop.extra';
    },
    reader => sub { $pg->value($agree) or die "the indexes disagree\n" },
);
$pg->sql('CREATE EXTENSION IF NOT EXISTS amcheck');
my %pids = map {
    my $work = $bystanders{$_};
    $_ => background(sub { $work->() while 1 })
} keys %bystanders;

for my $round (0 .. 2) {
    $replica->mysql->script(<<~"SQL");
        INSERT INTO t SELECT id, CRC32(id) % 1000, LEFT(SHA2(id, 256), 32), CRC32(-id) % 100000 / 100 FROM (
          SELECT $round * 20000 + a.n * 10000 + b.n * 1000 + c.n * 100 + e.n * 10 + f.n AS id
          FROM d a, d b, d c, d e, d f WHERE a.n < 2) ids;
        UPDATE t SET k = k + 1, name = LEFT(SHA2(name, 256), 32) WHERE id % 3 = $round;
        SQL
    $replica->pause->resume if $round == 1;
    $replica->wait;
}
ok(alive($pids{$_}), "the $_ saw nothing wrong") for sort keys %pids;
$pg->stop_clients(values %pids);
is_replicated($replica, 'rows and indexes are sound');
SKIP: {
    skip 'one core gets no parallel workers', 1 if cores() == 1;
    ok($pg->log_text =~ /a parallel worker has indexed [1-9]/, 'parallel workers did some of that');
}

my $lsn = $pg->value('SELECT pg_current_wal_insert_lsn()');
$pg->sql('CHECKPOINT');
$standby->poll_until('SELECT pg_last_wal_replay_lsn() >= ?', $lsn);
is_replicated($replica, 'and so they are on a standby', pg => $standby);
done_testing();
