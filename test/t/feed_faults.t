# No event is lost or renumbered by maintenance, a crash, an old snapshot or a two-phase commit.
use v5.36;
use Faults qw(series);
use Harness qw(servers background finish);
use Test::More;

# The WAL writer is slow, so that an asynchronous commit would stay in memory until the crash.
my ($mysql, $pg) =
  servers(pg => { settings => { max_prepared_transactions => 1, wal_writer_delay => '10s' } });
my $replica = Replica->new($mysql, $pg, 'shop');
$replica->mysql->sql('CREATE TABLE t (id INT PRIMARY KEY)');
$replica->add(feed => 1)->wait;

sub insert_rows ($count) {
    state $inserted = 0;
    $replica->mysql->sql("INSERT INTO t SELECT i + $inserted FROM " . series($count));
    $inserted += $count;
    return $replica->wait;
}

# Returns how many events the consumer got.
sub consume ($consumer) {
    return $pg->value(
        'SELECT count(*), mysql_cdc.acknowledge(?, max(id)) FROM mysql_cdc.read_changes(?)',
        $consumer, $consumer);
}

sub old_snapshot ($isolation) {
    my $session = $pg->session;
    $session->do("BEGIN ISOLATION LEVEL $isolation; SELECT 1");
    return $session;
}

subtest 'REINDEX CONCURRENTLY' => sub {
    $pg->sql(q{SELECT mysql_cdc.add_consumer('first')});
    my $reader = old_snapshot('REPEATABLE READ');
    my $reindex =
      background(sub { $pg->sql('REINDEX TABLE CONCURRENTLY mysql_cdc.feed_events') });
    $pg->poll_until(
        q{SELECT true FROM pg_stat_progress_create_index WHERE phase = 'waiting for old snapshots'});
    insert_rows(100);
    $reader->do('COMMIT');
    $pg->poll_until('SELECT count(*) = 0 FROM pg_stat_progress_create_index');
    finish($reindex);
    is($pg->error(q{SELECT bt_index_check('mysql_cdc.feed_events_pkey', true)}),
        '', 'gives a whole index');
    is(consume('first'), 100, 'and the events that were written meanwhile');
    $pg->sql(q{SELECT mysql_cdc.remove_consumer('first')});
};

for my $isolation ('REPEATABLE READ', 'SERIALIZABLE') {
    my %sweeps = (
        acknowledge => q{SELECT mysql_cdc.acknowledge('old', max(id)) FROM mysql_cdc.changes},
        remove_consumer => q{SELECT mysql_cdc.remove_consumer('old')},
        prune_changes => q{SELECT mysql_cdc.prune_changes()});
    for my $call (sort keys %sweeps) {
        $pg->sql(q{SELECT mysql_cdc.add_consumer('old')}) if $call ne 'prune_changes';
        insert_rows(5);
        my $session = old_snapshot($isolation);
        $pg->sql(q{SELECT mysql_cdc.add_consumer('new')});
        $session->do("$sweeps{$call}; COMMIT");
        is(consume('new'), 5, "$call under $isolation keeps a newer consumer's events");
        $pg->sql('SELECT mysql_cdc.remove_consumer(consumer) FROM mysql_cdc.consumers');
    }
}

