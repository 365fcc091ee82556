# Mends of tables whose target says little about their rows: those that have only a feed, have no
# key, or are read whole.
use v5.36;
use Faults qw(series);
use Harness qw(servers is_replicated);
use Replay qw(feed_changes rebuild);
use Test::More;

my ($mysql, $pg) = servers();

sub replica_of ($name, $script) {
    my $replica = Replica->new($mysql, $pg, $name);
    $replica->mysql->script($script);
    return $replica->add_source;
}

# The ids of the rows that a consumer has in the end.
sub consumed_ids ($replica, $table, $has_key) {
    my @changes = feed_changes($pg->session, $replica->wait->name, $table);
    return [ sort { $a <=> $b } map { $_->{id} } rebuild(['id'], $has_key, @changes) ];
}

sub limit_copy_rate ($rate) {
    $pg->sql($_)
      for "ALTER SYSTEM SET mysql_cdc.max_copy_rate = '$rate'", 'SELECT pg_reload_conf()';
    return $pg->poll_until(q{SELECT current_setting('mysql_cdc.max_copy_rate') = ?}, $rate);
}

subtest 'a feed that is doubted during its first fill' => sub {
    my $replica = replica_of('fill', <<~"SQL");
        CREATE TABLE t (id INT PRIMARY KEY, pad TEXT);
        INSERT INTO t SELECT i, REPEAT('x', 500) FROM @{[ series(300) ]};
        SQL
    limit_copy_rate('1kB');
    $replica->add_table('t', mode => 'none', feed => 1)->poll_table('t', 'rows_copied > 0');
    $replica->mysql->script('SET binlog_format = STATEMENT; DELETE FROM t WHERE id = 1');
    limit_copy_rate(0);
    is_deeply(consumed_ids($replica, 't', 1), [ 2 .. 300 ], 'takes back a row that has gone');
    $replica->remove;
};

subtest 'a feed of an adopted target without a key' => sub {
    my $replica = replica_of('taken', 'CREATE TABLE t (id INT); INSERT INTO t VALUES (1), (2)');
    $pg->sql('CREATE TABLE taken (id int); INSERT INTO taken VALUES (1), (3)');
    $replica->add_table('t', target => 'public.taken', feed => 1);
    is_deeply(consumed_ids($replica, 't', 0), [ 1, 2 ], 'has the rows that were there already');
    $replica->remove;
};

subtest 'a feed of a table that refers to itself' => sub {
    my $replica = replica_of('tree', <<~'SQL');
        CREATE TABLE t (id INT PRIMARY KEY, up INT, n INT, FOREIGN KEY (up) REFERENCES t (id) ON DELETE CASCADE);
        INSERT INTO t VALUES (1, NULL, 0), (2, 1, 0), (3, NULL, 0);
        SQL
    $replica->add_table('t', mode => 'none', feed => 1)->wait;
    $replica->mysql->script(<<~'SQL');
        SET sql_log_bin = 0;
        INSERT INTO t VALUES (4, 3, 0);
        SET sql_log_bin = 1, binlog_row_image = MINIMAL;
        UPDATE t SET n = 1 WHERE id = 4;
        DELETE FROM t WHERE id = 3;
        SQL
    is_deeply(
        consumed_ids($replica, 't', 1),
        [ 1, 2 ],
        'comes to an end, and leaves no part of a row behind');
    $replica->remove;
};

subtest 'a history without a key whose rows are replaced' => sub {
    my $replica = replica_of('heap', 'CREATE TABLE t (id INT); INSERT INTO t VALUES (1), (2)');
    $replica->add_table('t', mode => 'history', feed => 1)->wait;
    $replica->mysql->sql('ALTER TABLE t ADD twice INT AS (2 * id) STORED');
    is_deeply(consumed_ids($replica, 't', 0), [ 1, 2 ], 'leaves consumers with each row once');
    $replica->remove;
};

