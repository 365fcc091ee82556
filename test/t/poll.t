# A polled source converges with only SELECT, on a server with no log, whatever is killed.
use v5.36;
use Faults qw(gate_copies open_gates);
use Harness qw(servers is_replicated background finish poll_until);
use Process qw(alive);
use Test::More;

my ($mysql, $pg) = servers(
    mysql => { options => ['--skip-log-bin'], gtid => 0 },
    pg => { settings => { log_temp_files => '1MB' } });
$mysql->script('REVOKE ALL, GRANT OPTION FROM cdc@`%`; GRANT SELECT ON *.* TO cdc@`%`');

sub polled ($name, $script, $interval = '20 ms') {
    my $replica = Replica->new($mysql, $pg, $name);
    $replica->mysql->script($script);
    return $replica->add_source(method => 'poll', poll_interval => $interval);
}

sub counts ($replica, $table) {
    return $replica->table($table, q{concat_ws(' ', inserts, updates, deletes, copies)});
}

subtest 'rows that change again while they are compared' => sub {
    my $replica = polled('restless', <<~'SQL');
        CREATE TABLE t (id INT PRIMARY KEY, n INT);
        INSERT INTO t VALUES (1, 0);
        CREATE VIEW keyless AS SELECT id, UUID() AS seen FROM t;
        CREATE VIEW keyed AS SELECT id, UUID() AS seen FROM t;
        SQL
    $replica->add_table('t')->add_table('keyless')->add_table('keyed', key => '{id}')->wait;
    for my $view (qw(keyless keyed)) {
        my $before = $pg->contents("restless.$view");
        $replica->wait;
        like($pg->contents("restless.$view"), qr/^\(1,[^ ]+\)$/, "the $view view keeps its row");
        isnt($pg->contents("restless.$view"), $before, '... and has a later version of it');
    }
    my $writer = background(
        sub {
            my $session = $replica->mysql->session;
            $session->do('UPDATE t SET n = n + 1') while 1;
        });
    my @stale = grep {
        my $at_the_call = $replica->mysql->value('SELECT n FROM t');
        $replica->wait;
        $pg->value('SELECT n FROM restless.t') < $at_the_call;
    } 1 .. 20;
    $mysql->stop_clients($writer);
    is("@stale", '', 'wait returns with all that a busy row had at the call');
    $replica->remove;
};

subtest 'a table without a key' => sub {
    my $replica = polled('wide', <<~'SQL', '1 h');
        CREATE TABLE t (n INT, pad MEDIUMTEXT);
        INSERT INTO t VALUES (1, REPEAT('x', 700000)), (2, REPEAT('y', 700000));
        SQL
    my $files = sub { scalar(() = $pg->log_text =~ /temporary file: /g) };
    $replica->add_table('t')->wait->wait;
    is($files->(), 0, 'is not written to a file while nothing differs');
    $replica->mysql->sql('UPDATE t SET n = 3 WHERE n = 1');
    is_replicated($replica, 'is mended when a row does');
    ok(poll_until('the file', $files), '... from a file');
    $replica->remove;
};

subtest 'the poll column alone' => sub {
    my $replica = polled('rising', <<~'SQL');
        CREATE TABLE t (id INT PRIMARY KEY, v INT, gone BOOL, KEY (v));
        INSERT INTO t VALUES (1, 1, 0), (2, 5, 0), (3, 5, 1);
        SQL
    $replica->add_table('t', poll_column => 'v', deleted_column => 'gone')->wait;
    is($pg->contents('rising.t'), '(1,1,0) (2,5,0)', 'a marked row is absent');
    is($replica->table('t', 'rows_copied'), 2, 'and was never copied');
    $replica->pause->mysql->script(<<~'SQL');
        INSERT INTO t VALUES (4, 5, 0), (5, 9, 0), (6, NULL, 0);
        UPDATE t SET gone = 1, v = 6 WHERE id = 1;
        SQL

    # Only wait compares from here on.
    $pg->sql(q{UPDATE mysql_cdc.poll_progress SET compared_at = 'infinity'});
    $replica->resume->poll_table('t', 'inserts = 2');
    is($pg->contents('rising.t'), '(2,5,0) (4,5,0) (5,9,0)', 'equal values and marks are polled');

    $replica->mysql->sql('INSERT INTO t VALUES (7, 7, 0)');
    $replica->poll_table('t', 'inserts = 3');
    is($replica->table('t', 'updates'), 0, 'the overlap finds a late row, and repeats none');

    $replica->mysql->script('DELETE FROM t WHERE id = 2; UPDATE t SET gone = NULL WHERE id = 4');
    $replica->wait;
    is($pg->contents('rising.t'), '(4,5,) (5,9,0) (6,,0) (7,7,0)', 'wait finds the rest');
    is($pg->value(q{SELECT differences FROM mysql_cdc.verify('rising')}), 0, 'verify agrees');
    $replica->remove;
};

