# The option "types" changes no value unseen, takes any type, and depends on no setting.
use v5.36;
use Harness qw(servers);
use Test::More;

my ($mysql, $pg) = servers();
$pg->sql(<<~'SQL');
    CREATE EXTENSION citext; CREATE EXTENSION ltree;
    CREATE DOMAIN cents AS numeric(6, 2) CHECK (VALUE >= 0);
    CREATE TYPE mood AS ENUM ('sad', 'glad');
    CREATE DOMAIN temper AS mood
    SQL

# MySQL's type and the target's; a value and what it becomes; and a value that would be changed.
my @CONVERSIONS = (
    [ 'TIME', 'time', '24:00:00', '24:00:00', '25:30:00' ],
    [ 'TIME', 'time', '00:00:00', '00:00:00', '-01:00:00' ],
    [ 'TIME(2)', 'interval(1)', '30:00:00.50', '30:00:00.5', '30:00:00.55' ],
    [
        'DATETIME(3)',
        'timestamp(0)',
        '2024-01-02 03:04:05',
        '2024-01-02 03:04:05',
        '2024-01-02 03:04:05.4'
    ],
    [ 'DATETIME', 'date', '2024-01-02', '2024-01-02', '2024-01-02 03:04:05' ],
    [ 'DECIMAL(9,3)', 'integer', '2.000', '2', '2.500' ],
    [ 'DECIMAL(9,3)', 'cents', '2.5', '2.50', '2.505' ],
    [ 'DECIMAL(30,0)', 'float8', '1000', '1000', '9007199254740993' ],
    [ 'BIGINT', 'real', '16777216', '1.6777216e+07', '16777217' ],
    [ 'DOUBLE', 'real', '0.1', '0.1', '0.123456789' ],
    [ 'DOUBLE', 'bigint', '1152921504606846976', '1152921504606846976', '0.5' ],
    [ 'FLOAT', 'numeric(9,1)', '16777215', '16777215.0', '0.25' ],
    [ 'BIT(64)', 'bigint', "\x7f\x7f\x7f\x7f", '2139062143', "\x{1f600}\x{1f600}" ],
    [ 'VARCHAR(9)', 'varchar(2)', 'ab', 'ab', 'ab ' ],
    [ 'VARCHAR(9)', 'char(4)', 'ab', 'ab', 'ab ' ],
    [ 'TEXT', 'name', 'ab', 'ab', 'x' x 64 ],
    [ 'TEXT', 'cents', '007.5', '7.50', '7.555' ],
    [ 'TEXT', 'real', '0.10', '0.1', '16777217' ],
    [ 'TEXT', 'money', '$1,000.50', '$1,000.50', '0.005' ],
    [ 'TEXT', 'date', '2024-1-2', '2024-01-02', '2024-01-02 03:04' ],
    [ 'TEXT', 'date', '20240102', '2024-01-02', 'today' ],
    [ 'TEXT', 'timestamp', '2024-01-02T03:04Z', '2024-01-02 03:04:00', '2024-01-02 03:04+02' ],
    [ 'TEXT', 'time', '3:04 PM', '15:04:00', '2024-01-02 03:04' ],
    [ 'TEXT', 'time', '03:04:05.1234560', '03:04:05.123456', '03:04:05.1234567' ],
    [ 'TEXT', 'jsonb', '{"b":1, "a":2}', '{"a": 2, "b": 1}', '{"a": 1, "a": 2}' ],
    [ 'TEXT', 'cents[]', '{1.5}', '{1.50}', '{1.555}' ],
    [ 'TEXT', 'date[]', '{2024-01-02}', '{2024-01-02}', '{"2024-01-02 03:04"}' ],
    [ 'JSON', 'integer', '2', '2', '2.5' ],
    [ q{SET('1.5','2')}, 'numeric(1)[]', '2', '{2}', '1.5' ],);

