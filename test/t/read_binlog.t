# read_binlog() gives what a log says, from a source or from a file, with whatever it knows of the
# tables' definitions.
use v5.36;
use utf8;
use Encode qw(encode);
use Harness qw(servers);
use Process qw(slurp spew);
use RandomValue qw(random_type);
use Test::More;

my ($server, $pg) = servers();
my $replica = Replica->new($server, $pg, 'shop')->add_source->pause;
my $mysql = $replica->mysql;
my $has_metadata = $mysql->is_mariadb || $mysql->version >= 80_000;

# Runs statements in a binlog file of their own. Returns its name, and the path of a copy.
sub logged ($statements) {
    $mysql->sql('FLUSH BINARY LOGS');
    my $file = ($mysql->binlogs)[-1][0];
    $mysql->script(encode('UTF-8', "$statements; FLUSH BINARY LOGS"));
    spew($pg->home . "/$file", slurp($server->home . "/data/$file"));
    return $file, $pg->home . "/$file";
}

sub events ($arguments, @values) {
    return [ $pg->column(<<~"SQL", @values) ];
        SELECT concat_ws(' ', operation, source_table, key,
                         CASE WHEN operation <> 'ddl' THEN value END, 'was ' || old_value::text)
        FROM mysql_cdc.read_binlog($arguments) ORDER BY id
        SQL
}

sub from_source ($file) { return events(q{'shop', ?, stop_file => ?}, $file, $file) }
sub from_file ($path) { return events('file => ?', $path) }

sub refusal (@call) {
    return eval { events(@call); 1 } ? '' : $@;
}

my ($first, $first_path) = logged(<<~'SQL');
    CREATE TABLE item (ID INT UNSIGNED PRIMARY KEY, name VARCHAR(9) CHARSET latin1);
    INSERT INTO item VALUES (4000000000, 'é');
    ALTER TABLE item ADD size ENUM('s', 'm') AFTER id;
    RENAME TABLE item TO thing;
    BEGIN; UPDATE thing SET size = 'm'; SAVEPOINT s; DELETE FROM thing; ROLLBACK TO s; COMMIT;
    UPDATE thing SET id = 1;
    CREATE USER other IDENTIFIED BY 'hidden';
    TRUNCATE thing
    SQL
my @history = (
    'ddl item',
    'insert item {"id": 4000000000} {"id": 4000000000, "name": "é"}',
    'ddl item',
    'ddl item',
    'update thing {"id": 4000000000} {"id": 4000000000, "name": "é", "size": "m"} '
      . 'was {"id": 4000000000, "name": "é", "size": null}',
    'delete thing {"id": 4000000000} was {"id": 4000000000, "name": "é", "size": "m"}',
    'insert thing {"id": 1} {"id": 1, "name": "é", "size": "m"}',
    'truncate thing');
is_deeply(from_file($first_path), \@history, 'a file is read by the DDL in it');
is_deeply(from_source($first), \@history, '... and so is the same range of a source');

my ($start, $stop) = $pg->column(<<~'SQL', $first_path);
    SELECT binlog_position FROM mysql_cdc.read_binlog(file => ?)
    WHERE operation IN ('update', 'truncate') AND commit_time > now() - interval '1 hour' ORDER BY id
    SQL
is_deeply(
    events(q{'shop', ?, ?, stop_position => ?}, $first, $start, $stop),
    [ @history[ 4 .. 6 ] ],
    'a range includes its start and not its stop, and has the definitions of today');

my $insert = "INSERT INTO thing VALUES (2, 's', 'é'), (3, NULL, 'e')";
my @named = (
    'insert thing {"id": 2} {"id": 2, "name": "é", "size": "s"}',
    'insert thing {"id": 3} {"id": 3, "name": "e", "size": null}');
my (undef, $bare) = logged($insert);
my $e_acute = $mysql->is_mariadb || !$has_metadata ? '\\\\xe9' : 'é';
is_deeply(
    from_file($bare),
    [
        qq[insert thing {"\@1": 2, "\@2": 1, "\@3": "$e_acute"}],
        'insert thing {"@1": 3, "@2": null, "@3": "e"}'
    ],
    'columns are numbered where nothing names them');

my $create = q{CREATE TABLE thing (id INT UNSIGNED KEY, size ENUM('s', 'm'), name VARCHAR(9))};
is_deeply(events('file => ?, definitions => ARRAY[?]', $bare, "$create CHARSET latin1"),
    \@named, 'a definition may be given');
like(
    refusal('file => ?, definitions => ARRAY[?]', $bare, $create),
    qr/given for shop.thing does not fit.*"name"/,
    '... and has to fit');
