# What could leave a destination without rows that Postgres has: each is sent, or stops it.
use v5.36;
use Destination;
use Harness qw(servers poll_until);
use Test::More;

my ($server, $pg) = servers(pg => { settings => { wal_level => 'logical' } });
my $back = Destination->new($server, $pg, 'back')->add;
my $mysql = $back->mysql;

sub is_sent ($name, @tables) {
    return is(join("\n", $back->differences(@tables)), '', $name);
}

# Publishes a new table "t" with three rows. If it is partitioned, they are in "low".
sub start_over (%options) {
    $back->call('unpublish_table', q{'t'}) if $pg->value(q{SELECT to_regclass('t')});
    my $layout = $options{partitioned} ? 'PARTITION BY RANGE (id)' : '';
    $pg->sql(<<~"SQL");
        SET client_min_messages = warning;
        DROP TABLE IF EXISTS t, low, other;
        CREATE TABLE t (id int PRIMARY KEY, v int, body text) $layout;
        ALTER TABLE t ALTER body SET STORAGE EXTERNAL;
        CREATE TABLE other (LIKE t)
        SQL
    $pg->sql('CREATE TABLE low PARTITION OF t FOR VALUES FROM (0) TO (10)') if $layout;
    $pg->sql(q{INSERT INTO t SELECT g, g, repeat('x', 9000) FROM generate_series(1, 3) g});
    $mysql->script('DROP TABLE IF EXISTS t; CREATE TABLE t (id INT PRIMARY KEY, v INT, body TEXT)');
    return $back->publish('t', $options{keyless} ? q{key => '{}'} : ())->wait;
}

subtest 'a transaction that MySQL rolls back as a whole' => sub {
    plan skip_all => 'only with innodb_snapshot_isolation is there such an error to be had'
      unless $mysql->sql(q{SHOW VARIABLES LIKE 'innodb_snapshot_isolation'})->@*;
    $mysql->sql('SET GLOBAL innodb_snapshot_isolation = ON');
    $_->sql('CREATE TABLE earlier (id int PRIMARY KEY)') for $pg, $mysql;
    $back->publish('earlier');
    start_over();

    # A plain read, as this trigger makes, gives a transaction the snapshot that error 1020 needs.
    $mysql->sql('CREATE TRIGGER reader AFTER INSERT ON earlier FOR EACH ROW '
          . 'BEGIN DECLARE n INT; SELECT COUNT(*) INTO n FROM earlier; END');
    my $rival = $mysql->session;
    $rival->do($_) for 'BEGIN', 'UPDATE t SET v = 8 WHERE id = 1';
    $pg->sql('INSERT INTO earlier VALUES (1); UPDATE t SET v = 9 WHERE id = 1');
    $mysql->poll_until(<<~'SQL');
        SELECT COUNT(*) FROM information_schema.processlist WHERE info LIKE 'INSERT INTO `back`.`t`%'
        SQL
    $rival->do($_) for 'COMMIT', 'DROP TRIGGER reader';
    poll_until('the error', sub { $pg->log_text =~ /rolled back the transaction with error 1020/ });
    $back->call('resume');
    is_sent('is sent again', qw(earlier t));
};

subtest 'values that ALTER TABLE computes' => sub {
    for my $partitioned (0, 1) {
        start_over(partitioned => $partitioned);
        $mysql->sql('ALTER TABLE t ADD fixed INT');
        $pg->sql('INSERT INTO t VALUES (4, 4); ALTER TABLE t ADD fixed int DEFAULT 7');
        is_sent('a constant default', 't');
        $mysql->sql('ALTER TABLE t ADD counted INT');
        $pg->sql('ALTER TABLE t ADD counted serial');
        is_sent('a volatile one', 't');
        $pg->sql('ALTER TABLE t ALTER v TYPE int USING v * 10; DELETE FROM t WHERE id = 2');
        is_sent('USING', 't');
        my $clustered = $partitioned ? 'low' : 't';
        $mysql->sql('ALTER TABLE t ADD early TEXT, ADD blank INT, ADD filled INT DEFAULT 0');
        $pg->sql(<<~"SQL");
            ALTER TABLE t ADD early text DEFAULT 'seven', ADD blank int;
            CLUSTER $clustered USING ${clustered}_pkey;
            ALTER TABLE t ALTER early SET DEFAULT 'eight';
            INSERT INTO other VALUES (1);
            ALTER TABLE t ADD filled serial
            SQL
        is_sent('a default that CLUSTER has written into the rows', 't');
        $pg->sql('VACUUM FULL t');
        $pg->sql('BEGIN; ALTER TABLE t ALTER v TYPE bigint USING 0; ROLLBACK');
        is_sent('a rewrite that changes nothing', 't');
    }

    start_over(keyless => 1);
    $mysql->script(<<~'SQL');
        ALTER TABLE t ADD fixed INT,
          ADD touched DATETIME DEFAULT '2001-01-01' ON UPDATE CURRENT_TIMESTAMP
        SQL
    $pg->sql('ALTER TABLE t ADD fixed int DEFAULT 7; DELETE FROM t WHERE id = 1');
    $back->wait;
    is(join(' ', $mysql->column(q{SELECT CONCAT_WS(':', id, fixed, YEAR(touched)) FROM t})),
        '2:7:2001 3:7:2001', 'a default without a key, and no other column with it');
};

