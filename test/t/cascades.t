# Cascades that InnoDB does not log reach a child, and its own children, while those are behind.
use v5.36;
use Faults qw(install_gates gate_row close_gates open_gates await_held);
use Harness qw(servers is_replicated background);
use Test::More;

my ($mysql, $pg) = servers(mysql => { options => ['--loose-innodb-native-foreign-keys'] });
my $replica = Replica->new($mysql, $pg, 'family');
my $source = $replica->mysql;
my $ACTIONS = 'ON DELETE CASCADE ON UPDATE CASCADE';

$source->script(<<~"SQL");
    CREATE TABLE top (id INT PRIMARY KEY);
    CREATE TABLE middle (top INT, n INT, v INT, PRIMARY KEY (top, n),
                         FOREIGN KEY (top) REFERENCES top (id) $ACTIONS);
    CREATE TABLE bottom (top INT, n INT, v INT, FOREIGN KEY (top, n) REFERENCES middle (top, n)
                         ON DELETE SET NULL ON UPDATE CASCADE);
    SQL

sub add_family ($session, $id) {
    $session->do("INSERT INTO top VALUES ($id)");
    $session->do("INSERT INTO $_ VALUES ($id, 1, 0), ($id, 2, 0)") for qw(middle bottom bottom);
    return;
}

# Each step cascades, and depends on the children being as of its own moment.
my $next = 1;

sub change_families ($count) {
    my $session = $source->session;
    for my $id (map { $next + 3 * $_ } 0 .. $count - 1) {
        add_family($session, $id);
        $session->do("UPDATE top SET id = id + 1 WHERE id = $id");
        add_family($session, $id);
        $session->do("UPDATE middle SET n = 3 WHERE top = $id + 1 AND n = 1");
        $session->do("DELETE FROM top WHERE id = $id - 2");
    }
    $next += 3 * $count;
    return;
}

change_families(20);
is_replicated($replica->add, 'copied');

for my $table (qw(bottom middle)) {
    $pg->sql("ALTER TABLE family.$table ADD CONSTRAINT refusal CHECK (v = 0)");
    $source->sql("UPDATE $table SET v = 1 LIMIT 1");
    change_families(5);
    $replica->poll_table($table, q{state = 'error'});
    change_families(5);
    my $rows = $source->value('SELECT count(*) FROM top');
    ok($pg->poll_until('SELECT count(*) = ? FROM family.top', $rows), "top goes on without $table");

    $pg->sql("ALTER TABLE family.$table DROP CONSTRAINT refusal");
    is_replicated($replica->resume, "$table catches up after a failure");
}
is(join(' ', $replica->recopied), '', 'nothing was copied again');

my $writer = background(sub { change_families(1) while 1 });
for my $table (qw(bottom middle top)) {
    $replica->call('resync', [$table])->wait;
}
$mysql->stop_clients($writer);
is_replicated($replica, 'each level was copied again while cascades ran through it');
is($pg->value('SELECT sum(conflicts) FROM mysql_cdc.tables'), 0, 'there were no conflicts');

install_gates($pg);

subtest 'a cascade through a table that was not copied' => sub {
    my $partial = Replica->new($mysql, $pg, 'partial');
    $partial->mysql->script(<<~"SQL");
        CREATE TABLE a (id INT PRIMARY KEY);
        CREATE TABLE d (id INT PRIMARY KEY) SELECT 1 AS id;
        CREATE TABLE b (id INT PRIMARY KEY, a INT, d INT, FOREIGN KEY (a) REFERENCES a (id) $ACTIONS,
                        FOREIGN KEY (d) REFERENCES d (id) ON DELETE SET NULL);
        CREATE TABLE c (id INT PRIMARY KEY, b INT, FOREIGN KEY (b) REFERENCES b (id) $ACTIONS);
        INSERT INTO a VALUES (1), (2); INSERT INTO b VALUES (1, 1, 1), (2, 2, 1); INSERT INTO c VALUES (1, 1), (2, 2);
        SQL
    $partial->add_source->add_table('a')->add_table('d')->add_table('b', copy => 0)->add_table('c')->wait;
    $partial->mysql->sql('DELETE FROM a WHERE id = 1');
    is($pg->contents($partial->wait->name . '.c'), '(2,2)', 'reaches the table beyond');
    my $copies = $partial->table('c', 'copies');
    $partial->mysql->sql('DELETE FROM d');
    is($partial->wait->table('c', 'copies'), $copies, 'but not if it ends there');

    $partial->mysql->script(<<~"SQL");
        CREATE TABLE keyless (id INT, b INT, FOREIGN KEY (b) REFERENCES b (id) $ACTIONS);
        INSERT INTO keyless VALUES (1, 2);
        SQL
    $partial->add_table('keyless')->wait;
    $pg->sql('DELETE FROM partial.keyless; ' . gate_row('partial.keyless', 1));
    close_gates($pg, 'partial');
    $partial->call('resync', ['keyless']);
    await_held($partial, 'copy');
    $partial->mysql->sql('DELETE FROM a WHERE id = 2');
    $pg->poll_until('SELECT NOT EXISTS (SELECT FROM partial.a)');
    open_gates($pg);
    is($pg->contents($partial->wait->name . '.keyless'), '', 'and one that is being read from an older snapshot');
    $partial->remove;
};

