# Things that happen in the middle of a mend, and must not leave a row wrong when it ends.
use v5.36;
use Faults qw(series install_gates gate_row close_gates open_gates await_held);
use Harness qw(servers is_replicated);
use Test::More;

my ($mysql, $pg) = servers();

# At this rate, reading a table of $ROWS takes over ten seconds.
my $SLOW = '50kB';
my $ROWS = 6000;

sub set_rate ($rate) {
    $pg->sql("ALTER SYSTEM SET mysql_cdc.max_copy_rate = '$rate'");
    $pg->sql('SELECT pg_reload_conf()');
    return;
}

sub replica ($name, $script = '') {
    my $replica = Replica->new($mysql, $pg, $name);
    $replica->mysql->script(<<~"SQL" . $script);
        CREATE TABLE t (id INT PRIMARY KEY, a INT, b INT, note VARCHAR(100));
        INSERT INTO t SELECT i, 1, 1, REPEAT('x', 100) FROM @{[ series($ROWS) ]};
        SQL
    return $replica;
}

subtest 'a row is read again although the log wrote it whole just before' => sub {
    my $replica = replica('touched');
    $replica->add(exclude_columns => '{a}', transforms => '{"total": "a + b"}')->wait;
    set_rate($SLOW);
    $replica->call('resync')->poll_table('t', q{state = 'copying' AND rows_copied > 0});

    # MySQL without GTIDs gives this read a mark that later ones use too.
    $replica->mysql->script('SET binlog_row_image = MINIMAL; UPDATE t SET b = 10 WHERE id = 1');
    $pg->poll_until('SELECT total = 11 FROM touched.t WHERE id = 1');
    $replica->mysql->script(<<~'SQL');
        SET binlog_row_image = FULL;
        UPDATE t SET b = 20 WHERE id = 2;
        SET binlog_row_image = MINIMAL;
        UPDATE t SET b = 30 WHERE id = 2;
        SQL
    ok($pg->poll_until('SELECT total = 31 FROM touched.t WHERE id = 2'), 'it gets its last value');
    set_rate(0);
    $replica->remove;
};

subtest 'a new feed gets every row although the options change again' => sub {
    my $replica = replica('feed');
    $replica->add->wait;
    set_rate($SLOW);
    $replica->call('alter_table', ['t'], feed => 'true');
    $pg->poll_until(q{SELECT count(*) > 0 FROM mysql_cdc.changes WHERE operation = 'snapshot'});
    $replica->call('alter_table', ['t'], row_filter => 'id > 0');
    set_rate(0);
    $replica->wait;
    is($pg->value(<<~'SQL'), $ROWS, 'after its last truncate');
        SELECT count(*) FROM mysql_cdc.changes
        WHERE id > (SELECT max(id) FROM mysql_cdc.changes WHERE operation = 'truncate')
        SQL
    $replica->remove;
};

subtest 'a feed that comes back to an empty table without a key starts with a truncate' => sub {
    my $replica = Replica->new($mysql, $pg, 'bag');
    $replica->mysql->script('CREATE TABLE t (id INT); INSERT INTO t VALUES (1)');
    $replica->add(feed => 'true')->wait->call('alter_table', ['t'], feed => 'false')->wait;
    $replica->mysql->sql('DELETE FROM t');
    $replica->wait->call('alter_table', ['t'], feed => 'true')->wait;
    is($pg->value(<<~'SQL'), 'snapshot truncate', 'so that consumers lose the old row');
        SELECT string_agg(operation, ' ' ORDER BY id) FROM mysql_cdc.changes WHERE source = 'bag'
        SQL
    $replica->remove;
};

subtest 'a comparison that is ahead of the stream does not hide a missed cascade' => sub {
    my $replica = replica('ahead', <<~"SQL");
        CREATE TABLE top (id INT PRIMARY KEY);
        CREATE TABLE slow (id INT PRIMARY KEY);
        INSERT INTO top VALUES (1), (2);
        UPDATE t SET a = 2 WHERE id = $ROWS;
        ALTER TABLE t ADD FOREIGN KEY (a) REFERENCES top (id) ON DELETE CASCADE;
        CREATE TABLE child (id INT PRIMARY KEY, FOREIGN KEY (id) REFERENCES t (id) ON DELETE CASCADE);
        INSERT INTO child VALUES (1), ($ROWS);
        SQL
    $replica->add->wait;
    $pg->sql($_) for "DELETE FROM ahead.t WHERE id = $ROWS", <<~'SQL',
        CREATE FUNCTION ahead.dawdle() RETURNS trigger LANGUAGE plpgsql
          AS 'BEGIN PERFORM pg_sleep(0.3); RETURN NULL; END'
        SQL
      'CREATE TRIGGER dawdle AFTER INSERT ON ahead.slow FOR EACH ROW EXECUTE FUNCTION ahead.dawdle()',
      'ALTER TABLE ahead.slow ENABLE REPLICA TRIGGER dawdle';
    set_rate($SLOW);
    $replica->call('resync', ['t'])->poll_table('t', q{state = 'copying' AND rows_copied > 0});

    # Each ALTER ends a batch.  Both sides lack the row of t while the stream works through them.
    $replica->mysql->script("INSERT INTO slow VALUES ($_); ALTER TABLE slow COMMENT '$_'") for 1 .. 12;
    $replica->mysql->sql('DELETE FROM top WHERE id = 2');
    set_rate(0);
    is_replicated($replica, 'the child of the row that the target lacked is gone');
    $replica->remove;
};

install_gates($pg);
$pg->sql(q{ALTER TABLE mysql_cdc.table_ranges ADD CHECK (step <> 'read' OR public.pass_gate('reads'))});

for my $task (qw(load mend)) {
    subtest "a $task reads the table that has taken the name, before the stream sees the rename" => sub {
        my $name = "rotated_$task";
        my $replica = Replica->new($mysql, $pg, $name);
        $replica->mysql->script(
            'CREATE TABLE slow (id INT PRIMARY KEY); CREATE TABLE t LIKE slow; INSERT INTO t VALUES (1), (2)');
        $replica->add_source->add_table('slow')->wait;
        if ($task eq 'mend') {
            $replica->add_table('t')->wait;
            $pg->sql("DELETE FROM $name.t");
        }
        $pg->sql(gate_row("$name.slow", 1));
        close_gates($pg, $name, 'reads');
        $replica->call($task eq 'mend' ? 'resync' : 'add_table', ['t']);
        await_held($replica, 'copy');
        $replica->mysql->sql('INSERT INTO slow VALUES (1)');
        await_held($replica, 'stream');

        $replica->mysql->script('RENAME TABLE t TO archive; CREATE TABLE t LIKE archive');
        $pg->sql(q{DELETE FROM closed_gate WHERE name = 'reads'});
        $pg->poll_until(q{SELECT count(*) = 0 FROM mysql_cdc.table_ranges WHERE step IN ('begin', 'read')});
        open_gates($pg);
        is_replicated($replica, 'the renamed table gets its own rows');
        $replica->remove;
    };
}

done_testing();
