# The workers share the index builds of a large load, and each index is committed by itself.
use v5.36;
use Faults qw(series install_gates close_gates open_gates);
use Harness qw(servers is_replicated);
use Test::More;

my ($mysql, $pg) = servers();
install_gates($pg);

# Holds the build of each index whose name is that of a closed gate.
$pg->sql(<<~'SQL');
    CREATE FUNCTION public.gate_index() RETURNS event_trigger LANGUAGE plpgsql AS $$
    BEGIN
      PERFORM public.pass_gate(object_identity) FROM pg_event_trigger_ddl_commands();
    END $$;
    CREATE EVENT TRIGGER gate_index ON ddl_command_end WHEN TAG IN ('CREATE INDEX')
      EXECUTE FUNCTION public.gate_index();
    ALTER EVENT TRIGGER gate_index ENABLE REPLICA;
    SQL

sub large_table ($name, $keys, $table = 't') {
    my $replica = Replica->new($mysql, $pg, $name);
    $replica->mysql->script(<<~"SQL");
        CREATE TABLE $table (id INT NOT NULL, a INT NOT NULL, b INT, $keys);
        INSERT INTO $table (id, a, b) SELECT i, -i, i % 7 FROM @{[ series(100_000) ]};
        SQL
    return $replica->add_source;
}

sub await_held_builds ($count) {
    return $pg->poll_until(<<~"SQL");
        SELECT count(*) = $count FROM pg_stat_activity
        WHERE backend_type = 'mysql_cdc copy' AND wait_event = 'PgSleep'
        SQL
}

sub indexes ($schema, $table = 't') {
    return $pg->value(<<~"SQL");
        SELECT string_agg(substring(pg_get_indexdef(indexrelid) FROM '\\(.*') || repeat(' primary', indisprimary::int),
          '; ' ORDER BY indkey::text) FROM pg_index WHERE indrelid = '$schema.$table'::regclass
        SQL
}

subtest 'two builds run at once, and a finished one outlasts a restart' => sub {
    my $replica = large_table('shared', 'PRIMARY KEY (id), KEY a (a), KEY b (b)');
    close_gates($pg, qw(shared.t_pkey shared.t_b_idx));
    $replica->add_tables;
    my $finished = $pg->poll_until(q{SELECT to_regclass('shared.t_a_idx')::oid});
    await_held_builds(2);
    is(indexes('shared'), '(a)', 'one index is committed while two are being built');
    is($replica->table('t', 'state'), 'copying', '... and the table is not ready');

    $pg->restart;
    open_gates($pg);
    is_replicated($replica, 'the load ends');
    is(indexes('shared'), '(id) primary; (a); (b)', '... with every index');
    is($pg->value(q{SELECT 'shared.t_a_idx'::regclass::oid}), $finished, '... of which none is built twice');
};

subtest 'the indexes change while they are built' => sub {
    my $replica = large_table('altered', 'PRIMARY KEY (id), KEY a (a), KEY b (b)');
    close_gates($pg, 'altered.t_b_idx');
    $replica->add_tables;
    $pg->poll_until(q{SELECT to_regclass('altered.t_a_idx') IS NOT NULL AND to_regclass('altered.t_pkey') IS NOT NULL});
    await_held_builds(1);
    $replica->mysql->script(<<~'SQL');
        ALTER TABLE t DROP KEY a, ADD c INT DEFAULT 5, ADD KEY c (c, a);
        UPDATE t SET b = 9 WHERE id < 10;
        SQL
    open_gates($pg);
    is_replicated($replica, 'the rows are right');
    is(indexes('altered'), '(id) primary; (b); (c, a)', '... and so are the indexes');
};

subtest 'names that become equal when they are shortened' => sub {
    my ($table, $prefix) = ('t' x 60, 'k' x 60);
    my $replica =
      large_table('alike', "PRIMARY KEY (id), KEY ${prefix}a (a), KEY ${prefix}b (b), KEY ${prefix}c (b)", $table);
    is_replicated($replica->add_tables, 'the load ends');
    is(indexes('alike', $table), '(id) primary; (a); (b); (b)', '... with every index');
    is($replica->table($table, 'last_error'), undef, '... and without an error');
};

subtest 'two keys that become equal in Postgres' => sub {
    my $replica = large_table('equal', 'name VARBINARY(20), KEY b (b)');
    $replica->mysql->script(<<~'SQL');
        UPDATE t SET name = CASE id WHEN 1 THEN X'00' WHEN 2 THEN X'E29080' ELSE id END;
        ALTER TABLE t MODIFY name VARCHAR(20) CHARACTER SET utf8mb4 COLLATE utf8mb4_bin PRIMARY KEY;
        SQL

    # The key's build waits until the other index is committed.
    $pg->sql(<<~'SQL');
        CREATE FUNCTION public.gate_key() RETURNS event_trigger LANGUAGE plpgsql AS $$
        DECLARE stack text;
        BEGIN
          GET DIAGNOSTICS stack = PG_CONTEXT;
          PERFORM public.pass_gate('key') WHERE stack LIKE '%CREATE UNIQUE INDEX%';
        END $$;
        CREATE EVENT TRIGGER gate_key ON ddl_command_start EXECUTE FUNCTION public.gate_key();
        ALTER EVENT TRIGGER gate_key ENABLE REPLICA;
        SQL
    close_gates($pg, 'key');
    $replica->add_tables;
    my $first = $pg->poll_until(q{SELECT to_regclass('equal.t_b_idx')::oid});
    open_gates($pg);
    $replica->poll_table('t', q{state = 'error'});
    like($replica->table('t', 'last_error'), qr/two keys of .* become equal/, 'stop the table');

    $replica->mysql->sql('DELETE FROM t WHERE id = 1');
    is_replicated($replica->resume, 'which is loaded again once MySQL is put right');
    is(indexes('equal'), '(b); (name) primary', '... and gets every index');
    isnt($pg->value(q{SELECT 'equal.t_b_idx'::regclass::oid}), $first, '... only after its rows');
};

done_testing();
