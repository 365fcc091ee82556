# A target stays with its name while MySQL's tables come and go, and dropped ones do not pile up.
use v5.36;
use Faults qw(install_gates close_gates open_gates await_held count_events);
use Harness qw(servers is_replicated);
use List::Util qw(first);
use Test::More;

my ($mysql, $pg) = servers();
$pg->sql('CREATE ROLE reader');
install_gates($pg);

my $TABLE = 'CREATE TABLE t (id INT PRIMARY KEY, v INT)';

sub replica ($name, %options) {
    my $replica = Replica->new($mysql, $pg, $name);
    $replica->mysql->script("$TABLE; INSERT INTO t VALUES (1, 1)");
    return $replica->add(%options)->wait;
}

sub with_view ($name, %options) {
    my $replica = replica($name, %options);
    $pg->sql("CREATE VIEW $name.v AS SELECT id, v FROM $name.t; GRANT SELECT ON $name.t TO reader");
    return $replica;
}

sub run ($replica, @statements) {
    $replica->mysql->script(join ';', @statements);
    return $replica->wait;
}

sub tables_in ($schema) {
    return join ' ', $pg->column(<<~'SQL', $schema);
        SELECT relname FROM pg_class WHERE relnamespace = ?::regnamespace AND relkind = 'r' ORDER BY 1
        SQL
}

sub shows ($replica, $rows, $name) {
    local $Test::Builder::Level = $Test::Builder::Level + 1;    ## no critic (ProhibitPackageVars)
    my $schema = $replica->name;
    is_replicated($replica, $name);
    return is(
        join(' ',
            $pg->contents("$schema.v"),
            $pg->value(q{SELECT has_table_privilege('reader', ?, 'SELECT')}, "$schema.t")),
        "$rows 1",
        '... with its view and its grant');
}

sub history ($table) {
    return join ' ', $pg->column("SELECT concat_ws(':', _cdc_operation, id, v) FROM $table ORDER BY _cdc_order");
}

# On a busy machine even a little work can outlast the stream's allowance, and is then left to a mend.
# So $attempt is repeated until it returns true.
sub at_some_try ($attempt) {
    return first { $attempt->($_) } 1 .. 5;
}

subtest 'DROP and CREATE' => sub {
    my $replica = with_view('anew');
    $pg->sql('ALTER DEFAULT PRIVILEGES IN SCHEMA anew GRANT SELECT ON TABLES TO reader');
    my @reload = ('DROP TABLE t', $TABLE, 'INSERT INTO t VALUES (2, 2)');
    run($replica, @reload);
    shows($replica, '(2,2)', 'a reloaded dump');
    is($pg->contents('anew.t_dropped'), '(1,1)', 'the old rows are kept');
    my $takes_no_mend = sub ($) {
        my $mends = count_events($replica, 'recopy');
        return count_events(run($replica, @reload), 'recopy') == $mends;
    };
    ok(at_some_try($takes_no_mend), 'and the new ones take no mend');
    ok(!$pg->value(q{SELECT has_table_privilege('reader', 'anew.t_dropped', 'SELECT')}), 'the copy is private');

    close_gates($pg, 'anew ddl');
    $replica->mysql->script(<<~'SQL');
        DROP TABLE t;
        CREATE TABLE t (code CHAR(1) PRIMARY KEY, v VARCHAR(5) NOT NULL, id BIGINT, KEY (v));
        INSERT INTO t VALUES ('a', 'three', 3);
        SQL
    await_held($replica, 'alter');
    $pg->crash;
    $pg->start;
    open_gates($pg);
    shows($replica, '(3,three)', 'another definition that is slow to take, and a crash');
    run($replica, 'DROP TABLE t', 'CREATE TABLE t (id INT PRIMARY KEY, v INT NOT NULL, w INT AS (v + 1))',
        'INSERT INTO t (id, v) VALUES (2, 2)');
    shows($replica, '(2,2)', 'one that is quick');
    is(tables_in('anew') . $pg->contents('anew.t_dropped'), 't t_dropped(3,three,a)', 'one is kept');

    run($replica, 'DROP DATABASE anew', 'CREATE DATABASE anew', 'USE anew',
        'CREATE TABLE t (PRIMARY KEY (id)) SELECT 4 AS id, 4 AS v');
    shows($replica, '(4,4)', 'a definition that only MySQL knows');

    $pg->sql('ALTER TABLE anew.t_dropped RENAME TO precious');
    run($replica, 'DROP TABLE t');
    is(tables_in('anew'), 'precious t', 'a table that the user has renamed stays');
    $replica->mysql->sql('CREATE TABLE t (id INT PRIMARY KEY)');
    $pg->poll_until(q{SELECT 1 FROM mysql_cdc.tables WHERE last_error ~ 'view anew.v' AND state = 'error'});
    is($pg->contents('anew.t_dropped'), '(4,4)', 'a view that needs a missing column stops it');
    $pg->sql('DROP VIEW anew.v');
    is_replicated($replica->resume, 'until the view is gone');
    $replica->remove;
};