subtest 'comparisons, views and schema changes' => sub {
    my $replica = polled('plain', <<~'SQL');
        CREATE TABLE t (id INT PRIMARY KEY, s VARCHAR(9) CHARSET latin1);
        CREATE TABLE bag (n INT);
        CREATE VIEW v AS SELECT s, COUNT(*) n FROM t GROUP BY s;
        INSERT INTO t VALUES (1, 'a'), (2, 'a'), (3, 'b');
        INSERT INTO bag VALUES (1), (1), (NULL);
        SQL
    $replica->add_tables->add_table('v')->wait;
    $replica->mysql->script(<<~'SQL');
        DELETE FROM t WHERE id = 1; UPDATE t SET s = 'c' WHERE id = 3;
        DELETE FROM bag WHERE n = 1 LIMIT 1; INSERT INTO bag VALUES (NULL);
        SQL
    ok(poll_until('the view', sub { $pg->contents('plain.v') eq '(a,1) (c,1)' }), 'a view follows');
    $replica->call('remove_table', ['v']);
    is_replicated($replica, 'so do tables');
    is(counts($replica, 't') . ', ' . counts($replica, 'bag'), '0 1 1 1, 1 0 1 1', 'row by row');

    $replica->mysql->script(<<~'SQL');
        ALTER TABLE t ADD d DATE DEFAULT '2020-01-02', DROP s;
        CREATE TABLE later (id INT PRIMARY KEY) SELECT 1 id; DROP TABLE bag;
        SQL
    is_replicated($replica, 'tables change, come and go');
    $replica->mysql->script('CREATE TABLE bag (m INT) SELECT 7 m');
    is_replicated($replica, 'and come back');

    $pg->sql('ALTER TABLE plain.t ADD CONSTRAINT small CHECK (id < 9)');
    $replica->mysql->script('INSERT INTO t (id) VALUES (9); INSERT INTO later VALUES (2)');
    like($pg->error(q{CALL mysql_cdc.wait('plain')}), qr/plain.t has failed/, 'a table fails');
    ok($pg->poll_until('SELECT count(*) = 2 FROM plain.later'), 'alone');
    is($pg->value('SELECT count(position) FROM mysql_cdc.table_progress'), 0, 'with no position in a log');
    $pg->sql('ALTER TABLE plain.t DROP CONSTRAINT small');
    is_replicated($replica->resume, 'and is resumed');

    my $locker = $replica->mysql->session;
    $locker->do('LOCK TABLES t WRITE');
    $replica->poll_table('t', q{last_error ~ 'error 1205'});
    $replica->mysql->sql('INSERT INTO later VALUES (3)');
    ok($pg->poll_until('SELECT count(*) = 3 FROM plain.later'), 'a locked table holds no other up');
    $locker->disconnect;
    is_replicated($replica->resume, 'and goes on afterwards');
    $replica->remove;
};

subtest 'a finding of verify' => sub {
    my $replica = polled('found', 'CREATE TABLE t (id INT PRIMARY KEY, n INT)');
    $replica->add_table('t')->wait;
    $pg->sql(<<~'SQL');
        CREATE FUNCTION spoil() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN NEW.n = 0; RETURN NEW; END';
        CREATE TRIGGER spoil BEFORE INSERT OR UPDATE ON found.t FOR EACH ROW EXECUTE FUNCTION spoil();
        ALTER TABLE found.t ENABLE ALWAYS TRIGGER spoil;
        SQL
    $replica->mysql->sql('INSERT INTO t VALUES (1, 1)');
    is($pg->value(q{SELECT differences FROM mysql_cdc.verify('found')}), 1, 'is what a comparison cannot mend');
    my $wait = q{CALL mysql_cdc.wait('found')};
    like($pg->error($wait), qr/known to differ/, 'stands while its cause does');
    $pg->sql('DROP TRIGGER spoil ON found.t');
    is($pg->error($wait), '', 'and is taken back by the comparison that mends the table');
    is($pg->contents('found.t') . $replica->table('t', 'differences'), '(1,1)0', '... rightly');
    $replica->remove;
};

