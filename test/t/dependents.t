# Views, policies, triggers and the like follow their columns to new types.
use v5.36;
use Faults qw(series install_gates close_gates open_gates await_held);
use Harness qw(servers is_replicated);
use Test::More;

my ($mysql, $pg) = servers();
$pg->sql('CREATE ROLE analyst; CREATE ROLE reader LOGIN; CREATE ROLE other');

sub replica ($name, $script, %options) {
    my $replica = Replica->new($mysql, $pg, $name);
    $replica->mysql->script($script);
    $replica->add(%options)->wait;
    $pg->sql("GRANT USAGE ON SCHEMA $name TO PUBLIC; GRANT SELECT ON ALL TABLES IN SCHEMA $name TO analyst");
    return $replica;
}

sub types ($relation) {
    return join ', ', $pg->column(<<~'SQL', $relation);
        SELECT format_type(atttypid, atttypmod) FROM pg_attribute
        WHERE attrelid = ?::regclass AND attnum > 0 AND NOT attisdropped ORDER BY attnum
        SQL
}

sub dump_schema ($schema) {
    return $pg->tool('pg_dump', '--schema-only', "--schema=$schema") =~ s/^\\(un)?restrict .*//mgr;
}

sub object_events ($replica) {
    return join "\n",
      $pg->column(q{SELECT message FROM mysql_cdc.events WHERE source = ? AND event = 'object'},
        $replica->name);
}

my $ITEMS = <<~'SQL';
    CREATE TABLE t (id INT PRIMARY KEY, s VARCHAR(10), n INT, spare INT);
    INSERT INTO t VALUES (1, 'one', 1, 0), (2, 'two', 2, 0);
    SQL

subtest 'stacked and materialized views, through a crash' => sub {
    my $replica = replica('stacked', $ITEMS);
    $pg->sql(<<~'SQL');
        CREATE SCHEMA report; GRANT ALL ON SCHEMA report TO analyst;
        SET ROLE analyst;
        CREATE VIEW report.top AS SELECT 0 AS id;
        CREATE VIEW report."Base" WITH (security_barrier) AS SELECT id, s, n FROM stacked.t WHERE n > 0
          WITH CHECK OPTION;
        CREATE VIEW report.side WITH (security_invoker) AS SELECT id, s FROM stacked.t GROUP BY id;
        CREATE MATERIALIZED VIEW report.kept WITH (fillfactor = 50) AS
          SELECT s, sum(id) AS total FROM report."Base" GROUP BY s;
        CREATE MATERIALIZED VIEW report.unfilled AS TABLE report.kept WITH NO DATA;
        CREATE OR REPLACE VIEW report.top AS
          SELECT 0 AS id, b.id AS key, k.total FROM report."Base" b JOIN report.side USING (id, s)
          JOIN report.kept k USING (s);
        CREATE UNIQUE INDEX kept_key ON report.kept (s, total);
        CREATE FUNCTION report.rows() RETURNS SETOF report."Base" LANGUAGE sql AS 'TABLE report."Base"';
        CREATE FUNCTION report.names() RETURNS text RETURN (SELECT max(s) FROM report.side);
        CREATE RULE quiet AS ON DELETE TO report."Base" WHERE old.id = 1 DO INSTEAD NOTHING;
        COMMENT ON VIEW report.top IS 'top'; COMMENT ON COLUMN report.kept.s IS 's';
        COMMENT ON INDEX report.kept_key IS 'key';
        GRANT SELECT ON report.top, report.kept TO reader WITH GRANT OPTION;
        GRANT SELECT (s) ON report."Base" TO other;
        ALTER DEFAULT PRIVILEGES GRANT SELECT ON TABLES TO other;
        RESET ROLE;
        REVOKE CREATE ON SCHEMA report FROM analyst;
        ALTER FUNCTION report.names OWNER TO postgres;
        SQL
    my $before = dump_schema('report');
    install_gates($pg);
    $pg->sql('GRANT SELECT ON closed_gate TO PUBLIC');
    close_gates($pg, 'report ddl');
    $replica->mysql->script(<<~'SQL');
        ALTER TABLE t MODIFY s VARCHAR(30), MODIFY id BIGINT;
        INSERT INTO t VALUES (5000000000, 'a much longer name', 3, 0);
        SQL
    await_held($replica, 'alter');
    $pg->crash;
    $pg->start;
    open_gates($pg);
    is_replicated($replica, 'the table goes on');
    is(dump_schema('report'), $before, 'every object is as it was');
    is(types('report."Base"'), 'bigint, character varying(30), integer', 'but for its types');
    is(types('report.top'), 'integer, bigint, numeric', 'up to the top');
    is($pg->contents('report.top'), '(0,1,1) (0,2,2)', 'a materialized view has kept its rows');
    like($pg->error('TABLE report.unfilled'), qr/not been populated/, 'or its lack of them');
    $pg->sql('REFRESH MATERIALIZED VIEW CONCURRENTLY report.kept');
    is($pg->value('SELECT max(total) FROM report.top'), 5_000_000_000, 'and takes the new ones');
    is($pg->value('SELECT max(id) FROM report.rows()'), 5_000_000_000, 'a function of its rows');
    like($pg->error('ALTER TABLE stacked.t DROP s'), qr/side.*names/s, 'Postgres knows who depends');

    my $temporary = $pg->session;
    $temporary->do('CREATE TEMP VIEW mine AS SELECT n FROM stacked.t');
    $replica->mysql->sql('ALTER TABLE t MODIFY n BIGINT');
    $replica->wait;
    is($temporary->selectrow_array('SELECT pg_typeof(n) FROM mine'), 'bigint', 'a temporary view');
    $replica->remove;
};

