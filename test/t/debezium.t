# debezium(connect => true) against what Debezium 3.6 documents, and asserts in its own tests.
use v5.36;
use Harness qw(servers);
use JSON::PP;
use MIME::Base64 qw(encode_base64);
use Test::More;

my ($mysql, $pg) = servers(durable => 1);
my $replica = Replica->new($mysql, $pg, 'server1', database => 'inventory');
my ($true, $false) = (JSON::PP::true, JSON::PP::false);

sub base64 ($hex) { return encode_base64(pack('H*', $hex), '') }

sub messages ($table, $events = 'mysql_cdc.changes') {
    return map { JSON::PP->new->decode($_) } $replica->wait->pg->column(<<~"SQL", $table);
        SELECT mysql_cdc.debezium(c, connect => true) FROM $events c WHERE source_table = ? ORDER BY id
        SQL
}

sub keys_of ($table) {
    return $replica->wait->pg->column(<<~'SQL', $table);
        SELECT mysql_cdc.debezium_key(c, connect => true) FROM mysql_cdc.changes c
        WHERE source_table = ? ORDER BY id
        SQL
}

sub row_schema ($message) { return $message->{schema}{fields}[1]{fields} }

sub logical ($type, $name, %more) {
    return { type => $type, name => "io.debezium.$name", version => 1, %more };
}

sub decimal ($precision, $scale) {
    return {
        type => 'bytes',
        name => 'org.apache.kafka.connect.data.Decimal',
        version => 1,
        parameters => { scale => $scale, 'connect.decimal.precision' => $precision }
    };
}

sub member ($field, $type, $optional) {
    return { field => $field, type => $type, optional => $optional };
}

sub bits ($length) { return logical('bytes', 'data.Bits', parameters => { length => $length }) }

my $point = '0101000000000000000000F03F0000000000000040';
my $line = '01020000000200000000000000000000000000000000000000000000000000F03F000000000000F03F';
my $srid = member('srid', 'int32', $true);
my $json = logical('string', 'data.Json');
my $zoned = logical('string', 'time.ZonedTimestamp');

# A column's type, a value, its schema or just the type in that, and what the value becomes.
my @types = (
    [ 'TINYINT', -128, 'int16', -128 ],
    [ 'TINYINT(1)', 1, 'int16', 1 ],
    [ 'TINYINT UNSIGNED', 255, 'int16', 255 ],
    [ 'SMALLINT UNSIGNED', 65_535, 'int32', 65_535 ],
    [ 'MEDIUMINT UNSIGNED', 16_777_215, 'int32', 16_777_215 ],
    [ 'INT UNSIGNED', 4_294_967_295, 'int64', 4_294_967_295 ],
    [ 'BIGINT', '-9223372036854775807', 'int64', '-9223372036854775807' ],
    [ 'BIGINT UNSIGNED', '14446744073709551615', 'int64', '-4000000000000000001' ],
    [ 'DECIMAL(7,2)', 12_345.67, decimal(7, 2), base64('12D687') ],
    [ 'DECIMAL(7,2)', -1.29, decimal(7, 2), base64('FF7F') ],
    [ 'DECIMAL(7,2)', -1.28, decimal(7, 2), base64('80') ],
    [ 'DECIMAL(7,2)', 1.28, decimal(7, 2), base64('0080') ],
    [ 'DECIMAL', 0, decimal(10, 0), base64('00') ],
    [ 'DECIMAL(30,0)', '18446744073709551616', decimal(30, 0), base64('01' . '00' x 8) ],
    [ 'FLOAT', 5.61, 'float', 5.61 ],
    [ 'FLOAT(5,2)', 5.61, 'double', 5.610000133514404 ],
    [ 'DOUBLE', '1.5e-7', 'double', 1.5e-7 ],
    [ 'BIT', 1, 'boolean', $true ],
    [ 'BIT(2)', 2, bits(2), base64('02') ],
    [ 'BIT(64)', 23_989_979, bits(64), base64('DB0E6E0100000000') ],
    [ 'YEAR', 2014, logical('int32', 'time.Year'), 2014 ],
    [ 'DATE', q{'2014-09-08'}, logical('int32', 'time.Date'), 16_321 ],
    [ 'DATE', q{'1969-12-31'}, logical('int32', 'time.Date'), -1 ],
    [ 'DATE', q{'0000-00-00'}, logical('int32', 'time.Date'), undef ],
    [ 'DATE NOT NULL', q{'0000-00-00'}, logical('int32', 'time.Date', optional => $false), 0 ],
    [ 'TIME', q{'-13:14:50'}, logical('int64', 'time.MicroTime'), -47_690_000_000 ],
    [ 'TIME(6)', q{'-838:59:58.999999'}, logical('int64', 'time.MicroTime'), -3_020_398_999_999 ],
    [ 'DATETIME', q{'2018-06-20 06:37:03'}, logical('int64', 'time.Timestamp'), 1_529_476_623_000 ],
    [
        'DATETIME(4)', q{'2018-06-20 06:37:03.25'},
        logical('int64', 'time.MicroTimestamp'), 1_529_476_623_250_000
    ],
    [ 'TIMESTAMP NULL', q{'2018-06-20 06:37:03'}, $zoned, '2018-06-20T13:37:03Z' ],
    [ 'TIMESTAMP(3) NULL', q{'2014-09-08 17:51:04.78'}, $zoned, '2014-09-09T00:51:04.780Z' ],
    [ 'VARCHAR(9)', q{'a"\\\\b'}, 'string', 'a"\\b' ],
    [ 'MEDIUMTEXT', 'NULL', 'string', undef ],
    [ 'BINARY(3)', q{x'4D79'}, 'bytes', base64('4D7900') ],
    [ 'LONGBLOB', q{''}, 'bytes', '' ],
    [
        q{ENUM('station','a,b')}, q{'a,b'},
        logical('string', 'data.Enum', parameters => { allowed => 'station,a\\,b' }), 'a,b'
    ],
    [
        q{SET('a','b','c')}, q{'b,a'},
        logical('string', 'data.EnumSet', parameters => { allowed => 'a,b,c' }), 'a,b'
    ],
    [ 'JSON', 'NULL', $json, undef ],
    [ 'JSON', q{'null'}, $json, 'null' ],
    [ 'JSON', q{'"scalar string"'}, $json, '"scalar string"' ],
    [
        'POINT',
        q{ST_GeomFromText('POINT(1 2)', 3857)},
        logical(
            'struct',
            'data.geometry.Point',
            doc => 'Geometry (POINT)',
            fields => [
                (map { member($_, 'double', $false) } qw(x y)),
                member('wkb', 'bytes', $true),
                $srid
            ]),
        { x => 1, y => 2, wkb => base64($point), srid => 3857 }
    ],
    [
        'LINESTRING',
        q{ST_GeomFromText('LINESTRING(0 0, 1 1)')},
        logical(
            'struct', 'data.geometry.Geometry',
            doc => 'Geometry',
            fields => [ member('wkb', 'bytes', $false), $srid ]),
        { wkb => base64($line), srid => undef }
    ]);
