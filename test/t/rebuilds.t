# Targets of every kind are rewritten beside their readers, and outlive Postgres's 1,600 columns.
use v5.36;
use Faults qw(series install_gates close_gates open_gates await_held);
use Harness qw(servers is_replicated);
use Test::More;

my ($mysql, $pg) = servers();
install_gates($pg);

# A table t, just large enough to count as such.
sub large_table ($name) {
    my $replica = Replica->new($mysql, $pg, $name);
    $replica->mysql->script(<<~"SQL");
        CREATE TABLE t (id INT PRIMARY KEY, n INT, pad TEXT, KEY (n));
        INSERT INTO t SELECT i, i, repeat('x', 1500) FROM @{[ series(1000) ]}
        SQL
    return $replica->add_source;
}

# A target for it, whose partitions differ in their column numbers and depth.
sub partitioned ($name) {
    $pg->sql(<<~"SQL");
        CREATE SCHEMA $name;
        CREATE TABLE $name.t (id int PRIMARY KEY, n int, pad text) PARTITION BY RANGE (id);
        CREATE INDEX ON $name.t (n);
        CREATE TABLE $name.low (gone int, pad text, n int, id int NOT NULL);
        ALTER TABLE $name.low DROP gone;
        ALTER TABLE $name.t ATTACH PARTITION $name.low FOR VALUES FROM (MINVALUE) TO (400);
        CREATE TABLE $name.high PARTITION OF $name.t DEFAULT PARTITION BY HASH (id);
        CREATE TABLE $name.even PARTITION OF $name.high FOR VALUES WITH (MODULUS 2, REMAINDER 0);
        CREATE TABLE $name.odd PARTITION OF $name.high FOR VALUES WITH (MODULUS 2, REMAINDER 1)
        SQL
    return large_table($name)->add_table('t', target => "$name.t")->wait;
}

# Makes a rewrite of the target stop at its last row, once the gate "rows" is closed.
sub gate_rewrites ($target) {
    return $pg->sql("ALTER TABLE $target ADD CHECK (id <> 1000 OR public.pass_gate('rows'))");
}

sub read_during ($replica, $change, @tables) {
    close_gates($pg, 'rows');
    ref $change ? $change->() : $replica->mysql->script($change);
    await_held($replica, 'alter');
    is($pg->error("SET lock_timeout = '5 s'; SELECT FROM $_"), '', "$_ can be read") for @tables;
    open_gates($pg);
    return $replica->wait;
}

subtest 'a partitioned target' => sub {
    my $replica = partitioned('parts');
    gate_rewrites('parts.t');
    read_during($replica, 'ALTER TABLE t MODIFY n BIGINT, ADD k INT NOT NULL DEFAULT 3',
        'parts.t', 'parts.low');
    is_replicated($replica, 'it has the new type');

    $replica->add_tables->mysql->script(<<~'SQL');
        CREATE TABLE _t_new LIKE t;
        ALTER TABLE _t_new ADD j INT;
        INSERT INTO _t_new SELECT *, id FROM t WHERE id % 7
        SQL
    read_during($replica->wait, 'RENAME TABLE t TO _t_old, _t_new TO t; DROP TABLE _t_old',
        'parts.t');
    is_replicated($replica, 'and the rows of a swap');
    is($pg->value('SELECT max(id) FROM parts.low'), 398, 'each in its partition');
    is($replica->table('t', 'copies'), 1, 'with no mend');
};

subtest 'a target at both ends of foreign keys' => sub {
    my $replica = large_table('keys')->add_tables->wait;
    $pg->sql(<<~'SQL');
        CREATE TABLE keys.above AS SELECT id FROM keys.t;
        ALTER TABLE keys.above ADD PRIMARY KEY (id);
        CREATE TABLE keys.below (id int CONSTRAINT up REFERENCES keys.t);
        INSERT INTO keys.below VALUES (5);
        ALTER TABLE keys.below ADD CONSTRAINT unchecked FOREIGN KEY (id) REFERENCES keys.t NOT VALID;
        ALTER TABLE keys.t ADD CONSTRAINT further FOREIGN KEY (n) REFERENCES keys.above,
          ADD CONSTRAINT unmet CHECK (id > 9) NOT VALID
        SQL
    gate_rewrites('keys.t');
    read_during($replica, 'ALTER TABLE t MODIFY id BIGINT, MODIFY n BIGINT',
        qw(keys.t keys.above keys.below));
    is_replicated($replica, 'it has the new types');
    is($pg->value(<<~'SQL'), 'further true, unchecked false, up true', 'the keys are as they were');
        SELECT string_agg(conname || ' ' || convalidated, ', ' ORDER BY conname)
        FROM pg_constraint WHERE contype = 'f' AND connamespace = 'keys'::regnamespace
        SQL
    like($pg->error('INSERT INTO keys.below VALUES (0)'), qr/violates foreign key/, 'and in force');
};