subtest 'a value is kept, or stops its table' => sub {
    my $replica = Replica->new($mysql, $pg, 'lossy')->add_source;
    my $put = sub ($table, $id, $value) {
        $replica->mysql->sql("INSERT INTO t$table VALUES ($id, ?)", $value);
    };
    while (my ($i, $conversion) = each @CONVERSIONS) {
        my ($from, $to, $kept) = @$conversion;
        $replica->mysql->script(
            "CREATE TABLE t$i (id INT PRIMARY KEY, v $from); INSERT INTO t$i VALUES (0, NULL)");
        $put->($i, 1, $kept);
    }
    $replica->pause;
    $replica->add_table("t$_", types => qq{{"v": "$CONVERSIONS[$_][1]"}}) for keys @CONVERSIONS;
    $replica->resume->wait;
    $put->($_, 2, $CONVERSIONS[$_][4]) for keys @CONVERSIONS;
    while (my ($i, $conversion) = each @CONVERSIONS) {
        my ($from, $to, undef, $result) = @$conversion;
        $replica->poll_table("t$i", q{state = 'error' OR inserts > 0});
        like(
            $replica->table("t$i", 'last_error'),
            qr/would change a value in column "v".*\(id\)=\(2\)/s,
            "$from to $to stops");
        is_deeply(
            [ $pg->column("SELECT v::text FROM lossy.t$i ORDER BY id") ],
            [ undef, $result ],
            "and has kept $result");
    }

    $replica->call('resync', ['t0'])->poll_table('t0', q{state = 'error'});
    like(
        $replica->table('t0', 'last_error'),
        qr/"25:30:00" would become "01:30:00"/,
        'a copy stops too');
    $replica->call('alter_table', ['t0'], transforms => '{"v": "v::time"}');
    $replica->poll_table('t0', q{state = 'streaming'});
    is($pg->value('SELECT v FROM lossy.t0 WHERE id = 2'), '01:30:00', 'a transform may change it');
    like(
        $pg->error(q{SELECT mysql_cdc.alter_table('lossy', 't4', types => '{"v": "time"}')}),
        qr/may not keep all of a value/,
        'a cast that always loses something is refused');
    $replica->remove;
};

subtest 'a number that becomes true' => sub {
    my $replica = Replica->new($mysql, $pg, 'truth');
    $replica->mysql->script(
        'CREATE TABLE t (id INT PRIMARY KEY, v TINYINT(1)); INSERT INTO t VALUES (0, 0), (1, 1), (2, 2)'
    );
    $replica->add(types => '{"v": "boolean"}')->wait;
    $replica->mysql->sql('INSERT INTO t VALUES (3, -1), (4, NULL)');
    is($replica->wait->pg->contents('truth.t'), '(0,f) (1,t) (2,t) (3,t) (4,)', 'arrives');
    is(
        $pg->contents(q{(SELECT key, encode(original, 'escape') FROM mysql_cdc.altered_values)}),
        '("(id)=(2)",2) ("(id)=(3)",-1)',
        'and its original is kept');
    $replica->remove;
};

