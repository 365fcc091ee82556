# MySQL's views come over at a cut-over if their rows agree, and then go on agreeing.
use v5.36;
use utf8;
use Encode qw(encode);
use Harness qw(servers background);
use Test::More;

my ($mysql, $pg) = servers(pg => { settings => { client_min_messages => 'error' } });
plan skip_all => 'this Postgres was built without ICU' if !$pg->has_icu;
my $is_modern = $mysql->is_mariadb || $mysql->version >= 80_000;
$mysql->sql(q{GRANT SHOW VIEW ON *.* TO cdc@'%'});
$mysql->sql(q{SET GLOBAL sql_mode = ''});

sub start ($name, $script, %options) {
    my $replica = Replica->new($mysql, $pg, $name);
    $replica->mysql->script(encode('UTF-8', "SET NAMES utf8mb4; $script"));
    return $replica->add(%options)->wait;
}

sub prepare ($name) { return $pg->sql("CALL mysql_cdc.prepare_cutover('$name')") }
sub cut_over ($name, $more = '') { return $pg->sql("CALL mysql_cdc.cutover('$name', quiet => '0'$more)") }

sub advice ($name, $kind = 'view') {
    my $query = 'SELECT name, advice FROM mysql_cdc.migration_report(?) WHERE kind = ?';
    return { map { @$_ } $pg->sql($query, $name, $kind)->@* };
}

sub views_of ($schema) {
    return $pg->value(q{SELECT string_agg(viewname, ' ' ORDER BY viewname) FROM pg_views WHERE schemaname = ?}, $schema);
}

