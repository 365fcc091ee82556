# MySQL as a destination: what is refused, how changes arrive, and what stops it.
use v5.36;
use utf8;
use Destination;
use Harness qw(servers poll_until);
use Test::More;

my ($server, $pg) = servers();
my $back = Destination->new($server, $pg, 'back');
my $mysql = $back->mysql;

sub is_sent ($name, @tables) {
    return is(join("\n", $back->differences(@tables)), '', $name);
}

sub error_of ($code) {
    return eval { $code->(); 1 } ? '' : $@;
}
sub slots () { return $pg->value('SELECT count(*) FROM pg_replication_slots') }

sub rows_of ($query) {
    return join ' ', map { join ':', @$_ } $mysql->sql($query)->@*;
}

# Creates a table on both sides, and publishes it.
sub publish_new ($table, $pg_columns, $mysql_columns, @options) {
    $pg->sql("CREATE TABLE $table ($pg_columns)");
    $mysql->sql("CREATE TABLE $table ($mysql_columns)");
    return $back->publish($table, @options);
}

subtest 'prerequisites' => sub {
    like(error_of(sub { $back->add }), qr/needs wal_level = logical/, 'wal_level');
    $pg->configure(wal_level => 'logical');
    $pg->restart;
    like(
        $pg->error(q{SELECT mysql_cdc.add_destination('back', ?)}, $mysql->dsn),
        qr/GRANT INSERT, UPDATE, DELETE, CREATE ON `back`\.\* TO 'cdc'\@'%';/,
        'MySQL privileges');

    my $add = "SELECT mysql_cdc.add_destination('back', '" . $back->dsn . "')";
    $pg->sql(q{CREATE ROLE manager; SELECT mysql_cdc.grant_manager('manager')});
    like($pg->error("SET ROLE manager; $add"), qr/ALTER ROLE manager REPLICATION/, 'the role');
    like($pg->error("CREATE TABLE early (); $add"), qr/transaction that has written/,
        'a late call');
    my $session = $pg->session;
    $session->do($_) for 'BEGIN', $add, 'ROLLBACK';
    is(slots(), 0, 'a rollback leaves no slot');
    $session->do($_) for 'BEGIN', 'SAVEPOINT s', $add, 'ROLLBACK TO s', 'COMMIT';
    is(slots(), 0, 'nor does one to a savepoint');
    is(rows_of('SHOW TABLES'), '', 'and MySQL is untouched');

    $back->add->wait;
    is($back->view('state'), 'streaming', 'it streams');
    is($pg->value('SELECT healthy FROM mysql_cdc.status'), 1, 'and is healthy');
    $pg->sql('CREATE TABLE odd (id int PRIMARY KEY, a int)');
    my $publish = sub { $back->publish('odd') };
    like(error_of($publish), qr/back\.odd does not exist/, 'a missing table');
    $mysql->sql('CREATE TABLE odd (id INT PRIMARY KEY) ENGINE = MyISAM');
    like(error_of($publish), qr/ENGINE = InnoDB/, 'a table without transactions');
    $mysql->sql('ALTER TABLE odd ENGINE = InnoDB');
    like(error_of($publish), qr/has no column "a"/, 'a missing column');
    $mysql->script(<<~'SQL');
        ALTER TABLE odd ADD a INT;
        CREATE TRIGGER doubling BEFORE INSERT ON odd FOR EACH ROW SET NEW.a = 2 * NEW.a;
        SQL
    like(error_of($publish), qr/DROP TRIGGER `back`\.`doubling`;/, 'a trigger');
    like(
        $pg->error(q{SET ROLE manager; SELECT mysql_cdc.pause('back')}),
        qr/must be owner of destination/,
        "another's destination");
};

