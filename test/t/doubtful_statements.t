# Statements in the log that cannot be taken at their word.
use v5.36;
use Harness qw(servers is_replicated);
use Test::More;

my ($mysql, $pg) = servers();

sub text_elsewhere () {
    my $far = Replica->new($mysql, $pg, 'far');
    my $near = $mysql->create_database('near');
    $near->script(<<~'SQL');
        CREATE TABLE far.t (id INT PRIMARY KEY, n INT);
        CREATE TABLE far.parent (id INT PRIMARY KEY, n INT);
        CREATE TABLE far.child (id INT, FOREIGN KEY (id) REFERENCES far.parent (id));
        INSERT INTO far.t VALUES (1, 0);
        INSERT INTO far.parent VALUES (1, 0);
        CREATE TABLE sums (n INT); CREATE TABLE a LIKE sums; CREATE TABLE b LIKE sums;
        CREATE TABLE mysql.heartbeat (user INT);
        CREATE TRIGGER a AFTER INSERT ON a FOR EACH ROW UPDATE far.t SET n = n + 1;
        CREATE TRIGGER b AFTER INSERT ON b FOR EACH ROW UPDATE far.parent SET n = n + 1;
        CREATE VIEW door AS SELECT * FROM far.t;
        DELIMITER //
        CREATE FUNCTION bump() RETURNS INT DETERMINISTIC BEGIN UPDATE far.t SET n = n + 1; RETURN 0; END//
        CREATE VIEW bumper AS SELECT bump() AS n//
        SQL
    $far->add->wait;
    $near->script(<<~'SQL');
        SET binlog_format = STATEMENT;
        INSERT INTO sums (n) VALUES (CRC32('far.t'));
        USE far;
        REPLACE INTO near.sums (n) SELECT COUNT(*) FROM far.t FORCE INDEX (PRIMARY) WHERE id >= 1;
        REPLACE INTO near.sums (n) SELECT COUNT(p.id) FROM parent p;
        USE mysql;
        INSERT INTO heartbeat (user) VALUES (1);
        SQL
    if (!$mysql->is_mariadb && $mysql->version < 80_000) {
        $near->script('CREATE TABLE volatile (n INT) ENGINE = MEMORY');
        $mysql->restart;
        $near->script('SELECT * FROM volatile');
    }
    is(join(' ', $far->wait->recopied), '', 'checksums and heartbeats cause no copy');

    # Else the pauses between copies would grow.
    my $follows = sub ($statement) {
        $pg->sql('UPDATE mysql_cdc.table_progress SET recent_copies = 0');
        $near->script("SET binlog_format = STATEMENT; $statement");
        return is_replicated($far, $statement, tables => [qw(t parent)]);
    };
    $follows->($_)
      for 'UPDATE door SET n = n + 1', 'DO bump()',
      'INSERT INTO sums SELECT bump() FROM far.parent',
      'INSERT INTO sums SELECT n FROM bumper',
      $mysql->is_mariadb
      ? map { "CREATE $_ SELECT near.bump() AS n" } 'TABLE made', 'TEMPORARY TABLE scratch'
      : map { "INSERT INTO $_ VALUES (1)" } qw(a b);

    $mysql->sql(q{GRANT TRIGGER ON near.* TO cdc@'%'});
    $follows->('INSERT INTO a SELECT id FROM far.parent');

    if (!$mysql->is_mariadb && $mysql->version >= 90_600) {
        $near->script(<<~'SQL');
            CREATE TABLE top (id INT PRIMARY KEY, up INT, FOREIGN KEY (up) REFERENCES top (id));
            INSERT INTO top (id) VALUES (1);
            ALTER TABLE far.t ADD FOREIGN KEY (id) REFERENCES near.top (id) ON DELETE CASCADE;
            SQL
        $far->wait;
        $follows->('DELETE FROM top');
    }
    $far->remove;
    return;
}

sub wrong_names () {
    my $names = Replica->new($mysql, $pg, 'names');
    $names->mysql->script(<<~'SQL');
        CREATE TABLE t (id INT PRIMARY KEY);
        CREATE TABLE kid (id INT, FOREIGN KEY (id) REFERENCES t (id) ON DELETE CASCADE);
        INSERT INTO t VALUES (1), (2), (3);
        INSERT INTO kid SELECT * FROM t;
        SQL
    $names->add->wait->mysql->script(<<~'SQL');
        SET sql_log_bin = 0; CREATE TABLE unlogged (id INT); SET sql_log_bin = 1;
        INSERT INTO unlogged VALUES (1);
        SQL
    is_replicated($names, 'rows bring in a table whose creation was not logged');

    if ($mysql->is_mariadb) {
        $pg->sql('CREATE VIEW ids AS TABLE names.t');
        $names->pause->mysql->script(<<~'SQL');
            CREATE TEMPORARY TABLE t (x INT); RENAME TABLE t TO t2; RENAME TABLE t2 TO t3;
            DELETE FROM t WHERE id = 1;
            SQL
        $names->resume->poll_table('t', q{copies > 1 AND state = 'streaming'});
        is_replicated($names, 'the rename of a temporary table is taken back');
        is($pg->value('SELECT sum(id) FROM ids'), 5, 'and the target is the same');

        $names->mysql->script(<<~'SQL');
            CREATE TEMPORARY TABLE unlogged (x INT); RENAME TABLE unlogged TO kid;
            INSERT INTO unlogged VALUES (2);
            SQL
        is_replicated($names, 'no table takes the rows of another for such a rename');
    }

    if ($mysql->is_mariadb || $mysql->version < 80_000) {
        $names->mysql->script(
            'ALTER TABLE t RENAME TO u, ALGORITHM = COPY; DELETE FROM u WHERE id = 2');
        is_replicated($names, 'a child is left on the old name');
    }
    $names->remove;
    return;
}

