# A history beside a mirror has every change once, and as_of() gives the past as it was.
use v5.36;
use Faults qw(series install_gates gate_suspects close_gates open_gates await_held);
use Harness qw(servers is_replicated);
use Test::More;

my ($mysql, $pg) = servers();

sub replica ($name, $script, %options) {
    my $replica = Replica->new($mysql, $pg, $name);
    $replica->mysql->script($script);
    return $replica->add_source(%options);
}

# A moment after all that has been applied, and before all that follows, even in whole seconds.
sub moment ($replica) {
    my $moment = $replica->wait->pg->value('SELECT clock_timestamp()');
    $pg->poll_until(q{SELECT date_trunc('second', now()) > ?::timestamptz + '20 ms'}, $moment);
    return $moment;
}

sub as_of ($history, $columns, $moment = 'infinity') {
    return join ' ',
      $pg->column("SELECT ROW($columns)::text FROM mysql_cdc.as_of(NULL::$history, ?) ORDER BY 1",
        $moment);
}

sub versions ($history, $columns) {
    return join ' ',
      $pg->column("SELECT _cdc_operation || ROW($columns)::text FROM $history ORDER BY _cdc_order");
}

sub crash () {
    $pg->crash;
    return $pg->start;
}

subtest 'beside the mirror' => sub {
    my $replica = replica('beside', <<~'SQL');
        CREATE TABLE t (id INT PRIMARY KEY, n INT, ssn TEXT); INSERT INTO t VALUES (1, 1, 'secret');
        CREATE TABLE bag (n INT); INSERT INTO bag VALUES (1), (1);
        SQL
    $replica->add_tables(history_target => 'audit', exclude_columns => '{ssn}');
    my $first = moment($replica);
    $replica->mysql->script(<<~'SQL');
        UPDATE t SET n = 2; UPDATE t SET n = 3; DELETE FROM bag LIMIT 1;
        SET binlog_row_image = MINIMAL; UPDATE t SET id = 2;
        SQL
    crash();
    $replica->wait->mysql->script(<<~'SQL');
        TRUNCATE t; INSERT INTO t VALUES (3, 4, 'secret');
        CREATE TABLE later (id INT PRIMARY KEY); INSERT INTO later VALUES (1); DELETE FROM later;
        SQL
    is($pg->contents($replica->wait->name . '.t'), '(3,4)', 'the mirror has the rows');
    is(
        versions('audit.t', 'id, n'),
        'snapshot(1,1) update(1,2) update(1,3) delete(1,3) insert(2,3) truncate(2,3) insert(3,4)',
        'and the history each change, through a crash');
    is(versions('audit.later', 'id'), 'insert(1) delete(1)', 'a later table gets one');
    is($pg->value(q{SELECT count(*) FROM audit.t WHERE t::text ~ 'secret'}), 0, 'hiding holds');
    is(as_of('audit.t', 'id, n', $first), '(1,1)', 'as it was');
    is(as_of('audit.bag', 'n', $first) . ', ' . as_of('audit.bag', 'n'),
        '(1) (1), (1)', 'also without a key');

    $replica->mysql->script('SET sql_log_bin = 0; INSERT INTO t VALUES (4, 5, NULL)');
    $pg->sql('UPDATE beside.t SET n = 0');
    $replica->call('resync', ['t'])->wait;
    like(versions('audit.t', 'id, n'), qr/insert\(3,4\) gap\(4,5\)$/, 'a mend adds what is news');
    $replica->call('alter_table', ['t'], exclude_columns => '{ssn,n}')->wait;
    like($pg->error('SELECT n FROM audit.t'), qr/does not exist/, 'hiding erases the past');
    $replica->mysql->script(q{ALTER TABLE t ADD phone INT DEFAULT 5; ALTER TABLE t DROP phone});
    $replica->wait->call('alter_table', ['t'], exclude_columns => '{ssn,n,%phone%}')->wait;
    is($pg->value('SELECT count(phone) FROM audit.t'), 0, 'also that of a dropped column');
    $replica->remove;
    is(as_of('audit.t', 'id', $first), '(1)', 'as_of outlasts the source');
};

