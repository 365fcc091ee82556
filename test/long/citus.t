# Distributed and reference tables of Citus as targets, on a coordinator with two nodes.
use v5.36;
use Faults qw(series is_intact);
use Harness qw(servers is_replicated background);
use Test::More;
use Tools qw(pg_setting);

plan skip_all => 'Citus is not installed in this Postgres'
  unless -e pg_setting('sharedir') . '/extension/citus.control';

my %citus = (
    'citus.local_hostname' => '127.0.0.1',
    'citus.shard_count' => 4,
    'citus.node_conninfo' => 'sslmode=disable',
    'citus.recover_2pc_interval' => '200ms',
    'citus.enable_statistics_collection' => 'off');
my ($mysql, $pg) =
  servers(pg => { settings => { %citus, shared_preload_libraries => 'citus,mysql_cdc' } });
my @nodes = map {
    PostgresServer->new(extension => 'staged', settings => { %citus, shared_preload_libraries => 'citus' })
} 0, 1;
$_->sql('CREATE EXTENSION citus') for $pg, @nodes;
$pg->sql(q{SELECT citus_set_coordinator_host('127.0.0.1', ?)}, $pg->port);
$pg->sql(q{SELECT citus_add_node('127.0.0.1', ?)}, $_->port) for @nodes;

sub distribute ($table, $columns, $column) {
    $pg->sql("CREATE TABLE $table ($columns)");
    return $pg->sql('SELECT create_distributed_table(?, ?)', $table, $column);
}

my $replica = Replica->new($mysql, $pg, 'shop');
$replica->mysql->script(<<~"SQL");
    CREATE TABLE item (id INT PRIMARY KEY, n INT NOT NULL, doc JSON);
    CREATE TABLE tag (name VARCHAR(20), id INT, PRIMARY KEY (name, id));
    CREATE TABLE country (code CHAR(2) PRIMARY KEY, n INT);
    CREATE TABLE near (n INT);
    INSERT INTO item SELECT i, 0, '{"a": 1}' FROM @{[ series(100_000) ]};
    INSERT INTO tag SELECT CONCAT('it''s ', id % 7), id FROM item WHERE id <= 50;
    INSERT INTO country VALUES ('de', 0), ('fr', 0);
    SQL
distribute('item', 'id int PRIMARY KEY, n int, doc jsonb', 'id');
distribute('tag', 'name varchar(20), id int, PRIMARY KEY (name, id)', 'name');
$pg->sql('CREATE TABLE country (code varchar(2) PRIMARY KEY, n int)');
$pg->sql(q{SELECT create_reference_table('country')});

sub trade ($round) {
    my $session = $replica->mysql->session;
    $session->do($_) for split /;\n/, <<~"SQL";
        BEGIN;
        INSERT INTO item VALUES (1000000 + $round, 0, NULL), (2000000 + $round, 0, '[]');
        UPDATE item SET n = n + 1 WHERE id <= 5 OR id = 1000000 + $round - 1;
        UPDATE item SET id = -id WHERE id = 2000000 + $round - 1;
        DELETE FROM item WHERE id = 1000000 + $round - 2;
        UPDATE tag SET name = CONCAT('t', $round % 5) WHERE id = $round % 50;
        UPDATE country SET n = n + 1;
        INSERT INTO near VALUES (1);
        COMMIT;
        SQL
    return;
}

my $writer = background(sub { trade($_) for 1 .. 99_999 });
$replica->add_source->add_table('near');
$replica->add_table($_, target => "public.$_") for qw(item tag country);
$replica->wait;
$mysql->stop_clients($writer);
is_intact($replica, 'tables are copied while they are written');
ok($_->value(q{SELECT count(*) FROM citus_shards_on_worker WHERE "Name" ~ '^item'}),
    '... onto each node')
  for @nodes;

$writer = background(sub { trade($_) for 100_000 .. 199_999 });
for my $victim (@nodes, $pg, @nodes) {
    my $before = $pg->value('SELECT n FROM item WHERE id = 1');
    $pg->poll_until('SELECT n > ? FROM item WHERE id = 1', $before);
    $victim->crash;
    $victim->start;
}
$mysql->stop_clients($writer);
is_intact($replica, 'each of the three clusters is killed under load');

sub damage () {
    $pg->sql($_)
      for 'DELETE FROM item WHERE id BETWEEN 100 AND 199', 'UPDATE item SET n = -1 WHERE id = 500',
      'INSERT INTO item VALUES (5000000, 0, NULL)', q{DELETE FROM tag WHERE id = 50},
      q{INSERT INTO country VALUES ('xx', 0)};
    return;
}

damage();
is($pg->value(q{SELECT sum(repaired) FROM mysql_cdc.verify('shop', repair => true)}),
    104, 'verify repairs rows on the nodes');
is_replicated($replica, '... and all of them');

damage();
$writer = background(sub { trade($_) for 200_000 .. 299_999 });
$replica->call('resync')->wait;
$mysql->stop_clients($writer);
is_replicated($replica, 'a mend under load puts them right too');

for my $victim ($nodes[0], $pg) {
    $pg->sql('UPDATE item SET n = -2 WHERE id BETWEEN 1000 AND 60000');
    $replica->call('resync', ['item']);
    $pg->poll_until('SELECT count(*) < 59001 FROM item WHERE n = -2');
    $victim->crash;
    $victim->start;
    is_replicated($replica, 'a mend goes on after a crash');
}

$replica->mysql->script(q{TRUNCATE tag; INSERT INTO tag VALUES ('new', 1)});
is_replicated($replica, 'TRUNCATE reaches the nodes');

$replica->mysql->sql('ALTER TABLE tag ADD extra INT NOT NULL DEFAULT 7');
$replica->poll_table('tag', q{state = 'error' AND last_error ~ 'no column "extra"'});
$pg->sql('ALTER TABLE tag ADD extra int');
is_replicated($replica->resume, 'a new column is filled once the user has added it');

distribute('orders', 'shard text, id int, n int, PRIMARY KEY (shard, id)', 'shard');
my @parts = map { $mysql->create_database("part$_") } 0, 1;
for (0, 1) {
    $parts[$_]->script(
        "CREATE TABLE orders (id INT PRIMARY KEY, n INT); INSERT INTO orders VALUES (1, $_)");
    $replica->add_table("part$_.orders", target => 'public.orders', source_column => 'shard');
}
$replica->wait;
$parts[0]->script('TRUNCATE orders; INSERT INTO orders VALUES (2, 2)');
$parts[1]->sql('UPDATE orders SET n = 5');
$replica->wait;
is($pg->contents('orders'), '(shop.part0,2,2) (shop.part1,1,5)', 'shards share a distributed table');

$replica->mysql->sql('CREATE TABLE moving (id INT PRIMARY KEY, n INT)');
distribute('moving', 'id int, n int', 'n');
my $added = eval { $replica->add_table('moving', target => 'public.moving') };
like($added ? '' : $@, qr/distributed by a column outside the key/, 'rows that could move are refused');
done_testing();
