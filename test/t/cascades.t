# Cascades that InnoDB does not log reach a child, and its own children, while those are behind.
use v5.36;
use Harness qw(servers is_replicated background);
use Test::More;

my ($mysql, $pg) = servers(mysql => { options => ['--loose-innodb-native-foreign-keys'] });
my $replica = Replica->new($mysql, $pg, 'family');
my $source = $replica->mysql;
my $ACTIONS = 'ON DELETE CASCADE ON UPDATE CASCADE';

$source->script(<<~"SQL");
    CREATE TABLE top (id INT PRIMARY KEY);
    CREATE TABLE middle (top INT, n INT, v INT, PRIMARY KEY (top, n),
                         FOREIGN KEY (top) REFERENCES top (id) $ACTIONS);
    CREATE TABLE bottom (top INT, n INT, v INT, FOREIGN KEY (top, n) REFERENCES middle (top, n)
                         ON DELETE SET NULL ON UPDATE CASCADE);
    SQL

sub add_family ($session, $id) {
    $session->do("INSERT INTO top VALUES ($id)");
    $session->do("INSERT INTO $_ VALUES ($id, 1, 0), ($id, 2, 0)") for qw(middle bottom bottom);
    return;
}

# Each step cascades, and depends on the children being as of its own moment.
my $next = 1;

sub change_families ($count) {
    my $session = $source->session;
    for my $id (map { $next + 3 * $_ } 0 .. $count - 1) {
        add_family($session, $id);
        $session->do("UPDATE top SET id = id + 1 WHERE id = $id");
        add_family($session, $id);
        $session->do("UPDATE middle SET n = 3 WHERE top = $id + 1 AND n = 1");
        $session->do("DELETE FROM top WHERE id = $id - 2");
    }
    $next += 3 * $count;
    return;
}

change_families(20);
is_replicated($replica->add, 'copied');

for my $table (qw(bottom middle)) {
    $pg->sql("ALTER TABLE family.$table ADD CONSTRAINT refusal CHECK (v = 0)");
    $source->sql("UPDATE $table SET v = 1 LIMIT 1");
    change_families(5);
    $replica->poll_table($table, q{state = 'error'});
    change_families(5);
    my $rows = $source->value('SELECT count(*) FROM top');
    ok($pg->poll_until('SELECT count(*) = ? FROM family.top', $rows), "top goes on without $table");

    $pg->sql("ALTER TABLE family.$table DROP CONSTRAINT refusal");
    is_replicated($replica->resume, "$table catches up after a failure");
}
is(join(' ', $replica->recopied), '', 'nothing was copied again');

my $writer = background(sub { change_families(1) while 1 });
for my $table (qw(bottom middle top)) {
    $replica->call('resync', [$table])->wait;
}
$mysql->stop_clients($writer);
is_replicated($replica, 'each level was copied again while cascades ran through it');
is($pg->value('SELECT sum(conflicts) FROM mysql_cdc.tables'), 0, 'there were no conflicts');

done_testing();
