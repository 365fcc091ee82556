# One table of a polled source holds no other up, and an idle one costs MySQL little.
use v5.36;
use Faults qw(series workers);
use Harness qw(servers is_replicated poll_until);
use Test::More;
use Time::HiRes qw(time);

my ($mysql, $pg) = servers();

sub polled ($name, $script, $interval = '50 ms') {
    my $replica = Replica->new($mysql, $pg, $name);
    $replica->mysql->script($script);
    return $replica->add_source(method => 'poll', poll_interval => $interval);
}

# Table "near" has a poll column, and "plain" has none.
my $OTHERS = 'CREATE TABLE near (id INT PRIMARY KEY); CREATE TABLE plain (id INT PRIMARY KEY);';

sub add_others ($replica) {
    return $replica->add_table('near', poll_column => 'id')->add_table('plain');
}

sub others_follow ($replica, $id, $name) {
    my $schema = $replica->name;
    $replica->mysql->sql("INSERT INTO $_ VALUES ($id)") for qw(near plain);
    return ok($pg->poll_until("SELECT id FROM $schema.near JOIN $schema.plain USING (id) WHERE id = $id"), $name);
}

subtest 'a long comparison' => sub {
    my $replica = polled('long', <<~"SQL");
        $OTHERS
        CREATE TABLE t (id INT PRIMARY KEY);
        INSERT INTO t VALUES (1);
        CREATE VIEW slow AS SELECT id FROM t WHERE GET_LOCK('gate', 300) + RELEASE_LOCK('gate') < id * 9;
        SQL
    add_others($replica->add_table('slow'))->wait;
    my $holder = $replica->mysql->session;
    $holder->do(q{DO GET_LOCK('gate', 60)});
    $replica->mysql->sql('INSERT INTO t VALUES (2)');
    $mysql->poll_until(q{SELECT COUNT(*) FROM information_schema.processlist WHERE state = 'User lock'});
    my $held = $pg->value('SELECT now()::text');
    others_follow($replica, 1, 'holds no other table up');

    # An errand that has yet to begin its comparison gives way to any call.
    my $comparing = q{SELECT max(pid) FROM pg_stat_activity
        WHERE backend_type = 'mysql_cdc poll' AND query ~ '^comparing .*slow'};
    my $errand = poll_until('an errand', sub { $pg->value($comparing) });
    others_follow($replica->call('resync', ['plain']), 2, 'nor a call about another');
    ok((grep { $_ == $errand } workers($pg, 'poll')), '... which leaves it alone');
    like($pg->error(q{CALL mysql_cdc.wait('long', timeout => '1 s')}), qr/timed out/, 'wait waits for it');
    is($replica->table('slow', "now() - lag < '$held'"), 1, 'the table lags meanwhile');
    ok($replica->poll_table($_, "now() - lag > '$held'"), "but table $_ does not") for qw(near plain);
    $holder->disconnect;
    is($pg->contents($replica->wait->name . '.slow'), '(1) (2)', '... and sees its outcome');

    $replica->mysql->sql('CREATE OR REPLACE VIEW slow AS SELECT id, 7 AS n FROM t');
    $replica->poll_table('slow', q{copies = 2 AND state = 'streaming'});
    is($pg->contents('long.slow'), '(1,7) (2,7)', 'a new definition is noticed without a wait');
    $replica->remove;
};

subtest 'a table without a poll column' => sub {
    my $replica = polled('rested', <<~'SQL');
        CREATE TABLE t (id INT PRIMARY KEY) SELECT 1 id;
        CREATE VIEW slow AS SELECT id FROM t WHERE SLEEP(0.5) < id;
        SQL
    $replica->add_table('slow')->wait;

    # A comparison this long is stored, and the table then rests for nine times as long.
    my $compared = $pg->value('SELECT now()::text');
    $pg->poll_until(q{SELECT now() > ?::timestamptz + '1 s'}, $compared);
    my $lags = $pg->value(<<~'SQL');
        SELECT now() - s.lag < p.compared_at FROM mysql_cdc.status s, mysql_cdc.poll_progress p
        WHERE s.source = 'rested'
        SQL
    is($lags, 1, 'lags from the start of its last comparison');
    ok($replica->wait->poll_source("now() - lag > '$compared'"), 'until the next one');
    $replica->remove;
};

subtest 'a foreign node that is down' => sub {
    my $node = PostgresServer->new(extension => 'none');
    $node->sql('CREATE TABLE far (id int PRIMARY KEY)');
    $pg->sql(<<~"SQL");
        CREATE EXTENSION postgres_fdw;
        CREATE SERVER node FOREIGN DATA WRAPPER postgres_fdw
          OPTIONS (host '127.0.0.1', port '@{[ $node->port ]}', dbname 'postgres');
        CREATE USER MAPPING FOR postgres SERVER node;
        CREATE TABLE far (id int) PARTITION BY RANGE (id);
        CREATE FOREIGN TABLE far_all PARTITION OF far DEFAULT SERVER node OPTIONS (table_name 'far');
        SQL
    my $replica = polled('spread', "$OTHERS CREATE TABLE far (id INT PRIMARY KEY)");
    add_others($replica->add_table('far', target => 'public.far'))->wait;
    $node->stop;
    $replica->mysql->sql('INSERT INTO far VALUES (1)');
    ok($replica->poll_table('far', q{last_error ~ 'could not connect'}), 'shows on its table');
    others_follow($replica, 1, 'and holds no other up');
    is($replica->source('state'), 'streaming', 'the source has not failed');
    $node->start;
    is_replicated($replica, 'the table catches up by itself');
    $replica->remove;
};

sub questions () { return $mysql->sql(q{SHOW GLOBAL STATUS LIKE 'Questions'})->[0][1] }

subtest 'idle tables' => sub {
    my @names = map { ("dated$_", "plain$_") } 1 .. 15;
    my $replica = polled('idle', join('', map { "CREATE TABLE $_ (id INT PRIMARY KEY) SELECT 1 id;" } @names), '1 s');
    $replica->call('add_tables', ['dated%'], poll_column => 'id')->call('add_tables', ['plain%'])->wait;
    my ($start, $before) = (time, questions());
    poll_until('the end of the watch', sub { time >= $start + 7 });
    cmp_ok((questions() - $before) / (time - $start) / @names, '<', 1, 'cost under a query a second each');

    $replica->mysql->script('INSERT INTO dated3 VALUES (2); DELETE FROM plain4; ALTER TABLE dated5 ADD n INT');
    ok($replica->poll_table('dated3', 'inserts = 1'), 'a new row is still found');
    ok($replica->poll_table('plain4', 'deletes = 1'), 'so is a delete');
    ok($replica->poll_table('dated5', 'copies = 2'), 'and a new column');
    $replica->remove;
};
done_testing();
