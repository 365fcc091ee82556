# Follows docs/migrating.md statement by statement, under write load and with kills at each step.
use v5.36;
use Compare qw(table_differences);
use Harness qw(servers background finish poll_until);
use Process qw(slurp);
use Test::More;

my ($mysql, $pg) = servers(durable => 1, pg => { settings => { wal_level => 'logical' } });
my $replica = Replica->new($mysql, $pg, 'shop');
my $shop = $replica->mysql;
my @TABLES = qw(customers orders audit);

$shop->script(<<~'SQL');
    CREATE TABLE customers (id INT AUTO_INCREMENT PRIMARY KEY, email VARCHAR(60) NOT NULL UNIQUE,
      tier ENUM('free', 'paid') NOT NULL DEFAULT 'free',
      changed TIMESTAMP(6) NOT NULL DEFAULT CURRENT_TIMESTAMP(6) ON UPDATE CURRENT_TIMESTAMP(6));
    CREATE TABLE orders (id BIGINT UNSIGNED AUTO_INCREMENT PRIMARY KEY, customer INT NOT NULL,
      qty INT NOT NULL CHECK (qty > 0), price DECIMAL(6,2) NOT NULL, total DECIMAL(9,2) AS (qty * price) STORED,
      placed DATETIME NOT NULL DEFAULT CURRENT_TIMESTAMP,
      FOREIGN KEY (customer) REFERENCES customers (id) ON DELETE CASCADE ON UPDATE CASCADE);
    CREATE TABLE audit (qty INT NOT NULL);
    CREATE TRIGGER orders_audit AFTER INSERT ON orders FOR EACH ROW INSERT INTO audit VALUES (NEW.qty);
    CREATE VIEW spending AS SELECT customer, SUM(total) AS total FROM orders GROUP BY customer;
    CREATE USER app@'%';
    SQL

# The runbook's statements, each with its server, by the number of their step.
my %steps;
for my $section (split /^## /m, slurp('docs/migrating.md')) {
    my ($number) = $section =~ /\A(\d+)\./ or next;
    $section =~ s/db\.example\.com/127.0.0.1:${\ $mysql->port}/g;
    while ($section =~ /^```(sql|mysql)\n(.*?)^```/gms) {
        my ($server, $block) = ($1 eq 'sql' ? $pg : $mysql, $2);
        push $steps{$number}->@*, map { [ $server, $_ ] } split /;\n/, $block;
    }
}

# Runs what is left of a step, or only its next $count statements, and returns their results.
sub follow ($number, $count = scalar $steps{$number}->@*) {
    return map { $_->[0]->sql($_->[1]) } splice $steps{$number}->@*, 0, $count;
}

# Starts a step's next statement, and kills its process once that waits for a lock on $table.
sub kill_midway ($number, $table, $mode) {
    my $holder = $pg->session;
    $holder->do("BEGIN; LOCK $table IN $mode MODE");
    my $caller = background(sub { $pg->error($steps{$number}[0][1]) });
    $pg->signal($pg->poll_until(<<~'SQL', $table), 'KILL');
        SELECT pid FROM pg_locks JOIN pg_stat_activity USING (pid)
        WHERE relation = ?::regclass AND NOT granted AND backend_type = 'client backend'
        SQL
    finish($caller);
    return;
}