subtest 'shaping, history and events' => sub {
    my $replica = polled('shaped', <<~'SQL');
        CREATE TABLE t (id INT, v INT, secret TEXT);
        CREATE VIEW w AS SELECT id, v FROM t;
        INSERT INTO t VALUES (1, 1, 'a'), (2, 2, 'b'), (3, 3, 'c');
        SQL
    my @options = (key => '{id}', poll_column => 'v', row_filter => 'v < 100');
    $replica->add_table('t', @options, mode => 'history', exclude_columns => '{secret}');
    $replica->add_table('w', @options, feed => 'true')->wait;
    $replica->mysql->script(<<~'SQL');
        BEGIN; DELETE FROM t WHERE id = 1; UPDATE t SET v = 5 WHERE id = 2;
        UPDATE t SET v = 100 WHERE id = 3; INSERT INTO t VALUES (4, 4, 'd'); COMMIT;
        SQL
    $replica->wait->mysql->sql(q{UPDATE t SET secret = 'other'});
    is(counts($replica->wait, 'w'), '1 1 2 1', 'each change is made once');
    is(
        join(', ', $pg->column(<<~'SQL')),
            SELECT concat_ws(' ', id, _cdc_operation) FROM shaped.t ORDER BY id, _cdc_order
            SQL
        '1 snapshot, 1 delete, 2 snapshot, 2 update, 3 snapshot, 3 delete, 4 insert',
        'and has one row of history');
    is(
        join(' ', $pg->column('SELECT operation FROM mysql_cdc.changes ORDER BY 1')),
        'delete delete insert snapshot snapshot snapshot update',
        'and one event');
    $replica->remove;
};

# It leaves the rows with even ids alone.
sub write_forever () {
    my $session = $mysql->in('busy')->session;
    while (1) {
        my ($id, $other) = map { 1 + 2 * int rand 20_000 } 1, 2;
        $session->do($_)
          for "REPLACE INTO t (id, pad) VALUES ($id, 'new')", "DELETE FROM t WHERE id = $other";
    }
    return;
}

subtest 'crashes under load' => sub {
    my $replica = polled('busy', <<~'SQL');
        CREATE TABLE t (id INT PRIMARY KEY, pad TEXT, at TIMESTAMP DEFAULT NOW(), KEY (at));
        INSERT INTO t (id, pad) VALUES (0, REPEAT('x', 1000));
        SQL
    $replica->mysql->sql('INSERT INTO t (id, pad) SELECT id + ?, pad FROM t', 2**$_) for 0 .. 14;
    my $writer = background(\&write_forever);
    gate_copies($pg, 20_000);
    $replica->add_table('t', poll_column => 'at');
    my ($pid, $copied, $oldest) =
      poll_until('a chunk', sub { $pg->sql(<<~'SQL')->[0] })->@*;
        SELECT pid, rows_copied, pg_current_xact_id()::xid,
               pg_logical_emit_message(true, 'test', 'flushes the chunk''s commit too')
        FROM pg_stat_activity, mysql_cdc.tables
        WHERE backend_type = 'mysql_cdc copy' AND rows_copied > 0
        SQL
    ok($pg->signal($pid, 'KILL'), 'the first copy is killed');
    open_gates($pg);
    $replica->wait;
    cmp_ok(
        $pg->value('SELECT count(*) FROM busy.t WHERE age(xmin) > age(?::xid)', $oldest),
        '>',
        $copied / 4,
        'and goes on where it was');

    for my $signal (qw(TERM KILL)) {
        my $seen = $replica->table('t', 'inserts + updates');
        $replica->poll_table('t', "inserts + updates > $seen");
        $pg->signal($replica->poll_source('pid'), $signal);
    }
    ok(alive($writer), 'the writer met no error');
    finish($writer);
    $mysql->crash;
    $replica->poll_source(q{state = 'retrying'});
    $mysql->start;
    is_replicated($replica, 'equal');
    is($replica->table('t', 'copies'), 1, 'with one copy');
    $replica->remove;
};

subtest 'refusals' => sub {
    my $replica = polled('bad', 'CREATE TABLE t (n INT, s TEXT)');
    my $dsn = $pg->session->quote($replica->mysql->dsn);
    my %errors = (
        "add_source('x', $dsn)" => qr/log_bin is OFF/,
        "add_source('x', $dsn, method => 'pol')" => qr/invalid value for method/,
        "add_source('x', $dsn, poll_interval => '1 s')" => qr/only for polled/,
        "add_source('x', $dsn, method => 'poll', poll_interval => '0')" => qr/must be between/,
        q{alter_source('bad', poll_interval => '-1 s')} => qr/must be between/,
        q{pause('bad', at => 'binlog.000001:4')} => qr/is polled/,
        q{add_table('bad', 't', poll_column => 'm')} => qr/does not exist/,
        q{add_table('bad', 't', poll_column => 'n')} => qr/needs a key/,
        q{add_table('bad', 't', deleted_column => 's')} => qr/exact number or a time/);
    like($pg->error("SELECT mysql_cdc.$_"), $errors{$_}, s/'mysql:.*?'/dsn/r) for sort keys %errors;
};

done_testing();