push @types,
  [
    'VECTOR(2)',
    q{STRING_TO_VECTOR('[1.5,2]')},
    logical('array', 'data.FloatVector', items => { type => 'float', optional => $false }),
    [ 1.5, 2 ]
  ]
  if !$mysql->is_mariadb && $mysql->version >= 90_000;

my $columns = join ', ', map { "C$_ $types[$_][0]" } keys @types;
my $insert = q{SET sql_mode = '', time_zone = '-07:00'; INSERT INTO types VALUES (%d, }
  . join(', ', map { $_->[1] } @types) . ');';
$replica->mysql->script(<<~"SQL");
    CREATE TABLE types (id INT PRIMARY KEY, $columns);
    @{[ sprintf $insert, 1 ]}
    CREATE TABLE customers (id INT AUTO_INCREMENT PRIMARY KEY, firstName VARCHAR(255) NOT NULL, doc JSON);
    INSERT INTO customers VALUES (1001, 'Sally', '{"a": [1, "b c"]}');
    CREATE TABLE keyless (n INT);
    CREATE TABLE defaults (b CHAR(1), a INT, n DECIMAL(4,1) DEFAULT 0.1, day DATE DEFAULT '1976-08-23',
      made DATETIME DEFAULT CURRENT_TIMESTAMP, seen TIMESTAMP NOT NULL DEFAULT CURRENT_TIMESTAMP,
      PRIMARY KEY (a, b));
    SQL
$replica->add(feed => 1)->wait;

subtest 'every type' => sub {
    $replica->mysql->script(sprintf $insert, 2);
    my ($read, $logged) = messages('types');
    for my $i (keys @types) {
        my ($type, $value, $schema, $expected) = $types[$i]->@*;
        is_deeply(
            [ row_schema($logged)->[ $i + 1 ], map { $_->{payload}{after}{"C$i"} } $read, $logged ],
            [
                { field => "C$i", optional => $true, ref $schema ? %$schema : (type => $schema) },
                $expected, $expected
            ],
            "$type: $value");
    }
    my $from_log = (messages('types', q{mysql_cdc.read_binlog('server1')}))[-1];
    delete $_->{payload}->@{qw(ts_ms ts_us ts_ns)} for $from_log, $logged;
    is_deeply($from_log, $logged, 'read_binlog gives the same message');
};

subtest 'the envelope' => sub {
    my $session = $replica->mysql->session;
    $session->do($_)
      for 'BEGIN', q{UPDATE customers SET doc = 'null'}, 'UPDATE customers SET doc = NULL',
      'DELETE FROM customers', 'COMMIT', 'TRUNCATE customers';
    my @messages = messages('customers');
    is_deeply(
        [
            map { [ $_->{op}, $_->{before}{doc}, $_->{after}{doc} ] }
            map { $_->{payload} } @messages
        ],
        [
            [ 'r', undef, '{"a": [1, "b c"]}' ],
            [ 'u', '{"a":[1,"b c"]}', 'null' ],
            [ 'u', 'null', undef ],
            [ 'd', undef, undef ],
            [ 't', undef, undef ]
        ],
        'has the operations, with the two kinds of null apart');

    my ($schema, $payload) = $messages[2]->@{qw(schema payload)};
    is_deeply(
        [ $schema->{name}, map { $_->{field} } $schema->{fields}->@* ],
        [
            qw(server1.inventory.customers.Envelope before after source transaction op ts_ms ts_us ts_ns)
        ],
        'and the fields');
    is_deeply(
        $schema->{fields}[0],
        {
            type => 'struct',
            optional => $true,
            name => 'server1.inventory.customers.Value',
            field => 'before',
            fields => [
                member('id', 'int32', $false),
                member('firstName', 'string', $false),
                { %$json, field => 'doc', optional => $true }
            ]
        },
        'with MySQL\'s own names');
    is_deeply($messages[-1]{schema}, $schema, 'which a truncation has too');

    my $source = $payload->{source};
    is_deeply(
        [ sort keys %$source ],
        [ sort map { $_->{field} } $schema->{fields}[2]{fields}->@* ],
        'the source block is as its schema says');
    is_deeply(
        [ $source->@{qw(connector name db table snapshot server_id row thread file)} ],
        [
            qw(mysql server1 inventory customers false),
            $mysql->port, 1,
            $mysql->is_mariadb ? undef : $session->{mariadb_thread_id},
            ($mysql->binlogs)[-1][0]
        ],
        'and says where the change was made');
    cmp_ok(abs($source->{ts_ms} / 1000 - time), '<', 600, 'and when');
    is($messages[0]{payload}{source}{snapshot}, 'true', 'a snapshot says so');
    like(
        $pg->error(
            q{SELECT mysql_cdc.debezium(c, zone => 'CET', connect => true) FROM mysql_cdc.changes c}
        ),
        qr/cannot be given with connect/,
        'other formats are refused');
};

subtest 'keys and defaults' => sub {
    my $key =
        '{"schema":{"type":"struct","fields":[{"type":"int32","optional":false,"field":"id"}],'
      . '"optional":false,"name":"server1.inventory.customers.Key"},"payload":{"id":1001}}';
    is_deeply([ keys_of('customers') ], [ ($key) x 4, undef ], 'a key has the converter\'s bytes');
    $replica->mysql->script(
        q{INSERT INTO keyless VALUES (1); INSERT INTO defaults (a, b, n) VALUES (1, 'x', NULL)});
    is_deeply([ keys_of('keyless') ], [undef], 'a table without one has none');
    like((keys_of('defaults'))[0], qr/"payload":\{"a":1,"b":"x"\}/, 'the order is that of the key');
    my ($message) = messages('defaults');
    is_deeply(
        [ map { $_->{default} } row_schema($message)->@* ],
        [ undef, undef, base64('01'), 2426, 0, '1970-01-01T00:00:00Z' ],
        'the schema has the defaults');
    is($message->{payload}{after}{n}, undef, 'which do not replace a NULL');
};

subtest 'through DDL and a crash' => sub {
    $replica->mysql->script(<<~'SQL');
        CREATE TABLE price (id INT PRIMARY KEY, amount DECIMAL(4,1), secret INT NOT NULL, flag TINYINT);
        INSERT INTO price VALUES (1, 1.5, 7, 1);
        SQL
    $replica->wait;
    $pg->crash;
    $replica->mysql->script(<<~'SQL');
        ALTER TABLE price CHANGE amount Cost DECIMAL(6,2);
        UPDATE price SET secret = 8;
        SQL
    $pg->start;
    my ($old, $ddl, $new) = (messages('price'))[ -3 .. -1 ];
    is_deeply(
        [ map { [ row_schema($_)->[1]{parameters}{scale}, $_->{payload}{after} ] } $old, $new ],
        [
            [ 1, { id => 1, amount => base64('0F'), secret => 7, flag => 1 } ],
            [ 2, { id => 1, Cost => base64('0096'), secret => 8, flag => 1 } ]
        ],
        'each event has the schema of its time');
    is_deeply(
        [ $ddl->{schema}{name}, $ddl->{payload}->@{qw(databaseName ddl)} ],
        [
            'io.debezium.connector.mysql.SchemaChangeValue', 'inventory',
            'ALTER TABLE price CHANGE amount Cost DECIMAL(6,2)'
        ],
        'and the statement comes between');

    $replica->call(
        'alter_table', ['price'],
        exclude_columns => '{secret}',
        types => '{"flag": "boolean"}',
        rename => '{"Cost": "price"}')->wait;
    $replica->mysql->sql('UPDATE price SET flag = 0');
    my @messages = messages('price');
    unlike(
        JSON::PP->new->encode([ grep { $_->{payload}{after} } @messages ]),
        qr/secret/,
        'a hidden column leaves the schemas of earlier events');
    is_deeply(
        [ row_schema($messages[-1])->[-1], $messages[-1]{payload}{after} ],
        [ member('flag', 'boolean', $true), { id => 1, Cost => base64('0096'), flag => $false } ],
        'a converted column has its new type');
};

done_testing();