subtest 'a shared target' => sub {
    my @shards = map { large_table($_) } qw(east west);
    $_->add_table('t', target_schema => 'world', source_column => 'shard')->wait for @shards;
    my $sums = sub ($column) {
        return $pg->value(<<~"SQL");
            SELECT string_agg(coalesce(total::text, '-'), ' ' ORDER BY shard)
            FROM (SELECT shard, sum($column) FROM world.t GROUP BY 1) s (shard, total)
            SQL
    };
    gate_rewrites('world.t');
    read_during($shards[0], 'ALTER TABLE t ADD k INT DEFAULT 2, MODIFY n BIGINT', 'world.t');
    is($sums->('k'), '2000 -', 'a new column is filled for one shard');
    read_during($shards[1], 'ALTER TABLE t CHANGE n m INT', 'world.t');
    is($sums->('n') . ' / ' . $sums->('m'), '500500 - / - 500500', 'a rename moves its values');
};

subtest 'a history' => sub {
    my $replica = large_table('past')->add_tables->wait;
    gate_rewrites('past.t');
    read_during($replica, sub { $replica->call('alter_table', ['t'], mode => 'history') }, 'past.t');
    $replica->mysql->sql('UPDATE t SET n = -1 WHERE id = 1');
    read_during($replica, 'ALTER TABLE t MODIFY n BIGINT', 'past.t');
    read_during($replica, 'ALTER TABLE t MODIFY n DOUBLE', 'past.t');
    is( $pg->value(<<~'SQL'), 'snapshot 1, update -1', 'it has its versions in order');
        SELECT string_agg(_cdc_operation || ' ' || n, ', ' ORDER BY _cdc_order) FROM past.t WHERE id = 1
        SQL
};

subtest 'finished work waits for a reader that came late' => sub {
    my $replica = large_table('late')->add_tables->wait;
    gate_rewrites('late.t');
    close_gates($pg, 'rows');
    $replica->mysql->sql('ALTER TABLE t MODIFY n BIGINT');
    my $worker = await_held($replica, 'alter');
    my $reader = $pg->session;
    $reader->do('BEGIN; SELECT FROM late.t');
    my $transaction = "SELECT backend_xid FROM pg_stat_activity WHERE pid = $worker";
    my $before = $pg->value($transaction);
    open_gates($pg);
    for my $try (1 .. 4) {
        $pg->poll_until("SELECT count(*) = $_ FROM pg_locks WHERE pid = $worker AND NOT granted")
          for 1, 0;
    }
    is($pg->value($transaction), $before, 'it is kept through several tries');
    $reader->do('COMMIT');
    is_replicated($replica, 'and then takes effect');
};

# Leaves a target with just one free column number, and with old values in its dropped columns.
sub use_up_numbers ($target) {
    my $count =
      1599 - $pg->value("SELECT max(relnatts) FROM pg_class WHERE oid = ?::regclass", $target);
    my @names = map { "old$_" } 1 .. $count;
    return $pg->sql(
        join ';',
        "ALTER TABLE $target " . join(', ', map { "ADD $_ text" } @names),
        "UPDATE $target SET $names[-1] = 'secret', $names[-2] = pad WHERE id < 9",
        "ALTER TABLE $target " . join(', ', map { "DROP $_" } @names));
}

my $three_columns = 'ALTER TABLE t ADD a INT, ADD b BIGINT NOT NULL DEFAULT 7, ADD c TEXT';

subtest 'a target that has had 1,600 columns' => sub {
    my $replica = large_table('churn')->add_tables->wait;
    use_up_numbers('churn.t');
    $pg->sql(<<~'SQL');
        CREATE VIEW churn.pairs AS SELECT j.id FROM (churn.t JOIN (SELECT 1 AS id) o USING (id)) j;
        CREATE VIEW churn.aliased AS SELECT x.second FROM churn.t x (first, second)
        SQL
    gate_rewrites('churn.t');
    $replica->mysql->script("$three_columns; UPDATE t SET c = 'new' WHERE id = 1");
    $replica->poll_table('t', q{state = 'error'});
    like($pg->log_text, qr/view churn.aliased, which goes by the order/, 'no view changes meaning');
    $pg->sql('DROP VIEW churn.aliased');
    read_during($replica, sub { $replica->resume }, 'churn.t');
    is_replicated($replica, 'it gets further ones');
    is($pg->value('SELECT count(*) FROM churn.pairs'), 1, 'its views work');
    like($pg->value(q{SELECT pg_get_viewdef('churn.pairs')}), qr/USING/, 'and can be dumped');
    is($pg->value('INSERT INTO churn.t (id) VALUES (0) RETURNING b'), 7, 'a default is set');
    is($replica->table('t', 'copies'), 1, 'nothing is mended');
};

subtest 'the same with partitions, which have had fewer' => sub {
    my $replica = partitioned('old');
    $pg->sql('ALTER TABLE old.t DETACH PARTITION old.low; ALTER TABLE old.t DETACH PARTITION old.high');
    use_up_numbers('old.t');
    $pg->sql(<<~'SQL');
        ALTER TABLE old.t ATTACH PARTITION old.low FOR VALUES FROM (MINVALUE) TO (400);
        ALTER TABLE old.t ATTACH PARTITION old.high DEFAULT
        SQL
    $replica->mysql->script("$three_columns; ALTER TABLE t DROP c; ALTER TABLE t ADD d DATE");
    is_replicated($replica, 'it gets further ones');
};

unlike($pg->log_text, qr/could not rebuild (?!.*number of a dropped)/, 'nothing had to be done in place');

unlike($pg->log_text, qr/WARNING:  attribute/, 'Postgres has found nothing odd in its catalogs');

done_testing();
