# A copy does not hold the application up again and again, by waiting for a lock or by scanning.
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

subtest 'labels that only a scan can tell' => sub {
    my $moody = Replica->new($mysql, $pg, 'moody');
    my $scans = q{SELECT COUNT(*) FROM mysql.general_log WHERE argument LIKE 'SELECT HEX(%LIMIT 1'};
    my $differences = q{SELECT sum(differences) FROM mysql_cdc.verify('moody')};
    my $columns =
      q{(id INT PRIMARY KEY, face ENUM('😀', '😎', '?'), tags SET('😀', '😎')) COLLATE utf8mb4_bin};
    $moody->mysql->script("CREATE TABLE t $columns; INSERT INTO t VALUES (1, 1, 0), (2, NULL, 2)");
    $moody->add->wait;
    my $before = $mysql->value($scans);
    is($pg->value($differences), 0, 'are verified');
    is($mysql->value($scans), $before, 'without a scan for each read');

    $moody->mysql->script("CREATE TABLE later $columns; INSERT INTO later VALUES (1, 1, 1)");
    is($moody->wait->pg->error($differences), '', 'also if the log gave them, and no row has them');

    $moody->mysql->script(<<~'SQL');
        SET sql_log_bin = 0;
        ALTER TABLE t MODIFY face ENUM('🙂', '😀', '😎'), MODIFY tags SET('😎', '😀');
        UPDATE t SET face = 1 WHERE id = 1;
        UPDATE t SET tags = 2 WHERE id = 2;
        SQL
    $pg->sql(q{SELECT mysql_cdc.verify('moody', repair => true)});
    is_replicated($moody, 'rows are read with the labels that they have now');
};

done_testing();
