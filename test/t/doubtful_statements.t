# Statements in the log that cannot be taken at their word.
use v5.36;
use Harness qw(servers is_replicated);
use Test::More;

my ($mysql, $pg) = servers();
my $replica = Replica->new($mysql, $pg, 'shop');
$replica->mysql->script(<<~'SQL');
    CREATE TABLE parent (id INT PRIMARY KEY, n INT);
    CREATE TABLE child (id INT, FOREIGN KEY (id) REFERENCES parent (id));
    CREATE TABLE spare (id INT);
    INSERT INTO parent VALUES (1, 0);
    SQL
$replica->mysql->sql(
    'CREATE FUNCTION bump() RETURNS INT DETERMINISTIC BEGIN UPDATE parent SET n = n + 1; RETURN 0; END');
$replica->add->wait;

$mysql->create_database('other')->script('SET binlog_format = STATEMENT; SELECT shop.bump()');
is_replicated($replica, 'a function that writes, called from another database');

ok(!eval { $replica->mysql->sql('DROP TABLE IF EXISTS parent, spare'); 1 }, 'a DROP fails');
$replica->mysql->sql('INSERT INTO parent VALUES (2, 0)');
is_replicated($replica, 'and the table that is left streams on');
$replica->remove;

$replica = Replica->new($mysql, $pg, 'past')->add_source;
$replica->mysql->script('CREATE TABLE t (id INT PRIMARY KEY, a INT, b INT); CREATE TABLE u LIKE t');
my $place = join ':', $mysql->sql('SHOW BINARY LOGS')->[-1]->@[ 0, 1 ];
$replica->mysql->script(<<~'SQL');
    INSERT INTO t (id) VALUES (1); TRUNCATE t; INSERT INTO t (id) VALUES (2);
    ALTER TABLE u MODIFY a INT AFTER b;
    SQL
$replica->add_table('t', copy => 0, start_at => $place)->wait;
is_deeply([ $pg->column('SELECT id FROM past.t') ], [2], 'a TRUNCATE after start_at is followed');
ok(!eval { $replica->add_table('u', copy => 0, start_at => $place, exclude_columns => '{a}') },
    'a hidden column that may have moved is refused');
like($@, qr/Hidden column "a"/, '... by name');
$replica->add_table('u', copy => 0, start_at => $place);
ok($replica->poll_table('u', q{state = 'error'}), 'an ALTER TABLE stops the table');

done_testing();
