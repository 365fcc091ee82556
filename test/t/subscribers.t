# A real subscriber follows published targets, and never hears of the extension's own tables.
use v5.36;
use Faults qw(series);
use Harness qw(servers is_replicated poll_until);
use Test::More;

my ($mysql, $pg) = servers(pg => { settings => { wal_level => 'logical' } });
my $subscriber = PostgresServer->new(settings => { wal_retrieve_retry_interval => '100ms' });
$pg->sql('CREATE PUBLICATION everything FOR ALL TABLES');

my $replica = Replica->new($mysql, $pg, 'shop');
$replica->mysql->script(<<~"SQL");
    CREATE TABLE account (id INT PRIMARY KEY, seat INT UNIQUE, n INT);
    INSERT INTO account SELECT i, i, 0 FROM @{[ series(100) ]};
    CREATE TABLE badge (seat INT UNIQUE, n INT);
    INSERT INTO badge SELECT i, 0 FROM @{[ series(100) ]};
    CREATE TABLE cache (name VARCHAR(700) CHARSET utf8mb4 PRIMARY KEY, n INT);
    INSERT INTO cache VALUES ('a', 1), ('b', 2);
    CREATE TABLE parent (id INT PRIMARY KEY); INSERT INTO parent VALUES (1), (2);
    CREATE TABLE child (id INT PRIMARY KEY, parent INT,
                        FOREIGN KEY (parent) REFERENCES parent (id) ON DELETE CASCADE);
    INSERT INTO child VALUES (1, 1), (2, 2);
    SQL
my @modes = qw(mirror soft_delete history none);
$replica->mysql->script("CREATE TABLE $_ (n INT); INSERT INTO $_ VALUES (1), (2)")
  for map { "tally_$_" } @modes, 'shard';
$replica->mysql->sql('ALTER TABLE tally_soft_delete ADD PRIMARY KEY (n)');
$replica->add_source;
$replica->add_table($_) for qw(account badge cache parent);
$replica->add_table('child', row_filter => 'id > 0', feed => 1);
$replica->add_table("tally_$_", mode => $_) for @modes;
$replica->add_table('tally_shard', source_column => 'shard')->wait;

my @targets = sort values $replica->targets->%*;
$pg->tool(qw(pg_dump --schema-only --file=schema.sql), map { "--table=$_" } @targets);
$subscriber->sql('CREATE SCHEMA shop');
$subscriber->tool(qw(psql -X -q -v ON_ERROR_STOP=1 -f), $pg->home . '/schema.sql');
$subscriber->sql("CREATE UNIQUE INDEX ON shop.$_ (seat)") for qw(account badge);
$subscriber->sql('CREATE SUBSCRIPTION s CONNECTION ? PUBLICATION everything WITH (disable_on_error)',
    $pg->conninfo);

sub all_rows ($server) {
    return join "\n", map { "$_: " . $server->contents($_) } @targets;
}

sub subscriber_follows ($name) {
    local $Test::Builder::Level = $Test::Builder::Level + 1;    ## no critic (ProhibitPackageVars)
    my $expected = all_rows($replica->wait->pg);
    $pg->sql('CHECKPOINT');                                     # sends asynchronous commits
    poll_until(
        'the subscriber',
        sub {
            all_rows($subscriber) eq $expected
              || !$subscriber->value('SELECT subenabled FROM pg_subscription');
        });
    return is(all_rows($subscriber), $expected, $name) || diag($subscriber->log_tail(5));
}

sub identity ($table) {
    return $pg->value('SELECT relreplident FROM pg_class WHERE oid = ?::regclass', $table);
}

# One transaction, in which the rows with these two seats trade them.
sub trade ($table, $first, $second) {
    return <<~"SQL";
        UPDATE $table SET seat = -1 WHERE seat = $first; UPDATE $table SET n = n + 1 WHERE seat = 50;
        UPDATE $table SET seat = $first WHERE seat = $second;
        UPDATE $table SET seat = $second WHERE seat = -1;
        SQL
}

sub subscribed_tables () {
    return [ sort $subscriber->column('SELECT srrelid::regclass FROM pg_subscription_rel') ];
}