subtest 'hiding a column under an old snapshot' => sub {
    my $people = Replica->new($mysql, $pg, 'people');
    $people->mysql->sql('CREATE TABLE person (id INT PRIMARY KEY, ssn CHAR(6))');
    $people->add(feed => 1)->wait;
    my $refusal = qr/hiding a column .* needs the isolation level READ COMMITTED/;
    my $try = sub ($session, $function, $option) {
        my $call = "SELECT mysql_cdc.$function('people', 'person', $option)";
        my $error = eval { $session->do($call); '' } // $@;
        $session->do('ROLLBACK');
        return $error;
    };
    my $hide = q{exclude_columns => '{ssn}'};
    $people->mysql->sql(q{INSERT INTO person VALUES (1, 'early')});
    $people->wait;
    my $session = old_snapshot('REPEATABLE READ');
    $people->mysql->sql(q{INSERT INTO person VALUES (2, 'unseen')});
    $pg->poll_until(q{SELECT true FROM mysql_cdc.changes WHERE value ->> 'ssn' = 'unseen'});

    # The worker saves its counts once a second. If it has just done so, Postgres refuses first.
    like(
        $try->($session, alter_table => $hide),
        qr/$refusal|could not serialize/,
        'fails rather than miss an event');
    $people->pause;
    like($try->(old_snapshot('REPEATABLE READ'), alter_table => $hide), $refusal, 'is refused');
    is($try->(old_snapshot('REPEATABLE READ'), alter_table => q{rename => '{"ssn": "n"}'}),
        '', 'unlike a call that hides nothing');

    $people->resume->wait->call('remove_table', ['person']);
    $pg->sql('DROP TABLE IF EXISTS people.person');
    $session = old_snapshot('SERIALIZABLE');
    $pg->sql(q{UPDATE mysql_cdc.feed_events SET value = value || '{"ssn": "newer"}' WHERE value ->> 'ssn' = 'unseen'});
    $session->do("SELECT mysql_cdc.add_table('people', 'person', $hide); COMMIT");
    is($pg->value(q{SELECT count(*) FROM mysql_cdc.changes WHERE value ->> 'ssn' IS NOT NULL}),
        0, 'a table that is added again is erased from events that the snapshot does not show');
    $people->remove;
    $pg->sql('SELECT mysql_cdc.prune_changes()');
};

subtest 'a repair' => sub {
    my $repair = q{SELECT mysql_cdc.verify('shop', repair => true)};
    $pg->sql(q{SELECT mysql_cdc.add_consumer('first'); DELETE FROM shop.t WHERE id = 1});
    like(
        $pg->error("BEGIN; $repair; PREPARE TRANSACTION 'repair'"),
        qr/cannot PREPARE a transaction that has written change events/,
        'cannot be prepared');
    $pg->sql("BEGIN; SAVEPOINT undone; $repair; ROLLBACK TO undone; COMMIT");
    is(consume('first'), 0, 'has no event if its savepoint is rolled back');
    $pg->sql("BEGIN; SAVEPOINT a; $repair; ROLLBACK TO a; SAVEPOINT b; $repair; COMMIT");
    is(consume('first'), 1, 'has its event when it is committed');
};

subtest 'a table that has only events' => sub {
    my $bare = Replica->new($mysql, $pg, 'bare');
    $bare->mysql->script('CREATE TABLE t (id INT PRIMARY KEY)');
    $bare->add(mode => 'none')->wait;
    for my $id (1 .. 3) {
        $bare->mysql->sql('INSERT INTO t VALUES (?)', $id);
        $bare->wait;
    }
    $bare->pause->resume->wait;
    is($pg->value(q{SELECT count(*) FROM mysql_cdc.changes WHERE source = 'bare'}),
        3, 'saves its position with them, and so has none twice');
    $bare->remove;
};

subtest 'a table that is renamed back' => sub {
    my $renamed = Replica->new($mysql, $pg, 'renamed');
    $renamed->mysql->script('CREATE TABLE a (id INT PRIMARY KEY); INSERT INTO a VALUES (1)');
    $renamed->add(feed => 1)->wait->mysql->script('RENAME TABLE a TO b; INSERT INTO b VALUES (2)');
    $renamed->wait;
    $pg->sql(q{SELECT mysql_cdc.add_consumer('of_b', tables => '{b}')});
    $renamed->mysql->script('RENAME TABLE b TO a; INSERT INTO a VALUES (3)');
    $renamed->wait;
    is(join(' ', $pg->column(<<~'SQL')), 'b2 a3', 'stays with the consumer of its other name');
        SELECT source_table || (key ->> 'id') FROM mysql_cdc.read_changes('of_b') WHERE key IS NOT NULL
        SQL
    $pg->sql(q{SELECT mysql_cdc.remove_consumer('of_b')});
    $renamed->remove;
};

subtest 'a crash' => sub {
    my $events = q{SELECT id, key FROM mysql_cdc.changes WHERE key = '{"id": 0}'};
    $replica->wait;
    $pg->sql('CHECKPOINT');
    $replica->mysql->sql('INSERT INTO t VALUES (0)');
    $pg->poll_until($events);
    my $seen = $pg->sql($events);
    $pg->crash;
    $mysql->stop;
    is_deeply($pg->start->sql($events), $seen, 'keeps an event that has been seen, and its id');
};

done_testing();
