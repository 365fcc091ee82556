# A worker finds the rows of a large, scattered batch ahead of the writer. It sees only what has been
# committed, so what it finds may be out of date, and it may be locked out or end at any time.
use v5.36;
use Faults qw(series is_intact workers);
use Harness qw(servers);
use Process qw(cores poll_until);
use Test::More;

plan skip_all => 'one core gets no lookahead worker' if cores() == 1;

my ($mysql, $pg) = servers(pg => { settings => { log_min_messages => 'debug1' } });
my $replica = Replica->new($mysql, $pg, 'shop');
$replica->mysql->script(<<~"SQL");
    CREATE TABLE numbered (id INT PRIMARY KEY, n INT);
    CREATE TABLE named (region VARCHAR(8), id INT, n INT, PRIMARY KEY (region, id));
    INSERT INTO numbered SELECT i, 0 FROM @{[ series(80_000) ]};
    INSERT INTO named SELECT CONCAT('r', id % 7), id, 0 FROM numbered;
    SQL
$replica->add->wait;

my $half = 'CRC32(id) % 2';

$replica->mysql->sql('UPDATE numbered SET n = n + 1');
is_intact($replica, 'a range of rows is updated');
unlike($pg->log_text, qr/a lookahead worker/, '... by a walk along the index, with no worker');

for my $table (qw(numbered named)) {
    my $was_helped = sub {
        $replica->mysql->sql("UPDATE $table SET n = n + 1 WHERE $half");
        $replica->wait;
        return $pg->log_text =~ /a lookahead worker has found [1-9]\d* rows of a batch for "$table"/;
    };
    ok(poll_until("a lookahead worker to be in time for $table", $was_helped),
        "a worker finds the scattered rows of $table");
}
is_intact($replica, '... and they are right');

# The rows of "numbered" are written before the table is altered, and again after that.
$replica->pause;
$replica->mysql->script(<<~"SQL");
    UPDATE numbered SET n = n + 1 WHERE $half;
    DELETE FROM numbered WHERE $half AND id % 5 = 0 AND id < 30000;
    ALTER TABLE numbered ADD note INT;
    UPDATE numbered SET note = n WHERE $half;
    SQL
$replica->resume;
is_intact($replica, 'updates and deletes on both sides of DDL');

# A lock on one row holds the writer up in the middle of its batch, and the worker with it.
my $middle = $replica->mysql->value("SELECT MIN(id) FROM numbered WHERE $half AND id > 40000");
my $holder = $pg->session;
$holder->begin_work;
$holder->do('SELECT FROM shop.numbered WHERE id = ? FOR UPDATE', undef, $middle);
$replica->mysql->sql("UPDATE numbered SET n = n + 1 WHERE $half");

my $first = poll_until('a lookahead worker', sub { (workers($pg, 'lookahead'))[0] });
ok($pg->poll_until('SELECT NOT EXISTS (SELECT FROM pg_stat_activity WHERE pid = ?)', $first),
    'the worker exits when the batch is given up');
ok( $pg->poll_until(
        q{SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE backend_type = 'mysql_cdc lookahead'}
    ),
    'the next one is terminated');
$holder->rollback;
is_intact($replica, '... and the batch arrives all the same');

done_testing();