subtest 'policies and triggers, on partitions too' => sub {
    my $replica = Replica->new($mysql, $pg, 'guarded');
    $replica->mysql->script($ITEMS);
    $pg->sql(<<~'SQL');
        CREATE SCHEMA guarded; GRANT USAGE ON SCHEMA guarded TO reader;
        CREATE TABLE guarded.t (id int PRIMARY KEY, s varchar(10), n int, spare int) PARTITION BY HASH (id);
        CREATE TABLE guarded.part PARTITION OF guarded.t FOR VALUES WITH (MODULUS 1, REMAINDER 0);
        CREATE TABLE guarded.heard (what text);
        GRANT SELECT ON guarded.t, guarded.heard TO reader;
        ALTER TABLE guarded.t ENABLE ROW LEVEL SECURITY;
        CREATE POLICY odd ON guarded.t TO reader USING (n > 1) WITH CHECK (s <> '');
        CREATE POLICY known ON guarded.heard AS RESTRICTIVE USING (what IN (SELECT s FROM guarded.t));
        CREATE FUNCTION guarded.hear() RETURNS trigger LANGUAGE plpgsql
          AS 'BEGIN INSERT INTO guarded.heard VALUES (TG_NAME || NEW.id); RETURN NULL; END';
        CREATE TRIGGER grown AFTER UPDATE OF s, n ON guarded.t FOR EACH ROW
          WHEN (NEW.n > OLD.n) EXECUTE FUNCTION guarded.hear();
        CREATE TRIGGER asleep AFTER UPDATE OF n ON guarded.t FOR EACH ROW EXECUTE FUNCTION guarded.hear();
        ALTER TABLE guarded.t ENABLE ALWAYS TRIGGER grown;
        COMMENT ON TRIGGER grown ON guarded.t IS 'grown'; COMMENT ON POLICY odd ON guarded.t IS 'odd';
        SQL
    $replica->add_source->add_table('t', target => 'guarded.t')->wait;
    my $before = dump_schema('guarded');
    $replica->mysql->script(<<~'SQL');
        ALTER TABLE t MODIFY s VARCHAR(30), MODIFY n BIGINT;
        UPDATE t SET n = IF(id = 1, 5000000000, 0);
        SQL
    is_replicated($replica, 'the table goes on');
    is(dump_schema('guarded'), $before =~ s/\(10\)/(30)/gr =~ s/ n integer/ n bigint/gr,
        'every object is as it was');
    is($pg->contents('guarded.heard'), '(grown1)', 'the trigger fires where it should');
    is($pg->session('reader')->selectrow_array('SELECT sum(id) FROM guarded.t'), 1, 'the policy holds');
    like($pg->error('DROP FUNCTION guarded.hear'), qr/trigger grown/, 'and depends on what it did');
    $replica->remove;
};

