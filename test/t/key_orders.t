# A comparison finds every wrong row, whether or not Postgres orders the keys as MySQL does.
use v5.36;
use Faults qw(series);
use Harness qw(servers is_replicated);
use Test::More;

my ($mysql, $pg) = servers();
my $ROWS = 6000;    # more than the first read takes

# A table's name => its key's columns, and their values for the number n.
#<<<
my %KEYS = (
    hex      => [ 'a CHAR(32), b INT', 'LEFT(SHA2(n, 256), 32), 0' ],
    cases    => [ 'a VARCHAR(40), b INT', q{IF(n % 2, UPPER(CONCAT('k', LEFT(SHA2(n, 256), 32))), CONCAT('k', LEFT(SHA2(n, 256), 32))), 0} ],
    latin    => [ 'a VARCHAR(40) CHARACTER SET latin1, b INT', q{CONCAT(_latin1 X'E4', n), 0} ],
    wide     => [ 'a VARCHAR(40) CHARACTER SET utf16, b INT', 'LEFT(SHA2(n, 256), 32), 0' ],
    moments  => [ 'a INT, b DATETIME(3)', q{n % 2, '2020-01-01' + INTERVAL n HOUR} ],
    stamps   => [ 'a TIMESTAMP NOT NULL DEFAULT 0, b INT', 'FROM_UNIXTIME(1600000000 + 60 * n), 0' ],
    labels   => [ q{a ENUM('z', 'y'), b INT}, '1 + n % 2, n' ],
    times    => [ 'a TIME(2), b INT', 'SEC_TO_TIME(n * 400.25 - 1000000), 0' ],
    bits     => [ 'a BIT(64), b INT', '18446744073709551615 - n, 0' ],
    floats   => [ 'a FLOAT, b DOUBLE', 'n / 7, n * 1e300 / 3' ],
    cyrillic => [ 'a VARCHAR(40) CHARACTER SET cp1251, b INT', q{CONCAT(_cp1251 X'C6E8', n), 0} ],
    chinese  => [ 'a VARCHAR(40) CHARACTER SET gbk, b INT', q{CONCAT(_gbk X'D6D0CEC4', n), 0} ],
    japanese => [ 'a VARCHAR(40) CHARACTER SET ujis, b INT', q{CONCAT(_ujis X'8FB0A1A4A2', n), 0} ],
    in_part  => [ q{a INT, b ENUM('z', 'y')}, 'n DIV 2, 1 + n % 2' ],
);
#>>>

my $replica = Replica->new($mysql, $pg, 'ordered');
for my $table (sort keys %KEYS) {
    my ($columns, $values) = $KEYS{$table}->@*;
    $replica->mysql->script(<<~"SQL");
        SET sql_mode = '';
        CREATE TABLE $table ($columns, n INT, PRIMARY KEY (a, b));
        INSERT INTO $table SELECT $values, n FROM (SELECT i AS n FROM @{[ series($ROWS) ]}) s;
        SQL
}
$replica->add->wait;

# Returns how many of the table's rows were written since the transaction $since.
sub written ($table, $since) {
    return $pg->value("SELECT count(*) FROM ordered.$table WHERE xmin::text::bigint > ?", $since);
}

for my $table (sort keys %KEYS) {
    $replica->mysql->script("SET sql_log_bin = 0; DELETE FROM $table WHERE n % 600 = 1");
    $pg->sql("DELETE FROM ordered.$table WHERE n % 600 = 2");
    $pg->sql("UPDATE ordered.$table SET n = -n WHERE n % 600 = 3");
}
$pg->sql(<<~'SQL');
    CREATE TABLE public.read_whole (table_id int);
    CREATE FUNCTION note_whole() RETURNS trigger LANGUAGE plpgsql AS $$
    BEGIN
      INSERT INTO public.read_whole VALUES (NEW.table_id);
      RETURN NULL;
    END $$;
    CREATE TRIGGER note_whole AFTER UPDATE ON mysql_cdc.table_progress
      FOR EACH ROW WHEN (NEW.whole) EXECUTE FUNCTION note_whole();
    ALTER TABLE mysql_cdc.table_progress ENABLE ALWAYS TRIGGER note_whole;
    SQL
my $before = $pg->value('SELECT txid_current()');
is_replicated($replica->call('resync'), 'extra, missing and changed rows are mended');
is(written($_, $before), 20, "$_: no other row is written") for sort keys %KEYS;
is($pg->value('SELECT count(*) FROM read_whole'), 0, 'and no table needs one long snapshot');

# MySQL converts this byte to a question mark, and would not find the row by one.
$replica->mysql->script(q{SET sql_log_bin = 0, sql_mode = ''; INSERT INTO cyrillic VALUES (X'98', 0, 0)});
$replica->call('resync', ['cyrillic'])->wait;
is($pg->value(q{SELECT a FROM ordered.cyrillic WHERE n = 0}), '?', 'a key without a spelling arrives');

subtest 'a key for which MySQL finds no range in its index' => sub {
    my $members = join ', ', map { "'m$_'" } 1 .. 64;
    my %keys = (
        rounded => [ 'FLOAT(9,3)', '(i - 3000) / 7' ],
        members => [ "SET($members)", 'i << 50 | i' ]);
    $replica->remove->add_source;
    for my $table (sort keys %keys) {
        my ($type, $value) = $keys{$table}->@*;
        $replica->mysql->script(<<~"SQL");
            CREATE TABLE $table (a $type PRIMARY KEY, n INT);
            INSERT INTO $table SELECT $value, i FROM @{[ series($ROWS) ]};
            SQL
        $pg->sql('TRUNCATE read_whole');
        is_replicated($replica->add_table($table), "$table is copied exactly", tables => [$table]);
        ok($pg->value('SELECT count(*) FROM read_whole'), 'from one snapshot');
    }
};

subtest 'a read of a key with labels starts where the last one ended' => sub {
    my $LARGE = 30_000;
    my $labelled = Replica->new($mysql, $pg, 'labelled');
    my $rows_read = sub { $mysql->sql(q{SHOW GLOBAL STATUS LIKE 'Handler_read_next'})->[0][1] };
    $replica->remove;
    $pg->sql(q{ALTER SYSTEM SET mysql_cdc.max_copy_rate = '2MB'});    # for many short reads
    $pg->sql('ALTER SYSTEM SET mysql_cdc.max_copy_workers = 1');    # sharing would count keys
    $pg->sql('SELECT pg_reload_conf()');
    $labelled->add_source;
    for my $type (qw(ENUM SET)) {
        $labelled->mysql->script(<<~"SQL");
            CREATE TABLE by_$type (a $type('x', 'y', 'z'), b INT, pad TEXT, PRIMARY KEY (a, b));
            INSERT INTO by_$type SELECT 2 + (i % 4 > 0), i, REPEAT('p', 100) FROM @{[ series($LARGE) ]};
            ANALYZE TABLE by_$type
            SQL
        my $read_before = $rows_read->();
        $labelled->add_table("by_$type")->wait;
        cmp_ok($rows_read->() - $read_before, '<', 2.5 * $LARGE, $type);
    }
    is_replicated($labelled, 'and misses no row');
};

done_testing();