sub kill_worker ($view) {
    return poll_until('a worker',
        sub { $pg->signal($pg->value("SELECT pid FROM mysql_cdc.$view") // 0, 'KILL') });
}

# The same application for either server.
sub start_application ($server) {
    my $session;
    my $transaction = sub {
        my ($email, $n) = ("$$-" . rand, 1 + int rand 9);
        my $customer = "FROM shop.customers WHERE email = '$email'";
        my ($old) = $session->selectrow_array('SELECT min(id) FROM shop.customers');
        $session->do($_)
          for 'BEGIN', "INSERT INTO shop.customers (email) VALUES ('$email')",
          ("INSERT INTO shop.orders (customer, qty, price) SELECT id, $n, 1.25 $customer") x 2,
          !$old ? ()
          : $n < 3 ? "DELETE FROM shop.customers WHERE id = $old"
          : $n < 5 ? "UPDATE shop.customers SET id = -abs(id), tier = 'paid' WHERE id = $old"
          : "UPDATE shop.orders SET qty = qty + 1 WHERE customer = $old", 'COMMIT';
    };
    my $attempt = sub {
        eval { $session //= $server->session; $transaction->(); 1 } or undef $session;
        return 0;
    };
    return background(sub { poll_until('the end of the test', $attempt, 86_400, 0.01) });
}

sub await_orders ($server) {
    my $goal = 40 + ($server->value('SELECT max(id) FROM shop.orders') // 0);
    return $server->poll_until("SELECT max(id) >= $goal FROM shop.orders");
}

sub differences () {
    return [ map { table_differences($shop, $_, $pg, "shop.$_") } @TABLES ];
}

my $application = start_application($mysql);
await_orders($mysql);
follow(1, 2);
kill_worker('sources');
follow(1);

my ($report) = reverse follow(2);
is_deeply(
    [ sort map { "$_->[0] $_->[2]" } grep { $_->[0] ne 'collation' && $_->[3] ne 'note' } @$report ],
    [ ('explicit id id') x 2, 'time zone 1 column', 'trigger orders_audit' ],
    'the report has the work that is left');
is_deeply([ map { "$_->[2] $_->[3]" } grep { $_->[0] eq 'view' } @$report ],
    ['spending note'], 'and only notes the view, which is to come over by itself');
$pg->sql(<<~'SQL');
    CREATE FUNCTION shop.audit_order() RETURNS trigger LANGUAGE plpgsql
      AS 'BEGIN INSERT INTO shop.audit VALUES (NEW.qty); RETURN NULL; END';
    CREATE TRIGGER audit AFTER INSERT ON shop.orders FOR EACH ROW EXECUTE FUNCTION shop.audit_order();
    SQL

kill_midway(3, 'shop.orders', 'SHARE UPDATE EXCLUSIVE');

# From 9.6 on, the application's cascades void the validation of the foreign key.
my $lasting = !$mysql->is_mariadb && $mysql->version >= 90_600 ? 'orders_chk_1' : 'FOREIGN KEY';
like((follow(3))[-1][0][0], qr/-- Prepared: .*$lasting/, 'a killed preparation is taken up again');

$mysql->crash;
$mysql->start;
await_orders($mysql);
is_deeply((follow(4))[0], [], 'both sides are equal under load');

like(
    $pg->error(q{CALL mysql_cdc.cutover('shop', quiet => '1 min')}),
    qr/have not stopped/,
    'it is too early to cut over');
$mysql->stop_clients($application);
like($pg->error($steps{6}[0][1]), qr/DROP TRIGGER .*orders_audit/, 'a trigger bars the way back');
follow(5);

kill_midway(6, 'shop.orders', 'ACCESS SHARE');
$shop->sql(q{INSERT INTO customers (email) VALUES ('last')});
is_deeply([ $replica->wait->differences ], [], 'replication outlives a killed cut-over');
is($pg->value('SELECT count(*) FROM pg_replication_slots'), 0, 'which leaves no slot');
follow(6);
$pg->crash;
$pg->start;
is($replica->source('1'), undef, 'the cut-over outlives a crash');

$application = start_application($pg);
await_orders($pg);
kill_worker('destinations');
await_orders($pg);
$mysql->crash;
await_orders($pg);
$mysql->start;
is((follow(7))[-1][0][0], 'streaming', 'the way back is open');
await_orders($pg);
$pg->stop_clients($application);

follow(8);
is_deeply(differences(), [], 'MySQL has all that was written in Postgres');
unlike($pg->log_text, qr/(?:STATEMENT|CONTEXT):.*another-secret/, 'no error logged the password');
is(scalar(map { @$_ } values %steps), 0, 'the whole runbook was followed');

done_testing();