sub stalled_cascades () {
    my $stalled = Replica->new($mysql, $pg, 'stalled');
    my $is_later = 'SELECT UNIX_TIMESTAMP() > ? + 2';
    my $await_clock = sub {
        my $now = $mysql->value('SELECT UNIX_TIMESTAMP()');
        Process::poll_until('the clock to move on', sub { $mysql->value($is_later, $now) });
    };
    $stalled->mysql->script(<<~'SQL');
        CREATE TABLE t (id INT PRIMARY KEY);
        CREATE TABLE kid (id INT PRIMARY KEY, FOREIGN KEY (id) REFERENCES t (id) ON DELETE CASCADE);
        INSERT INTO t VALUES (1), (2);
        INSERT INTO kid SELECT * FROM t;
        SQL
    $stalled->add->wait->mysql->script('ALTER TABLE t RENAME TO u, ALGORITHM = COPY');
    $stalled->wait;
    $await_clock->();
    $mysql->restart;
    $await_clock->();
    $stalled->resume->mysql->script('DELETE FROM u WHERE id = 1');
    is_replicated($stalled, 'a restart sets the cascades going again');
    is(join(' ', $stalled->recopied), '', '... and they are followed without a mend');
    $stalled->remove;
    return;
}

sub out_of_sight () {
    my $blind = Replica->new($mysql, $pg, 'blind');
    $blind->mysql->script(<<~'SQL');
        CREATE DATABASE attic;
        CREATE TABLE t (id INT PRIMARY KEY);
        CREATE TABLE u LIKE t;
        CREATE USER blind IDENTIFIED BY 'secret';
        GRANT REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO blind;
        GRANT SELECT ON blind.* TO blind;
        SQL
    $blind->call('add_source', [ $blind->mysql->dsn =~ s/cdc:/blind:/r ]);
    $blind->add_tables(on_drop => 'drop')->wait->mysql->script(<<~'SQL');
        RENAME TABLE t TO attic.t; INSERT INTO attic.t VALUES (1);
        CREATE TEMPORARY TABLE u (x INT); RENAME TABLE u TO attic.u; INSERT INTO u VALUES (2);
        SQL
    $blind->poll_table('u', q{copies > 1 AND state = 'streaming'});
    is_replicated($blind, 'the rename of a temporary table is taken back');
    is($pg->contents($blind->table('t', 'target::text')), '(1)', 'and a real one stands');
    $blind->remove;
    return;
}

my $replica = Replica->new($mysql, $pg, 'shop');
$replica->mysql->script(<<~'SQL');
    CREATE TABLE parent (id INT PRIMARY KEY, n INT);
    CREATE TABLE child (id INT, FOREIGN KEY (id) REFERENCES parent (id));
    CREATE TABLE spare (id INT);
    INSERT INTO parent VALUES (1, 0);
    SQL
$replica->mysql->sql(
    'CREATE FUNCTION bump() RETURNS INT DETERMINISTIC BEGIN UPDATE parent SET n = n + 1; RETURN 0; END'
);
$replica->add->wait;

$mysql->create_database('other')->script('SET binlog_format = STATEMENT; SELECT shop.bump()');
is_replicated($replica, 'a function that writes, called from another database');

ok(!eval { $replica->mysql->sql('DROP TABLE IF EXISTS parent, spare'); 1 }, 'a DROP fails');
$replica->mysql->sql('INSERT INTO parent VALUES (2, 0)');
is_replicated($replica, 'and the table that is left streams on');
$replica->remove;

subtest 'text that is about another database' => \&text_elsewhere;
subtest 'names that the log is wrong about' => \&wrong_names;
subtest 'renames to where the account cannot see' => \&out_of_sight if $mysql->is_mariadb;
subtest 'a parent that was renamed and copied at once' => \&stalled_cascades
  if !$mysql->is_mariadb && $mysql->version >= 80_000;

$replica = Replica->new($mysql, $pg, 'past')->add_source;
$replica->mysql->script('CREATE TABLE t (id INT PRIMARY KEY, a INT, b INT); CREATE TABLE u LIKE t');
my $place = join ':', $mysql->sql('SHOW BINARY LOGS')->[-1]->@[ 0, 1 ];
$replica->mysql->script(<<~'SQL');
    INSERT INTO t (id) VALUES (1); TRUNCATE t; INSERT INTO t (id) VALUES (2);
    ALTER TABLE u MODIFY a INT AFTER b;
    SQL
$replica->add_table('t', copy => 0, start_at => $place)->wait;
is_deeply([ $pg->column('SELECT id FROM past.t') ], [2], 'a TRUNCATE after start_at is followed');
ok(!eval { $replica->add_table('u', copy => 0, start_at => $place, exclude_columns => '{a}') },
    'a hidden column that may have moved is refused');
like($@, qr/Hidden column "a"/, '... by name');
$replica->add_table('u', copy => 0, start_at => $place);
ok($replica->poll_table('u', q{state = 'error'}), 'an ALTER TABLE stops the table');

done_testing();