for my $way (qw(mode history_target)) {
    my $name = "by_$way";
    my %options = $way eq 'mode' ? (mode => 'history') : (history_target => '%_past');
    my $suffix = $way eq 'mode' ? '' : '_past';

    subtest "the past stays true, by $way" => sub {
        my $replica = replica($name, <<~'SQL')->add_tables(%options);
            CREATE TABLE t (id INT PRIMARY KEY, a INT, b INT); INSERT INTO t VALUES (1, 2, 3);
            CREATE TABLE typed (id INT PRIMARY KEY, zip VARCHAR(9), day VARCHAR(10), n DECIMAL(4,1));
            INSERT INTO typed VALUES (1, 'n/a', 'never', 1.5), (2, '007', '2020-02-03', 2.6),
              (3, 'gone', 'gone', 0.1), (4, 'bad', NULL, 4);
            CREATE TABLE coded (code VARCHAR(9) PRIMARY KEY); INSERT INTO coded VALUES ('01'), ('2');
            CREATE TABLE bag (v VARCHAR(9)); INSERT INTO bag VALUES ('x'), ('1'), ('02');
            CREATE TABLE keyed (a INT PRIMARY KEY, b INT NOT NULL); INSERT INTO keyed VALUES (1, 1);
            CREATE TABLE dropped (id INT PRIMARY KEY); INSERT INTO dropped VALUES (1);
            SQL
        my $first = moment($replica);
        $replica->mysql->script(<<~'SQL');
            ALTER TABLE t ADD c INT DEFAULT 7, ADD d INT AS (id + 7), DROP b;
            UPDATE typed SET zip = '1', day = '2021-01-01', n = 1 WHERE id = 1;
            DELETE FROM typed WHERE id = 3; DELETE FROM bag WHERE v = 'x';
            SET sql_mode = '';
            ALTER TABLE typed MODIFY zip INT, MODIFY day DATE, MODIFY n INT;
            ALTER TABLE coded MODIFY code INT; ALTER TABLE bag MODIFY v INT;
            UPDATE keyed SET b = 2; ALTER TABLE keyed DROP PRIMARY KEY, ADD PRIMARY KEY (b);
            DROP TABLE dropped;
            SQL
        crash();
        my $second = moment($replica);
        $replica->mysql->script(<<~'SQL');
            ALTER TABLE t CHANGE c e INT, ADD b INT DEFAULT 9;
            INSERT INTO typed VALUES (3, 3, '2023-03-03', 3); UPDATE coded SET code = 3 WHERE code = 1;
            CREATE TABLE dropped (id INT PRIMARY KEY, n INT); INSERT INTO dropped VALUES (2, 2);
            SQL
        $replica->wait->call('resync')->wait;

        my %expected = (
            't: a, b, d, e' => [ '(2,3,,)', '(2,,8,7)', '(2,9,8,7)' ],
            'typed: id, zip, day, n::float' => [
                '(1,n/a,never,1.5) (2,007,2020-02-03,2.6) (3,gone,gone,0.1) (4,bad,,4)',
                '(1,1,2021-01-01,1) (2,7,2020-02-03,3) (4,0,,4)',
                '(1,1,2021-01-01,1) (2,7,2020-02-03,3) (3,3,2023-03-03,3) (4,0,,4)'
            ],
            'coded: code' => [ '(01) (2)', '(1) (2)', '(2) (3)' ],
            'bag: v' => [ '(02) (1) (x)', '(1) (2)', '(1) (2)' ],
            'keyed: a, b' => [ '(1,1)', '(1,2)', '(1,2)' ],
            'dropped: id, n' => [ '(1,)', '', '(2,2)' ]);
        for (sort keys %expected) {
            my ($table, $columns) = split /: /;
            is_deeply(
                [ map { as_of("$name.$table$suffix", $columns, $_) } $first, $second, 'infinity' ],
                $expected{$_}, $table);
        }
        is_replicated($replica, 'the mirrors are right') if $suffix;
        $replica->remove;
    };
}