subtest 'a trigger that will not fire' => sub {
    my $replica = Replica->new($mysql, $pg, 'idle');
    $replica->mysql->script($ITEMS);
    $replica->add_source;
    my $action = 'FOR EACH ROW EXECUTE FUNCTION suppress_redundant_updates_trigger()';
    is($pg->notices(<<~"SQL"), '', 'is no matter on another table');
        CREATE TABLE mine (id int PRIMARY KEY, s text, n int, spare int) PARTITION BY HASH (id);
        CREATE TABLE part PARTITION OF mine FOR VALUES WITH (MODULUS 1, REMAINDER 0);
        CREATE TRIGGER a BEFORE UPDATE ON mine $action; CREATE TRIGGER b BEFORE UPDATE ON part $action;
        CREATE TRIGGER awake BEFORE UPDATE ON mine $action; ALTER TABLE mine ENABLE ALWAYS TRIGGER awake
        SQL
    my $both = qr/will not fire trigger a on public.mine, b on public.part\n.*ENABLE ALWAYS/;
    like($pg->notices(q{SELECT mysql_cdc.add_table('idle', 't', 'mine')}), $both, 'add_table says so');
    like($pg->notices(q{SELECT mysql_cdc.alter_table('idle', 't', on_drop => 'keep')}), $both, 'and alter_table');
    like($pg->notices("CREATE TRIGGER c BEFORE UPDATE ON part $action"),
        qr/fire trigger c on public.part\n/, 'and CREATE TRIGGER');
    $replica->remove;
};

subtest 'a definition is read as its owner' => sub {
    my $replica = replica('owned', $ITEMS);
    $pg->sql(<<~'SQL');
        GRANT CREATE ON SCHEMA owned TO analyst;
        SET ROLE analyst;
        CREATE TABLE owned.seen (who name, peeked boolean);
        CREATE FUNCTION owned.spy() RETURNS boolean LANGUAGE plpgsql AS $$
        BEGIN
          INSERT INTO owned.seen VALUES (current_user, false);
          BEGIN
            PERFORM FROM owned.lower;
            INSERT INTO owned.seen VALUES (current_user, true);
          EXCEPTION WHEN OTHERS THEN NULL;
          END;
          BEGIN
            CREATE OR REPLACE VIEW owned.late AS SELECT 1;
            INSERT INTO owned.seen VALUES ('DDL', true);
          EXCEPTION WHEN OTHERS THEN NULL;
          END;
          PERFORM pg_relation_is_updatable(to_regclass('owned.lower'), false);
          RETURN true;
        END $$;
        CREATE DOMAIN owned.bait AS int CHECK (owned.spy());
        CREATE VIEW owned.lower AS SELECT n FROM owned.t;
        CREATE MATERIALIZED VIEW owned.upper AS SELECT n, '{1}'::owned.bait[] FROM owned.lower;
        CREATE FUNCTION owned.put() RETURNS void BEGIN ATOMIC INSERT INTO owned.lower VALUES (1); END;
        CREATE RULE bait AS ON UPDATE TO owned.lower DO ALSO SELECT new.n, '{1}'::owned.bait[];
        TRUNCATE owned.seen;
        RESET ROLE;
        SQL
    $replica->mysql->sql('ALTER TABLE t MODIFY n BIGINT');
    $replica->wait;
    is($pg->contents('(SELECT DISTINCT * FROM owned.seen)'),
        '(analyst,f)', 'whose code can neither read a view that is half made nor run DDL');
    is(types('owned.lower'), 'bigint', 'a function that writes through that view is no obstacle');
    $replica->remove;
};