subtest 'a new column without a default' => sub {
    start_over();
    $mysql->sql('ALTER TABLE t ADD own INT DEFAULT 5');
    $pg->sql('ALTER TABLE t ADD own int');
    like($back->failure, qr/"own" is null in Postgres, but has values/, 'stops at values in MySQL');
    is($mysql->value('SELECT SUM(own) FROM t'), 15, 'and leaves them');
    $mysql->script('ALTER TABLE t ALTER own SET DEFAULT NULL; UPDATE t SET own = NULL');
    $back->call('resume');
    is_sent('until the hint is followed', 't');
};

subtest 'two columns for one of MySQL' => sub {
    start_over();
    $pg->sql($_)
      for 'ALTER TABLE t RENAME v TO old_v', 'ALTER TABLE t ADD v int DEFAULT 7',
      'UPDATE t SET old_v = 0';
    like($back->failure, qr/columns "old_v" and "v" .* MySQL column "v"/, 'stop it');
    is($mysql->value('SELECT SUM(v) FROM t'), 6, 'before either is written');
    $back->call('unpublish_table', q{'t'});
    $mysql->script('ALTER TABLE t ADD old_v INT; DELETE FROM t');
    $back->publish('t');
    is_sent('until the hint is followed', 't');

    $pg->sql('ALTER TABLE other ADD "V" int');
    $mysql->sql('CREATE TABLE other LIKE t');
    like(
        $pg->error(q{SELECT mysql_cdc.publish_table('back', 'other')}),
        qr/columns "v" and "V"/,
        'names that differ only in case are refused');
};

subtest 'a new column that is renamed' => sub {
    my $values = sub {
        $back->wait;
        return $mysql->value(q{SELECT CONCAT_WS(' ', v, brief, v2) FROM t WHERE id = 1});
    };
    my @steps = (
        'ALTER TABLE t ADD brief int, ADD v2 int',
        'UPDATE t SET brief = 4, v2 = 5',
        'ALTER TABLE t DROP v, DROP brief',
        'ALTER TABLE t RENAME v2 TO v',
        'UPDATE t SET v = 6');
    for my $way ('step by step', 'in one transaction', 'while paused') {
        start_over(partitioned => $way eq 'while paused');
        $mysql->sql('ALTER TABLE t ADD brief INT, ADD v2 INT');
        $back->call('pause') if $way eq 'while paused';
        for my $sql ($way eq 'in one transaction' ? join '; ', @steps : @steps) {
            $pg->sql($sql);
            $back->wait if $way eq 'step by step';
        }
        $back->call('resume') if $way eq 'while paused';
        is($values->(), '1 4 6', "keeps its MySQL column, $way");
    }
    $pg->sql('ALTER TABLE t RENAME v TO third; UPDATE t SET third = 7');
    is($values->(), '1 4 7', 'and through a second rename');
    is($pg->value(q{SELECT differences FROM mysql_cdc.verify('back', 't')}), 0, 'verify agrees');

    $mysql->sql('ALTER TABLE t ADD late INT');
    $pg->sql($_)
      for 'ALTER TABLE t ADD late int', 'BEGIN; ALTER TABLE t RENAME late TO later; ROLLBACK';
    $pg->sql(<<~'SQL');
        BEGIN ISOLATION LEVEL REPEATABLE READ;
        ALTER TABLE t RENAME late TO latest; UPDATE t SET latest = 1;
        COMMIT
        SQL
    is($back->wait->mysql->value('SELECT SUM(late) FROM t'), 3, 'a rename may be rolled back first');
};

