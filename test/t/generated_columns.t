# MariaDB 11.8 logs updates and deletes without their generated columns, and any MariaDB omits such a
# TEXT column under NOBLOB. Histories, events and shaped targets still get each value as it was then.
use v5.36;
use Harness qw(servers is_replicated);
use Test::More;

my ($mysql, $pg) = servers(mysql => { options => ['--max-allowed-packet=1M'] });
my $replica = Replica->new($mysql, $pg, 'shop');
my $shop = $replica->mysql;

my %OPTIONS = (
    past => [ mode => 'history' ],
    told => [ feed => 1, mode => 'none' ],
    hidden => [ columns => '{id,note,total}', row_filter => 'total >= 20' ],
    rekeyed => [ key => '{total}' ],
    uncopied => [ copy => 0 ]);
my @tables = sort keys %OPTIONS;

$replica->add_source;
for my $table (@tables) {
    $shop->script(<<~"SQL");
        CREATE TABLE $table (id INT PRIMARY KEY, qty INT, price INT, note INT,
          total INT AS (qty * price) STORED);
        INSERT INTO $table (id, qty, price) VALUES (1, 1, 10), (2, 1, 7);
        SQL
    $replica->add_table($table, $OPTIONS{$table}->@*);
}
$shop->script(<<~'SQL');
    CREATE TABLE label (id INT PRIMARY KEY, name VARCHAR(9), loud TEXT AS (UPPER(name)) STORED);
    INSERT INTO label (id, name) VALUES (1, 'pen'), (2, 'ink');
    SQL
$replica->add_table('label', feed => 1, mode => 'none')->wait->pause;

# By the time these are applied, one row has changed again and moved, and the other is gone.
$shop->script(<<~"SQL") for @tables;
    UPDATE $_ SET note = 1 WHERE id = 2;
    UPDATE $_ SET qty = 2;
    UPDATE $_ SET qty = 3 WHERE id = 1;
    UPDATE $_ SET id = 5 WHERE id = 1;
    DELETE FROM $_ WHERE id = 2;
    SQL
$shop->script(<<~'SQL');
    SET binlog_row_image = NOBLOB;
    DELETE FROM label;
    SET binlog_row_image = MINIMAL;
    UPDATE past SET qty = 4;
    SQL
$replica->resume->wait;

sub changes ($table, $column) {
    return join ' ', $pg->column(<<~'SQL', $column, $column, $table);
        SELECT concat(old_value->>?, '>', value->>?) FROM mysql_cdc.changes
        WHERE source_table = ? AND operation <> 'snapshot' ORDER BY id
        SQL
}

is(join(' ', $pg->column('SELECT DISTINCT total FROM shop.past ORDER BY 1')),
    '7 10 14 20 30 40', 'a history has every value');
is(changes('told', 'total'), '7>7 10>20 7>14 20>30 30> >30 14>', 'so do events');
is($pg->contents('shop.hidden'), '(5,,30)', 'a filter sees a value that comes from hidden columns');
is_replicated($replica, 'a key may be generated, and a row may never have been copied',
    tables => [qw(rekeyed uncopied)]);
is(changes('label', 'loud'), 'PEN> INK>', 'NOBLOB costs an event nothing') if $mysql->is_mariadb;
is(join(' ', $replica->recopied), '', 'nothing was copied again');

# In hexadecimal, the value is too long for the server to take back.
$shop->script(<<~'SQL');
    CREATE TABLE large (id INT PRIMARY KEY, body MEDIUMTEXT, size INT AS (LENGTH(body)) STORED);
    INSERT INTO large (id) VALUES (1);
    SQL
$replica->add_table('large')->wait;
$shop->sql(q{UPDATE large SET body = REPEAT('x', 700000)});
is_replicated($replica, 'a row beyond max_allowed_packet arrives', tables => ['large']);

done_testing();