is_deeply(subscribed_tables(), \@targets, 'FOR ALL TABLES gives a subscriber only the targets');
$subscriber->poll_until(q{SELECT bool_and(srsubstate = 'r') FROM pg_subscription_rel});
subscriber_follows('and their rows');

$replica->mysql->script("UPDATE $_ SET n = 3 WHERE n = 1; DELETE FROM $_ WHERE n = 2")
  for 'cache', map { "tally_$_" } @modes, 'shard';
$replica->mysql->sql('DELETE FROM parent WHERE id = 1');
subscriber_follows('it follows tables with a long key or none, in every mode, and cascades');
is(identity('shop.account') . identity('shop.cache'), 'df', 'only those log whole rows');

for my $image (qw(FULL MINIMAL)) {
    $replica->mysql->script(
        join '', "SET binlog_row_image = $image; BEGIN;",
        (map { (trade($_, 1, 2), trade($_, 2, 99), trade($_, 99, 3)) } qw(account badge)),
        'UPDATE account SET seat = seat + 1000; UPDATE account SET seat = seat - 999;',
        'UPDATE account SET seat = seat - 1 ORDER BY seat; COMMIT');
    subscriber_follows("and unique values that trade places, with $image row images");
}

# Few rows and few values, so that one batch has each of them many times.
sub random_statement ($table, $key) {
    my ($row, $other, $seat) = map { 200 + int rand 12 } 1 .. 3;
    my @statements = (
        "INSERT IGNORE INTO $table (seat, $key) VALUES ($seat, $row)",
        "UPDATE IGNORE $table SET seat = $seat WHERE $key = $row LIMIT 1",
        "UPDATE IGNORE $table SET $key = $other WHERE $key = $row LIMIT 1",
        "DELETE FROM $table WHERE seat = $seat AND $key > $other");
    return $statements[ rand @statements ];
}

srand 1;
for my $image (qw(FULL MINIMAL)) {
    my @statements = map { (random_statement('account', 'id'), random_statement('badge', 'n')) } 1 .. 600;
    $replica->mysql->script(join ';', "SET binlog_row_image = $image", 'BEGIN', @statements, 'COMMIT');
    subscriber_follows("and random changes of them, with $image row images");
}
is_replicated($replica, 'which the targets have right', tables => [qw(account badge)]);
$replica->mysql->sql('DELETE FROM account WHERE id >= 200');
$replica->wait;

$pg->sql(q{ALTER TABLE shop.account ADD note text});
$subscriber->sql(q{ALTER TABLE shop.account ADD note text});
$pg->sql(q{UPDATE shop.account SET note = id});
for my $call (q{resync('shop', 'account')}, q{verify('shop', 'account', repair => true)}) {
    $replica->mysql->script('SET sql_log_bin = 0;' . trade('account', 5, 6));
    $pg->sql("SELECT mysql_cdc.$call");
    subscriber_follows("and values that have traded places before $call");
}
is($pg->value('SELECT count(note) FROM shop.account'), 100, 'which keep a column of the user\'s');

$_->sql('CREATE UNIQUE INDEX ON shop.cache (n)') for $pg, $subscriber;
$replica->mysql->sql(q{INSERT INTO cache VALUES ('c', 4)});
$replica->wait->mysql->sql('UPDATE cache SET n = 7 - n');
subscriber_follows('and values that trade places under an index that MySQL lacks');

$replica->call('resync', [$_]) for qw(badge child tally_none tally_history);
$replica->wait->mysql->sql('INSERT INTO child VALUES (3, 2)');
subscriber_follows('it does not hear of staging and link tables');