subtest 'a missed cascade' => sub {
    plan skip_all => 'the server logs cascades' if !$mysql->is_mariadb && $mysql->version >= 90_600;
    my $replica = replica_of('chain', <<~'SQL');
        CREATE TABLE a (id INT PRIMARY KEY);
        CREATE TABLE b (id INT PRIMARY KEY, code INT NOT NULL, a INT, FOREIGN KEY (a) REFERENCES a (id) ON DELETE CASCADE);
        CREATE TABLE c (id INT PRIMARY KEY, b INT, FOREIGN KEY (b) REFERENCES b (id) ON DELETE CASCADE);
        INSERT INTO a VALUES (1), (2);
        INSERT INTO b VALUES (1, 10, 1), (2, 20, 2);
        INSERT INTO c VALUES (1, 1), (2, 2);
        SQL
    $replica->add_table('a')->add_table('b', key => '{code}')->add_table('c')->wait;
    $replica->mysql->script('SET sql_log_bin = 0; DELETE FROM a WHERE id = 1');

    my $holder = $pg->session;
    $holder->do('BEGIN; LOCK chain.a');
    is($pg->error(q{SET lock_timeout = '10s'; SELECT mysql_cdc.resync('chain', 'a')}),
        '', 'resync does not wait for a locked target');
    $holder->disconnect;
    is_replicated($replica, 'the doubt passes through a table that is read whole');
};

my $FAMILY = <<~'SQL';
    CREATE TABLE p (id INT PRIMARY KEY, code INT NOT NULL UNIQUE, a INT, b INT);
    CREATE TABLE c (id INT PRIMARY KEY, code INT, FOREIGN KEY (code) REFERENCES p (code) ON DELETE CASCADE);
    INSERT INTO p VALUES (1, 10, 0, 0), (2, 20, 0, 0);
    INSERT INTO c VALUES (2, 20);
    SQL

subtest 'a minimal image deletes a parent row that is wrong in the target' => sub {
    my $replica = replica_of('skipped', $FAMILY);
    $replica->add_table('p', exclude_columns => '{a}', transforms => '{"total": "a + b"}');
    $replica->add_table('c')->wait->mysql->script(<<~'SQL');
        SET binlog_row_image = MINIMAL;
        BEGIN;
        UPDATE p SET code = 11, b = 1 WHERE id = 1;
        INSERT INTO c VALUES (1, 11);
        DELETE FROM p WHERE id = 1;
        COMMIT;
        SQL
    is($pg->contents($replica->wait->name . '.c'), '(2,20)', 'its child goes, if the row is a suspect');
    $replica->remove;

    for my $key (qw(id code)) {
        $replica = replica_of("stale_$key", $FAMILY);
        $replica->add_table('p', $key eq 'id' ? () : (key => '{code}'))->add_table('c')->wait->pause;
        $replica->mysql->script(<<~'SQL');
            SET sql_log_bin = 0;
            UPDATE p SET code = 11 WHERE id = 1;
            SET sql_log_bin = 1, binlog_row_image = MINIMAL;
            INSERT INTO c VALUES (1, 11);
            DELETE FROM p WHERE id = 1;
            SQL
        is_replicated($replica->call('resync', ['p'])->resume, "or is yet to be compared by $key");
        $replica->remove;
    }
};

subtest 'a parent that is mended from one snapshot' => sub {
    plan skip_all => 'the server logs cascades' if !$mysql->is_mariadb && $mysql->version >= 90_600;
    my $replica = replica_of('whole', $FAMILY);
    $replica->add_table('p', key => '{code}')->add_table('c')->wait;
    $replica->mysql->script('SET sql_log_bin = 0; INSERT INTO p VALUES (3, 30, 0, 0)');
    $pg->sql('UPDATE whole.p SET a = 1');
    is(join(' ', $replica->call('resync', ['p'])->wait->recopied), 'p', 'gains a row, or has one corrected, alone');
    $replica->mysql->script('SET sql_log_bin = 0; DELETE FROM p WHERE id = 2');
    is_replicated($replica->call('resync', ['p']), 'and loses one with its child');
    $replica->remove;
};

subtest 'such a parent, whose updates cascade from a column outside its key' => sub {
    plan skip_all => 'the server logs cascades' if !$mysql->is_mariadb && $mysql->version >= 90_600;
    my $replica = replica_of('referred', $FAMILY =~ s/ON DELETE/ON UPDATE/r . <<~'SQL');
        CREATE TABLE tree (id INT PRIMARY KEY, a INT NOT NULL, code INT UNIQUE, up INT,
          FOREIGN KEY (up) REFERENCES tree (code) ON UPDATE CASCADE);
        INSERT INTO tree VALUES (1, 1, 10, NULL);
        UPDATE p SET a = id
        SQL
    $replica->add_table($_, key => '{a}', types => '{"code": "bigint"}') for qw(p tree);
    $replica->add_table('c')->wait;
    $replica->mysql->script('SET sql_log_bin = 0; UPDATE p SET b = 1');
    is(join(' ', $replica->call('resync', ['p'])->wait->recopied), 'p', 'is mended alone for another column');
    $replica->mysql->script('SET sql_log_bin = 0; UPDATE p SET code = 21 WHERE id = 2; UPDATE tree SET code = 11');
    $replica->call('resync', [$_]) for qw(p tree);
    is($replica->wait->pg->contents('referred.c'), '(2,21)', 'and with its child for that one');
    is($replica->table('tree', 'copies'), 3, 'a table that refers to itself is compared just once more');
    $replica->remove;
};