subtest 'keys' => sub {
    $pg->sql(<<~'SQL');
        CREATE TABLE item (id int PRIMARY KEY, code text UNIQUE DEFERRABLE, body text);
        ALTER TABLE item ALTER body SET STORAGE EXTERNAL;
        INSERT INTO item SELECT g, 'c' || g, repeat('x', g * 10) FROM generate_series(0, 500) g;
        CREATE TABLE part (id int PRIMARY KEY, item int REFERENCES item ON UPDATE CASCADE ON DELETE CASCADE);
        INSERT INTO part SELECT g, g FROM generate_series(1, 500) g;
        SQL
    $mysql->script(<<~'SQL');
        CREATE TABLE Item (Id INT AUTO_INCREMENT PRIMARY KEY, code VARCHAR(20) UNIQUE, body TEXT);
        CREATE TABLE part (id INT PRIMARY KEY, item INT,
          FOREIGN KEY (item) REFERENCES Item (Id) ON UPDATE CASCADE ON DELETE CASCADE);
        SQL
    $back->publish('part')->publish('item');
    is_sent('the copy', qw(Item part));
    $pg->sql(<<~'SQL');
        UPDATE item SET code = 'c' || 803 - id WHERE id IN (401, 402);
        UPDATE item SET id = id + 1000 WHERE id > 450;
        DELETE FROM item WHERE id BETWEEN 100 AND 350;
        SQL
    is_sent('swapped unique values, new keys, unchanged large values, cascades', qw(Item part));
    $pg->sql(q{TRUNCATE item, part; INSERT INTO item VALUES (1, 'one', E'it''s \\\\ 😀')});
    is_sent('TRUNCATE', qw(Item part));

    publish_new(
        'heap',
        'a int, b text, c real, d jsonb, e text[]',
        q{a INT, b VARCHAR(9), c FLOAT, d JSON, e SET('x', 'y')});
    $pg->sql(<<~'SQL');
        INSERT INTO heap SELECT g % 2, b, 0.1, '{"k": [1]}', '{x,y}'
        FROM generate_series(1, 6) g, unnest(ARRAY['a', 'A', NULL]) b
        SQL
    is_sent('duplicates without a key', 'heap');
    $pg->sql(<<~'SQL');
        DELETE FROM heap WHERE ctid = (SELECT max(ctid) FROM heap WHERE b = 'A');
        UPDATE heap SET a = 7 WHERE b IS NULL AND a = 0
        SQL
    is_sent('and changes to them', 'heap');

    publish_new('named', 'k text, v int', 'k VARCHAR(9), v INT', q{key => '{k}'});
    publish_new('shifted', 'id int PRIMARY KEY DEFERRABLE, v int', 'id INT PRIMARY KEY, v INT');
    $pg->sql(
        q{INSERT INTO named VALUES ('a', 1), ('A', 2); INSERT INTO shifted VALUES (1, 1), (2, 2)});
    $back->wait;
    $pg->sql(q{UPDATE named SET v = 3 WHERE k = 'A'; UPDATE shifted SET id = id + 1});
    is_sent('a key that MySQL has no index on, and a deferrable one', qw(named shifted));

    $pg->sql(<<~'SQL');
        CREATE TABLE split (id int PRIMARY KEY, v int) PARTITION BY RANGE (id);
        CREATE TABLE low (v int, id int NOT NULL);
        ALTER TABLE split ATTACH PARTITION low FOR VALUES FROM (0) TO (10);
        INSERT INTO split VALUES (1, 10), (2, 20);
        SQL
    $mysql->sql('CREATE TABLE split (id INT PRIMARY KEY, v INT)');
    $back->publish('split')->wait;
    $pg->sql('CREATE TABLE high PARTITION OF split DEFAULT; UPDATE split SET id = id * 9');
    is_sent('partitions', 'split');
};

subtest 'columns' => sub {
    $pg->sql(<<~'SQL');
        CREATE TABLE few (id int PRIMARY KEY, u int, day date);
        INSERT INTO few VALUES (1, 1, '-infinity'), (2, 2, NULL), (9, 9, NULL)
        SQL
    $mysql->script(<<~'SQL');
        SET sql_mode = '';
        CREATE TABLE more (id INT PRIMARY KEY, u INT UNIQUE, day DATE, own INT DEFAULT 0,
          twice INT AS (2 * id));
        INSERT INTO more (id, u, day, own) VALUES (1, 1, '1987-00-00', 11), (2, 2, NULL, 22);
        SQL
    $back->publish('few', q{target => 'more'}, 'copy => false');
    $pg->sql(
        join ';',
        map { "UPDATE few SET $_" } 'u = 0 WHERE id = 2',
        'u = 2 WHERE id = 1',
        'u = 1 WHERE id = 2',
        'id = 3 WHERE id = 2');
    $back->wait;
    is(
        rows_of(q{SELECT id, u, IFNULL(CONCAT(day), ''), own FROM more ORDER BY id}),
        '1:2:1987-00-00:11 3:1::22',
        'what only MySQL has is kept, and nothing is copied');

    $pg->sql(q{CREATE TABLE dated AS SELECT date '-infinity' AS day});
    $mysql->script(
        q{SET sql_mode = ''; CREATE TABLE dated (day DATE); INSERT INTO dated VALUES ('1987-00-00')}
    );
    $back->publish('dated', 'copy => false');
    $pg->sql('DELETE FROM dated');
    like(
        $back->failure,
        qr/could not find a row/,
        'a row that an altered value hides is not skipped');
    $back->call('unpublish_table', q{'dated'});

    $mysql->sql('ALTER TABLE named ADD w INT');
    $pg->sql(q{ALTER TABLE named ADD w int; INSERT INTO named VALUES ('w', 1, 2)});
    is_sent('a column added on both sides', 'named');
};

