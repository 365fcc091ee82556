# Under load and through kills of everything, a destination's readers see whole transactions only,
# and no row is lost or doubled.
use v5.36;
use Destination;
use Harness qw(servers background poll_until);
use Test::More;

my ($server, $pg) = servers(pg => { settings => { wal_level => 'logical' } });
my $back = Destination->new($server, $pg, 'back');
my $mysql = $back->mysql;

$pg->sql(<<~'SQL');
    CREATE TABLE account (id int PRIMARY KEY, balance int);
    CREATE TABLE entry (account int, amount int);
    INSERT INTO account SELECT g, 0 FROM generate_series(1, 50) g;
    INSERT INTO entry SELECT 0, 0 FROM generate_series(1, 5000);
    SQL
$mysql->script(<<~'SQL');
    CREATE TABLE account (id INT PRIMARY KEY, balance INT);
    CREATE TABLE entry (account INT, amount INT);
    SQL

sub deposit ($session) {
    my $id = 1 + int rand 50;
    $session->do(<<~"SQL");
        UPDATE account SET balance = balance + 1 WHERE id = $id;
        INSERT INTO entry VALUES ($id, 1);
        SQL
    return;
}

sub deposit_forever () {
    my $session;
    return poll_until(
        'the end of the test',
        sub {
            eval { deposit($session //= $pg->session); 1 } or undef $session;
            return 0;
        },
        600,
        0.002);
}

sub worker () {
    return poll_until('a worker', sub { $back->view('pid') });
}

sub totals () {
    return $mysql->sql('SELECT (SELECT SUM(balance) FROM account), (SELECT SUM(amount) FROM entry)')
      ->[0]->@*;
}

sub goes_on ($name) {
    my ($before) = totals();
    $pg->poll_until('SELECT sum(balance) > ? FROM account', 20 + ($before // 0));
    $back->wait;
    my ($balances, $amounts) = totals();
    return is($balances, $amounts, $name);
}

# Holds the worker up in the midst of a MySQL transaction, and then does something to it.
sub in_mid_transaction ($table, $fault, $start = sub { }) {
    my $blocker = $mysql->session;
    $blocker->do($_) for 'BEGIN', "SELECT count(*) FROM $table FOR UPDATE";
    $start->();
    $mysql->poll_until(<<~'SQL', "INSERT INTO `back`.`$table`%");
        SELECT count(*) FROM information_schema.processlist WHERE user = 'back' AND info LIKE ?
        SQL
    $fault->();
    return;
}

$back->add;
my @writers = map { background(\&deposit_forever) } 1 .. 2;
in_mid_transaction(
    'entry',
    sub {
        is($back->view('state'), 'copying', 'the view shows the copy');
        $pg->signal(worker(), 'KILL');
    },
    sub {
        $pg->sql(
            q{SELECT mysql_cdc.publish_table('back', t) FROM unnest('{account,entry}'::regclass[]) t}
        );
    });
goes_on('a kill during the copy');

my @faults = (
    [ 'the worker is terminated', sub { $pg->signal(worker(), 'TERM') } ],
    [ 'Postgres crashes', sub { $pg->crash; $pg->start } ],
    [ 'MySQL crashes', sub { $server->crash; $server->start } ]);
for my $fault (@faults) {
    in_mid_transaction('entry', $fault->[1]);
    goes_on($fault->[0]);
}

# The slot has not been told of the last commits, which must not be sent twice.
$pg->signal(worker(), 'KILL');
goes_on('a kill right after a commit');

$pg->stop_clients(@writers);
is(join("\n", $back->differences(qw(account entry))), '', 'MySQL ends equal');

my $session = $pg->session;
$session->do($_) for 'BEGIN', "SELECT mysql_cdc.add_destination('late', '" . $back->dsn . "')";
$pg->crash;
$pg->start;
is($pg->value('SELECT count(*) FROM pg_replication_slots'),
    1, 'a crash before a commit leaves no slot');

done_testing();