for my $method (qw(binlog poll)) {
    subtest "a table that comes back and is mended, by $method" => sub {
        my $table = 'CREATE TABLE t (id INT PRIMARY KEY)';
        my $replica = replica("back_$method", "$table; INSERT INTO t VALUES (1)", method => $method);
        my $history = "back_$method.t_past";
        my @moments = moment($replica->add_tables(history_target => '%_past'));
        $replica->mysql->sql('DROP TABLE t');
        $replica->poll_table('t', q{state = 'dropped'});
        push @moments, moment($replica);

        my $holder = $pg->session;
        $holder->do("BEGIN; LOCK $history");
        $replica->mysql->script("$table; INSERT INTO t VALUES (2)");
        $pg->poll_until(q{SELECT 1 FROM mysql_cdc.tables WHERE state = 'pending'});
        $holder->do('COMMIT');
        $replica->wait;
        is_deeply([ map { as_of($history, 'id', $_) } @moments, 'infinity' ],
            [ '(1)', '', '(2)' ], 'has no rows while it was gone');
        $replica->remove;
    };
}

subtest 'a new mask' => sub {
    my %keys = (keyed => ', PRIMARY KEY (id)', by_ssn => ', PRIMARY KEY (ssn)', bag => '');
    my $replica = replica('masked', join '', map { <<~"SQL" } sort keys %keys);
        CREATE TABLE $_ (id INT, ssn VARCHAR(9) $keys{$_});
        INSERT INTO $_ VALUES (1, 'secret'), (2, 'PLAIN');
        CREATE TABLE new_$_ LIKE $_; INSERT INTO new_$_ SELECT * FROM $_;
        SQL
    my @tables = map { ($_, "new_$_") } sort keys %keys;
    $replica->add_table($_, /^new/ ? () : (history_target => '%_past')) for @tables;
    my @options = (history_target => '%_past', transforms => '{"ssn": "upper(ssn)"}');
    $replica->wait->call('alter_table', [$_], @options) for @tables;
    $replica->wait->mysql->sql("INSERT INTO $_ VALUES (3, 'later')") for @tables;
    $replica->wait;
    for my $history (map { "masked.${_}_past" } @tables) {
        unlike($pg->contents($history), qr/secret/, "$history has no original");
        is(as_of($history, 'id, ssn'), '(1,SECRET) (2,PLAIN) (3,LATER)', 'and every masked value');
    }
    $replica->remove;
};

subtest 'large histories, which are rebuilt' => sub {
    my $replica = replica('large', <<~"SQL");
        CREATE TABLE t (id INT PRIMARY KEY, zip VARCHAR(9), n VARCHAR(9));
        INSERT INTO t SELECT i, IF(i = 1, '001', i), i FROM @{[ series(20_000) ]};
        CREATE TABLE u LIKE t; INSERT INTO u SELECT * FROM t;
        SQL
    $replica->add_table('t', mode => 'history')->add_table('u', history_target => 'past')->wait;
    $replica->mysql->sql("ALTER TABLE $_ MODIFY zip INT, MODIFY n INT") for qw(t u);
    $replica->wait;
    is($pg->value(<<~"SQL"), '001 1 integer 19999', "$_ keeps its values, and gains few versions")
        SELECT concat_ws(' ', string_agg(zip, ' ' ORDER BY _cdc_order) FILTER (WHERE id = 1),
          min(pg_typeof(n)::text), count(*) FILTER (WHERE id > 1)) FROM large.$_
        SQL
      for qw(t past);
    $replica->remove;
};