my $marked_tables = 'SELECT oid::regclass::text FROM pg_class WHERE relrewrite = oid';
my @marked = sort $pg->column($marked_tables);
for my $table ($pg->column("$marked_tables AND relkind = 'r'")) {
    $pg->sql("$_ $table") for 'VACUUM (FULL, ANALYZE)', 'REINDEX TABLE CONCURRENTLY';
}
is_deeply([ sort $pg->column($marked_tables) ], \@marked, 'maintenance keeps them hidden');
$replica->mysql->sql('INSERT INTO child VALUES (4, 2)');
subscriber_follows('and sends it nothing');
$subscriber->sql('ALTER SUBSCRIPTION s REFRESH PUBLICATION');
is_deeply(subscribed_tables(), \@targets, 'even when it asks again');
is($subscriber->value('SELECT count(*) FROM mysql_cdc.sources'), 0, 'and it has got no source');

$replica->mysql->script(<<~'SQL');
    SET sql_log_bin = 0; DELETE FROM account WHERE id = 7; SET sql_log_bin = 1;
    ALTER TABLE account MODIFY seat INT NOT NULL, DROP PRIMARY KEY, ADD PRIMARY KEY (seat),
      ADD extra CHAR(36) DEFAULT '';
    SQL
$subscriber->sql('ALTER SUBSCRIPTION s DISABLE');
$replica->call('resync', ['account']);
is_replicated(
    $replica, 'a published table is copied under a new key',
    tables => [qw(account badge cache)],
    extra_columns => 1);
is(identity('shop.account'), 'd', 'which is then its identity');
is($pg->value('SELECT sum(conflicts) FROM mysql_cdc.tables'), 0, 'none of this was a conflict');

subtest 'a table of the user\'s that has no identity' => sub {
    my $own = Replica->new($mysql, $pg->create_database('own'), 'own');
    $own->mysql->script('CREATE TABLE t (n INT); INSERT INTO t VALUES (1)');
    $own->pg->sql('CREATE TABLE t (n int)');
    $own->add_source->add_table('t', target => 'public.t')->wait;
    $own->pg->sql(q{CREATE PUBLICATION p FOR TABLE t WITH (publish = 'insert, delete')});
    $own->mysql->sql('DELETE FROM t');
    ok($own->poll_table('t', q{last_error ~ 'replica identity and publishes deletes'}),
        'stops at a delete');
    $own->pg->sql('ALTER TABLE t REPLICA IDENTITY FULL');
    is_replicated($own->resume, 'and goes on once it has one');
    $own->remove;
};

subtest 'a target with an inheritance child' => sub {
    my $kin = Replica->new($mysql, $pg->create_database('kin'), 'kin');
    $kin->mysql->script(<<~'SQL');
        CREATE TABLE t (id INT PRIMARY KEY, seat INT UNIQUE, n INT);
        INSERT INTO t (id, seat) VALUES (1, 1), (2, 2), (3, 3), (4, 4);
        SQL
    $kin->add->wait->pg->sql(<<~'SQL');
        CREATE UNIQUE INDEX ON kin.t (seat);
        CREATE TABLE old (PRIMARY KEY (id)) INHERITS (kin.t);
        WITH moved AS (DELETE FROM kin.t WHERE id > 2 RETURNING *) INSERT INTO old TABLE moved
        SQL
    for my $state (qw(unpublished published)) {
        $kin->pg->sql('CREATE PUBLICATION p FOR TABLE kin.t') if $state eq 'published';
        $kin->mysql->script('SET sql_log_bin = 0;' . trade('t', 1, 2) . trade('t', 3, 4));
        is_replicated($kin->call('resync', ['t']), "$state, it is mended after trades");
        is($kin->pg->value('SELECT count(*) FROM old'), 2, 'and the child keeps its rows');
    }
    $kin->remove;
};

subtest 'after pg_upgrade or a restore, which lose the marks' => sub {
    my $marked = 'SELECT count(*) FROM pg_class WHERE relrewrite <> 0';
    my $count = $pg->value($marked);
    my %occasions = ('a restart' => sub { $pg->restart }, 'resuming' => sub { $replica->resume });
    for my $occasion (sort keys %occasions) {
        $replica->pause->poll_source('pid IS NULL');
        $pg->sql('UPDATE pg_class SET relrewrite = 0 WHERE relrewrite <> 0');
        $occasions{$occasion}->();
        is($pg->poll_until($marked), $count, "$occasion hides the tables again");
    }
};

done_testing();