sub rows ($server, $view) {
    my @rows = map { join '|', map { $_ // 'NULL' } @$_ } $server->sql("SELECT * FROM $view")->@*;
    return $view =~ /sorted/ ? \@rows : [ sort @rows ];
}

my %views = (
    contacts => <<~'SQL',
        SELECT p.id AS ID, CONCAT(p.first, _utf8' ', p.last) AS name, t.zip AS `zip code`,
          IF(p.active, _utf8'active', _utf8'') AS notes, p.born > '1990-01-01' AS young
        FROM person p JOIN town t ON p.town = t.id JOIN land ON t.land = land.code
        SQL
    dependent_sorted => <<~'SQL',
        SELECT CONCAT(t.name, ',', l.name) AS place, p.last, SUM(s.price) AS total, COUNT(*) AS n
        FROM sale s JOIN person p ON s.person = p.id JOIN town t ON p.town = t.id
          JOIN land l ON t.land = l.code
        GROUP BY p.id ORDER BY l.name, t.name DESC, p.id
        SQL
    buyers => <<~'SQL',
        SELECT s.state, COUNT(DISTINCT s.item) AS items, COUNT(DISTINCT s.item, s.amount) AS pairs,
          GROUP_CONCAT(CONCAT(UCASE(SUBSTR(p.first, 1, 1)), LCASE(SUBSTR(p.first, 2, LENGTH(p.first))))
                       ORDER BY s.id DESC SEPARATOR ''', ') AS names
        FROM town t LEFT JOIN person p ON p.town = t.id JOIN sale s ON s.person = p.id GROUP BY s.state
        SQL
    nested_lists => <<~'SQL',
        SELECT l.code, l.name, GROUP_CONCAT(DISTINCT CONCAT(t.name, ': ',
            (SELECT GROUP_CONCAT(q.last ORDER BY q.last, q.id SEPARATOR ', ') FROM person q
             WHERE q.town = t.id AND l.code <> ''))
          ORDER BY t.name SEPARATOR '; ') AS info
        FROM land l LEFT JOIN town t ON t.land = l.code LEFT JOIN person p ON p.town = t.id
        GROUP BY l.code, l.name
        SQL
    equal_texts => <<~'SQL',
        SELECT LOWER(LEFT(item, 1)) AS initial, COUNT(*) AS n, SUM(item = 'cafe') AS cafes,
          SUM(item LIKE 'CAF_%') AS alike, SUM(item IN ('TEA', 'x')) AS teas, SUM(item > 'd') AS late,
          SUM(item NOT LIKE '%|%' ESCAPE '!') AS plain, SUM(LOCATE('A', item)) AS places
        FROM sale GROUP BY initial HAVING n > 0
        SQL
    counted_texts => <<~'SQL',
        SELECT (SELECT COUNT(*) FROM (SELECT DISTINCT item FROM sale) d) AS different,
          (SELECT COUNT(*) FROM (SELECT item FROM sale UNION SELECT first FROM person) u) AS united,
          (SELECT COUNT(*) FROM (SELECT item FROM sale GROUP BY item) g) AS grouped,
          (SELECT COUNT(*) FROM sale a JOIN sale b ON a.item = b.item) AS joined
        SQL
    quotients => <<~'SQL',
        SELECT id, price / amount AS each_one, amount / 3 * 1000 AS carried, amount DIV 2 AS half,
          amount % (id - 1) AS rest, ROUND(price / 7, 3) AS rounded, TRUNCATE(price, 1) AS cut,
          -amount AS negative, IF(amount > 2, 1, 2.50) * 2 AS mixed, GREATEST(amount, 2) AS most,
          NULLIF(amount, 1) AS other, CAST(price AS SIGNED) AS whole, FLOOR(price) AS low,
          CAST(price * 9 AS DECIMAL(3, 1)) AS clipped, CONCAT(id, '/', price, '/', at) AS label
        FROM sale
        SQL
    averages => <<~'SQL',
        SELECT p.id, p.first, x.mean, COALESCE(x.total, 0) AS total, x.last_at, COUNT(s.id) AS n
        FROM person p LEFT JOIN sale s ON s.person = p.id LEFT JOIN
          (SELECT person, AVG(amount) AS mean, SUM(price) AS total, MAX(at) AS last_at
           FROM sale GROUP BY person) x ON x.person = p.id
        GROUP BY p.id
        SQL
    calendar => <<~'SQL',
        SELECT s.id, DATE(at) AS day, YEAR(at) AS y, MONTH(at) AS m, HOUR(at) AS h, WEEKDAY(at) AS w,
          DATE_FORMAT(at, '%W %D %b %Y%m, "at" %H:%i') AS shown, at + INTERVAL 1 MONTH AS later,
          DATE_SUB(born, INTERVAL amount DAY) AS earlier, DATEDIFF(at, born) AS days,
          TIMESTAMPDIFF(YEAR, born, at) AS age, TIMESTAMPDIFF(HOUR, at, born) AS hours,
          WEEK(at) AS w0, WEEK(at, 3) AS w3, YEARWEEK(born) AS yw,
          LAST_DAY(at) AS last, UNIX_TIMESTAMP(at) AS epoch, FROM_UNIXTIME(s.id * 9999) AS local_time
        FROM sale s JOIN person p ON p.id = s.person WHERE at < NOW() AND born <= CURDATE()
        SQL
    strings => <<~'SQL',
        SELECT id, SUBSTRING(last, -3) AS tail, SUBSTRING(last, id - 2, 2) AS middle, UPPER(last) AS big,
          CONCAT_WS('é', first, born, id) AS all_of, REPLACE(last, 'e', 'E') AS other,
          LPAD(id, 3, '0') AS padded, TRIM(LEADING 'A' FROM first) AS trimmed, CAST(id AS CHAR) AS digits,
          SUBSTRING_INDEX(last, 'e', id - 3) AS piece, FIELD(first, 'x', 'ann') AS place,
          CASE active WHEN 1 THEN 'yes' ELSE id END AS word, first COLLATE utf8mb4_bin = 'ann' AS exact
        FROM person
        SQL
    subqueries => <<~'SQL',
        SELECT id, NOT EXISTS (SELECT * FROM sale WHERE person = p.id) AS idle,
          id NOT IN (SELECT person FROM sale WHERE amount > 1) AS modest,
          id > ALL (SELECT person FROM sale) AS newer, first IN (SELECT item FROM sale) AS named,
          (town, id) IN (SELECT town, MAX(id) FROM person GROUP BY town) AS newest
        FROM person p WHERE id BETWEEN '1' AND 99 AND (active OR town IS NOT NULL XOR id = 77)
        SQL
    united_sorted => <<~'SQL',
        SELECT 'sale' AS kind, id, price AS value, NULL AS day FROM sale
        UNION ALL SELECT 'person', id, active, born FROM person
        UNION ALL (SELECT name, id, NULL, NULL FROM town ORDER BY id DESC LIMIT 1)
        ORDER BY value DESC, kind, id LIMIT 1, 20
        SQL
    states_sorted => 'SELECT state, amount, id FROM sale ORDER BY state, amount, id',
    totals => 'SELECT state, YEAR(at) AS y, SUM(amount) AS n FROM sale GROUP BY state, y WITH ROLLUP',
    a_view_on_views => <<~'SQL',
        SELECT c.ID, c.name, c.`zip code`, MAX(a.total) AS total
        FROM contacts c JOIN averages a ON a.id = c.ID WHERE c.notes = 'ACTIVE' GROUP BY c.ID
        SQL
    checked => 'SELECT id, name, land FROM town WHERE id < 100 WITH CHECK OPTION',
    abroad => 'SELECT a.id, b.name FROM shop.town a JOIN annex.town b ON a.id = b.id',
    !$is_modern ? () : (
        windows => <<~'SQL',
            SELECT id, ROW_NUMBER() OVER (PARTITION BY item ORDER BY id DESC) AS n,
              RANK() OVER (ORDER BY amount) AS place, LAG(price) OVER w AS previous,
              SUM(price) OVER (w ROWS BETWEEN 1 PRECEDING AND CURRENT ROW) AS moving,
              AVG(amount) OVER (PARTITION BY person) AS mean
            FROM sale WINDOW w AS (ORDER BY id)
            SQL
        common_tables => <<~'SQL',
            WITH RECURSIVE steps (n, path) AS (
                SELECT 1, CAST('a' AS CHAR(20)) UNION ALL SELECT n + 1, CONCAT(path, n) FROM steps WHERE n < 4),
              big AS (SELECT person, MAX(price) AS price FROM sale GROUP BY person)
            SELECT n, path, price FROM steps LEFT JOIN big ON person = n
            SQL
    ),
);

subtest 'what is translated' => sub {
    my @names = sort { ($a =~ /^a_/) <=> ($b =~ /^a_/) || $a cmp $b } keys %views;
    my $replica = start('shop', <<~'SQL' . join '', map { "CREATE VIEW $_ AS $views{$_};" } @names);
        ALTER DATABASE shop COLLATE utf8mb4_general_ci;
        CREATE DATABASE annex;
        CREATE TABLE annex.town (id INT PRIMARY KEY, name VARCHAR(9));
        CREATE TABLE land (code CHAR(2) PRIMARY KEY, name VARCHAR(20) NOT NULL);
        CREATE TABLE town (id INT PRIMARY KEY, name VARCHAR(20), zip VARCHAR(9), land CHAR(2), KEY (land));
        CREATE TABLE person (id INT PRIMARY KEY, first VARCHAR(20), last VARCHAR(20), active BOOL,
          born DATE, town INT);
        CREATE TABLE sale (id INT PRIMARY KEY, person INT, item VARCHAR(20), amount INT,
          price DECIMAL(8, 2), at DATETIME, state ENUM('open', 'done') NOT NULL);
        INSERT INTO annex.town VALUES (1, 'twin');
        INSERT INTO land VALUES ('fr', 'France'), ('at', 'austria');
        INSERT INTO town VALUES (1, 'Paris', '75', 'fr'), (2, 'Graz', NULL, 'at');
        INSERT INTO person VALUES (1, 'ANN', 'Lee', 1, '1992-02-29', 1);
        INSERT INTO sale VALUES (1, 1, 'tea', 1, 2.50, '2021-01-31 10:30:00', 'open');
        SQL
    $replica->add_table('annex.town')->wait;
    prepare('shop');
    is_deeply(advice('shop'), {}, 'once prepared, the report has no view left');
    ok(advice('shop', 'updatable view')->{contacts}, 'but names a join that cannot be written to');
    cut_over('shop');

    # The rows so far proved little. These have case, accents, spaces, NULLs and zeroes.
    for my $server ($mysql, $pg) {
        $server->sql($_) for split /;\n/, <<~'SQL';
            INSERT INTO shop.town VALUES (3, 'évry', '91', 'fr'), (4, 'Fos', '13', 'fr');
            INSERT INTO shop.person VALUES (2, 'émile', 'Weiß', 0, '1970-12-31', 3),
              (3, 'Tea', 'de Vries', 2, NULL, 3), (4, NULL, 'Ax', 1, '2001-03-01', 2), (5, 'Al', 'B', 1, NULL, 4);
            INSERT INTO shop.sale VALUES (2, 1, 'Café', 3, 10.00, '2021-02-28 23:59:59', 'done'),
              (3, 2, 'CAFE ', 0, 0.05, '2020-12-30 00:00:00', 'open'), (4, 2, 'TEA', NULL, NULL, NULL, 'done'),
              (5, 4, NULL, 7, -19.99, '2019-03-01 01:02:03', 'done'), (6, 1, 'a|b', 3, 1.00, '2021-02-02', 'open')
            SQL
    }
    is_deeply(rows($pg, "shop.$_"), rows($replica->mysql, $_), "$_ agrees on rows that came later") for @names;
    is($pg->value(q{SELECT "zip code" FROM shop.contacts WHERE id = 1}), 75, 'names fold as in tables');
    is($pg->value(q{SELECT count(*) FROM shop.contacts WHERE name = 'ann LEE' AND notes = 'ACTIVE'}),
        1, 'a query on a view ignores case');
    like($pg->error(q{INSERT INTO shop.checked VALUES (100, 'x', 'fr')}), qr/check option/, 'CHECK OPTION holds');
};

subtest 'what is not' => sub {
    my $replica = start('odd', <<~'SQL', exclude_columns => '{secret}');
        CREATE TABLE t (id INT PRIMARY KEY, kind INT, word VARCHAR(9), secret VARCHAR(9));
        CREATE TABLE part (id INT PRIMARY KEY);
        INSERT INTO t VALUES (1, 1, 'a', 'hush');
        INSERT INTO part VALUES (1), (2);
        CREATE VIEW unknown AS SELECT id, SOUNDEX(word) AS sound FROM t;
        CREATE VIEW above AS SELECT id FROM unknown;
        CREATE VIEW by_chance AS SELECT kind, word FROM t GROUP BY kind;
        CREATE VIEW hidden AS SELECT id FROM t WHERE secret > '';
        CREATE VIEW differing AS SELECT COUNT(*) AS n FROM part;
        CREATE VIEW mine AS SELECT id FROM t;
        CREATE VIEW unwanted AS SELECT id FROM t;
        CREATE VIEW altered AS SELECT id FROM t;
        CREATE VIEW `a"; --` AS SELECT kind AS `b"); --`, 'c''); --\\' AS c FROM t AS `d" --`;
        SQL
    $replica->call('alter_table', ['part'], row_filter => 'id > 1')->wait;
    $pg->sql('CREATE VIEW odd.mine AS SELECT 7 AS own');
    like(advice('odd')->{altered}, qr/is created if .* CREATE VIEW odd.altered/, 'the report runs no view');
    prepare('odd');
    my $advice = advice('odd');
    is_deeply([ sort keys %$advice ], [qw(above by_chance differing hidden mine unknown)], 'each has a row');
    like($advice->{unknown}, qr/"soundex".*best attempt: CREATE VIEW .* soundex\(t.word\)/, 'with our attempt');
    like($advice->{above}, qr/reads the view unknown/, 'a view on such a view');
    like($advice->{by_chance}, qr/does not determine t.word/, 'a value that MySQL picks by chance');
    like($advice->{hidden}, qr/t.secret, which is excluded/, 'a hidden column');
    like($advice->{differing}, qr/other rows/, 'rows that differ');

    $replica->mysql->sql('ALTER VIEW altered AS SELECT id FROM part');
    $replica->mysql->sql('CREATE VIEW late AS SELECT word FROM t');
    my $script = $pg->value(q{CALL mysql_cdc.cutover('odd', dry_run => true)});
    is_deeply([ $script =~ /^CREATE VIEW odd\.(\w+)/mg ], [qw(late unwanted)], 'a dry run judges what is new');
    is(views_of('odd'), 'mine', 'and leaves nothing behind');
    cut_over('odd', q{, leave_out => '{unwanted}'});
    is(views_of('odd'), 'a"; -- late mine', 'so does the cut-over');
    is_deeply(rows($pg, 'odd."a""; --"'), [q{1|c'); --\\}], 'names and strings stay text');
};

subtest 'shaped and adopted tables' => sub {
    my $script = <<~'SQL';
        CREATE TABLE Flags (Id INT PRIMARY KEY, Lit BOOL, Old INT, Seen DATE, Code INT(4) ZEROFILL);
        INSERT INTO Flags VALUES (1, 1, 5, '0000-00-00', 7), (2, 0, 6, '2020-01-01', 8);
        CREATE VIEW Unseen AS SELECT Id, Old + Lit AS Sum FROM Flags WHERE Lit AND Seen = '0000-00-00';
        CREATE VIEW Padded AS SELECT CONCAT(Code) AS Code FROM Flags WHERE Id < 0;
        SQL
    start('shaped', $script, names => 'keep', types => '{"Lit": "boolean"}', rename => '{"Old": "newer"}');
    prepare('shaped');
    cut_over('shaped');
    is(views_of('shaped'), 'Unseen', 'a view is not created just because it has no rows');
    is($pg->value('SELECT "Sum" FROM shaped."Unseen"'), 6, 'columns may be renamed and converted');

    $pg->sql('CREATE SCHEMA own CREATE TABLE t (id int PRIMARY KEY)');
    start('own', 'CREATE TABLE t (id INT PRIMARY KEY); CREATE VIEW v AS SELECT id FROM t', adopt => 'true');
    like(advice('own')->{v}, qr/own schema.*CREATE VIEW own.v/, 'the report has the SQL for an adopted schema');
    cut_over('own');
    is(views_of('own'), undef, 'which gets nothing');
};

subtest 'while the application writes' => sub {
    my $replica = start('busy', <<~'SQL');
        CREATE TABLE t (id INT AUTO_INCREMENT PRIMARY KEY, n INT);
        CREATE TABLE wide (id INT PRIMARY KEY);
        INSERT INTO wide VALUES (1), (2), (3), (4), (5), (6), (7), (8), (9), (10);
        CREATE VIEW total AS SELECT COUNT(*) AS n, SUM(id) AS sum FROM t;
        SQL
    my $writer = background(sub {
        my $session = $mysql->session;
        $session->do('INSERT INTO busy.t (n) VALUES (1)') while 1;
    });
    $pg->poll_until('SELECT count(*) > 0 FROM busy.t');
    prepare('busy');
    $mysql->stop_clients($writer);
    is_deeply(advice('busy'), {}, 'a sum over a changing table agrees');

    my $tables = join ', ', map { "wide w$_" } 1 .. 12;
    $replica->mysql->sql("CREATE OR REPLACE VIEW total AS SELECT SUM(w1.id + w12.id) AS n FROM $tables");
    $pg->sql(q{ALTER ROLE CURRENT_USER SET mysql_cdc.view_timeout = '100ms'});
    prepare('busy');
    like(advice('busy')->{total}, qr/not be compared in time/, 'a slow view is given up');
    $mysql->poll_until(q{SELECT COUNT(*) = 0 FROM information_schema.processlist WHERE user = 'cdc' AND info LIKE '%`total`%'});
    cut_over('busy');
    is(views_of('busy'), undef, 'and is not created');
};

done_testing();