subtest 'soft-deleted rows that do not fit a new type' => sub {
    my $replica = replica('soft', <<~'SQL')->add_tables(mode => 'soft_delete')->wait;
        CREATE TABLE t (id INT PRIMARY KEY, zip VARCHAR(9));
        INSERT INTO t VALUES (1, 'n/a'), (2, '02'), (3, 'n/a');
        SQL
    $replica->mysql->script(<<~'SQL');
        DELETE FROM t WHERE id <> 2; ALTER TABLE t MODIFY zip INT; INSERT INTO t VALUES (3, 3);
        SQL
    is($replica->wait->pg->value(q{SELECT string_agg(zip, ' ' ORDER BY id) FROM soft.t}),
        'n/a 2 3', 'keep their values');
    $replica->remove;
};

subtest 'a dropped column comes back, with soft deletes' => sub {
    my $replica = replica('revived', <<~'SQL')->add_tables(mode => 'soft_delete')->wait;
        CREATE TABLE t (id INT PRIMARY KEY, x INT); INSERT INTO t VALUES (1, 7), (2, 8);
        SQL
    my $rows = sub ($columns) {
        return $replica->wait->pg->contents("(SELECT id, $columns FROM revived.t)");
    };
    $replica->mysql->script(<<~'SQL');
        DELETE FROM t WHERE id = 2; ALTER TABLE t DROP x; ALTER TABLE t ADD x INT; UPDATE t SET x = 9;
        SQL
    is($rows->('x'), '(1,9) (2,)', 'the new column has the name');
    $replica->mysql->sql('ALTER TABLE t DROP x, ADD x INT DEFAULT 0');
    is($rows->('x, x_dropped, x_dropped2'), '(1,0,7,9) (2,0,8,)', 'the old ones have their values');
    like($pg->error('SELECT mysql_cdc.as_of(NULL::revived.t, now())'), qr/is not a history/, 'as_of');
    $replica->remove;
};

