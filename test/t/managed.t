# Follows docs/managed.md, to a second cluster that lacks the extension and where we are no superuser.
use v5.36;
use Harness qw(servers background);
use Process qw(reap run slurp spew);
use Test::More;
use Tools qw(pg_setting root);

my ($mysql, $cluster) = servers(pg => { settings => { wal_level => 'logical' } });
my $staging = $cluster->create_database('shop');
my $shop = Replica->new($mysql, $staging, 'shop')->mysql;
my $service = PostgresServer->new(extension => 'none', settings => { wal_retrieve_retry_interval => 50 });
my $can_subscribe = $service->value(q{SELECT to_regrole('pg_create_subscription') IS NOT NULL});

$service->sql($_)
  for 'CREATE ROLE app LOGIN', 'CREATE ROLE admin LOGIN IN ROLE app', 'CREATE DATABASE shop OWNER admin',
  $can_subscribe ? 'GRANT pg_create_subscription TO admin' : ();
my $managed = $service->in('shop');
my $rules = "$cluster->{data}/pg_hba.conf";
spew($rules, "host all relay 127.0.0.1/32 scram-sha-256\n" . slurp($rules));
$cluster->sql('SELECT pg_reload_conf()');

$shop->script(<<~'SQL');
    CREATE TABLE customers (id INT AUTO_INCREMENT PRIMARY KEY, email VARCHAR(60) NOT NULL UNIQUE,
      tier ENUM('free', 'paid') NOT NULL DEFAULT 'free', age TINYINT UNSIGNED,
      changed TIMESTAMP(6) NOT NULL DEFAULT CURRENT_TIMESTAMP(6) ON UPDATE CURRENT_TIMESTAMP(6));
    CREATE TABLE orders (id BIGINT UNSIGNED AUTO_INCREMENT PRIMARY KEY, customer INT NOT NULL,
      qty INT NOT NULL, total INT AS (qty * 3) STORED, note TEXT, KEY (total),
      FOREIGN KEY (customer) REFERENCES customers (id) ON DELETE CASCADE);
    CREATE TABLE visits (email VARCHAR(60),
      FOREIGN KEY (email) REFERENCES customers (email) ON DELETE CASCADE);
    CREATE VIEW spending AS SELECT customer, SUM(total) AS total FROM orders GROUP BY customer;
    GRANT SHOW VIEW ON shop.* TO cdc@'%';
    INSERT INTO customers (email) VALUES ('Ann@example.com'), ('bob@example.com');
    INSERT INTO orders (customer, qty) VALUES (1, 1), (2, 2);
    INSERT INTO visits VALUES ('Ann@example.com'), ('bob@example.com');
    SQL