subtest 'types outside pg_catalog' => sub {
    my $replica = Replica->new($mysql, $pg, 'own');
    my %types = (a => 'citext', b => 'public.ltree', c => 'temper');
    for my $table (sort keys %types) {
        $replica->mysql->script(<<~"SQL");
            CREATE TABLE $table (k VARCHAR(9) PRIMARY KEY, n INT, u VARCHAR(9) DEFAULT 'sad', UNIQUE (u));
            CREATE TABLE ${table}_child (id INT PRIMARY KEY, k VARCHAR(9), FOREIGN KEY (k) REFERENCES $table (k));
            CREATE TABLE ${table}_keyless (k VARCHAR(9));
            CREATE TABLE ${table}_past (k VARCHAR(9) PRIMARY KEY);
            INSERT INTO $table VALUES ('sad', 1, NULL), ('glad', 1, NULL);
            INSERT INTO ${table}_child VALUES (1, 'glad');
            INSERT INTO ${table}_keyless VALUES ('sad'), ('glad');
            INSERT INTO ${table}_past VALUES ('sad')
            SQL
    }
    $replica->add_source;
    for my $table (sort keys %types) {
        my $type = $types{$table};
        $replica->add_table($table, types => qq{{"k": "$type", "u": "$type"}});
        $replica->add_table("${table}_past", types => qq{{"k": "$type"}}, mode => 'history');
        $replica->add_table("${table}_keyless", types => qq{{"k": "$type"}});

        # Postgres itself has no foreign keys on a domain over an enum.
        $replica->add_table("${table}_child", types => qq{{"k": "$type"}}) if $type ne 'temper';
    }
    $replica->wait;
    $replica->mysql->script(<<~"SQL") for sort keys %types;
        SET binlog_row_image = MINIMAL; UPDATE $_ SET n = 2; DELETE FROM $_ WHERE k = 'sad';
        DELETE FROM ${_}_keyless WHERE k = 'sad'; UPDATE ${_}_past SET k = 'glad'
        SQL
    $replica->wait;
    is($pg->contents("own.$_") . $pg->contents("own.${_}_keyless"),
        '(glad,2,)(glad)', "$types{$_} streams")
      for sort keys %types;

    $pg->sql(q{UPDATE own.a SET k = 'GLAD'});
    is($replica->call('resync')->wait->pg->contents('own.a'),
        '(glad,2,)', 'a copy mends the case of a key');
    $pg->sql("UPDATE own.$_ SET n = 0") for keys %types;
    is($pg->value(q{SELECT sum(repaired) FROM mysql_cdc.verify('own', repair => true)}),
        3, 'verify repairs');
    $replica->call('remove_table', ["${_}_past"]) for keys %types;
    $replica->mysql->sql(q{INSERT INTO a_child VALUES (2, 'Glad')});
    $replica->wait;
    is($pg->error($_), '', $_)
      for q{SELECT mysql_cdc.migration_report('own')},
      q{CALL mysql_cdc.prepare_cutover('own', leave_out => '{c_child}')},
      q{CALL mysql_cdc.cutover('own', leave_out => '{c_child}', quiet => '0.1 s')};
};

subtest 'the settings of the database and of the session' => sub {
    my $odd = $pg->create_database('odd');
    my @settings = (
        q{DateStyle = 'SQL, DMY'},
        q{TimeZone = 'Asia/Tokyo'},
        'IntervalStyle = sql_standard',
        'extra_float_digits = -10',
        'bytea_output = escape',
        q{timezone_abbreviations = 'Australia'},
        'array_nulls = off',
        'transform_null_equals = on');
    my $replica = Replica->new($mysql, $odd, 'settled');
    $replica->mysql->script(<<~'SQL');
        CREATE TABLE t (id INT PRIMARY KEY, day TEXT, zoned TEXT, local DATETIME, span TEXT, f DOUBLE, list TEXT, b BLOB);
        INSERT INTO t VALUES (1, '01/02/2024', '2024-01-01 00:00 CST', '2024-01-01', '-1 2:00', 0.123456789, '{NULL}', 'a')
        SQL
    $pg->sql("ALTER DATABASE odd SET $_") for @settings;
    $replica->add(
        types =>
          '{"day": "date", "zoned": "timestamptz", "local": "timestamptz", "span": "interval",'
          . ' "f": "text", "list": "int[]"}',
        time_zone => 'UTC',
        transforms => '{"b": "b::text", "unknown": "id = NULL"}')->wait;
    my $expected = <<~'SQL';
        SELECT count(*) FROM settled.t WHERE day = '2024-01-02' AND zoned = '2024-01-01 06:00Z'
          AND local = '2024-01-01 00:00Z' AND span = '-1 day +2 hours' AND f = '0.123456789'
          AND list = ARRAY[NULL::int] AND b = '\x61' AND unknown IS NULL
        SQL
    is($odd->value($expected), 1, 'do not reach a worker');
    $odd->sql('DELETE FROM settled.t');
    $odd->sql(
        join '',
        (map { "SET $_; " } @settings),
        q{SELECT mysql_cdc.verify('settled', repair => true)});
    is($odd->value($expected), 1, 'nor a repair');
};

done_testing();