subtest 'added, ended and taken up again' => sub {
    my $replica = replica('again', <<~'SQL')->add_tables->wait;
        CREATE TABLE t (id INT PRIMARY KEY, at TIMESTAMP NULL); CREATE TABLE u (id INT PRIMARY KEY);
        SET time_zone = '+00:00'; INSERT INTO t VALUES (1, '2020-01-01 10:00');
        SQL
    my $keep = sub ($table, $name) {
        return $replica->call('alter_table', [$table], history_target => $name)->wait;
    };
    $keep->('t', 'past');
    is(versions('again.past', 'id'), 'snapshot(1)', "it begins with the mirror's rows");
    like(eval { $keep->('u', $_) } // $@, qr/again\.t writes to it/, "$_ is taken") for qw(past t);
    like(eval { $replica->call('alter_table', ['t'], mode => 'history') } // $@,
        qr/needs mode "mirror"/, 'only a mirror has one');
    like($pg->error('SELECT mysql_cdc.as_of(NULL::again.t, now())'), qr/is not a history/, 'as_of');

    $replica->mysql->script(q{SET time_zone = '+02:00'; ALTER TABLE t MODIFY at DATETIME});
    $replica->wait;
    is(as_of('again.past', 'at'), '("2020-01-01 12:00:00")', 'it is converted as the mirror is');
    $keep->('t', '')->mysql->script('ALTER TABLE t ADD n INT; UPDATE t SET id = 2, n = 2');
    $replica->wait;
    $keep->('t', 'past');
    is(as_of('again.past', 'id, n'), '(2,2)', 'it goes on after a pause');

    $pg->sql('DROP TABLE again.t');
    $replica->mysql->script('ALTER TABLE t CHANGE n m INT; INSERT INTO t VALUES (3, NULL, 3)');
    $replica->poll_table('t', q{state = 'error'});
    $replica->call('resync', ['t'])->wait;
    is(as_of('again.past', 'id, m'), '(2,2) (3,3)', 'and beside a new mirror');
    $replica->remove;
};

subtest 'changes that the log has no rows for' => sub {
    my $replica = replica('derived', <<~'SQL')->add_tables(history_target => '%_past')->wait;
        CREATE TABLE parent (id INT PRIMARY KEY); INSERT INTO parent VALUES (1), (2);
        CREATE TABLE child (id INT PRIMARY KEY, p INT, n INT,
          FOREIGN KEY (p) REFERENCES parent (id) ON DELETE CASCADE ON UPDATE CASCADE);
        INSERT INTO child VALUES (1, 1, 7);
        CREATE TABLE parted (id INT PRIMARY KEY, n INT) PARTITION BY RANGE (id)
          (PARTITION low VALUES LESS THAN (5), PARTITION high VALUES LESS THAN (9));
        INSERT INTO parted VALUES (1, 7);
        SQL
    $replica->mysql->script(<<~'SQL');
        UPDATE parent SET id = 3 WHERE id = 1; DELETE FROM parent;
        ALTER TABLE parted DROP PARTITION low;
        SQL
    $replica->wait;
    is(versions('derived.child_past', 'p, n'), 'snapshot(1,7) update(3,7) delete(3,7)', 'cascades');
    is(versions('derived.parted_past', 'n'), 'snapshot(7) delete(7)', 'a dropped partition');
    $replica->remove;
};

subtest 'a locked history' => sub {
    my $replica = replica('locked', <<~'SQL');
        CREATE TABLE t (id INT PRIMARY KEY); CREATE TABLE u (id INT PRIMARY KEY);
        SQL
    $replica->wait->add_table('t', history_target => 'past', copy => 0)->add_table('u')->wait;
    my $holder = $pg->session;
    $holder->do('BEGIN; LOCK locked.past');
    $replica->mysql->script('INSERT INTO t VALUES (1); INSERT INTO u VALUES (1)');
    $pg->poll_until('SELECT count(*) FROM locked.u');
    is($pg->contents('locked.t'), '', 'holds back its mirror alone');
    ok($replica->poll_table('t', "last_error ~ 'process $holder->{pg_pid}'"), 'which says why');
    $holder->do('COMMIT');
    $replica->wait;
    is(versions('locked.past', 'id'), 'insert(1)', 'until it is free');
    $replica->remove;
};

subtest 'swaps' => sub {
    my $replica = replica('swapped', <<~'SQL')->add_tables(history_target => '%_past')->wait;
        CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t VALUES (1);
        SQL
    my $first = moment($replica);
    $replica->mysql->script(<<~'SQL');
        CREATE TABLE _t_gho LIKE t; ALTER TABLE _t_gho ADD n INT DEFAULT 5;
        INSERT INTO _t_gho (id) SELECT id FROM t;
        RENAME TABLE t TO _t_del, _t_gho TO t; DROP TABLE _t_del; INSERT INTO t VALUES (2, 6);
        SQL
    $replica->wait;
    is(versions('swapped.t_past', 'id, n'), 'snapshot(1,5) insert(2,6)', 'an online schema change');
    is(as_of('swapped.t_past', 'id, n', $first), '(1,)', 'has its time too');
    $replica->mysql->script(<<~'SQL');
        CREATE TABLE fresh LIKE t; INSERT INTO fresh VALUES (2, 7);
        RENAME TABLE t TO former; RENAME TABLE fresh TO t;
        SQL
    $replica->wait;
    is(as_of('swapped.t_past', 'id, n'), '(2,7)', 'the history stays with the name');
    $replica->remove;
};

subtest 'shards, polling and adopted mirrors' => sub {
    my $replica = replica('part_a', 'CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t VALUES (1)');
    $replica->call(
        'add_tables', ['part\_%.t'],
        source_column => 'db',
        target_schema => 'parts',
        history_target => 'parts.past')->wait;
    $mysql->script(<<~'SQL');
        CREATE DATABASE part_b; CREATE TABLE part_b.t (id INT PRIMARY KEY, n INT);
        INSERT INTO part_b.t VALUES (1, 2);
        SQL
    my $first = moment($replica);
    $replica->mysql->script('ALTER TABLE t ADD n INT DEFAULT 3; DELETE FROM part_b.t');
    $replica->wait;
    is(as_of('parts.past', 'right(db, 1), n', $first), '(a,) (b,2)', 'each shard has its own past');
    is(as_of('parts.past', 'right(db, 1), n'), '(a,3)', 'and present');
    $replica->mysql->script(q{ALTER TABLE t ADD zip TEXT; UPDATE t SET zip = '007'});
    $replica->wait->mysql->script('ALTER TABLE t MODIFY zip INT');
    $replica->wait;
    like(versions('parts.past', 'zip'), qr/update\(007\) .*gap\(7\)$/, 'through a change of type');
    $replica->remove;

    $replica = replica('polled', 'CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t VALUES (1)',
        method => 'poll');
    $pg->sql('CREATE TABLE mine (id int PRIMARY KEY); INSERT INTO mine VALUES (1), (9)');
    $replica->add_table('t', target => 'mine', history_target => 'mine_past')->wait;
    $replica->mysql->sql('INSERT INTO t VALUES (2)');
    $replica->wait;
    is(versions('mine_past', 'id'), 'snapshot(1) insert(2)', "only MySQL's rows get in");
    $replica->remove;
};

subtest 'a reader' => sub {
    $pg->sql(q{CREATE ROLE auditor LOGIN; SELECT mysql_cdc.grant_watcher('auditor')});
    $pg->sql('GRANT USAGE ON SCHEMA audit TO auditor');
    my $query = 'SELECT id FROM mysql_cdc.as_of(NULL::audit.t, now()) ORDER BY id';
    like($pg->error("SET ROLE auditor; $query"), qr/permission denied for table t/, 'needs SELECT');
    $pg->sql('GRANT SELECT ON audit.t TO auditor');
    is($pg->value("SET ROLE auditor; $query"), 3, 'and no more');
};

subtest 'changes while a new mask is being applied' => sub {
    my $replica = replica('busy', <<~'SQL')->add_tables(history_target => '%_past')->wait;
        CREATE TABLE t (id INT PRIMARY KEY, n INT, ssn TEXT);
        INSERT INTO t VALUES (1, 1, 'secret'), (2, 2, 'secret');
        SQL
    install_gates($pg);
    gate_suspects($pg);
    close_gates($pg, 'busy suspects');
    $replica->call('alter_table', ['t'], transforms => '{"ssn": "upper(ssn)"}');
    await_held($replica, 'copy');
    $replica->mysql->script(<<~'SQL');
        SET binlog_row_image = MINIMAL; UPDATE t SET n = 3 WHERE id = 1; DELETE FROM t WHERE id = 2;
        SQL
    open_gates($pg);
    unlike($replica->wait->pg->contents('busy.t_past'), qr/secret/, 'bring no original along');
    is(as_of('busy.t_past', 'id, n, ssn'), '(1,3,SECRET)', 'and their result arrives');
    $replica->remove;
};

subtest 'changes while an alter worker refills a history after a new mask' => sub {
    my $replica = replica('refill', <<~'SQL')->add_tables(history_target => '%_past')->wait;
        CREATE TABLE t (id INT PRIMARY KEY, ssn TEXT); INSERT INTO t VALUES (1, 'secret'), (2, 'secret')
        SQL
    $pg->sql(q{ALTER TABLE refill.t_past ADD CHECK (_cdc_operation <> 'gap' OR public.pass_gate('refill'))});
    close_gates($pg, 'refill');
    $replica->call('alter_table', ['t'], transforms => '{"ssn": "upper(ssn)"}');
    await_held($replica, 'alter');
    $replica->mysql->script(q{DELETE FROM t WHERE id = 2; INSERT INTO t VALUES (3, 'later')});
    open_gates($pg);
    $replica->wait;
    is(as_of('refill.t_past', 'id, ssn'), '(1,SECRET) (3,LATER)', 'reach it too');
    $replica->remove;
};

done_testing();
