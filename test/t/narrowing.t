# A change of type that could alter values is followed in place if the target's rows show that it
# did not.  One row that it may have altered has the table compared with MySQL instead.
use v5.36;
use utf8;
use Harness qw(servers is_replicated);
use Test::More;

my ($mysql, $pg) = servers();

# The old type, the new one, the values that fit, and others, each of which spoils the proof.
my @CHANGES = (
    [ 'BIGINT UNSIGNED', 'INT', [ 0, 2_147_483_647 ], 2_147_483_648 ],
    [ 'INT', 'TINYINT', [ -128, 127 ], -129 ],
    [ 'BIGINT', 'BIGINT UNSIGNED', ['9223372036854775807'], -1 ],
    [ 'INT', 'DECIMAL(4,1)', [ -999, 999 ], -1000 ],
    [ 'BIGINT', 'FLOAT', [ -16_777_216, 3 ], 16_777_217 ],
    [ 'TINYINT(1)', 'BIT(1)', [ 0, 1 ], 2 ],
    [ 'BIT(1)', 'TINYINT(1)', [ 0, 1 ] ],
    [ 'DECIMAL(8,3)', 'DECIMAL(4,2)', [ -99.99, 1.5 ], 1.005, 100 ],
    [ 'DECIMAL(8,3)', 'SMALLINT', [ -5, 32_767 ], 0.5 ],
    [ 'DECIMAL(30,20)', 'DOUBLE', [ 0.1, -7 ], '0.10000000000000000001' ],
    [ 'DOUBLE', 'DECIMAL(10,2)', [ 0.1, -19.99 ], 0.125 ],
    [ 'FLOAT', 'DECIMAL(20,10)', [0.25], 0.1 ],
    [ 'DOUBLE', 'FLOAT', [ 0, 0.5 ], 0.1, '1e300' ],
    [ 'DOUBLE', 'INT', [-3], 2.5 ],
    [ 'INT', 'VARCHAR(3)', [ -12, 0, 999 ], -123 ],
    [ 'DECIMAL(5,2)', 'CHAR(5)', [ -0.5, 12 ], 100 ],
    [ 'INT(5) ZEROFILL', 'VARCHAR(9)', [], 42 ],
    [ 'VARCHAR(20)', 'INT', [ q{'-12'}, q{'0'} ], q{'12 boxes'}, q{'1.5'}, q{'3000000000'} ],
    [ 'TEXT', 'DECIMAL(5,2)', [q{'-1.50'}], q{'1.505'}, q{'NaN'} ],
    [ 'TEXT', 'VARCHAR(3)', [ q{'é😀 '}, q{''} ], q{'abc '} ],
    [ 'VARCHAR(9)', 'CHAR(9)', [ q{' a'}, q{'a\n'} ], q{'a '} ],
    [ 'TEXT', 'TINYTEXT', [q{REPEAT('é', 127)}], q{CONCAT(REPEAT('é', 127), 'ab')} ],
    [ 'VARCHAR(9)', 'VARCHAR(9) CHARSET utf8', [q{'日本'}], q{'😀'} ],
    [ 'VARCHAR(9)', 'VARCHAR(9) CHARSET latin1', [q{'é€ÿŸ'}], q{'ā'}, q{_utf8mb4 0xC280} ],
    [ 'VARCHAR(9) CHARSET latin1', 'TEXT CHARSET ascii', [q{'a~'}], q{'é'} ],
    [ 'VARCHAR(9) CHARSET cp1251', 'VARCHAR(9)', [q{'Жук'}], '0x00' ],
    [ 'VARCHAR(9)', 'VARCHAR(9) CHARSET swe7', [q{'Az 09'}], q{'a@b'} ],
    [ 'BLOB', 'VARBINARY(2)', [ '0x00FF', q{''} ], '0x000000' ],
    [ 'VARBINARY(9)', 'BINARY(2)', ['0x0100'], '0x01' ],
    [ 'CHAR(9)', 'VARBINARY(4)', [ q{'é\\\\'}, q{'a'} ], q{'ééé'} ],
    [ 'TEXT CHARSET latin1', 'BLOB', [q{'abc'}], q{'é'} ],
    [ 'BLOB', 'TEXT', [q{'é\\\\'}], '0xE9', '0x6100' ],
    [ q{ENUM('a', 'b', 'c')}, q{ENUM('b', 'a')}, [ 1, 2 ], 3 ],
    [ q{ENUM('2', '1', 'x')}, q{ENUM('1', '2', 'X')}, [ 1, 2 ], 3 ],
    [ q{ENUM('a', 'long')}, 'CHAR(1)', [1], 2 ],
    [ q{ENUM('5', '7')}, 'INT', [], 1 ],
    [ 'VARCHAR(9)', q{ENUM('on', '1')}, [ q{'on'}, q{'1'} ], q{'ON'}, q{'2'} ],
    [ q{SET('a', 'b', 'c', 'd')}, q{SET('c', 'a', 'b')}, [ 0, 3, 4 ], 5, 8 ],
    [ 'TIME(6)', 'TIME(1)', [q{'-838:00:00.5'}], q{'00:00:00.05'} ],
    [ 'DATETIME(6)', 'DATETIME', [ q{'2020-12-31 23:59:59'}, 0 ], q{'2020-12-31 23:59:59.7'} ],
    [
        'TIMESTAMP(3) NULL',
        'TIMESTAMP(1) NULL',
        [q{'2020-01-01 0:0:0.5'}],
        q{'2020-01-01 0:0:0.55'}
    ],
    [ 'DATETIME', 'DATE', [ q{'2020-02-29'}, 0 ], q{'2020-02-29 00:00:01'} ],
    [
        'DATETIME', 'TIMESTAMP NULL', [ q{'2020-06-01 12:00'}, 0 ], q{'1960-01-01'},
        q{'2020-00-00'}
    ],
    [ 'TIMESTAMP(1) NULL', 'DATETIME', [ q{'2020-06-01 12:00'}, 0 ], q{'2020-06-01 12:00:00.5'} ],
    [ 'TEXT', 'JSON', [ q{'{"b:": [1.5, -7, "1.0"], "a": true}'}, q{'null'} ], q{'{"a":1,"a":2}'} ],
    [ 'YEAR', 'TIME', [], 2020 ],
    $mysql->is_mariadb ? () : [ 'TEXT', 'JSON', [], q{'[1.10]'}, q{'1e2'} ]);