subtest 'a target that is locked when the name comes back' => sub {
    my $replica = with_view('locked');
    run($replica, 'DROP TABLE t');
    my $holder = $pg->session;
    $holder->do('BEGIN; LOCK locked.t');
    $replica->mysql->script("$TABLE; INSERT INTO t VALUES (2, 2)");
    $pg->poll_until(q{SELECT 1 FROM mysql_cdc.tables WHERE source = 'locked' AND state = 'pending'});
    $pg->crash;
    $pg->start;
    shows($replica, '(2,2)', 'is mended later');
    is($pg->contents('locked.t_dropped'), '(1,1)', 'and its old rows are kept');
    $replica->remove;
};

subtest 'a name that comes back where the log is lost' => sub {
    my $replica = with_view('lost');
    run($replica, 'DROP TABLE t')->pause->poll_source('pid IS NULL');
    $replica->mysql->script("$TABLE; INSERT INTO t VALUES (2, 2); FLUSH BINARY LOGS");
    $mysql->purge_binlogs;
    shows($replica->resume, '(2,2)', 'is mended');
    $replica->remove;
};

subtest 'separate renames' => sub {
    my $replica = with_view('swap');
    my @fill = ('CREATE TABLE t_new LIKE t', 'INSERT INTO t_new SELECT id, v + 1 FROM t');
    run($replica, @fill, 'RENAME TABLE t TO t_old');
    $pg->crash;
    $pg->start;
    run($replica, 'RENAME TABLE t_new TO t', 'INSERT INTO t VALUES (2, 0)');
    shows($replica, '(1,2) (2,0)', 'a swap, and a crash in the middle');
    is(tables_in('swap'), 't t_old', 'each table has the target of its name');

    $pg->sql('CREATE VIEW swap.earlier AS TABLE swap.t_old');
    run($replica, 'DROP TABLE t_old', @fill, 'ALTER TABLE t RENAME t_old', 'RENAME TABLE t_new TO t');
    shows($replica, '(1,3) (2,1)', 'again, by way of a name that has a view too');
    is($pg->contents('swap.earlier'), '(1,2) (2,0)', 'which stays with that name');

    run($replica, @fill, 'RENAME TABLE t TO gone', 'DROP TABLE gone', 'RENAME TABLE t_new TO t');
    shows($replica, '(1,4) (2,2)', 'with a drop in between');
    run($replica, 'RENAME TABLE t TO archive', 'CREATE TABLE t LIKE archive', 'INSERT INTO t VALUES (5, 5)');
    shows($replica, '(5,5)', 'a rotation');
    run($replica, 'RENAME TABLE t TO away', 'RENAME TABLE away TO t');
    shows($replica, '(5,5)', 'a rename that is taken back');

    run($replica, 'RENAME TABLE t TO renamed', 'SET timestamp = UNIX_TIMESTAMP() + 90000', $TABLE,
        'INSERT INTO renamed VALUES (6, 6)');
    is($pg->contents('swap.v'), '(5,5) (6,6)', 'after a day, a rename is for good');
    $replica->remove;
};

