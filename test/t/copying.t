# Loads and mends: short reads, DDL on the way, and writes only for the rows that are wrong.
use v5.36;
use Faults qw(series count_events workers seconds_for);
use Harness qw(servers is_replicated);
use Process qw(poll_until);
use Test::More;

my ($mysql, $pg) = servers();

sub set_rate ($rate) {
    $pg->sql("ALTER SYSTEM SET mysql_cdc.max_copy_rate = '$rate'");
    $pg->sql('SELECT pg_reload_conf()');
    return;
}

sub replica ($name, $script) {
    my $replica = Replica->new($mysql, $pg, $name);
    $replica->mysql->script($script);
    return $replica;
}

sub unlogged ($replica, $script) {
    return $replica->mysql->script("SET sql_log_bin = 0; $script");
}

sub rows ($query) {
    return join ' ', map { join ':', map { $_ // '' } @$_ } $pg->sql($query)->@*;
}

sub feed ($replica, $after) {
    return rows(<<~"SQL");
        SELECT operation, key ->> 'id' FROM mysql_cdc.changes
        WHERE source = '@{[ $replica->name ]}' AND id > $after ORDER BY id
        SQL
}

sub last_event () {
    return $pg->value('SELECT coalesce(max(id), 0) FROM mysql_cdc.changes');
}

# About 2 MB, for a copy that takes some seconds at the rate of SLOW.
my $SLOW = '200kB';
my %keys = (
    integer => [ 'id INT, PRIMARY KEY (id)', 'i' ],
    text => [ 'id VARCHAR(40), PRIMARY KEY (id)', q{CONCAT(IF(i % 2, 'a', 'B'), LEFT(SHA2(i, 256), 32))} ],
    composite => [ 'id INT, PRIMARY KEY (shelf, id)', 'i' ],);

sub large ($name, $key) {
    my ($definition, $id) = $keys{$key}->@*;
    return replica($name, <<~"SQL");
        CREATE TABLE t (shelf INT NOT NULL, n INT, note VARCHAR(100), $definition);
        CREATE TABLE other (id INT PRIMARY KEY);
        INSERT INTO t (shelf, n, note, id) SELECT i % 7, i, REPEAT('x', 80), $id FROM @{[ series(20_000) ]};
        ANALYZE TABLE t;
        SQL
}

for my $key (sort keys %keys) {
    subtest "a load by $key keys goes on through DDL, writes and a purge" => sub {
        my $replica = large("load_$key", $key);
        set_rate($SLOW);
        $replica->add->poll_table('t', 'rows_copied > 0');
        poll_until('a second worker', sub { workers($pg, 'copy') == 2 });

        # With a snapshot open for the whole copy, these would time out.
        $replica->mysql->script(<<~'SQL');
            SET lock_wait_timeout = 3;
            ALTER TABLE t ADD added INT NOT NULL DEFAULT 5, ADD KEY (n);
            UPDATE t SET added = n WHERE n % 1000 = 0;
            ALTER TABLE other ADD x INT;
            ALTER TABLE t CHANGE note remark VARCHAR(200);
            DELETE FROM t WHERE n % 777 = 0;
            FLUSH BINARY LOGS;
            SQL
        my $file = $mysql->sql('SHOW BINARY LOGS')->[-1][0];
        $replica->poll_source("binlog_file = '$file'");
        $replica->poll_table('t', q{state = 'copying' AND last_error IS NULL});
        $mysql->sql("PURGE BINARY LOGS TO '$file'");
        cmp_ok($replica->table('t', 'rows_copied'), '<', 20_000, 'the copy is still under way');

        set_rate(0);
        is_replicated($replica, 'it ends equal');
        is(join(' ', $replica->recopied), '', 'in one copy');

        my $versions = "SELECT n, xmin::text AS version FROM load_$key.t";
        $pg->sql("CREATE TABLE public.before_$key AS $versions");
        unlogged($replica, <<~'SQL');
            UPDATE t SET remark = 'unlogged' WHERE n IN (2, 15000);
            DELETE FROM t WHERE n = 19999;
            SQL
        $pg->sql("DELETE FROM load_$key.t WHERE n = 3");
        set_rate($SLOW);
        $replica->call('resync', ['t'])->poll_table('t', q{state = 'copying'});
        $replica->mysql->sql(q{UPDATE t SET remark = 'live' WHERE n = 4});
        $pg->poll_until("SELECT remark = 'live' FROM load_$key.t WHERE n = 4");
        is($replica->table('t', 'state'), 'copying', 'the table streams during a resync');
        set_rate(0);
        is_replicated($replica, 'which makes it equal');
        is(rows("SELECT n FROM ($versions EXCEPT TABLE public.before_$key) c ORDER BY n"),
            '2 3 4 15000', 'and writes only the rows that differ');
        is($replica->table('t', 'copies'), 2, 'it counts as a copy');
        $replica->remove;
    };
}

subtest 'the rate bounds a copy and verify' => sub {
    my $replica = large('rate', 'integer');
    set_rate('1MB');
    cmp_ok(seconds_for(sub { $replica->add->wait }), '>', 1.5, 'over 2 MB take their time');
    cmp_ok(seconds_for(sub { $replica->call('verify') }), '>', 1.5, 'also to verify');
    set_rate(0);
    $replica->remove;
};

subtest 'a mend gives a history and a feed what differed' => sub {
    my $replica = replica('past', <<~'SQL');
        CREATE TABLE t (id INT PRIMARY KEY, n INT);
        INSERT INTO t VALUES (1, 1), (2, 2), (3, 3);
        SQL
    $replica->add(mode => 'history', feed => 'true')->wait->pause;
    my $mark = last_event();
    unlogged($replica, 'UPDATE t SET n = 20 WHERE id = 2; DELETE FROM t WHERE id = 3');
    $replica->mysql->script(<<~'SQL');
        UPDATE t SET n = 10 WHERE id = 1;
        SET binlog_format = STATEMENT;
        INSERT INTO t VALUES (4, 4);
        SET binlog_format = ROW;
        UPDATE t SET n = 11 WHERE id = 1;
        SQL
    $replica->resume->wait;
    is( rows(<<~'SQL'), '1:10:update:0 1:11:update:0 2:20:gap:0 3:3:gap:1 4:4:gap:0', 'versions');
        SELECT id, n, _cdc_operation, _cdc_deleted::int FROM past.t
        WHERE _cdc_operation <> 'snapshot' ORDER BY id, _cdc_order
        SQL
    is(join(' ', sort split ' ', feed($replica, $mark)),
        'delete:3 snapshot:2 snapshot:4 update:1 update:1', 'events');
    $replica->remove;
};

subtest 'a table without a key keeps its logged changes through a mend' => sub {
    my $replica = replica('bag', 'CREATE TABLE t (id INT); INSERT INTO t VALUES (1), (1), (2)');
    $replica->add(mode => 'history')->wait->pause;
    unlogged($replica, 'INSERT INTO t VALUES (7)');
    $replica->mysql->script('INSERT INTO t VALUES (5); DELETE FROM t WHERE id = 5');
    $replica->call('resync')->resume->wait;
    is( rows(<<~'SQL'), '5:insert 5:delete 7:gap', 'and gets only the one row besides');
        SELECT id, _cdc_operation FROM bag.t WHERE _cdc_operation <> 'snapshot' ORDER BY _cdc_order
        SQL
    $replica->remove;
};

subtest 'changes after a swap with an unknown table are kept' => sub {
    my $replica = replica('swap', 'CREATE TABLE t (id INT PRIMARY KEY, n INT); INSERT INTO t VALUES (1, 0)');
    $replica->add_source->add_table('t', mode => 'history')->wait->pause;
    $replica->mysql->script(<<~'SQL');
        CREATE TABLE _t_gho LIKE t;
        ALTER TABLE _t_gho ADD x INT DEFAULT 3;
        INSERT INTO _t_gho (id, n) SELECT * FROM t;
        RENAME TABLE t TO _t_del, _t_gho TO t;
        INSERT INTO t VALUES (9, 9, 9);
        DELETE FROM t WHERE id = 9;
        SQL
    $replica->resume->wait;
    is(rows('SELECT id, x, _cdc_operation FROM swap.t ORDER BY _cdc_order'),
        '1:3:snapshot 9:9:insert 9:9:delete', 'and a new default needs no mending');
    $replica->remove;
};

subtest 'a column that MySQL has computed is out of sight until it is known' => sub {
    my $replica = large('unknown', 'integer');
    $replica->add->wait;
    set_rate($SLOW);
    $replica->mysql->sql('ALTER TABLE t ADD twice INT AS (2 * n) STORED');
    $replica->poll_table('t', q{state = 'copying' AND rows_copied > 0});
    like($pg->error('SELECT twice FROM unknown.t'), qr/does not exist/, 'it cannot be read');
    $replica->mysql->sql('INSERT INTO t (shelf, n, id) VALUES (0, 50000, 50000)');
    ok($pg->poll_until('SELECT count(*) = 20001 FROM unknown.t'), 'while rows go on arriving');
    set_rate(0);
    is_replicated($replica, 'and then it has all of its values');
    $replica->remove;
};

subtest 'a child is mended only after a cascade that was missed' => sub {
    my $replica = replica('family', <<~'SQL');
        CREATE TABLE parent (id INT PRIMARY KEY, n INT);
        CREATE TABLE child (id INT PRIMARY KEY, up INT,
                            FOREIGN KEY (up) REFERENCES parent (id) ON DELETE CASCADE);
        INSERT INTO parent VALUES (1, 1), (2, 2);
        INSERT INTO child VALUES (1, 1), (2, 2);
        SQL
    $replica->add->wait;
    unlogged($replica, 'UPDATE parent SET n = 5');
    is_replicated($replica->call('resync', ['parent']), 'a parent is mended');
    is(join(' ', $replica->recopied), 'parent', 'alone');

    # A server that logs cascades has no use for foreign keys here.
    return if $mysql->flavor eq 'mysql96';
    unlogged($replica, 'DELETE FROM parent WHERE id = 1');
    is_replicated($replica->call('resync', ['parent']), 'a row that it lost takes its child along');
    $replica->remove;
};

subtest 'new options apply to all that has not been applied' => sub {
    my $replica = replica('soft', 'CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t VALUES (1), (2)');
    $replica->add->wait->pause->call('alter_table', ['t'], mode => 'soft_delete');
    $replica->mysql->sql('DELETE FROM t WHERE id = 1');
    $replica->resume->wait;
    is(rows('SELECT id, _cdc_deleted::int FROM soft.t ORDER BY id'), '1:1 2:0', 'a row is kept');

    my $mark = last_event();
    $replica->call('alter_table', ['t'], feed => 'true')->wait;
    is(feed($replica, $mark), 'truncate: snapshot:2', 'a new feed starts with every row');
    $replica->remove;
};

subtest 'a change that the log says too little of costs only its row' => sub {
    my $replica = replica('little', <<~'SQL');
        CREATE TABLE t (id INT PRIMARY KEY, a INT, b INT);
        INSERT INTO t VALUES (1, 1, 1), (2, 2, 2);
        SQL
    $replica->add(exclude_columns => '{a}', transforms => '{"total": "a + b"}')->wait;
    $replica->mysql->script('SET binlog_row_image = MINIMAL; UPDATE t SET b = 10 WHERE id = 1');
    $replica->wait;
    is(rows('SELECT id, total FROM little.t ORDER BY id'), '1:11 2:4', 'it is read again');
    is(count_events($replica, 'recopy') + $replica->recopied, 0, 'and nothing else is');
    $replica->remove;
};

subtest 'a locked target holds up only its own table' => sub {
    my $replica = replica('locked', 'CREATE TABLE a (id INT PRIMARY KEY); CREATE TABLE b LIKE a');
    $replica->add->wait;
    my $holder = $pg->session;
    $holder->do($_) for 'BEGIN', 'LOCK TABLE locked.a';
    $replica->mysql->script('INSERT INTO a VALUES (1); INSERT INTO b VALUES (1)');
    ok($pg->poll_until('SELECT count(*) = 1 FROM locked.b'), 'the other table gets its row');
    like($replica->table('a', 'last_error'), qr/lock timeout/, 'and the locked one says why not');
    $holder->do('COMMIT');
    is_replicated($replica, 'it catches up afterwards');
    is(join(' ', $replica->recopied), '', 'with no copy');
    $replica->remove;
};

done_testing();