subtest 'a filtered-out row that shares its named key' => sub {
    my $replica = replica_of('twin', <<~'SQL');
        CREATE TABLE org (id INT PRIMARY KEY);
        CREATE TABLE u (id INT PRIMARY KEY, org INT, email CHAR(1) NOT NULL, active INT,
          FOREIGN KEY (org) REFERENCES org (id) ON DELETE CASCADE);
        CREATE TABLE doc (id INT, ver INT, cur INT, body INT, PRIMARY KEY (id, ver));
        CREATE TABLE bare LIKE doc;
        INSERT INTO org VALUES (10), (20), (30);
        INSERT INTO u VALUES (1, 10, 'a', 0), (2, 20, 'a', 1), (3, 30, 'b', 1);
        INSERT INTO doc VALUES (1, 1, 0, 0), (1, 2, 1, 0), (2, 1, 1, 0);
        INSERT INTO bare SELECT * FROM doc;
        SQL
    my @current = (key => '{id}', row_filter => 'cur = 1');
    $replica->add_table('org')->add_table('u', key => '{email}', row_filter => 'active = 1');
    $replica->add_table('doc', @current, types => '{"ver": "text"}');
    $replica->add_table('bare', @current, exclude_columns => '{ver}')->wait;
    $replica->mysql->script(<<~'SQL');
        DELETE FROM org WHERE id IN (10, 30);
        SET binlog_row_image = MINIMAL;
        UPDATE doc SET body = 7 WHERE ver = 1; UPDATE bare SET body = 7 WHERE ver = 1
        SQL
    is($replica->wait->pg->contents('twin.u'), '(2,20,a,1)', 'is not taken for the other by a cascade');
    is($pg->contents('twin.doc'), '(1,2,1,0) (2,1,1,7)', 'nor under a minimal image');
    is($pg->contents('twin.bare'), '(1,1,0) (2,1,7)', 'nor where the target cannot tell them apart');
    is(join(' ', $replica->recopied), 'bare', 'and only that takes a mend');
    $replica->remove;
};

subtest 'a table that was not copied' => sub {
    my $replica = replica_of('late', <<~'SQL');
        CREATE TABLE t (id INT PRIMARY KEY, shown INT, note TEXT); INSERT INTO t VALUES (1, 1, 'old')
        SQL
    $replica->add_table('t', copy => 0, row_filter => 'shown = 1')->wait;
    $replica->mysql->script(<<~'SQL');
        INSERT INTO t VALUES (2, 0, 'a'), (3, 0, 'b');
        SET binlog_row_image = MINIMAL; UPDATE t SET shown = 1 WHERE id = 2; UPDATE t SET note = '' WHERE id = 1;
        SET binlog_row_image = NOBLOB; UPDATE t SET shown = 1 WHERE id = 3
        SQL
    is($replica->wait->pg->contents('late.t'), '(2,1,a) (3,1,b)', 'gets a row that moves into its filter');
    $replica->remove;
};

subtest 'a filter whose verdict changes' => sub {
    my $replica = replica_of('fickle', <<~'SQL');
        CREATE TABLE t (id INT PRIMARY KEY, n INT); INSERT INTO t VALUES (1, 1), (2, 1), (3, 1), (4, 0);
        CREATE TABLE named (id INT PRIMARY KEY, code INT NOT NULL, n INT);
        INSERT INTO named VALUES (1, 7, 1), (2, 8, 0), (3, 8, 2)
        SQL
    $pg->sql(<<~'SQL');
        CREATE TABLE wanted AS VALUES (1), (2);
        CREATE FUNCTION is_wanted(int) RETURNS bool STABLE LANGUAGE sql AS 'SELECT $1 IN (TABLE public.wanted)'
        SQL
    my @filter = (row_filter => 'public.is_wanted(n)');
    $replica->add_table('t', @filter)->add_table('named', @filter, key => '{code}')->wait;
    $pg->sql('DELETE FROM wanted WHERE column1 = 1');
    $replica->mysql->script(<<~'SQL');
        DELETE FROM t WHERE id = 1; UPDATE t SET n = 0 WHERE id = 2; UPDATE t SET n = 2 WHERE id > 2;
        DELETE FROM named WHERE id < 3
        SQL
    is($replica->wait->pg->contents('fickle.t'), '(3,2) (4,2)', 'lets changes reach the rows that it once let in');
    is($pg->contents('fickle.named'), '(3,8,2)', 'and no others');
    is(join(' ', $replica->recopied), '', 'with no mend');
    $replica->remove;
};

