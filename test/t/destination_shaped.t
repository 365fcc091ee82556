# A shaped target goes back to the columns that it came from, or is refused.
use v5.36;
use Destination;
use Harness qw(servers);
use Test::More;

my ($server, $pg) = servers(pg => { settings => { wal_level => 'logical' } });
my $replica = Replica->new($server, $pg, 'shop');
my $mysql = $replica->mysql;
my $back = Destination->new($server, $pg, 'back', database => 'shop');

$mysql->script(<<~'SQL');
    CREATE TABLE person (secret TEXT, id INT PRIMARY KEY, name TEXT);
    CREATE TABLE masked LIKE person;
    CREATE TABLE kept LIKE person;
    CREATE TABLE retyped (k VARCHAR(9) CHARSET latin1 PRIMARY KEY, u BINARY(16), d DATETIME(2), b TINYINT);
    INSERT INTO person VALUES ('hidden', 1, 'Ann');
    SQL
$replica->add_source->add_table(
    'person',
    exclude_columns => '{secret}',
    rename => '{"name": "full_name"}',
    system_columns => 'true')->add_table('masked', transforms => '{"secret": "md5(secret)"}')
  ->add_table('kept', mode => 'soft_delete')->wait;
$replica->add_table('retyped', types => '{"k": "bytea", "u": "uuid", "d": "text", "b": "boolean"}')
  ->wait;

$back->add->publish('shop.person', 'copy => false');
$pg->sql(q{UPDATE shop.person SET id = 2, full_name = 'Anne'});
$back->wait;
is_deeply(
    $mysql->sql('SELECT * FROM person'),
    [ [ 'hidden', 2, 'Anne' ] ],
    'renamed, excluded and added columns');

$back->publish('shop.retyped');
$pg->sql(<<~'SQL');
    INSERT INTO shop.retyped SELECT k, '00000000-0000-0000-0000-0000000000ff', '1987-00-00 01:02:03.40', true
    FROM unnest(ARRAY['\xe9', 'gone']::bytea[]) k
    SQL
$back->wait;
$pg->sql(q{DELETE FROM shop.retyped WHERE k = 'gone'});
$back->wait;
is_deeply(
    $mysql->sql('SELECT HEX(k), HEX(u), CONCAT(d), b FROM retyped'),
    [ [ 'E9', '0' x 30 . 'FF', '1987-00-00 01:02:03.40', 1 ] ],
    'columns of other types');

like(
    $pg->error(q{SELECT mysql_cdc.publish_table('back', ?)}, "shop.$_"),
    qr/cannot be sent back/,
    "the $_ table is refused") for qw(masked kept);

done_testing();
