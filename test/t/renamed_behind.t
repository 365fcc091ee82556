# A table that is behind when tables are renamed still gets every logged change, and needs no copy.
use v5.36;
use Harness qw(servers is_replicated);
use Test::More;

my ($mysql, $pg) = servers(mysql => { options => ['--loose-innodb-native-foreign-keys'] });
my $replica = Replica->new($mysql, $pg, 'shop');
$replica->mysql->script(<<~'SQL');
    CREATE TABLE parent (id INT PRIMARY KEY);
    CREATE TABLE child (id INT PRIMARY KEY, n INT, up INT, FOREIGN KEY (up) REFERENCES parent (id) ON DELETE CASCADE);
    CREATE TABLE other (id INT PRIMARY KEY, n INT);
    INSERT INTO parent VALUES (1), (2), (3);
    INSERT INTO child VALUES (1, 0, 1), (2, 0, 2), (3, 0, 3);
    INSERT INTO other VALUES (1, 0);
    SQL
$replica->add(feed => 'true')->wait;

# Runs the statements while the tables' targets are locked, and returns the values of n in the events.
sub values_logged_behind ($tables, $statements) {
    my $newest = $pg->value('SELECT coalesce(max(id), 0) FROM mysql_cdc.changes');
    my $holder = $pg->session;
    $holder->do('BEGIN');
    $holder->do("LOCK shop.$_ IN SHARE MODE") for @$tables;
    for my $table (@$tables) {
        $replica->mysql->sql("UPDATE $table SET n = n + 1 WHERE id = 1");
        $replica->poll_table($table, q{state = 'catching_up'});
    }
    $replica->mysql->script("$statements CREATE TABLE passed (id INT PRIMARY KEY)");
    $replica->poll_table('passed', 'true');
    $replica->mysql->sql('DROP TABLE passed');
    $pg->crash;
    $pg->start;
    $holder->{InactiveDestroy} = 1;
    $replica->wait;
    return join ' ', $pg->column(<<~'SQL', $newest);
        SELECT value ->> 'n' FROM mysql_cdc.changes
        WHERE id > ? AND operation = 'update' ORDER BY source_table, id
        SQL
}

is(values_logged_behind([qw(child other)], <<~'SQL'), '1 21 22 1 11 12 13', 'renames lose no change');
    UPDATE child SET n = 11 WHERE id = 1;
    UPDATE other SET n = 21;
    DELETE FROM parent WHERE id = 2;
    RENAME TABLE child TO kid, parent TO elder;
    UPDATE kid SET n = 12 WHERE id = 1;
    DELETE FROM elder WHERE id = 3;
    ALTER TABLE other RENAME another;
    UPDATE another SET n = 22;
    ALTER TABLE kid ADD extra INT DEFAULT 7;
    UPDATE kid SET n = 13;
    SQL
is_replicated($replica, 'with the cascades that came between them');
is(join(' ', $replica->recopied), '', 'and cost no copy');

is(values_logged_behind(['another'], <<~'SQL'), '23 31 32', 'nor does a swap');
    CREATE TABLE shadow (id INT PRIMARY KEY, added INT DEFAULT 5, n INT);
    UPDATE another SET n = 31;
    INSERT INTO shadow (id, n) SELECT id, n FROM another;
    RENAME TABLE another TO spare, shadow TO another;
    UPDATE another SET n = 32;
    DROP TABLE spare;
    SQL
is_replicated($replica, 'after which the table has the new columns');
is($pg->value('SELECT count(*) FROM mysql_cdc.passed_statements'), 0, 'nothing is left in the catalog');

done_testing();
