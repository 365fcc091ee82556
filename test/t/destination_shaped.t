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
    INSERT INTO person VALUES ('hidden', 1, 'Ann');
    SQL
$replica->add_source->add_table(
    'person',
    exclude_columns => '{secret}',
    rename => '{"name": "full_name"}',
    system_columns => 'true')->add_table('masked', transforms => '{"secret": "md5(secret)"}')
  ->add_table('kept', mode => 'soft_delete')->wait;

$back->add->publish('shop.person', 'copy => false');
$pg->sql(q{UPDATE shop.person SET id = 2, full_name = 'Anne'});
$back->wait;
is_deeply(
    $mysql->sql('SELECT * FROM person'),
    [ [ 'hidden', 2, 'Anne' ] ],
    'renamed, excluded and added columns');
like(
    $pg->error(q{SELECT mysql_cdc.publish_table('back', ?)}, "shop.$_"),
    qr/cannot be sent back/,
    "the $_ table is refused") for qw(masked kept);

done_testing();