like(refusal(q{file => ?, definitions => '{DROP TABLE t}'}, $bare), qr/not a CREATE TABLE/);

if ($has_metadata) {
    $mysql->script('TRUNCATE thing; SET GLOBAL binlog_row_metadata = FULL');
    is_deeply(from_file((logged($insert))[1]), \@named, 'full metadata is enough');
}

my ($minimal) = logged(q{SET binlog_row_image = MINIMAL; UPDATE thing SET name = 'x' WHERE id = 2});
is_deeply(
    from_source($minimal),
    ['update thing {"id": 2} {"id": 2, "name": "x"} was {"id": 2}'],
    'a minimal image has only some fields');

my (undef, $restored) = logged(<<~'SQL');
    CREATE DATABASE restored CHARSET latin1;
    CREATE TABLE restored.t (old_name VARCHAR(9) PRIMARY KEY);
    DROP DATABASE restored;
    CREATE DATABASE IF NOT EXISTS restored CHARSET cp1251;
    CREATE TABLE IF NOT EXISTS restored.t (new_name VARCHAR(9) PRIMARY KEY);
    INSERT INTO restored.t VALUES ('Ж')
    SQL
is(
    from_file($restored)->[-1],
    'insert t {"new_name": "Ж"} {"new_name": "Ж"}',
    'a dropped database takes its tables and its character set along');

my $prepare = sub ($id) {
    "XA START 'x$id'; INSERT INTO thing (id) VALUES ($id); XA END 'x$id'; XA PREPARE 'x$id'";
};
my ($xa) = logged(join ';', $prepare->(7), "XA ROLLBACK 'x7'", $prepare->(8), "XA COMMIT 'x8'");
is_deeply(
    from_source($xa),
    ['insert thing {"id": 8} {"id": 8, "name": null, "size": null}'],
    'prepared rows count only once they are committed');

is(
    $pg->value(
        q{SELECT count(DISTINCT binlog_file) FROM mysql_cdc.read_binlog('shop')
          WHERE binlog_file IN (?, ?)}, $first, $xa),
    2,
    'by default the whole log is read');

# The same random rows are read by their CREATE TABLE, and by the log's metadata alone.
srand($ENV{SEED} // 1);
my %server = (
    mariadb => $mysql->is_mariadb,
    version => $mysql->version,
    charsets => [qw(utf8mb4 latin1 sjis)]);
my @columns =
  grep { $_->[0] !~ /^(?:JSON|UUID|INET|VECTOR)/ } map { [ random_type(\%server, 0) ] } 1 .. 60;
my $wide =
  'CREATE TABLE wide (' . join(', ', map { "c$_ $columns[$_][0] NULL" } keys @columns) . ')';
$mysql->script("SET sql_mode = ''; $wide");
my $rows = join ', ', map {
    '(' . join(', ', map { $_->[1]->() } @columns) . ')'
} 1 .. 10;
my (undef, $random) =
  logged("SET sql_mode = 'ALLOW_INVALID_DATES'; INSERT IGNORE INTO wide VALUES $rows");
my $values = 'SELECT value FROM mysql_cdc.read_binlog(file => ?, definitions => ARRAY[?])';
is_deeply(
    $pg->sql($values, $random, undef),
    $pg->sql($values, $random, $wide),
    'full metadata gives the same values') if $has_metadata;

spew("$bare.cut", substr slurp($bare), 0, -5);
like(refusal('file => ?', "$bare.cut"), qr/is partial/, 'a file that is cut short is refused');
spew("$bare.text", 'not a log at all');
like(refusal('file => ?', "$bare.text"), qr/is not a binary log file/);
like(refusal(q{'shop', 'binlog.000999'}), qr/has no position 4 in a file "binlog.000999"/);
like(refusal(''), qr/file must not be null/);

$pg->sql(q{CREATE ROLE ann LOGIN; SELECT mysql_cdc.grant_manager('ann')});
my $ann = $pg->session('ann');
my $as_ann = sub (@query) {
    eval { $ann->selectrow_array(shift @query, undef, @query) } // $@;
};
my $count = 'SELECT count(*) FROM mysql_cdc.read_binlog';
like($as_ann->("$count('shop')"), qr/must be owner of source/, 'a source is for its owner');
like($as_ann->("$count(file => ?)", $bare), qr/pg_read_server_files/, 'files need a privilege');
$pg->sql('GRANT pg_read_server_files TO ann');
is($as_ann->("$count(file => ?)", $bare), 2, '... which is enough');

done_testing();
