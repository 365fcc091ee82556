# Under lower_case_table_names = 1, statements and options may spell a name in any case.
use v5.36;
use Harness qw(servers is_replicated);
use Test::More;

my ($mysql, $pg) = servers(mysql => { init_options => ['--lower-case-table-names=1'] });
my $replica = Replica->new($mysql, $pg, 'shop');

$replica->mysql->script(<<~'SQL');
    CREATE TABLE Orders (id INT PRIMARY KEY);
    CREATE TABLE Tree (id INT PRIMARY KEY, up INT, FOREIGN KEY (up) REFERENCES TREE (ID) ON DELETE CASCADE);
    INSERT INTO ORDERS VALUES (1), (2), (3), (4);
    SQL
$replica->call('add_source', [ $mysql->dsn('SHOP') ])->add_table('Shop.ORDERS');
is_replicated($replica->add_tables(exclude => '{Skipped}'), 'copied');

$replica->mysql->script(<<~'SQL');
    USE SHOP;
    CREATE TABLE Line (id INT PRIMARY KEY, o INT, FOREIGN KEY (o) REFERENCES Shop.ORDERS (id) ON DELETE CASCADE);
    INSERT INTO LINE VALUES (1, 1), (2, 2), (3, 3), (4, 4);
    ALTER TABLE SHOP.oRDERS ADD v INT DEFAULT 5;
    DELETE FROM Orders WHERE id = 1;
    RENAME TABLE ORDERS TO Größe;
    DELETE FROM GRÖßE WHERE id = 2;
    ALTER TABLE line DROP FOREIGN KEY line_ibfk_1;
    DELETE FROM größe WHERE id = 3;
    CREATE TABLE Chain (id INT PRIMARY KEY, up INT, FOREIGN KEY (up) REFERENCES CHAIN (id) ON DELETE CASCADE);
    ALTER TABLE cHAIN CHANGE id pk INT NOT NULL;
    RENAME TABLE CHAIN TO Links;
    INSERT INTO links VALUES (1, NULL), (2, 1), (3, NULL);
    DELETE FROM links WHERE pk = 1;
    CREATE TABLE Twin LIKE LINE;
    INSERT INTO twin SELECT * FROM line;
    TRUNCATE TWIN;
    CREATE TABLE SKIPPED (id INT);
    DROP TABLE TREE;
    SQL
my @tables = ("gr\xF6\xDFe", qw(line links twin));
is_replicated($replica, 'streamed', tables => \@tables);
is_deeply([ sort keys $replica->targets->%* ], \@tables, 'each table is known by one name');
is(join(' ', $replica->recopied), '', 'nothing was copied again');

done_testing();
