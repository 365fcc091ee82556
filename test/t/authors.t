# An expression never runs with more rights than its author has.
use v5.36;
use Harness qw(servers);
use Test::More;

my ($mysql, $pg) = servers();
$pg->sql(<<~'SQL');
    CREATE ROLE etl LOGIN; CREATE ROLE other;
    SELECT mysql_cdc.grant_manager('etl');
    GRANT CREATE ON DATABASE postgres TO etl;
    CREATE SCHEMA own AUTHORIZATION etl;
    SQL
my $etl = $pg->session('etl');
$etl->do('CREATE DOMAIN own.name AS text');

my $replica = Replica->new($mysql, $pg, 'shop');
$replica->mysql->script(<<~'SQL');
    CREATE TABLE person (id INT PRIMARY KEY, name VARCHAR(64));
    CREATE TABLE item (n INT PRIMARY KEY);
    CREATE TABLE tag (word VARCHAR(9) PRIMARY KEY, note TEXT);
    SQL
$etl->do(q{SELECT mysql_cdc.add_source('shop', ?)}, undef, $replica->mysql->dsn);
$etl->do(<<~'SQL');
    SELECT mysql_cdc.add_table('shop', 'person', transforms => '{"name": "getpgusername()"}'),
           mysql_cdc.add_table('shop', 'item', row_filter => $$getpgusername() <> 'etl'$$),
           mysql_cdc.add_table('shop', 'tag', transforms => '{"note": "note::own.name"}')
    SQL
$replica->add_tables->wait;

# The role that computes a new row's name.
sub runs_as ($table) {
    state $id = 0;
    $replica->mysql->sql("INSERT INTO $table VALUES (?, '')", ++$id);
    return $replica->wait->pg->value("SELECT name FROM shop.$table WHERE id = $id");
}

sub stops ($table, $message, $title) {
    $replica->poll_table($table, q{state = 'error'});
    return like($replica->table($table, 'last_error'), $message, $title);
}

$replica->mysql->script(<<~'SQL');
    CREATE TABLE person2 LIKE person; CREATE TABLE person3 LIKE person2;
    CREATE TABLE item2 LIKE item; INSERT INTO item2 VALUES (1);
    SQL
is(runs_as('person2'), 'etl', 'a transform that a superuser\'s table inherits');
is(runs_as('person3'), 'etl', 'also at second hand');
is($pg->contents('shop.item2'), '', 'and a row filter');

$pg->sql('UPDATE mysql_cdc.table_config SET author = NULL');
$replica->pause->resume;
is(runs_as('person3'), 'etl', 'and in a dump of version 1.0, which has no authors');

$replica->mysql->script('DROP TABLE person2; CREATE TABLE person2 (id INT PRIMARY KEY, name TEXT)');
is(runs_as('person2'), 'etl', 'in a table that is made anew');

$replica->call('alter_table', ['person2'], row_filter => 'id > 0');
is(runs_as('person2'), 'etl', 'after the owner has added another expression');
$replica->call('alter_table', ['person2'], transforms => '{"name": "getpgusername()"}',
    row_filter => 'id > 0');
is(runs_as('person2'), 'postgres', 'but not once the owner has given them all');

$pg->sql('ALTER TABLE shop.person OWNER TO postgres');
is(runs_as('person'), 'etl', 'a target that is given to a superuser');
$replica->pause->resume;
is(runs_as('person'), 'etl', 'also after the worker has started over');

$replica->mysql->sql('CREATE TABLE tag2 LIKE tag');
stops('tag2', qr/cannot be of type own\.name/, 'a type of the author is not forced on the heir');
$replica->call('remove_table', ['tag2']);

$pg->sql('ALTER TABLE shop.person3 OWNER TO other');
like(
    eval { $replica->call('alter_table', ['person3'], row_filter => 'id > 0'); 'accepted' } // $@,
    qr/have no role to run as/,
    'the expressions of unrelated roles are not mixed');
$replica->call('alter_table', ['person3'], transforms => '{"name": "getpgusername()"}')->wait;
$pg->sql('REASSIGN OWNED BY other TO postgres; DROP ROLE other');
$replica->pause->resume->mysql->sql(q{INSERT INTO person3 VALUES (99, '')});
stops('person3', qr/have no role to run as/, 'a table stops when its author is gone');
$replica->call('alter_table', ['person3'], transforms => '{"name": "getpgusername()"}');
is(runs_as('person3'), 'postgres', 'until its owner gives the expressions again');

done_testing();
