# The update from 1.0 closes what that version left open.
use v5.36;
use Harness qw(servers);
use Release;
use Test::More;

plan skip_all => 'this is no git clone with the history of 1.0' unless Release::is_available();

my ($mysql, $pg) = servers(pg => { extension => 'staged' });
my $UPDATE = 'ALTER EXTENSION mysql_cdc UPDATE';

Release::load_old($pg);
$pg->sql(<<~'SQL');
    CREATE ROLE app; CREATE ROLE etl LOGIN; CREATE ROLE reader LOGIN IN ROLE pg_read_all_data;
    GRANT CREATE ON DATABASE postgres TO app, etl;
    SET ROLE app;
    CREATE SCHEMA mysql_cdc;
    CREATE FUNCTION mysql_cdc.row_security_active(regclass) RETURNS boolean RETURN false;
    RESET ROLE;
    ALTER DEFAULT PRIVILEGES GRANT ALL ON TABLES TO app;
    ALTER DEFAULT PRIVILEGES GRANT ALL ON ROUTINES TO app, etl;
    CREATE EXTENSION mysql_cdc VERSION '1.0';
    SELECT mysql_cdc.grant_manager('etl');
    SQL

my $replica = Replica->new($mysql, $pg, 'shop');
$replica->mysql->script(<<~'SQL');
    CREATE TABLE person (id INT PRIMARY KEY, name VARCHAR(64));
    CREATE TABLE card (n INT PRIMARY KEY, PIN TEXT); INSERT INTO card VALUES (1, 'secret');
    CREATE TABLE part (p INT PRIMARY KEY, n INT, FOREIGN KEY (n) REFERENCES card (n) ON DELETE CASCADE);
    SQL
$pg->session('etl')->do(<<~'SQL', undef, $replica->mysql->dsn);
    SELECT mysql_cdc.add_source('shop', ?),
           mysql_cdc.add_table('shop', 'person', transforms => '{"name": "getpgusername()"}')
    SQL
$replica->add_tables(feed => 1)->wait->mysql->sql('CREATE TABLE person2 LIKE person');
$replica->wait->call('alter_table', ['card'], exclude_columns => '{pin}')->wait;
my $events = q{SELECT string_agg(value::text, ' ' ORDER BY id) FROM mysql_cdc.changes
               WHERE source_table = 'card'};
like($pg->value($events), qr/secret/, 'version 1.0 keeps a hidden value');
$pg->tool(qw(pg_dump --no-owner --no-privileges --file=old.dump));

$pg->sql(<<~'SQL');
    CREATE VIEW envelopes AS SELECT mysql_cdc.debezium(c) ->> 'op' AS op FROM mysql_cdc.changes c;
    CREATE ROLE counter LOGIN;
    GRANT USAGE ON SCHEMA mysql_cdc TO counter;
    GRANT SELECT ON mysql_cdc.tables TO counter;
    SQL

Release::load_new($pg);
like($pg->error($UPDATE), qr/belongs to role app/, 'a schema of another role is refused');
$pg->sql('ALTER SCHEMA mysql_cdc OWNER TO postgres');
like($pg->error($UPDATE), qr/function mysql_cdc\.row_security_active/, 'as is its function');
$pg->sql("ALTER FUNCTION mysql_cdc.row_security_active SET SCHEMA public; $UPDATE");
is($pg->error('DROP FUNCTION public.row_security_active(regclass)'), '', 'which no view calls now');

is_deeply([ $pg->column(<<~'SQL') ], [], 'every table is closed');
    SELECT relname FROM pg_class
    WHERE relkind = 'r' AND (relnamespace = 'mysql_cdc'::regnamespace OR relname ~ '^mysql_cdc_staging')
      AND (NOT relrowsecurity OR has_table_privilege('app', oid, 'SELECT, UPDATE, TRIGGER'))
    SQL
is_deeply(
    [ $pg->column(<<~'SQL') ], ['etl'], 'only a manager still has a manager\'s functions');
    SELECT role FROM unnest('{app,etl}'::text[]) role
    WHERE has_function_privilege(role, 'mysql_cdc.check_source'::regproc, 'EXECUTE')
    SQL
is($pg->value($events), '{"n": 1} {"n": 1}', 'the hidden value has left the events');
is($pg->value('SELECT min(op) FROM envelopes'), 'r', 'a view that calls debezium() still works');
like($pg->error('SELECT mysql_cdc.debezium(c, connect => true) FROM mysql_cdc.changes c'),
    qr/written by version 1\.0/, 'the form of Kafka Connect is refused for old events');
is($pg->session('counter')->selectrow_array('SELECT count(*) FROM mysql_cdc.tables'),
    $pg->value('SELECT tables FROM mysql_cdc.status'), 'a role that had one view can still read it');

$replica->mysql->sql(q{INSERT INTO person2 VALUES (1, '')});
is($replica->wait->pg->value('SELECT name FROM shop.person2'),
    'etl', 'an inherited transform runs as its author');

$pg->sql('CREATE DATABASE restored');
my $restored = $pg->in('restored');
$restored->tool(qw(psql -X -q -v ON_ERROR_STOP=1 -f old.dump));
$restored->sql(q{SELECT mysql_cdc.resume('shop')});
is($restored->value($events), '{"n": 1} {"n": 1}', 'the value also leaves a restored dump of 1.0');
is($restored->value('SELECT tables FROM mysql_cdc.status'), 4, 'whose tables are counted');

done_testing();
