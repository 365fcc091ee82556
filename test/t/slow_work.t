# Slow work on one target, and waits for its locks, hold up none of the source's other tables.
use v5.36;
use Faults qw(series shop install_gates close_gates open_gates await_held workers seconds_for);
use Harness qw(servers is_replicated);
use Test::More;

my ($mysql, $pg) = servers();
my $replica = shop($mysql, $pg, 'shop');
$replica->mysql->script(<<~"SQL");
    CREATE TABLE big (id INT PRIMARY KEY, n INT, pad TEXT);
    INSERT INTO big SELECT i, i, repeat('x', 1500) FROM @{[ series(1000) ]};
    CREATE TABLE child (id INT PRIMARY KEY, item INT,
      FOREIGN KEY (item) REFERENCES item (id) ON DELETE CASCADE);
    INSERT INTO child SELECT id, id FROM item;
    CREATE TABLE parted (id INT PRIMARY KEY) PARTITION BY RANGE (id)
      (PARTITION low VALUES LESS THAN (5), PARTITION high VALUES LESS THAN MAXVALUE);
    INSERT INTO parted SELECT i FROM @{[ series(9) ]}
    SQL
$replica->wait;
install_gates($pg);
$pg->sql(<<~'SQL');
    ALTER TABLE shop.big ADD CHECK (id <> 1 OR public.pass_gate('rows'));
    CREATE FUNCTION gate_delete() RETURNS trigger LANGUAGE plpgsql
      AS $$ BEGIN PERFORM public.pass_gate('rows'); RETURN NULL; END $$;
    CREATE TRIGGER gate AFTER DELETE ON shop.parted EXECUTE FUNCTION gate_delete();
    ALTER TABLE shop.parted ENABLE REPLICA TRIGGER gate
    SQL

sub others_go_on () {
    state $beat = 100;
    $replica->mysql->sql('INSERT INTO journal VALUES (?)', ++$beat);
    return $pg->poll_until("SELECT count(*) FROM shop.journal WHERE n = $beat");
}

# Starts work that stops at a gate, and returns the alter worker that stands there.
sub hold ($gate, $start) {
    close_gates($pg, $gate);
    ref $start ? $start->() : $replica->mysql->script($start);
    my $worker = await_held($replica, 'alter');
    ok(others_go_on(), 'the other tables go on');
    return $worker;
}

sub ends_well ($table, $mends = 0) {
    my $copies = $replica->table($table, 'copies');
    open_gates($pg);
    is_replicated($replica, 'the table follows', extra_columns => 1);
    is($replica->table($table, 'copies') - $copies, $mends, "with $mends mends");
    return;
}

subtest 'a rebuild, through calls, a restart of the stream and further DDL' => sub {
    my $worker = hold('rows', <<~'SQL');
        UPDATE big SET n = -1 WHERE id = 2;
        ALTER TABLE big MODIFY n BIGINT;
        UPDATE big SET n = n * 10000000000 WHERE id > 990;
        ALTER TABLE big ADD later INT DEFAULT 5
        SQL
    is($replica->table('big', 'state'), 'catching_up', 'the table shows that it is behind');
    $replica->resume;
    $pg->signal(workers($pg, 'stream'), 'TERM');
    others_go_on();
    is(await_held($replica, 'alter'), $worker, 'the work is kept');
    ends_well('big');
};

subtest 'an index' => sub {
    hold('shop ddl', 'CREATE INDEX by_n ON big (n); DELETE FROM big WHERE id = 3');
    ends_well('big');
    ok($pg->value(q{SELECT to_regclass('shop.big_by_n_idx')}), 'it is there when wait returns');
};

subtest 'a parent, whose cascades its child waits for' => sub {
    hold('shop ddl', 'ALTER TABLE item CHANGE id number INT NOT NULL AUTO_INCREMENT; DELETE FROM item WHERE number < 9');
    ends_well('child');
};

subtest 'the rows of a partition, and of a whole table' => sub {
    hold('rows', 'ALTER TABLE parted TRUNCATE PARTITION low; INSERT INTO parted VALUES (2)');
    ends_well('parted');
    hold('rows', 'TRUNCATE parted; INSERT INTO parted VALUES (7)');
    ends_well('parted');
};