subtest 'each pair of types' => sub {
    my $replica = Replica->new($mysql, $pg, 'pairs');
    my $session = $replica->mysql->session;
    my (%new_type, %label, %spoiled);

    $session->do(q{SET sql_mode = '', time_zone = '-07:00'});
    for my $change (@CHANGES) {
        my ($old, $new, $fitting, @others) = @$change;
        for my $other (undef, @others) {
            my $table = 't' . keys %new_type;
            my @values = ('NULL', @$fitting, $other // ());
            $session->do("CREATE TABLE $table (id SERIAL, v $old, KEY (id DESC))");
            $session->do("INSERT INTO $table (v) VALUES ($_)") for @values;
            $new_type{$table} = $new;
            $label{$table} = "$old to $new, with $values[-1]";
            $spoiled{$table} = 1 if defined $other;
        }
    }
    $replica->add->wait;
    $session->do("ALTER TABLE $_ MODIFY v $new_type{$_}") for sort keys %new_type;
    is_replicated($replica, 'the targets have what MySQL made of the values');

    my %compared = map { $_ => 1 } $replica->recopied;
    is(join("\n", map { $label{$_} } grep { !$spoiled{$_} } sort keys %compared),
        '', 'rows that fit are altered in place');
    is(join("\n", map { $label{$_} } grep { !$compared{$_} } sort keys %spoiled),
        '', 'any other row has its table compared');
    $replica->remove;
};

subtest 'keys, counters and new columns' => sub {
    my $replica = Replica->new($mysql, $pg, 'counters');
    $replica->mysql->script(<<~'SQL');
        CREATE TABLE numbered (id INT PRIMARY KEY);
        CREATE TABLE zero (id INT PRIMARY KEY);
        CREATE TABLE unset (id INT, KEY (id));
        CREATE TABLE vacant (a INT);
        CREATE TABLE keyless (a VARCHAR(9), b DATETIME, c TEXT);
        CREATE TABLE coded (code VARCHAR(9) PRIMARY KEY, note TEXT, n VARCHAR(9) DEFAULT '7', KEY (note(5)));
        CREATE TABLE large (id BIGINT PRIMARY KEY, at DATETIME, raw VARCHAR(200), KEY (at));
        INSERT INTO numbered VALUES (-1), (5);
        INSERT INTO zero VALUES (0), (5);
        INSERT INTO unset VALUES (NULL), (5);
        INSERT INTO keyless VALUES ('1', '2020-01-01', '[1,2]'), ('1', '2020-01-01', '[1,2]');
        INSERT INTO coded VALUES ('10', 'ten', '1'), ('9', 'nine', '2');
        SQL
    $replica->mysql->sql('INSERT INTO large VALUES ' . join ', ',
        map { "($_, '2020-01-01', REPEAT('é\\\\', 99))" } 1 .. 5000);
    $replica->add->wait;
    $replica->mysql->script(<<~'SQL');
        ALTER TABLE numbered MODIFY id INT AUTO_INCREMENT;
        ALTER TABLE zero MODIFY id INT AUTO_INCREMENT;
        ALTER TABLE unset MODIFY id INT AUTO_INCREMENT;
        ALTER TABLE vacant ADD id SERIAL FIRST;
        INSERT INTO vacant (a) VALUES (1);
        ALTER TABLE keyless MODIFY a INT, MODIFY b TIMESTAMP NULL, MODIFY c JSON;
        DELETE FROM keyless LIMIT 1;
        ALTER TABLE coded MODIFY code INT AUTO_INCREMENT, MODIFY note BLOB, CHANGE n m INT DEFAULT 7;
        UPDATE coded SET note = 'new' WHERE code = 9;
        ALTER TABLE large MODIFY id INT, CHANGE at made TIMESTAMP NULL, MODIFY raw BLOB;
        SQL
    is_replicated($replica, 'the targets are equal');
    is(join(' ', $replica->recopied), 'unset zero', 'only rows that MySQL numbered were compared');
    $replica->remove;
};

subtest 'a zone with daylight saving time proves nothing' => sub {
    local $ENV{TZ} = 'EST5EDT,M3.2.0,M11.1.0';
    my $zoned = MySQLServer->new(options => ['--default-time-zone=SYSTEM']);
    my $replica = Replica->new($zoned, $pg, 'zoned');
    $replica->mysql->script(<<~'SQL');
        CREATE TABLE t (id INT PRIMARY KEY, at DATETIME);
        INSERT INTO t VALUES (1, '2020-01-01 12:00'), (2, '2020-07-01 12:00');
        SQL
    $replica->add->wait;
    $replica->mysql->sql('ALTER TABLE t MODIFY at TIMESTAMP NULL');
    is_replicated($replica, 'each row has its own offset');
    $replica->remove;
};

subtest 'shaped targets' => sub {
    my $replica = Replica->new($mysql, $pg, 'shaped')->add_source;
    my %options = (
        history => [ mode => 'history' ],
        soft => [ mode => 'soft_delete' ],
        filtered => [ row_filter => 'id < 3' ],
        filtered_by => [ row_filter => 'n < 200' ],
        hidden => [ exclude_columns => '{n}' ],
        masked => [ transforms => '{"name": "left(name, 2)"}' ],
        rowless => [ mode => 'none', feed => 'true' ]);
    for my $table (sort keys %options) {
        $replica->mysql->script(<<~"SQL");
            CREATE TABLE $table (id INT PRIMARY KEY, name VARCHAR(40), n INT, price DECIMAL(8,3));
            INSERT INTO $table VALUES (1, 'much too long', 1, 1.005), (2, 'b', 2, 2), (3, 'c', 3, 3);
            SQL
        $replica->add_table($table, $options{$table}->@*);
    }
    $replica->wait;
    $replica->mysql->script(<<~"SQL") for sort keys %options;
        SET sql_mode = '';
        DELETE FROM $_ WHERE id = 1;
        UPDATE $_ SET n = 300 WHERE id = 3 AND '$_' IN ('filtered', 'filtered_by', 'hidden');
        ALTER TABLE $_ MODIFY name VARCHAR(1), MODIFY n TINYINT, MODIFY price DECIMAL(4,1);
        SQL
    $replica->wait;
    is(
        join(' ', $replica->recopied),
        'filtered_by masked rowless',
        'a target proves nothing about values that it needs and lacks');
    is($pg->value('SELECT n FROM shaped.filtered_by WHERE id = 3'), 127, 'a clamped row came in');
    is(
        $pg->value("SELECT name || ' ' || price FROM shaped.$_ WHERE id = 1 LIMIT 1"),
        'much too long 1.005',
        "$_: the past is as it was") for qw(history soft);

    $replica->mysql->sql('ALTER TABLE history MODIFY price DECIMAL(12,1)');
    $replica->wait;
    is($pg->value('SELECT price FROM shaped.history WHERE id = 1 LIMIT 1'),
        '1.005', 'a later widening does not round the past');
    $replica->remove;
};

subtest 'a history that is rebuilt keeps its past' => sub {
    my $replica = Replica->new($mysql, $pg, 'rebuilt');
    $replica->mysql->sql('CREATE TABLE t (id INT PRIMARY KEY, code TEXT, filler TEXT)');
    $replica->mysql->sql('INSERT INTO t VALUES ' . join ', ',
        map { "($_, '007', REPEAT('x', 400))" } 1 .. 4000);
    $replica->add(mode => 'history')->wait;
    $replica->mysql->script(
        q{UPDATE t SET code = '8'; ALTER TABLE t MODIFY id BIGINT, MODIFY code INT});
    is($replica->wait->table('t', 'copies'), 1, 'the present rows prove the change');
    is($pg->value(q{SELECT string_agg(DISTINCT code, ' ') FROM rebuilt.t}),
        '007 8', 'the past is not converted');
    $replica->remove;
};

subtest 'shards' => sub {
    my @shards = map { Replica->new($mysql, $pg, "shard$_") } 1, 2;
    for my $shard (@shards) {
        $shard->mysql->sql('CREATE TABLE t (id INT PRIMARY KEY, name VARCHAR(9))');
        $shard->mysql->sql('INSERT INTO t VALUES (1, ?)', $shard == $shards[0] ? 'a' : 'longer');
        $shard->add(target_schema => 'shards', source_column => 'shard')->wait;
    }
    for my $shard (@shards) {
        $shard->mysql->script(q{SET sql_mode = ''; ALTER TABLE t MODIFY name VARCHAR(2)});
        $shard->wait;
    }
    is(join(' ', map { $_->table('t', 'copies') } @shards), '1 2', 'each goes by its own rows');
    is($pg->value(q{SELECT string_agg(name, ' ' ORDER BY name) FROM shards.t}),
        'a lo', 'and is right');
};

done_testing();