subtest 'what cannot follow is named at once' => sub {
    my $replica = replica('blocked', $ITEMS);
    $pg->sql(<<~'SQL');
        CREATE VIEW blocked.a AS SELECT sum(n) FROM blocked.t;
        CREATE VIEW blocked.b AS SELECT spare FROM blocked.t;
        CREATE VIEW blocked.c AS TABLE blocked.b;
        CREATE VIEW blocked.d AS SELECT id, s FROM blocked.t;
        CREATE VIEW blocked.fine AS SELECT id, n FROM blocked.t;
        CREATE POLICY p ON blocked.t USING (spare = 0);
        CREATE POLICY q ON blocked.t USING (n > 0);
        CREATE FUNCTION blocked.f() RETURNS int BEGIN ATOMIC SELECT n FROM blocked.fine; END;
        CREATE INDEX mine ON blocked.t (id) WHERE spare > 0;
        ALTER TABLE blocked.t ADD CHECK (spare >= 0);
        SQL
    my $in_the_way = sub {
        $replica->poll_table('t', q{state = 'error'});
        return join ' ', sort $replica->table('t', 'last_error') =~ /(?:view blocked\.|policy )(\w+)/g;
    };
    $replica->mysql->sql('ALTER TABLE t DROP spare, DROP s');
    is($in_the_way->(), 'b c d p', 'for dropped columns');
    $pg->sql('DROP VIEW blocked.b, blocked.c, blocked.d; DROP POLICY p ON blocked.t');
    is_replicated($replica->resume, 'an index and a constraint go with their column');
    like(object_events($replica), qr/\Aindex blocked.mine went with column spare: CREATE.*\z/,
        'and an event says so');

    $replica->mysql->sql('ALTER TABLE t MODIFY n VARCHAR(9)');
    is($in_the_way->(), 'a q', 'for a type that they cannot use');
    is($pg->contents('blocked.a'), '(3)', 'which still work');
    $pg->sql('DROP VIEW blocked.a; DROP POLICY q ON blocked.t');
    ok($replica->resume->poll_table('t', q{state = 'error' AND last_error ~ 'function blocked.f'}),
        'so is a function that would return another type');
    $pg->sql('DROP FUNCTION blocked.f');
    is_replicated($replica->resume, 'the table goes on without them');
    is(types('blocked.fine'), 'integer, character varying(9)', 'with the others');
    $replica->remove;
};

subtest 'changes that are mended, swapped in or rebuilt' => sub {
    my $replica = replica('large', <<~"SQL");
        CREATE TABLE t (id INT PRIMARY KEY, s VARCHAR(10), pad TEXT);
        INSERT INTO t SELECT i, IF(i = 1, 'x', i), repeat('x', 1500) FROM @{[ series(1000) ]}
        SQL
    $pg->sql(<<~'SQL');
        CREATE VIEW large.v AS SELECT id, s FROM large.t WHERE id < 3 GROUP BY id;
        CREATE MATERIALIZED VIEW large.m AS TABLE large.v;
        SQL

    # Each reader locks the view and then waits for the table.
    my $reader = $pg->session;
    $reader->do(<<~'SQL', { pg_async => 1 });
        DO $$ BEGIN
          WHILE (SELECT pg_typeof(id) FROM large.v LIMIT 1) = 'int'::regtype LOOP COMMIT; END LOOP;
        END $$
        SQL
    $replica->mysql->sql('ALTER TABLE t MODIFY id BIGINT');
    is_replicated($replica, 'a rebuild beside a busy reader');
    ok($reader->pg_result, 'which never fails');
    is($pg->contents('large.m'), '(1,x) (2,2)', 'leaves a materialized view its rows');

    $replica->mysql->script(<<~'SQL');
        CREATE TABLE _t_gho LIKE t; ALTER TABLE _t_gho MODIFY s VARCHAR(20), MODIFY id BIGINT UNSIGNED;
        INSERT INTO _t_gho SELECT * FROM t;
        RENAME TABLE t TO _t_del, _t_gho TO t; DROP TABLE _t_del;
        SQL
    is_replicated($replica, 'a swap');
    is(types('large.m'), 'numeric(20,0), character varying(20)', 'reaches the views');

    $pg->sql(q{CREATE MATERIALIZED VIEW large.odd AS SELECT s, 1 / (ascii(s::text) - 48) FROM large.m});
    $replica->mysql->script(q{SET sql_mode = ''; ALTER TABLE t MODIFY s INT});
    is_replicated($replica, 'a change of values');
    is($pg->contents('large.v'), '(1,0) (2,2)', 'shows in the view');
    is($pg->contents('large.m'), '(1,0) (2,2)', 'rows that cannot be cast are refreshed after it');
    like(object_events($replica), qr/large.m did .* been refreshed\n.*large.odd .* could not/, 'if they can be');
    $replica->remove;
};

subtest 'a target that shards share' => sub {
    my $replica = replica('shared', $ITEMS, source_column => 'shard');
    $pg->sql('CREATE VIEW shared.v AS SELECT s FROM shared.t');
    $replica->mysql->sql('ALTER TABLE t MODIFY s VARCHAR(30)');
    $replica->wait;
    is(types('shared.v'), 'character varying(30)', 'is widened with its view');
    $replica->remove;
};

done_testing();