subtest 'the swap of an online schema change' => sub {
    hold('rows', <<~'SQL');
        CREATE TABLE _big_gho LIKE big;
        ALTER TABLE _big_gho ADD twice INT NOT NULL;
        INSERT INTO _big_gho SELECT *, 2 * id FROM big;
        RENAME TABLE big TO _big_del, _big_gho TO big;
        DROP TABLE _big_del;
        UPDATE big SET twice = 0 WHERE id = 5
        SQL
    ends_well('big');
    ok($pg->poll_until(q{SELECT to_regclass('shop._big_gho') IS NULL}), 'the shadow target goes');
};

subtest 'a rename in the meantime' => sub {
    hold('rows', 'ALTER TABLE big MODIFY later BIGINT; DELETE FROM big WHERE id = 6');
    $replica->mysql->script('RENAME TABLE big TO huge; DELETE FROM huge WHERE id = 7');
    ok(others_go_on(), 'does not wait for the work');
    ends_well('huge');
};

subtest 'the end of a mend' => sub {
    my $copier = $pg->session;
    $copier->do('BEGIN; LOCK mysql_cdc.suspect_rows IN SHARE MODE');
    $replica->mysql->sql('ALTER TABLE child ADD g INT AS (id + 1) STORED');
    $replica->poll_table('child', q{state = 'copying'});
    hold('shop ddl', sub { $copier->do('COMMIT') });
    ends_well('child', 1);
};

subtest 'new options, and a pause' => sub {
    my $worker =
      hold('shop ddl', sub { $replica->call('alter_table', ['huge'], rename => '{"pad": "filler"}') });
    $replica->pause;
    ok($pg->poll_until("SELECT count(*) = 0 FROM pg_stat_activity WHERE pid = $worker"),
        'pausing ends the work');
    $replica->resume;
    ends_well('huge', 1);
};

subtest 'a stop at a given place' => sub {
    hold('shop ddl', 'ALTER TABLE child DROP g; DELETE FROM child WHERE id = 50');
    $replica->call('pause', [], at => $pg->value('SELECT now()::text'));
    open_gates($pg);
    $replica->poll_source(q{state = 'paused'});
    is($pg->value('SELECT count(*) FROM shop.child WHERE id = 50'), 0, 'the table gets there first');
    $replica->resume->wait;
};

subtest 'work that fails' => sub {
    $pg->sql('CREATE VIEW needs_later AS SELECT later FROM shop.huge');
    my $reader = $pg->session;
    $reader->do('BEGIN; SELECT FROM shop.huge');
    $replica->mysql->sql('ALTER TABLE huge DROP INDEX by_n, DROP later');
    $replica->poll_table('huge', q{last_error ~ 'lock timeout'});
    $reader->do('COMMIT');
    $replica->poll_table('huge', q{state = 'error' AND last_error ~ 'later'});
    ok(others_go_on(), 'stops its table alone');
    $pg->sql('DROP VIEW needs_later');
    $replica->resume;
    ends_well('huge');
};

subtest 'a history whose table is dropped in the meantime' => sub {
    $replica->mysql->sql('CREATE TABLE brief (id INT PRIMARY KEY)');
    $replica->wait->call('alter_table', ['brief'], mode => 'history')->wait;
    hold('shop ddl', 'ALTER TABLE brief ADD n INT');
    $replica->pause->mysql->script(
        'INSERT INTO brief VALUES (1, 1); DELETE FROM brief; INSERT INTO journal VALUES (-1); DROP TABLE brief'
    );
    $replica->resume;
    $pg->poll_until('SELECT count(*) FROM shop.journal WHERE n = -1');
    open_gates($pg);
    $replica->wait;
    is($pg->value('SELECT count(*) FROM shop.brief WHERE id = 1'), 2, 'has every change');
    is($replica->table('brief', 'state'), 'dropped', 'and is then dropped');
};

my %partings = (
    dropped => 'DROP TABLE dropped',
    replaced => 'RENAME TABLE replaced TO _replaced_old, spare TO replaced; DROP TABLE _replaced_old');

