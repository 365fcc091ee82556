# The other tests trust the comparison, so it must accept equal values and notice any other.
use v5.36;
use utf8;
use Compare qw(table_differences);
use Encode qw(encode);
use Harness qw(servers);
use Test::More;

my ($server, $pg) = servers(pg => { extension => 'none' });
my $mysql = $server->create_database('values');

# MySQL's type and value; Postgres's type, the equal value, and one that is nearly equal.
#<<<
my @samples = (
    [ 'INT(8) ZEROFILL', '7', 'bigint', q{7}, q{NULL} ],
    [ 'BIGINT UNSIGNED', '18446744073709551615', 'numeric(20)', q{18446744073709551615}, q{18446744073709551614} ],
    [ 'DECIMAL(40,30)', '-0.5', 'numeric', q{-0.5}, q{-0.500000000000000000000000000001} ],
    [ 'FLOAT', '16777215', 'real', q{16777215}, q{16777200} ],
    [ 'DOUBLE', '1e300', 'float8', q{1e300}, q{1.0000000000000002e300} ],
    [ 'BIT(1)', '1', 'boolean', q{true}, q{false} ],
    [ 'BIT(64)', '0x8000000000000001', 'bit(64)', q{x'8000000000000001'}, q{x'8000000000000000'} ],
    [ 'DATE', q{'2021-02-00'}, 'date', q{'-infinity'}, q{'2021-02-01'} ],
    [ 'DATE', q{'0000-01-02'}, 'date', q{'0001-01-02 BC'}, q{'0001-01-02'} ],
    [ 'DATETIME(3)', q{'2020-01-01 10:00:00'}, 'timestamp', q{'2020-01-01 10:00'}, q{'2020-01-01 10:00:00.000001'} ],
    [ 'TIMESTAMP(2) NULL', q{'2020-01-01 05:30:00.5'}, 'timestamptz', q{'2020-01-01 00:00:00.5Z'}, q{'2020-01-01 05:30:00.5Z'} ],
    [ 'TIME(1)', q{'-00:00:00.5'}, 'interval', q{'-0.5 s'}, q{'0.5 s'} ],
    [ 'VARCHAR(9) CHARSET latin1', q{'€\0'}, 'text', q{'€␀'}, q{'€'} ],
    [ 'TEXT', q{''}, 'text', q{''}, q{NULL} ],
    [ q{SET('a','b')}, q{'a,b'}, 'text[]', q{'{a,b}'}, q{'{"a,b"}'} ],
    [ 'JSON', q{'{"b":[1e2,"\\\\u0000\\\\"é"],"a":9007199254740993}'}, 'jsonb',
        q{'{"a":9007199254740993,"b":[100,"␀\"é"]}'}, q{'{"a":9007199254740992,"b":[100,"␀\"é"]}'} ],
    [ 'BINARY(2)', q{'a'}, 'bytea', q{'\x6100'}, q{'\x61'} ],
    [ 'POINT', q{ST_GeomFromText('POINT(0 0)', 3857)}, 'bytea',
        q{'\x0101000020110f0000} . '00' x 16 . q{'}, q{'\x0101000000} . '00' x 16 . q{'} ],
);
push @samples,
    [ 'INET6', q{'::ffff:1.2.3.4'}, 'inet', q{'::ffff:102:304'}, q{'1.2.3.4'} ],
    [ 'UUID', q{'123e4567-e89b-12d3-a456-426655440000'}, 'uuid',
        q{'123e4567e89b12d3a456426655440000'}, q{'123e4567e89b12d3a456426655440001'} ]
  if $mysql->is_mariadb && $mysql->version >= 100_700;
push @samples, [ 'VECTOR(2)', q{TO_VECTOR('[0.1, 2]')}, 'real[]', q{'{0.1,2}'}, q{'{2,0.1}'} ]
  if !$mysql->is_mariadb && $mysql->version >= 90_000;
#>>>

sub differences () {
    return join "\n", table_differences($mysql, 't', $pg, 't');
}

for (@samples) {
    my ($mysql_type, $value, $pg_type, $equal, $near) = @$_;
    $mysql->script(
        encode(
            'UTF-8',
            "SET sql_mode = ''; DROP TABLE IF EXISTS t; CREATE TABLE t (v $mysql_type); INSERT INTO t VALUES ($value)"
        ));
    $pg->sql("DROP TABLE IF EXISTS t; CREATE TABLE t (v $pg_type); INSERT INTO t VALUES ($equal)");
    is(differences(), '', "$mysql_type: $value equals $equal");
    $pg->sql("UPDATE t SET v = $near");
    like(differences(), qr/v is .*, should be/, "$mysql_type: $value differs from $near");
}

$mysql->script('DROP TABLE t; CREATE TABLE t (v INT); INSERT INTO t VALUES (1), (1)');
$pg->sql('DROP TABLE t; CREATE TABLE t (v int); INSERT INTO t VALUES (1)');
like(differences(), qr/missing row '1'/, 'duplicates are counted');

$pg->sql(<<~'SQL');
    CREATE INDEX t_v ON t (v);
    UPDATE pg_index SET indisready = false WHERE indexrelid = 't_v'::regclass;
    SQL
$pg->sql('INSERT INTO t VALUES (1)');
$pg->sql(q{UPDATE pg_index SET indisready = true WHERE indexrelid = 't_v'::regclass});
like(differences(), qr/lacks matching index tuple/, 'an index that lacks a row is noticed');

$pg->sql('ALTER TABLE t ALTER v TYPE text, ADD w int');
is(differences(), "t: v of type int became text\nt: w is not in MySQL", 'columns are compared');

done_testing();
