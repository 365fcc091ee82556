# No role reaches the catalog's tables by default privileges or a built-in role, and backups are
# whole or fail.
use v5.36;
use Harness qw(servers);
use Test::More;

my ($mysql, $pg) = servers(pg => { extension => 'staged' });

sub error_as ($role, $sql) {
    my $session = $pg->session($role);
    return eval { $session->do($sql); 1 } ? '' : $session->errstr;
}

$pg->sql($_) for split /;\n/, <<~'SQL';
    CREATE ROLE app LOGIN BYPASSRLS;
    CREATE ROLE reader LOGIN IN ROLE pg_read_all_data;
    CREATE ROLE backup LOGIN BYPASSRLS IN ROLE pg_read_all_data;
    CREATE ROLE writer LOGIN BYPASSRLS IN ROLE pg_read_all_data, pg_write_all_data;
    CREATE ROLE subscriber LOGIN REPLICATION IN ROLE pg_read_all_data;
    CREATE SCHEMA mysql_cdc AUTHORIZATION app;
    CREATE FUNCTION mysql_cdc.row_security_active(regclass) RETURNS boolean RETURN false;
    ALTER FUNCTION mysql_cdc.row_security_active OWNER TO app
    SQL

subtest 'a schema of another role' => sub {
    like($pg->error('CREATE EXTENSION mysql_cdc'), qr/belongs to role app/, 'is refused');
    $pg->sql('ALTER SCHEMA mysql_cdc OWNER TO postgres');
    like(
        $pg->error('CREATE EXTENSION mysql_cdc'),
        qr/They are: function mysql_cdc\.row_security_active/,
        'and so is what that role left in it');
    $pg->sql('DROP SCHEMA mysql_cdc CASCADE');
};

$pg->sql("ALTER DEFAULT PRIVILEGES GRANT ALL ON $_ TO app, PUBLIC")
  for qw(TABLES SEQUENCES ROUTINES SCHEMAS);
$pg->sql('CREATE EXTENSION mysql_cdc');
my $replica = Replica->new($mysql, $pg, 'shop');
$replica->mysql->script(<<~'SQL');
    CREATE TABLE t (id INT PRIMARY KEY, note TEXT);
    INSERT INTO t VALUES (1, 'private');
    SQL
$replica->add(feed => 1)->wait;
$pg->sql('ALTER TABLE shop.t ENABLE ROW LEVEL SECURITY');

is_deeply([ $pg->column(<<~'SQL') ], [], 'default privileges give nothing');
    SELECT relname FROM pg_class WHERE relnamespace = 'mysql_cdc'::regnamespace
      AND EXISTS (SELECT FROM aclexplode(relacl) WHERE grantee <> relowner)
    UNION ALL
    SELECT proname FROM pg_proc WHERE pronamespace = 'mysql_cdc'::regnamespace
      AND has_function_privilege('app', oid, 'EXECUTE')
    UNION ALL
    SELECT 'the schema' WHERE has_schema_privilege('app', 'mysql_cdc', 'CREATE')
    SQL

my $relations = <<~'SQL';
    SELECT oid::regclass::text FROM pg_class
    WHERE relnamespace = 'mysql_cdc'::regnamespace AND relkind IN ('r', 'p', 'm')
    SQL
my @tables = $pg->column($relations);
cmp_ok(scalar @tables, '>', 20, 'the catalog has tables');
is_deeply([ $pg->column("$relations AND NOT relrowsecurity") ], [], 'all with row-level security');

for my $table (@tables) {
    like(error_as('reader', "TABLE $table"), qr/permission denied to read/, "$table is not read");
}
like(
    error_as('reader', q{SET enable_seqscan = off; SELECT FROM mysql_cdc.source_config WHERE name > 'z'}),
    qr/permission denied to read/,
    'nor does the error tell whether a row meets a condition');
for my $table (@tables) {
    like(error_as('writer', "DELETE FROM $table"), qr/denied to change/, "$table is not changed");
}
for my $sql (
    q{UPDATE mysql_cdc.source_settings SET restore_command = 'true %f %p'},
    q{INSERT INTO mysql_cdc.source_settings VALUES (9, 'true %f %p')},
    'DELETE FROM mysql_cdc.events')
{
    like(error_as('writer', $sql), qr/denied to change/, $sql);
}
is($pg->session('reader')->selectrow_array('SELECT count(*) FROM mysql_cdc.changes'),
    0, 'the view of events keeps to row-level security');

$replica->mysql->script(<<~'SQL');
    CREATE TABLE child (id INT PRIMARY KEY, t INT, FOREIGN KEY (t) REFERENCES t (id) ON DELETE CASCADE);
    INSERT INTO child VALUES (1, 1);
    SQL
my $links = $replica->wait->pg->value('SELECT max(link_table::text) FROM mysql_cdc.table_progress');
SKIP: {
    skip 'this server logs its cascades', 1 if $pg->value('SELECT logs_cascades FROM mysql_cdc.source_servers');
    is_deeply(
        [ map { $pg->session($_)->selectrow_array("SELECT count(*) FROM $links") } qw(reader backup) ],
        [ 0, 1 ],
        'so does a table that is kept beside a target');
}

subtest 'backups' => sub {
    $pg->sql('ALTER TABLE shop.t DISABLE ROW LEVEL SECURITY');
    for my $options ([], ['--enable-row-security']) {
        ok(!eval { $pg->tool(qw(pg_dump -U reader -f part.sql), @$options); 1 },
            "fail without BYPASSRLS @$options");
        like($@, qr/row-level security/, '... and say why');
    }
    $pg->tool(qw(pg_dump -U backup -f whole.sql));
    $pg->sql('CREATE DATABASE restored');
    $pg->in('restored')->tool(qw(psql -X -q -v ON_ERROR_STOP=1 -f whole.sql));
    my $state = 'SELECT source_table, value FROM mysql_cdc.changes ORDER BY id LIMIT 1';
    is_deeply(
        $pg->in('restored')->sql($state),
        [ [ 't', '{"id": 1, "note": "private"}' ] ],
        'are whole with it');
};

$pg->configure(wal_level => 'logical');
$pg->restart;
like(
    $pg->tool(
        qw(psql -X -A -t -c),
        'SELECT name FROM mysql_cdc.source_config',
        'user=subscriber replication=database'),
    qr/^shop$/m,
    'the first copy of a subscription is let through');

done_testing();