subtest 'a cascade that a snapshot of the child has, and the stream has yet to read' => sub {
    plan skip_all => 'the server has no GTIDs' unless $mysql->is_mariadb || $mysql->has_gtid_mode;
    my $held = Replica->new($mysql, $pg, 'held');
    $held->mysql->script(<<~"SQL");
        CREATE USER lockless IDENTIFIED BY 'secret';
        GRANT SELECT, REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO lockless;
        CREATE TABLE p (id INT PRIMARY KEY);
        CREATE TABLE c (p INT, FOREIGN KEY (p) REFERENCES p (id) $ACTIONS);
        INSERT INTO p VALUES (1); INSERT INTO c VALUES (1);
        SQL
    $held->call('add_source', [ $held->mysql->dsn =~ s/cdc:/lockless:/r ]);
    $held->add_table('p')->add_table('c', feed => 1)->wait;
    $pg->sql($_) for gate_row('held.p', 2), q{ALTER TABLE mysql_cdc.table_ranges ADD CHECK (public.pass_gate('ranges'))};
    close_gates($pg, 'held', 'ranges');

    # A copy worker that is about to exit would keep the stream from starting one.
    $pg->poll_until(q{SELECT count(*) = 0 FROM pg_stat_activity WHERE backend_type = 'mysql_cdc copy'});
    await_held($held->call('resync', ['c']), 'stream');
    $held->mysql->script('BEGIN; INSERT INTO p VALUES (2); DELETE FROM p WHERE id = 1; COMMIT');
    $pg->sql(q{DELETE FROM closed_gate WHERE name = 'ranges'});
    $pg->poll_until('SELECT count(high_mark) > 0 FROM mysql_cdc.table_ranges');
    my $epoch = q{SELECT epoch FROM mysql_cdc.table_progress JOIN mysql_cdc.table_config ON id = table_id
                  WHERE target = 'held.c'::regclass};
    my $of_first_read = $pg->value($epoch);
    open_gates($pg);
    is_replicated($held, 'reaches the child');
    is($pg->value($epoch), $of_first_read, 'which is not read again');
    ok($pg->value(q{SELECT gtid FROM mysql_cdc.changes WHERE source = 'held' AND operation = 'delete'}),
        'and whose event has the GTID');
    $held->remove;
};

my $RELATED_BY_CODE = <<~'SQL';
    CREATE TABLE p (id INT PRIMARY KEY, code INT NOT NULL UNIQUE);
    CREATE TABLE c (id INT PRIMARY KEY, code INT, FOREIGN KEY (code) REFERENCES p (code) ON DELETE CASCADE);
    INSERT INTO p VALUES (1, 10); INSERT INTO c VALUES (1, 10);
    SQL

subtest 'a parent whose column was renamed without a trace in the log' => sub {
    my $renamed = Replica->new($mysql, $pg, 'renamed');
    $renamed->mysql->script($RELATED_BY_CODE);
    $renamed->add->wait->mysql->script(<<~'SQL');
        SET sql_log_bin = 0;
        ALTER TABLE p CHANGE code sku INT NOT NULL;
        ALTER TABLE p ADD x INT;
        SET sql_log_bin = 1;
        INSERT INTO p VALUES (2, 20, 0);
        SQL
    $renamed->wait->mysql->sql('DELETE FROM p WHERE id = 1');
    is_replicated($renamed, 'still cascades');
    $renamed->remove;
};