subtest 'ALTER TYPE' => sub {
    my $labels = sub {
        $back->wait;
        return join ' ', $mysql->column(q{SELECT CONCAT(m, '/', n) FROM t ORDER BY id});
    };
    for my $partitioned (0, 1) {
        start_over(partitioned => $partitioned);
        $mysql->sql(q{ALTER TABLE t ADD m VARCHAR(9), ADD n ENUM('sad', 'it''s')});
        $pg->sql(<<~'SQL');
            DROP TYPE IF EXISTS temper, mood;
            CREATE TYPE mood AS ENUM ('sad', 'Sad', 'it''s', 'unused');
            CREATE DOMAIN temper AS mood;
            ALTER TABLE t ADD m mood, ADD n temper DEFAULT 'sad';
            UPDATE t SET m = (enum_range(m))[id];
            ALTER TYPE mood RENAME VALUE 'sad' TO 'aside';
            ALTER TYPE mood RENAME VALUE 'it''s' TO 'sad';
            ALTER TYPE mood RENAME VALUE 'aside' TO 'it''s'
            SQL
        is($labels->(), q{it's/it's Sad/it's sad/it's}, 'labels that trade names');
    }
    $pg->sql(q{ALTER TYPE mood RENAME VALUE 'unused' TO 'spare'});
    $pg->sql(q{ALTER TYPE mood RENAME VALUE 'Sad' TO 'glad'; ALTER TYPE mood ADD VALUE 'Sad'});
    is($labels->(), q{it's/it's glad/it's sad/it's}, 'a label that the ENUM lacks, and no row has');

    my $slow = $pg->session;
    my $during_a_write = sub ($ddl) {
        $slow->do($_) for 'BEGIN', 'UPDATE t SET v = v + 1';
        $pg->sql($ddl);
        $slow->do('COMMIT');
    };
    $during_a_write->(q{ALTER TYPE mood RENAME VALUE 'glad' TO 'calm'});
    is($labels->(), q{it's/it's calm/it's sad/it's}, 'a rename while another transaction writes');
    $during_a_write->(<<~'SQL');
        ALTER TYPE mood RENAME VALUE 'calm' TO 'glad'; ALTER TYPE mood RENAME VALUE 'spare' TO 'calm'
        SQL
    like($back->failure, qr/changed the values in column "[mn]"/, 'stopped if it reuses a name');

    $pg->sql('CREATE TYPE pair AS (a int, b int)');
    for my $case ([ q{mood[] DEFAULT '{glad}'}, q{mood RENAME VALUE 'glad' TO 'merry'} ],
        [ q{pair DEFAULT '(1,2)'}, 'pair DROP ATTRIBUTE b' ])
    {
        start_over()->mysql->sql('ALTER TABLE t ADD nested TEXT');
        $pg->sql($_) for "ALTER TABLE t ADD nested $case->[0]", "ALTER TYPE $case->[1]";
        like($back->failure, qr/changed the values in column "nested"/, "stopped by $case->[1]");
    }
};

subtest 'DDL that leaves the rows alone' => sub {
    start_over(partitioned => 1);

    # This transaction is decoded last, but its first snapshot has none of the later partitions.
    my $slow = $pg->session;
    $slow->do($_) for 'BEGIN', 'CREATE TABLE aside AS SELECT 1 AS n';
    $pg->sql($_) for split /\n/, <<~'SQL';
        CREATE TABLE mid PARTITION OF t FOR VALUES FROM (10) TO (20); INSERT INTO t VALUES (10, 1)
        ALTER TABLE other DROP v, ADD v int DEFAULT 0; ALTER TABLE t ATTACH PARTITION other DEFAULT
        ALTER TABLE t DETACH PARTITION other
        ALTER TABLE t ATTACH PARTITION other FOR VALUES FROM (20) TO (30)
        ALTER TABLE t DETACH PARTITION other CONCURRENTLY
        DELETE FROM t WHERE id < 10; DROP TABLE low
        SQL
    $slow->do($_) for 'GRANT SELECT ON t TO PUBLIC', 'COMMIT';
    is_sent('empty partitions come and go', 't');

    $back->call('unpublish_table', q{'t'});
    $pg->sql(<<~'SQL');
        INSERT INTO other (id) VALUES (20);
        ALTER TABLE t ATTACH PARTITION other FOR VALUES FROM (20) TO (30);
        SELECT mysql_cdc.publish_table('back', 't', copy => false)
        SQL
    is($back->failure, '', 'what came before publish_table in its transaction is passed over');
};

my $attach = 'ALTER TABLE t ATTACH PARTITION other FOR VALUES FROM (10) TO (20)';
my $moved = qr/gained or lost a partition/;
my @stops = (
    [ 'ALTER TABLE t SET UNLOGGED', qr/"t" is published, but is unlogged/ ],
    [ 'ALTER TABLE t SET UNLOGGED; UPDATE t SET v = 0; ALTER TABLE t SET LOGGED', qr/is unlogged/ ],
    [ 'ALTER TABLE t ALTER id TYPE int USING id + 5', qr/column of its key was altered/ ],
    [ 'ALTER TABLE t ALTER v TYPE int USING 0', qr/without a key/, keyless => 1 ],
    map { [ @$_, partitioned => 1 ] } (
        [ 'ALTER TABLE low SET UNLOGGED', qr/"low" is published, but is unlogged/ ],
        [ "ALTER TABLE other SET UNLOGGED; $attach", qr/"other" is published, but is unlogged/ ],
        [ "INSERT INTO other VALUES (10); $attach", $moved ],
        [ "$attach; INSERT INTO t VALUES (10); DROP TABLE other", $moved ],
        [ 'ALTER TABLE t DETACH PARTITION low', $moved ],
        [ 'ALTER TABLE t DETACH PARTITION low CONCURRENTLY', $moved ],
        [ 'DROP TABLE low', $moved ]));
for my $stop (@stops) {
    my ($ddl, $reason, %options) = @$stop;
    start_over(%options);
    $pg->sql($ddl);
    like($back->failure, $reason, "stopped by $ddl");
}

done_testing();