subtest 'such a filter, where the target cannot be asked' => sub {
    my $replica = replica_of('blind', <<~'SQL');
        CREATE TABLE t (id INT PRIMARY KEY, n INT); CREATE TABLE feed LIKE t; CREATE TABLE cast_key LIKE t;
        CREATE TABLE heap (id INT, n INT)
        SQL
    my $call = sub ($function, $table, $more = '') {
        return $pg->error("SELECT mysql_cdc.$function('blind', '$table', row_filter => 'public.is_wanted(n)'$more)");
    };
    my $refusal = qr/cannot call a STABLE function.*IMMUTABLE/s;
    is($call->('add_table', 't', ', feed => true'), '', 'a table with its own key is accepted, with a feed too');
    like($call->('add_table', 'heap'), $refusal, 'one without a key is refused');
    like($call->('add_table', 'feed', q{, mode => 'none', feed => true}), $refusal, 'and one without rows');
    $replica->add_table('cast_key', types => '{"id": "text"}');
    like($call->('alter_table', 'cast_key'), $refusal, 'and one with a converted key');

    $replica->wait->mysql->script('ALTER TABLE t DROP PRIMARY KEY; INSERT INTO t VALUES (1, 0), (2, 2)');
    is($replica->wait->pg->contents('blind.t'), '(2,2)', 'a table that loses its key still gets inserts');
    $replica->mysql->script('DELETE FROM t WHERE id = 1; INSERT INTO t VALUES (3, 2)');
    $replica->poll_table('t', q{state = 'error'});
    like($replica->table('t', 'last_error'), $refusal, 'but stops at a change to a rejected row');
    $pg->sql('ALTER FUNCTION is_wanted IMMUTABLE');
    is($replica->resume->wait->pg->contents('blind.t'), '(2,2) (3,2)', 'until the hint is followed');
    $replica->remove;
};

subtest 'filtered tables whose keys are converted or named' => sub {
    my $replica = replica_of('keyed', <<~'SQL');
        CREATE TABLE guid (id CHAR(36) PRIMARY KEY, shown INT, n INT);
        CREATE TABLE coded (id VARCHAR(9) PRIMARY KEY);
        CREATE TABLE named (id INT PRIMARY KEY, code INT NOT NULL, shown INT, note TEXT);
        INSERT INTO guid VALUES (UUID(), 1, 0); INSERT INTO coded VALUES ('1'), ('junk');
        INSERT INTO named VALUES (1, 1, 0, 'a')
        SQL
    $pg->sql(q{CREATE FUNCTION is_code(text) RETURNS bool IMMUTABLE LANGUAGE sql AS $$ SELECT $1 ~ '^\d+$' $$});
    $replica->add_table('guid', row_filter => 'shown = 1', types => '{"id": "uuid"}');
    $replica->add_table('coded', row_filter => 'public.is_code(id)', transforms => '{"id": "id::int"}');
    $replica->add_table('named', row_filter => 'shown = 1', key => '{code}', copy => 0)->wait;
    $replica->mysql->script(<<~'SQL');
        DELETE FROM coded WHERE id = 'junk';
        SET binlog_row_image = MINIMAL; UPDATE guid SET n = 1;
        SET binlog_row_image = NOBLOB; UPDATE named SET code = 2
        SQL
    is($replica->wait->pg->value('SELECT n FROM keyed.guid'), 1, 'go on, and get a minimal image');
    is(join(' ', $replica->recopied), '', 'with no mend');

    $replica->mysql->script('SET binlog_row_image = NOBLOB; UPDATE named SET shown = 1');
    like(
        $pg->error(q{CALL mysql_cdc.wait('keyed', '60 s')}),
        qr/cannot go on without a copy.*resync/s,
        'a row that enters the filter and cannot be read stops a table with copy => false');
    is($replica->call('resync', ['named'])->wait->pg->contents('keyed.named'), '(1,2,1,a)', 'and resync brings it');
    $replica->remove;
};

done_testing();