subtest 'a failure after the parent has followed the renaming of its column' => sub {
    local $ENV{MALLOC_PERTURB_} = 165;    # glibc then overwrites memory when it is freed
    $pg->restart;
    my $late = Replica->new($mysql, $pg, 'late');
    $late->mysql->script($RELATED_BY_CODE);
    $late->add->wait;
    my $locker = $pg->session;
    $locker->do($_)
      for 'BEGIN',
      q{SELECT FROM mysql_cdc.table_config WHERE target = 'late.c'::regclass FOR NO KEY UPDATE};
    $late->mysql->script('ALTER TABLE p CHANGE code sku INT NOT NULL; DELETE FROM p');
    ok($late->poll_table('p', q{last_error ~ 'lock timeout'}), 'is blamed on the parent');
    $locker->do('COMMIT');
    is_replicated($late->resume, 'which catches up');
    $late->remove;
};

subtest 'a system-versioned child' => sub {
    plan skip_all => 'only MariaDB has them' unless $mysql->is_mariadb;
    my $versioned = Replica->new($mysql, $pg, 'versioned');
    $versioned->mysql->script(<<~'SQL');
        CREATE TABLE p (id INT PRIMARY KEY);
        CREATE TABLE c (id INT PRIMARY KEY, p INT, s TIMESTAMP(6) AS ROW START, f TIMESTAMP(6) AS ROW END,
          PERIOD FOR SYSTEM_TIME (s, f), FOREIGN KEY (p) REFERENCES p (id) ON DELETE SET NULL) WITH SYSTEM VERSIONING;
        INSERT INTO p VALUES (1); INSERT INTO c (id, p) VALUES (1, 1);
        SQL
    $versioned->add->wait->mysql->sql('DELETE FROM p');
    is_replicated($versioned, 'gets the start of its new period from a cascade');
};

my $CHILD = 'CREATE TABLE c (id INT PRIMARY KEY, p INT); INSERT INTO c VALUES (1, 1), (2, 2)';
my $PARENT = 'CREATE TABLE p (id INT PRIMARY KEY); INSERT INTO p VALUES (1), (2)';
my $TO_PARENT = 'FOREIGN KEY (p) REFERENCES p (id) ON DELETE CASCADE';

sub stops ($family, $table, $error, $title) {
    return like($family->poll_table($table, q{CASE state WHEN 'error' THEN last_error END}), $error, $title);
}