subtest 'values that MySQL cannot hold' => sub {
    my @cases = (
        [ 'text', 'VARCHAR(3)', q{'abcd'}, qr/error 1406/ ],
        [ 'text', 'VARCHAR(3)', q{'abc '}, qr/too long/ ],
        [ 'text', 'TINYTEXT CHARSET utf16', q{rpad('a', 128)}, qr/too long/ ],
        [ 'text', 'TINYTEXT CHARSET sjis', q{repeat('山', 127) || '  '}, qr/too long/ ],
        [ 'text', 'VARCHAR(3) CHARSET latin1', q{'😀'}, qr/error 1366/ ],
        [ 'text', q{ENUM('a')}, q{'A'}, qr/none of the labels/ ],
        [ 'text', q{ENUM('a')}, q{''}, qr/error 1265/ ],
        [ 'int', 'TINYINT', 128, qr/error 1264/ ],
        [ 'numeric', 'DECIMAL(5,2)', '1.005', qr/digits after the point/ ],
        [ 'float8', 'DOUBLE', q{'NaN'}, qr/not finite/ ],
        [ 'timestamp', 'DATETIME', q{'2020-01-01 00:00:00.5'}, qr/seconds have too many/ ],
        [ 'timestamp', 'DATE', q{'2020-01-01 12:00'}, qr/not read back the same/ ],
        [ 'int', 'TIMESTAMP NOT NULL DEFAULT CURRENT_TIMESTAMP', 'NULL', qr/cannot hold NULL/ ]);
    for my $case (@cases) {
        my ($type, $mysql_type, $value, $reason) = @$case;
        publish_new('bad', "id int PRIMARY KEY, v $type", "id INT PRIMARY KEY, v $mysql_type");
        $pg->sql("INSERT INTO bad VALUES (4711, $value)");
        like($back->failure, qr/$reason.*4711/s, "$value in $mysql_type");
        $back->call('unpublish_table', q{'bad'});
        $_->sql('DROP TABLE bad') for $pg, $mysql;
    }

    $pg->sql(q{INSERT INTO named VALUES ('z', 0); INSERT INTO item VALUES (2, 'ONE', 'intruder')});
    like($back->failure, qr/duplicate of another.*`Id`=2/s, 'a row that meets another');
    is($back->view('state'), 'error', 'the view says so');
    like($pg->value('SELECT advice FROM mysql_cdc.status'),
        qr/holds back .* of WAL/, 'and so does the status');
    like($back->view('last_error'), qr/`Id`=2/, 'and names the row');
    is(rows_of(q{SELECT Id, code FROM Item UNION ALL SELECT v, k FROM named WHERE k = 'z'}),
        '1:one', 'none of its transaction has arrived');
    $mysql->sql('ALTER TABLE Item DROP KEY code');
    $back->call('resume');
    is_sent('it goes on once MySQL takes the row', qw(Item named));
};

subtest 'pause and removal' => sub {
    $back->call('pause');
    $pg->sql('INSERT INTO shifted SELECT g, g FROM generate_series(10, 20000) g');
    like($back->failure, qr/is paused/, 'wait does not wait for a paused destination');
    is(rows_of('SELECT count(*) FROM shifted'), 2, 'nothing arrives');
    cmp_ok($back->view('retained_wal_bytes'), '>', 1e6, 'the view shows the WAL that is held');
    $mysql->sql('SET GLOBAL read_only = ON');
    $back->call('resume');
    poll_until('an error', sub { $back->view('last_error') });
    is($back->view('state'), 'retrying', 'a read-only MySQL is waited for');
    $mysql->sql('SET GLOBAL read_only = OFF');
    is_sent('all arrives after resume', 'shifted');
    ok(poll_until('the slot to move', sub { $back->view('lag_bytes < 1e5') }), 'the slot follows');

    $mysql->sql('DELETE FROM ' . $mysql->value(q{SHOW TABLES LIKE 'mysql\_cdc%'}));
    $back->call('resume');
    like($back->failure, qr/MySQL lacks transactions/, 'a lost position is noticed');
    $pg->sql(q{BEGIN; SELECT mysql_cdc.remove_destination('back'); ROLLBACK});
    is(slots(), 1, 'a removal that is rolled back keeps the slot');
    $back->call('remove_destination');
    is(slots(), 0, 'a removal drops it');
    $back->add->wait;
    $pg->sql('DROP EXTENSION mysql_cdc; CREATE EXTENSION mysql_cdc');
    is(slots(), 0, 'and so does dropping the extension');
    Destination->new($server, $pg->create_database('brief'), 'back')->add->wait;
    $pg->sql('DROP DATABASE brief');
    is(slots(), 0, 'or the database');
};

done_testing();
