# A copy that cannot get its lock in MySQL does not hold the application up again and again.
use v5.36;
use Harness qw(servers is_replicated poll_until);
use Test::More;

my ($mysql, $pg) = servers(mysql => { gtid => 0 });
plan skip_all => 'MariaDB is copied without locks' if $mysql->is_mariadb;

my $replica = Replica->new($mysql, $pg, 'busy');
$replica->mysql->sql('CREATE TABLE t (id INT PRIMARY KEY)');
$replica->add_source;
$mysql->script(q{SET GLOBAL log_output = 'TABLE'; SET GLOBAL general_log = ON});

sub locks ($mode) {
    return $mysql->value('SELECT COUNT(*) FROM mysql.general_log WHERE argument LIKE ?',
        "LOCK TABLES %`t` $mode");
}

my $writer = $replica->mysql->session;
$writer->do($_) for 'BEGIN', 'INSERT INTO t VALUES (1)';
$replica->add_tables;
poll_until('a third try', sub { locks('READ') >= 3 });
is(locks('WRITE'), 1, 'only the first try waits in the way of writers');
like($replica->table('t', 'last_error'), qr/could not lock/, 'the table says what holds it up');
$writer->do('COMMIT');
is_replicated($replica, 'and is copied once the transaction has ended');

done_testing();
