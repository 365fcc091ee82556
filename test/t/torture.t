# Money moves between accounts while everything that can fail does. A reader must never see part
# of a transfer, and no row may be lost or doubled. SEED and FAULTS choose the run.
use v5.36;
use Harness qw(servers is_replicated background finish poll_until);
use List::Util qw(shuffle);
use Process qw(slurp spew);
use Test::More;

my $ACCOUNTS = 1000;
my $SEED = $ENV{SEED} // 1;

my ($mysql, $pg) = servers(durable => 1);
my $replica = Replica->new($mysql, $pg, 'bank');
my $bank = $replica->mysql;
my $reads = $pg->home . '/reads';

$bank->script(
    <<~'SQL' . 'INSERT INTO account VALUES ' . join ', ', map { "($_, 0, 0, $_)" } 1 .. $ACCOUNTS);
    CREATE TABLE account (id INT PRIMARY KEY, balance BIGINT NOT NULL, moves INT NOT NULL, seat INT NOT NULL UNIQUE);
    CREATE TABLE transfer (id BIGINT AUTO_INCREMENT PRIMARY KEY, amount INT NOT NULL, note TEXT);
    CREATE TABLE journal (account INT NOT NULL, amount INT NOT NULL);
    CREATE TABLE archive (code CHAR(32) PRIMARY KEY, n INT NOT NULL, body TEXT, KEY (n));
    SQL
$bank->sql(<<~'SQL');
    INSERT INTO archive SELECT LEFT(SHA2(a.id * 1000 + b.id, 256), 32), a.id * 1000 + b.id, REPEAT('x', 200)
    FROM account a, account b WHERE a.id <= 60
    SQL

sub transfer ($session) {
    my ($low, $high) = sort { $a <=> $b } map { 1 + int rand $ACCOUNTS } 1, 2;
    my ($amount, $n) = (1 + int rand 9, int rand 60_000);
    $session->do($_)
      for 'BEGIN',
      "UPDATE account SET balance = balance - $amount, moves = moves + 1, seat = -seat WHERE id = $low",
      "INSERT INTO transfer (amount, note) VALUES ($amount, REPEAT('n', $low))",
      "INSERT INTO journal VALUES ($low, -$amount), ($high, $amount)",
      rand() < 0.5
      ? "UPDATE archive SET code = LEFT(SHA2(code, 256), 32) WHERE n = $n"
      : "DELETE FROM archive WHERE n = $n",
      "UPDATE account SET balance = balance + $amount, moves = moves + 1 WHERE id = $high",
      rand() < 0.95 ? 'COMMIT' : 'ROLLBACK';
    return;
}

# Repeats $step at a steady pace until killed, with a new connection after each error.
sub keep_doing ($server, $seed, $step) {
    my $session;
    my $attempt = sub {
        eval { $step->($session //= $server->session); 1 } or undef $session;
        return 0;
    };
    return background(sub { srand $seed; poll_until('the end of the test', $attempt, 86_400, 0.01) }
    );
}

# The sums hold at every commit in MySQL, and not within a transfer.
sub read_once ($session) {
    my ($verdict) = $session->selectrow_array(<<~'SQL');
        SELECT CASE WHEN (SELECT sum(balance) = 0 AND sum(moves) = 2 * transfers FROM bank.account)
                     AND (SELECT count(*) = 2 * transfers FROM bank.journal) THEN 'whole' ELSE 'torn' END
        FROM (SELECT count(*) FROM bank.transfer) AS t (transfers)
        WHERE (SELECT count(*) = 4 FROM mysql_cdc.tables WHERE state = 'streaming')
        SQL
    spew($reads, "$verdict\n", '>>') if $verdict;
    return;
}

sub signal_worker ($signal) {
    return poll_until('a stream worker',
        sub { $pg->signal($replica->source('pid') // 0, $signal) });
}

sub await_transfers ($count) {
    my $goal = $bank->value('SELECT COUNT(*) FROM transfer') + $count;
    return $bank->poll_until("SELECT COUNT(*) >= $goal FROM transfer");
}

sub drop_connections () {
    $mysql->error("KILL $_")
      for $mysql->column(q{SELECT id FROM information_schema.processlist WHERE user = 'cdc'});
    return;
}

my %faults = (
    'kill the worker' => sub { signal_worker('KILL') },
    'terminate the worker' => sub { signal_worker('TERM') },
    'crash Postgres' => sub { $pg->crash; $pg->start },
    'crash MySQL' => sub { $mysql->crash; $mysql->start },
    'restart MySQL' => sub { $mysql->restart },
    'drop the connections' => \&drop_connections,
    'rotate the binlog' => sub { $mysql->sql('FLUSH BINARY LOGS') },
    'pause' => sub { $replica->pause; await_transfers(50); $replica->resume });

# All dice are thrown before anything else can draw from them.
srand $SEED;
my (@plan, @deck);
for (1 .. $ENV{FAULTS} // keys %faults) {
    @deck = shuffle sort keys %faults unless @deck;
    push @plan, [ shift @deck, int rand 100 ];
}

spew($reads, '');
my @writers = map { keep_doing($bank, $SEED * 10 + $_, \&transfer) } 1 .. 3;
my $reader = keep_doing($pg, $SEED, \&read_once);
$replica->add;
for (@plan) {
    my ($fault, $transfers_before) = @$_;
    await_transfers($transfers_before);
    note $fault;
    $faults{$fault}->();
}
$replica->wait;
await_transfers(100);
poll_until('a read', sub { -s $reads });
finish($reader);
$mysql->stop_clients(@writers);

is_replicated($replica, "nothing is lost or doubled (SEED=$SEED)");
is(scalar(grep { $_ ne 'whole' } split ' ', slurp($reads)), 0, 'every read saw whole transactions');
is(join(' ', $replica->recopied), '', 'nothing was copied again');
is($pg->value('SELECT sum(conflicts) FROM mysql_cdc.tables'), 0, 'there were no conflicts');

done_testing();