subtest 'a parent that the account cannot see' => sub {
    my $blind = Replica->new($mysql, $pg, 'blind');
    $mysql->create_database('unseen');
    $mysql->in('unseen')->script($PARENT);
    my $key = $TO_PARENT =~ s/REFERENCES /REFERENCES unseen./r;
    $blind->mysql->script(<<~"SQL");
        CREATE USER blind IDENTIFIED BY 'secret';
        GRANT REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO blind;
        GRANT SELECT, LOCK TABLES ON blind.* TO blind;
        $CHILD;
        CREATE TABLE early (p INT PRIMARY KEY, $key);
        SQL
    $blind->call('add_source', [ $blind->mysql->dsn =~ s/cdc:/blind:/r ])->add_table('c')->wait;
    like(eval { $blind->add_table('early'); 'accepted' } // $@, qr/without unseen.p/, 'has its child refused');
    $blind->mysql->sql("ALTER TABLE c ADD $key");
    stops($blind, 'c', qr/without unseen.p/, 'or stopped');
    $blind->remove;
};

subtest 'a parent that is not replicated, and is gone when the stream comes to it' => sub {
    my $brief = Replica->new($mysql, $pg, 'brief');
    $brief->mysql->script(<<~"SQL");
        $CHILD; $PARENT;
        CREATE TABLE g (c INT PRIMARY KEY, FOREIGN KEY (c) REFERENCES c (id) ON DELETE CASCADE);
        INSERT INTO g VALUES (1), (2);
        SQL
    $brief->add_source->add_table('c')->add_table('g')->wait->pause->mysql->script(<<~"SQL");
        ALTER TABLE c ADD CONSTRAINT up $TO_PARENT;
        DELETE FROM p WHERE id = 1;
        ALTER TABLE c DROP FOREIGN KEY up;
        DROP TABLE p;
        SQL
    is_replicated($brief->resume, 'leaves no row that its cascade deleted');
    $brief->remove;
};


subtest 'DDL brings a cascade that the options do not allow' => sub {
    my $unfit = Replica->new($mysql, $pg, 'unfit');
    $unfit->mysql->script(<<~"SQL");
        $CHILD; $PARENT;
        CREATE TABLE slow LIKE c; CREATE TABLE masked LIKE c; CREATE TABLE streamed LIKE p;
        SQL
    $unfit->add_source->add_table('p', stream => 0)->add_table('masked', exclude_columns => '{p}');
    $unfit->call('add_tables', ['once%'], stream => 0)->add_tables(exclude => '{p,masked,once%}')->wait;
    $unfit->mysql->script(<<~"SQL");
        ALTER TABLE c ADD $TO_PARENT;
        CREATE TABLE born (p INT PRIMARY KEY, $TO_PARENT);
        ALTER TABLE masked ADD FOREIGN KEY (p) REFERENCES streamed (id) ON DELETE CASCADE;
        SET foreign_key_checks = 0;
        CREATE TABLE elder (p INT PRIMARY KEY, FOREIGN KEY (p) REFERENCES once (id) ON DELETE CASCADE);
        CREATE TABLE once LIKE p;
        SQL
    stops($unfit, 'c', qr/unfit.p is not streamed/, 'a table that gains the key stops');
    stops($unfit, 'born', qr/unfit.p is not streamed/, 'as does a new one');
    stops($unfit, 'elder', qr/unfit.once is not streamed/, 'one whose parent comes later');
    stops($unfit, 'masked', qr/"p" .* cannot be left out/, 'one that hides the column');

    $unfit->poll_table('once', q{state = 'copied'});
    close_gates($pg, 'unfit ddl');
    $unfit->mysql->sql("ALTER TABLE slow ADD n INT, ADD $TO_PARENT");
    await_held($unfit, 'alter');
    open_gates($pg);
    stops($unfit, 'slow', qr/unfit.p is not streamed/, 'and one whose statement is slow');
    $unfit->remove;
};

subtest 'a key whose name goes to another while its table is behind' => sub {
    my $moved = Replica->new($mysql, $pg, 'moved');
    $moved->mysql->script(<<~"SQL");
        $PARENT;
        CREATE TABLE q LIKE p; INSERT INTO q SELECT * FROM p;
        CREATE TABLE c (id INT PRIMARY KEY, p INT, q INT, v INT, KEY (p), KEY (q), CONSTRAINT up $TO_PARENT);
        CREATE TABLE g (c INT PRIMARY KEY, FOREIGN KEY (c) REFERENCES c (id) ON DELETE CASCADE);
        INSERT INTO c VALUES (1, 1, 1, 0), (2, 2, 2, 0); INSERT INTO g VALUES (1), (2);
        SQL
    $moved->add(exclude => '{g}')->add_table('g', feed => 1)->wait;
    $pg->sql('ALTER TABLE moved.c ADD CONSTRAINT refusal CHECK (v = 0)');
    $moved->mysql->sql('UPDATE c SET v = 1');
    $moved->poll_table('c', q{state = 'error'});
    $moved->mysql->script(<<~'SQL');
        ALTER TABLE c DROP FOREIGN KEY up;
        ALTER TABLE c ADD CONSTRAINT up FOREIGN KEY (q) REFERENCES q (id) ON DELETE CASCADE;
        DELETE FROM p WHERE id = 1;
        DELETE FROM q WHERE id = 2;
        SQL
    $pg->poll_until('SELECT count(*) = 1 FROM moved.q');
    $pg->sql('ALTER TABLE moved.c DROP CONSTRAINT refusal');
    is_replicated($moved->resume, 'cascades from the new parent');
    is(join(' ', $pg->column(<<~'SQL')), '2', 'and never from the old one');
        SELECT key ->> 'c' FROM mysql_cdc.changes WHERE source = 'moved' AND operation = 'delete'
        SQL
    $moved->remove;
};

done_testing();
