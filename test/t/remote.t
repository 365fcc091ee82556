# Targets with postgres_fdw partitions on two other clusters, which commit before this one does.
use v5.36;
use Faults qw(series is_intact);
use Harness qw(servers is_replicated background);
use Process qw(run scratch_dir);
use Test::More;

my ($mysql, $pg) = servers();
my @nodes =
  map { PostgresServer->new(extension => 'none', settings => { log_statement => 'mod' }) } 0, 1;
$pg->sql('CREATE EXTENSION postgres_fdw');
$pg->sql(<<~"SQL") for 0, 1;
    CREATE SERVER node$_ FOREIGN DATA WRAPPER postgres_fdw
      OPTIONS (host '127.0.0.1', port '@{[ $nodes[$_]->port ]}', dbname 'postgres', batch_size '500');
    CREATE USER MAPPING FOR postgres SERVER node$_;
    SQL

# Makes a table with a partition on each node.
sub spread ($name, $columns, $key, $method, @bounds) {
    @bounds = map { "WITH (MODULUS 2, REMAINDER $_)" } 0, 1 unless @bounds;
    $pg->sql("CREATE TABLE $name ($columns) PARTITION BY $method");
    for (0, 1) {
        $nodes[$_]->sql("CREATE TABLE $name ($columns, PRIMARY KEY ($key))");
        $pg->sql(<<~"SQL");
            CREATE FOREIGN TABLE ${name}_$_ PARTITION OF $name FOR VALUES $bounds[$_]
              SERVER node$_ OPTIONS (table_name '$name')
            SQL
    }
    return;
}

my $replica = Replica->new($mysql, $pg, 'shop');
$replica->mysql->script(<<~"SQL");
    CREATE TABLE item (id INT PRIMARY KEY, n INT NOT NULL, doc JSON);
    CREATE TABLE tag (name VARCHAR(20), id INT, n INT, PRIMARY KEY (name, id));
    CREATE TABLE near (n INT);
    INSERT INTO item SELECT i, 0, '{"a": 1}' FROM @{[ series(1000) ]};
    INSERT INTO tag SELECT CONCAT('it''s ', id % 7), id, 0 FROM item WHERE id <= 50;
    SQL
spread('item', 'id int, n int, doc jsonb', 'id', 'HASH (id)');
spread('tag', 'name varchar(20), id int, n int', 'name, id', 'HASH (name)');
$replica->add_source->add_table('item', target => 'public.item');
$replica->add_table('tag', target => 'public.tag')->add_table('near');
is_intact($replica, 'the copy reaches the nodes');

sub trade ($round) {
    my $session = $replica->mysql->session;
    $session->do($_) for split /;\n/, <<~"SQL";
        BEGIN;
        INSERT INTO item VALUES (10000 + $round, 0, NULL), (20000 + $round, 0, '[]');
        UPDATE item SET n = n + 1 WHERE id <= 5 OR id = 10000 + $round - 1;
        UPDATE item SET id = -id WHERE id = 20000 + $round - 1;
        DELETE FROM item WHERE id = 10000 + $round - 2;
        UPDATE tag SET n = n + 1, name = CONCAT('t', $round % 5) WHERE id = $round % 50;
        INSERT INTO near VALUES (1);
        COMMIT;
        SQL
    return $replica;
}

my $offset = length $nodes[0]->log_text;
$replica->mysql->script('INSERT INTO item SELECT id + 1000, n, doc FROM item');
is_intact($replica, 'a large transaction arrives');
cmp_ok(scalar(() = substr($nodes[0]->log_text, $offset) =~ /INSERT INTO/g),
    '<', 5, '... in batches');

# Nothing but the keys in question may be read, or this would wait.
my $holder = $nodes[0]->session;
$holder->do($_)
  for 'BEGIN', 'SELECT FROM item WHERE id BETWEEN 100 AND 900 FOR UPDATE',
  'SELECT FROM tag WHERE id > 10 FOR UPDATE';
trade($_) for 1 .. 3;
is_intact($replica, 'a change locks only its own rows');
$holder->disconnect;

# The furthest that the nodes can be ahead: this cluster loses many commits. It does so by
# going back to a backup, in which the source is paused.
sub lose_commits ($work) {
    my $backup = scratch_dir('backup') . '/data';
    $replica->wait;
    $pg->stop;
    run([ qw(cp -R), "@{[ $pg->home ]}/data", $backup ]);
    $pg->start;
    $work->();
    $replica->wait;
    $pg->crash;
    run([ qw(rm -r), "@{[ $pg->home ]}/data" ]);
    $pg->copy_data($backup);
    $pg->start;
    return $replica->resume;
}
lose_commits(sub { trade($_)->wait for 4 .. 8 });
is_intact($replica, 'what the nodes have already is replayed harmlessly');