# The page's blocks of commands, by the number of their step. Those before step 1 begin every shell.
my %steps;
my $page = slurp(root() . '/docs/managed.md');
$page =~ s/staging\.example\.com port=5432/127.0.0.1 port=${\ $cluster->port}/g;
$page =~ s/managed\.example\.com port=5432/127.0.0.1 port=${\ $service->port}/g;
$page =~ s/db\.example\.com/127.0.0.1:${\ $mysql->port}/g;
$steps{ /\A(\d+)\./ ? $1 : 0 }->@* = /^```sh\n(.*?)^```/gms for grep { /^```/m } split /^## /m, $page;

sub shell ($commands) {
    local $ENV{PATH} = pg_setting('bindir') . ":$ENV{PATH}";
    return run([ qw(bash -ec), $steps{0}[0] . $commands ], dir => $service->{home});
}

# Before 16, a service has its own way to let its customers manage subscriptions.
sub follow ($number) {
    for my $commands ($steps{$number}->@*) {
        my $lent = !$can_subscribe && $commands =~ /SUBSCRIPTION/;
        shell(($lent ? 'MANAGED="$MANAGED user=postgres"; ' : '') . $commands);
    }
    return;
}

sub refusal ($file) {
    return eval { shell(qq{sql "\$MANAGED" --file=$file}); '' } // $@;
}

follow(1);
$staging->sql(<<~'SQL');
    ALTER TABLE shop.visits ADD ticket int;
    CREATE SEQUENCE shop.tickets OWNED BY shop.visits.ticket;
    SELECT setval('shop.tickets', 40);
    SQL
follow(2);
shell(q{sql "$STAGING" -c "CALL mysql_cdc.cutover('shop', subscriber => true, quiet => '0')" > early.sql});
like(refusal('early.sql'), qr/is in no subscription/, 'a script refuses tables that get no rows');
follow($_) for 3, 4;
ok($managed->value(q{SELECT count(*) FROM pg_class WHERE relname ^@ 'mysql_cdc_provisional_'}),
    'the rehearsal leaves the prepared indexes as they are');

$managed->sql('ALTER TABLE shop.orders ADD stray int');
like(refusal('rehearsal.sql'), qr/shop.orders has other columns/, 'a script refuses other columns');
$managed->sql('ALTER TABLE shop.orders DROP stray');
like(
    $staging->error(q{CALL mysql_cdc.cutover('shop', subscriber => true, way_back => ?)}, $shop->dsn),
    qr/cannot have a way back/,
    'a way back is refused');

$managed->sql('ALTER SUBSCRIPTION shop DISABLE');
$managed->poll_until('SELECT count(pid) = 0 FROM pg_stat_subscription');

# The unchecked row voids the prepared foreign key, which the script then has to replace.
$shop->script(<<~'SQL');
    INSERT INTO customers (email) VALUES ('cy@example.com'), ('gone@example.com');
    DELETE FROM customers WHERE id IN (2, 4);
    SET foreign_key_checks = 0;
    INSERT INTO orders (id, customer, qty) VALUES (70, 3, 5);
    SQL
my $next_id = $shop->sql('SHOW CREATE TABLE customers')->[0][1] =~ s/.*AUTO_INCREMENT=(\d+).*/$1/sr;

my $finisher = background(sub { follow(5) });
ok($managed->poll_until(q{SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'PgSleep'}),
    'the script waits for the last changes');
$managed->sql('ALTER SUBSCRIPTION shop ENABLE');
is(reap($finisher), 0, 'and goes on once they are there');
follow(6);

is_deeply($managed->sql($_), $shop->sql($_), "as in MySQL: $_")
  for 'SELECT id, email, tier FROM shop.customers ORDER BY id', 'SELECT * FROM shop.orders ORDER BY id',
  'SELECT email FROM shop.visits';
is($managed->value(<<~'SQL'), 0, 'nothing provisional is left');
    SELECT count(*) FROM (SELECT relname FROM pg_class UNION SELECT conname FROM pg_constraint) n
    WHERE relname ^@ 'mysql_cdc'
    SQL
is($managed->value(q{SELECT count(*) FROM pg_indexes WHERE indexdef ~ 'hash_record'}),
    0, 'nor is the index by which replication found rows without a key');

my $app = $managed->session('app');
sub answer ($sql) { return join ' ', $app->selectrow_array($sql) }

is(answer(q{INSERT INTO customers (email) VALUES ('di@example.com') RETURNING id}),
    $next_id, 'ids go on from MySQL\'s counter');
is(answer('INSERT INTO orders (customer, qty) VALUES (1, 4) RETURNING id, total'),
    '71 12', 'a sequence and a generated column work');
is(answer(q{SELECT nextval('tickets')}), 41, 'so does a sequence that is ahead of its rows');
is(answer('UPDATE orders SET qty = 6 WHERE id = 71 RETURNING total'), 18, 'also on update');
is(answer('SELECT total FROM spending WHERE customer = 3'), 15, 'a view has come over');
is(answer(q{SELECT id FROM customers WHERE email = 'ANN@example.com'}), 1, 'case is ignored');
is(answer(q{SELECT string_agg(DISTINCT relowner::regrole::text, ',') FROM pg_class}
      . q{ WHERE relnamespace = 'shop'::regnamespace}), 'app', 'the application owns it all');
like(eval { $app->do($_->[0]) } // $@, $_->[1], "refused: $_->[0]")
  for [ q{INSERT INTO customers (email) VALUES ('ann@example.com')}, qr/unique/ ],
  [ 'UPDATE customers SET age = 256', qr/check/ ],
  [ 'INSERT INTO orders (customer, qty) VALUES (2, 1)', qr/foreign key/ ];

done_testing();