for my $parent (sort keys %partings) {
    subtest "a parent that is $parent before it has caught up" => sub {
        $replica->mysql->script(<<~"SQL");
            CREATE TABLE IF NOT EXISTS spare (id INT PRIMARY KEY);
            CREATE TABLE $parent (id INT PRIMARY KEY);
            CREATE TABLE of_$parent (id INT PRIMARY KEY,
              CONSTRAINT to_$parent FOREIGN KEY (id) REFERENCES $parent (id) ON DELETE CASCADE);
            INSERT INTO $parent VALUES (1), (2);
            INSERT INTO of_$parent VALUES (1), (2)
            SQL
        $replica->wait;
        hold('shop ddl', "ALTER TABLE $parent ADD n INT; DELETE FROM $parent WHERE id = 1");

        # The stream worker's own DDL would stop at the gate too.
        $replica->pause->mysql->script(
            "ALTER TABLE of_$parent DROP FOREIGN KEY to_$parent; $partings{$parent}");
        open_gates($pg);
        $replica->resume->wait;
        is($pg->contents("shop.of_$parent"), '(2)', 'leaves no row that its cascade deleted');
    };
}

subtest 'a polled source' => sub {
    my $polled = Replica->new($mysql, $pg, 'polled');
    $polled->mysql->script(
        'CREATE TABLE a (id INT PRIMARY KEY); CREATE TABLE b LIKE a; INSERT INTO a VALUES (1)');
    $polled->add_source(method => 'poll')->add_tables->wait;
    close_gates($pg, 'polled ddl');
    $polled->mysql->sql('ALTER TABLE a ADD n INT DEFAULT 2');
    await_held($polled, 'alter');
    $polled->mysql->sql('INSERT INTO b VALUES (1)');
    ok($pg->poll_until('SELECT count(*) FROM polled.b'), 'the other tables go on');
    open_gates($pg);
    is_replicated($polled, 'the table follows');
    $polled->remove;
};

# Has each of thirty tables meet a lock, and returns when all of them have backed off.
my @many = map { "t$_" } 1 .. 30;

sub block_many ($mode, $statement) {
    my $holder = $pg->session;
    $holder->do('BEGIN; LOCK ' . join(', ', map { "shop.$_" } @many) . " IN $mode MODE");
    my $seconds = seconds_for(
        sub {
            $replica->pause;
            $replica->mysql->script(join ';', map { $statement =~ s/%/$_/gr } @many);
            $replica->resume;
            others_go_on();
        });
    cmp_ok($seconds, '<', @many * 0.2, 'the others do not wait for each of them');
    ok($pg->poll_until(<<~'SQL'), 'each says why it waits');
        SELECT count(*) = 30 FROM mysql_cdc.table_progress WHERE last_error ~ 'lock timeout'
        SQL
    return $holder;
}

$replica->mysql->script(join ';', map { "CREATE TABLE $_ (id INT PRIMARY KEY)" } @many);
$replica->wait;

subtest 'thirty ALTERs behind a dump' => sub {
    my $dump = block_many('ACCESS SHARE', 'ALTER TABLE % ADD z INT');
    ok($pg->poll_until('SELECT max(setbacks) > 1 FROM mysql_cdc.table_progress'), 'and backs off');
    $dump->do('COMMIT');
    ends_well('t30');
};

subtest 'changes to thirty targets that are locked against writers' => sub {
    my $indexer = block_many('SHARE', 'INSERT INTO % (id) VALUES (1)');
    $pg->sql(<<~'SQL');
        UPDATE mysql_cdc.table_progress SET not_before = now() + '1 hour' WHERE setbacks > 0
        SQL
    $replica->mysql->sql('ALTER TABLE journal COMMENT "has the stream look at its tables"');
    others_go_on() for 1 .. 2;
    $indexer->do('COMMIT');
    ends_well('t30');
};

subtest 'thirty renames behind a dump' => sub {
    my $dump = block_many('ACCESS SHARE', 'RENAME TABLE % TO new_%');
    $dump->do('COMMIT');
    ok($pg->poll_until(q{SELECT to_regclass('shop.new_t30')}), 'the targets follow');
};

done_testing();