my $writer = background(sub { trade($_) for 9 .. 9999 });
for my $victim (@nodes, $pg) {
    my $before = $pg->value('SELECT n FROM item WHERE id = 1');
    $pg->poll_until('SELECT n > ? FROM item WHERE id = 1', $before);
    $victim->crash;
    $victim->start;
}
$mysql->stop_clients($writer);
is_intact($replica, 'each of the three clusters is killed under load');

$nodes[1]->stop;
$replica->mysql->script('UPDATE item SET n = n + 1 WHERE id <= 20; INSERT INTO near VALUES (2)');
$replica->poll_table('item', q{last_error ~ 'node1'});
ok($pg->poll_until('SELECT true FROM shop.near WHERE n = 2'),
    'a node that is down holds up no other table');
$nodes[1]->start;
is_intact($replica, '... and its own catches up');

$_->sql('DELETE FROM item WHERE id = 3') for @nodes;
$replica->mysql->sql('UPDATE item SET n = 0 WHERE id = 3');
is($replica->wait->table('item', 'conflicts'), 1, 'a real conflict is still counted');
is($replica->table('item', 'copies'), 2, '... and has the table mended');
$_->sql('UPDATE item SET n = -1 WHERE id = 4') for @nodes;
is($pg->value(q{SELECT repaired FROM mysql_cdc.verify('shop', 'item', repair => true)}),
    1, 'verify repairs a row on a node');

lose_commits(
    sub {
        $replica->mysql->script(<<~'SQL');
            SET SESSION binlog_row_image = MINIMAL;
            UPDATE item SET id = 5000 WHERE id = 500;
            UPDATE item SET id = 500 WHERE id = 501;
            SQL
    });
is_replicated($replica, 'a change that cannot be replayed is not');
is(join(' ', $replica->recopied, $replica->table('item', 'copies')),
    'item 2', '... and only its rows are read again');

$replica->mysql->sql('ALTER TABLE tag ADD extra INT NOT NULL DEFAULT 7');
$replica->poll_table('tag', q{state = 'error' AND last_error ~ 'no column "extra"'});
$_->sql('ALTER TABLE tag ADD extra int') for @nodes, $pg;
is_replicated($replica->resume, 'a new column is filled once the user has added it everywhere');

spread('orders', 'shard text, id int, n int',
    'shard, id', 'LIST (shard)', map { "IN ('shop.part$_')" } 0, 1);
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
is_deeply(
    [ map { $_->sql('TABLE orders')->@* } @nodes ],
    [ [ 'shop.part0', 2, 2 ], [ 'shop.part1', 1, 5 ] ],
    'each shard has a node of its own');

my $other = Replica->new($mysql, $pg, 'other')->add_source;
$other->mysql->script(<<~'SQL');
    CREATE TABLE keyed (id INT PRIMARY KEY, n INT);
    CREATE TABLE keyless (id INT, n INT);
    CREATE TABLE child (id INT PRIMARY KEY, n INT, FOREIGN KEY (n) REFERENCES keyed (id) ON DELETE CASCADE);
    SQL
spread('by_id', 'id int, n int', 'id', 'HASH (id)');
spread('by_n', 'id int, n int', 'id', 'HASH (n)');

sub refuses ($words, $table, %options) {
    my $added = eval { $other->add_table($table, target => 'public.by_id', %options) };
    return like($added ? '' : $@, qr/rows on other servers.*$words/s, "refused: $words");
}
refuses('Without a key', 'keyless');
refuses('that MySQL keeps unique', 'keyless', key => '{id}');
refuses('A history', 'keyed', mode => 'history');
refuses('outside the key', 'keyed', target => 'public.by_n');
refuses('Schema changes', 'keyed', follow_ddl => 1);
refuses('cascades', 'child') if $mysql->is_mariadb || $mysql->version < 90_600;
like(
    $pg->error(q{SELECT mysql_cdc.alter_table('shop', 'item', follow_ddl => true)}),
    qr/Schema changes/,
    'also by alter_table');
$mysql->sql('SET GLOBAL binlog_row_image = MINIMAL');
refuses('parts of rows', 'keyed');
done_testing();