subtest 'a table that is built upon under its new name' => sub {
    my $replica = replica('arrived', feed => 1);
    run($replica, 'RENAME TABLE t TO live');
    $pg->sql('CREATE VIEW arrived.v AS TABLE arrived.live');
    run($replica, $TABLE);
    is($pg->contents('arrived.v'), '(1,1)', 'keeps its target');
    $replica->remove;
};

subtest 'a target of the user\'s, and one that hides a column' => sub {
    my $replica = Replica->new($mysql, $pg, 'own');
    my @anew = ($TABLE, 'CREATE TABLE person LIKE t', 'INSERT INTO t VALUES (2, 2)', 'INSERT INTO person VALUES (2, 2)');
    $replica->mysql->script("$TABLE; CREATE TABLE person LIKE t; INSERT INTO t VALUES (1, 1)");
    $pg->sql(q{CREATE TABLE mine (id int PRIMARY KEY, v int, note text DEFAULT 'new')});
    $replica->add_source->add_table('t', target => 'mine')->add_table('person', exclude_columns => '{v}')->wait;
    $pg->sql(q{UPDATE mine SET note = 'old'; CREATE VIEW own.people AS TABLE own.person});
    run($replica, 'DROP TABLE t, person', @anew);
    is($pg->contents('mine') . $pg->contents('mine_dropped'), '(2,2,new)(1,1,old)', 'goes on');
    is($pg->contents('own.person') . $pg->contents('own.people'), '(2)(2)', 'and goes on hiding');

    $replica->mysql->script('DROP TABLE person; CREATE TABLE person (id INT PRIMARY KEY, w INT)');
    $pg->poll_until(q{SELECT 1 FROM mysql_cdc.tables WHERE source_table = 'person' AND state = 'error'});
    like($pg->error('SELECT w FROM own.person'), qr/not exist/, 'also if the column may have a new name');
    $replica->remove;
};

subtest 'a history' => sub {
    my $replica;
    at_some_try(
        sub ($try) {
            $replica->remove if $replica;
            $replica = replica("past$try", mode => 'history', feed => 1);
            run($replica, 'DROP TABLE t', $TABLE, 'INSERT INTO t VALUES (1, 2)');
            return count_events($replica, 'recopy') == 0;
        });
    my $name = $replica->name;
    run($replica, 'CREATE TABLE t_new LIKE t', 'INSERT INTO t_new VALUES (1, 3)', 'RENAME TABLE t TO t_old',
        'RENAME TABLE t_new TO t');
    run($replica, 'UPDATE t SET v = 4');
    is(history("$name.t"), 'snapshot:1:1 truncate:1:1 insert:1:2 gap:1:3 update:1:4', 'goes on in one table');
    is( join(' ', $pg->column(<<~'SQL', $name)), 'snapshot truncate insert snapshot update', 'as do events');
        SELECT operation FROM mysql_cdc.changes
        WHERE source = ? AND source_table = 't' AND operation <> 'ddl' ORDER BY id
        SQL
    $replica->remove;
};

my %departures = (
    rotated => "RENAME TABLE t TO archive; $TABLE",
    replaced => 'CREATE TABLE fresh LIKE t; RENAME TABLE t TO archive; RENAME TABLE fresh TO t',
    scrapped => 'RENAME TABLE t TO _t_del');

for my $name (sort keys %departures) {
    subtest "a history that is behind when its table is $name" => sub {
        my $replica = replica($name, mode => 'history');
        close_gates($pg, "$name ddl");
        $replica->mysql->sql('ALTER TABLE t ADD n INT');
        await_held($replica, 'alter');
        $replica->pause->mysql->script("UPDATE t SET v = 2; DELETE FROM t; $departures{$name}");
        open_gates($pg);
        $replica->resume->wait;
        is(history("$name.t"), 'snapshot:1:1 update:1:2 delete:1:2', 'has every change');
        $replica->remove;
    };
}

subtest 'a history that has stopped when its table is rotated' => sub {
    my $replica = replica('stuck', mode => 'history');
    $pg->sql('ALTER TABLE stuck.t ADD CONSTRAINT refusal CHECK (v = 1)');
    $replica->mysql->sql('UPDATE t SET v = 2');
    $replica->poll_table('t', q{state = 'error'});
    $replica->mysql->script($departures{rotated});
    ok($pg->poll_until(q{SELECT 1 FROM mysql_cdc.events WHERE event = 'gap' AND message ~ 'went back'}), 'has a gap');
    $replica->remove;
};

subtest 'dropped tables' => sub {
    my $replica = replica('hoard');
    run($replica, 'DROP TABLE t', $TABLE, "INSERT INTO t VALUES ($_, 0)") for 2 .. 4;
    is(tables_in('hoard') . $pg->contents('hoard.t_dropped'), 't t_dropped(3,0)', 'the last is kept');
    my $holder = $pg->session;
    $holder->do('BEGIN; TABLE hoard.t_dropped');
    run($replica, 'DROP TABLE t');
    $pg->crash;
    $pg->start;
    $pg->poll_until(q{SELECT to_regclass('hoard.t_dropped') IS NULL});
    is(tables_in('hoard') . $pg->contents('hoard.t'), 't(4,0)', 'and only that, after a crash');
    is($replica->table('t', 'count(*)'), 1, 'in the catalog too');
    is( $pg->value(q{SELECT dropped_bytes FROM mysql_cdc.status WHERE source = 'hoard'}),
        $pg->value(q{SELECT pg_total_relation_size('hoard.t')}),
        'status has its size');
    $replica->remove;
};

subtest 'shadow tables' => sub {
    my $replica = Replica->new($mysql, $pg, 'ghost');
    $replica->mysql->script(<<~"SQL");
        $TABLE; INSERT INTO t VALUES (1, 1);
        CREATE TABLE secret LIKE t; CREATE TABLE _t_new LIKE t; INSERT INTO _t_new VALUES (1, 1);
        SQL
    $replica->add(mode => 'history', feed => 1, exclude => '{secret,_private}')->wait;
    run($replica, 'RENAME TABLE t TO _t_old, _t_new TO t', 'UPDATE t SET v = 2');
    run($replica, 'DROP TABLE _t_old');

    my @fill = (
        'CREATE TABLE _t_ghc LIKE t', 'INSERT INTO _t_ghc VALUES (0, 0)',
        'CREATE TABLE _t_gho LIKE t', 'INSERT INTO _t_gho SELECT * FROM t');
    run($replica, @fill, 'CREATE TABLE _secret_gho LIKE secret', 'CREATE TABLE __private_gho LIKE secret',
        'ALTER TABLE _t_gho MODIFY v BIGINT');
    $pg->crash;
    $pg->start;
    run($replica, 'RENAME TABLE t TO _t_20240101120000_del, _t_gho TO t', 'DROP TABLE _t_ghc', 'UPDATE t SET v = 3');
    run($replica, @fill, 'ALTER TABLE t RENAME _t_del', 'ALTER TABLE _t_gho RENAME t', 'UPDATE t SET v = 4');
    is(history('ghost.t'), 'snapshot:1:1 update:1:2 update:1:3 update:1:4', 'leave no mark on a history');
    is(tables_in('ghost'), 't', 'are not kept');
    my $subjects = q{SELECT DISTINCT source_table FROM mysql_cdc.changes WHERE source = 'ghost' ORDER BY 1};
    is(join(' ', $pg->column($subjects)), 't', 'and yield no events');

    run($replica, 'CREATE TABLE _t_new LIKE t', 'INSERT INTO _t_new VALUES (7, 7)', 'RENAME TABLE _t_new TO u',
        'CREATE TABLE _own_new LIKE t', 'INSERT INTO _own_new VALUES (8, 8)');
    is(history('ghost.u'), 'snapshot:7:7', 'unless they get a name of their own');
    is(history('ghost._own_new'), 'insert:8:8', 'or are the shadow of no table');
    $replica->remove;
};

done_testing();
