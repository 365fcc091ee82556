# After a cut-over Postgres accepts and refuses what MySQL does, and has its keys and indexes.
use v5.36;
use Harness qw(servers is_replicated);
use Test::More;

my ($mysql, $pg) = servers();
my $has_expressions = $mysql->is_mariadb || $mysql->version >= 80_013;
my $has_functional_indexes = !$mysql->is_mariadb && $has_expressions;

my $replica = Replica->new($mysql, $pg, 'app');
my $app = $replica->mysql;
$app->script(<<~'SQL');
    CREATE TABLE ranged (ti TINYINT, tu TINYINT UNSIGNED, su SMALLINT UNSIGNED, mi MEDIUMINT, iu INT UNSIGNED,
      bu BIGINT UNSIGNED, de DECIMAL(4,1) UNSIGNED, fl FLOAT(10,2), db DOUBLE UNSIGNED, ye YEAR, tm TIME,
      ts TIMESTAMP NULL, vb VARBINARY(3), tb TINYBLOB, tt TINYTEXT, nul TINYTEXT);
    INSERT INTO ranged (fl, nul) VALUES (99999999.99, REPEAT(CHAR(0), 255));
    CREATE TABLE ticket (id INT PRIMARY KEY, state ENUM('open', 'done') NOT NULL, n INT,
      made DATETIME(3) DEFAULT CURRENT_TIMESTAMP(3), changed DATETIME ON UPDATE CURRENT_TIMESTAMP);

    CREATE TABLE person (id INT PRIMARY KEY, boss INT, FOREIGN KEY (boss) REFERENCES person (id) ON UPDATE CASCADE);
    CREATE TABLE blog (id INT PRIMARY KEY, person INT, CONSTRAINT m FOREIGN KEY (person) REFERENCES person (id) ON DELETE CASCADE);
    CREATE TABLE entry (blog INT, author INT, editor INT, FOREIGN KEY (blog) REFERENCES blog (id) ON DELETE CASCADE,
      CONSTRAINT z FOREIGN KEY (author) REFERENCES person (id), CONSTRAINT a FOREIGN KEY (editor) REFERENCES person (id));
    INSERT INTO person VALUES (1, NULL), (2, NULL), (3, NULL), (4, NULL), (5, 4);
    INSERT INTO blog VALUES (1, 1), (2, 2);
    INSERT INTO entry VALUES (1, 1, NULL), (2, 3, 2);

    CREATE TABLE node (id INT PRIMARY KEY, parent INT, seen INT,
      CONSTRAINT below FOREIGN KEY (parent) REFERENCES node (id) ON DELETE CASCADE,
      CONSTRAINT sees FOREIGN KEY (seen) REFERENCES node (id));
    CREATE TABLE namesake (n INT, CONSTRAINT sees CHECK (n > 0));
    INSERT INTO node VALUES (1, NULL, NULL), (2, 1, NULL), (3, 2, 2), (4, 3, NULL), (5, 4, 2), (6, 2, 1),
      (7, NULL, NULL), (8, 7, NULL), (9, NULL, 8), (10, NULL, NULL);

    CREATE TABLE setting (site VARCHAR(255), section VARCHAR(255), name VARCHAR(255), n INT, PRIMARY KEY (site, section, name));
    CREATE TABLE link (id INT PRIMARY KEY, url VARCHAR(1000), slug VARCHAR(20), body TEXT, essay TEXT,
      KEY by_url (url(191)), UNIQUE KEY by_slug (slug(3)), UNIQUE KEY by_body (body(5)), UNIQUE KEY by_essay (essay(5)));
    INSERT INTO link (id, essay) VALUES (1, CONCAT(HEX(RANDOM_BYTES(1000)), HEX(RANDOM_BYTES(1000))));

    CREATE TABLE visit (agent VARCHAR(1000), token INT UNIQUE, KEY by_agent (agent(20)));
    INSERT INTO visit (agent) VALUES ('it''s common');

    CREATE TABLE named (code INT NOT NULL, a INT, b INT, c INT, d INT, UNIQUE KEY Named_Code (code), KEY by_url (a),
      KEY blog (b), KEY recent (c), UNIQUE KEY owned (d), CONSTRAINT owned FOREIGN KEY (d) REFERENCES person (id));
    CREATE VIEW recent AS SELECT 1 AS n;
    SQL
$app->script(<<~'SQL') if $has_expressions;
    CREATE TABLE fresh (id INT, token CHAR(36) DEFAULT (UUID()), packed BINARY(16) DEFAULT (UNHEX(REPLACE(UUID(), '-', ''))),
      today DATE DEFAULT (CURRENT_DATE), due DATETIME DEFAULT (NOW() + INTERVAL 2 DAY), utc DATETIME DEFAULT (UTC_TIMESTAMP()),
      epoch BIGINT DEFAULT (UNIX_TIMESTAMP()), total INT DEFAULT (2 * 3), doc JSON DEFAULT ('[1]'),
      past DATE DEFAULT (DATE(NOW()) + INTERVAL -3 DAY), copied INT DEFAULT (id + 1));
    SQL
$app->script(<<~'SQL') if $has_functional_indexes;
    CREATE TABLE computed (a INT, day DATETIME, UNIQUE KEY one_size ((ABS(a))), KEY by_day ((DATE(day)) DESC, a));
    SQL
$app->script(<<~'SQL') if $mysql->is_mariadb;
    CREATE TABLE booking (id INT PRIMARY KEY, room INT, starts DATE, ends DATE, PERIOD FOR stay (starts, ends),
      UNIQUE KEY one_guest (room, stay WITHOUT OVERLAPS));
    INSERT INTO booking VALUES (1, 7, '2025-05-01', '2025-05-10'), (2, 8, '2025-05-01', '2025-05-10');
    SQL
$app->sql('INSERT INTO visit SELECT * FROM visit') for 1 .. 14;
$replica->add->wait;
$pg->sql("ALTER ROLE CURRENT_USER SET $_") for 'search_path = app, public', 'enable_seqscan = off';

sub script ($more = '') { return $pg->value("CALL mysql_cdc.cutover('app', dry_run => true$more)") }

sub column ($query) { return [ $pg->column($query) ] }

sub agree ($accepted, @statements) {
    for my $statement (@statements) {
        my @errors = map { $_->error($statement) } $app, $pg;
        is_deeply([ map { $_ eq '' ? 1 : 0 } @errors ], [ ($accepted) x 2 ],
            ($accepted ? 'accepted: ' : 'refused: ') . $statement) or diag("@errors");
    }
    return;
}

is_deeply(
    column(<<~'SQL'),
    SELECT concat_ws(' ', severity, source_table, name) FROM mysql_cdc.migration_report('app')
    WHERE kind IN ('index', 'unique key', 'functional index', 'default', 'check') AND name <> 'one_size'
    ORDER BY source_table, name COLLATE "C"
    SQL
    [
        $has_expressions ? 'changes fresh copied' : (),
        'changes link by_body', 'changes link by_essay',
        'note named blog', 'note named by_url', 'note named recent', 'note setting PRIMARY'
    ],
    'the report has what cannot be carried over');
is(scalar(() = script() =~ /^ALTER TABLE app.ranged ADD CONSTRAINT/mg), 1, "one statement adds a table's checks");
unlike(script(q{, leave_out => '{by_slug, link_by_body_key, %_range}'}), qr/by_slug ON|by_body ON|_range/, 'either name leaves a key out');
like(script(q{, leave_out => '{visit.token}'}), qr/UNIQUE INDEX token ON/, "but not a column's");
is($pg->error(q{CALL mysql_cdc.prepare_cutover('app')}), '', 'the cut-over is prepared');
$app->script(<<~'SQL') if $mysql->is_mariadb;
    BEGIN;
    UPDATE booking SET room = 9 WHERE id = 1;
    UPDATE booking SET room = 7 WHERE id = 2;
    UPDATE booking SET room = 8 WHERE id = 1;
    COMMIT;
    SQL
$app->sql(q{INSERT INTO link (id, url) VALUES (2, 'u')});
is_replicated($replica, 'the stream goes on');
unlike(script(), qr/^(?:CREATE (?:UNIQUE )?INDEX|ALTER TABLE .* (?:ADD|VALIDATE) CONSTRAINT)/m, 'and nothing slow is left');
is($pg->error(q{CALL mysql_cdc.cutover('app', quiet => '0')}), '', 'the cut-over succeeds');

subtest 'ranges' => sub {
    my %edges = (
        ti => [ [ -128, 127 ], [ -129, 128 ] ],
        tu => [ [ 0, 255 ], [ -1, 256 ] ],
        su => [ [65_535], [ -1, 65_536 ] ],
        mi => [ [ -8_388_608, 8_388_607 ], [ -8_388_609, 8_388_608 ] ],
        iu => [ [4_294_967_295], [ -1, 4_294_967_296 ] ],
        bu => [ ['18446744073709551615'], [ -1, '18446744073709551616' ] ],
        de => [ [0], [-0.1] ],
        fl => [ [-99_999_999.99], [2e8] ],
        db => [ [0], [-1] ],
        ye => [ [ 0, 1901, 2155 ], [ 1900, 2156 ] ],
        tm => [ [ q{'838:59:59'}, q{'-838:59:59'} ], [ q{'839:00:00'}, q{'-839:00:00'} ] ],
        ts => [ [q{'2038-01-18'}], [ q{'1969-12-30'}, q{'2107-01-01'} ] ],
        vb => [ [q{'abc'}], [q{'abcd'}] ],
        tb => [ [ q{'} . 'x' x 255 . q{'} ], [ q{'} . 'x' x 256 . q{'} ] ],
        tt => [ [q{REPEAT('x', 255)}], [q{REPEAT('x', 256)}] ],
        nul => [ [], [q{REPEAT('x', 256)}] ]);
    for my $name (sort keys %edges) {
        agree(1 - $_, map { "INSERT INTO ranged ($name) VALUES ($_)" } $edges{$name}[$_]->@*) for 0, 1;
    }
};

# Whether a column's time lies between two readings of MySQL's clock.
sub is_between ($column, $table, $first, $clock) {
    return ok(
        $pg->value("SELECT $column BETWEEN ? AND ? FROM $table", $first, $app->value("SELECT $clock")),
        "$column is $clock");
}

subtest 'defaults' => sub {
    my %clocks = (
        today => 'CURDATE()',
        past => 'CURDATE() - INTERVAL 3 DAY',
        due => 'NOW() + INTERVAL 2 DAY',
        utc => 'UTC_TIMESTAMP()',
        epoch => 'UNIX_TIMESTAMP()');
    my %before = map { $_ => $app->value("SELECT $clocks{$_}") } keys %clocks;
    my $now = $app->value('SELECT NOW()');
    agree(1, 'INSERT INTO ticket (id) VALUES (1)', 'UPDATE ticket SET n = 1');
    agree(0, 'INSERT INTO ticket (id, state) VALUES (2, NULL)');
    is($pg->value('SELECT state FROM ticket'), 'open', 'an ENUM gets its first label');
    is_between($_, 'ticket', $now, 'NOW(6)') for qw(made changed);
    return if !$has_expressions;
    agree(1, 'INSERT INTO fresh (id) VALUES (1)');
    is_between($_, 'fresh', $before{$_}, $clocks{$_}) for sort keys %clocks;
    is($pg->value(q{SELECT concat_ws(' ', length(token), length(packed), total, doc) FROM fresh}),
        '36 16 6 [1]', 'other expressions have their values');
};

subtest 'cascades' => sub {
    if ($mysql->is_mariadb || ($mysql->version >= 80_000 && $mysql->version < 90_600)) {
        agree(1, 'DELETE FROM person WHERE id = 1');
        agree(0, 'DELETE FROM person WHERE id = 2');
    }
    else {
        is($pg->error('DELETE FROM person WHERE id = 1'), '', 'cascades go first where the order is unknown');
    }
    agree(0, 'DELETE FROM person WHERE id = 3', 'UPDATE person SET id = 6 WHERE id = 4');
    is_deeply(column('SELECT blog FROM entry'), [2], 'the rows that are left are the same');
    if ($mysql->is_mariadb || ($mysql->version >= 80_000 && $mysql->version < 90_600)) {
        agree(1, 'DELETE FROM node WHERE id IN (1, 4)');
        is_deeply(column('SELECT id FROM node ORDER BY 1'), [ 7 .. 10 ], 'a cascade passes through a row of the statement');
    }
    agree(0, 'DELETE FROM node WHERE id IN (7, 10)');
    like(
        $pg->error(<<~'SQL'), qr/violates foreign key.*SQL statement "INSERT/s, 'afterwards a breach is refused at once');
        DO 'BEGIN DELETE FROM node WHERE id > 8; INSERT INTO node VALUES (11, NULL, 99); END'
        SQL
    $pg->sql('ALTER TABLE blog DROP CONSTRAINT m; UPDATE entry SET editor = NULL; DELETE FROM person WHERE id = 2');
    is_deeply(column('SELECT id FROM blog'), [2], 'a key that was dropped no longer cascades');
};

subtest 'long keys and prefixes' => sub {
    $pg->sql(<<~'SQL') for 1, 2;
        INSERT INTO setting VALUES ('a', 'b', 'c', 1) ON CONFLICT (site, section, name) DO UPDATE SET n = 2
        SQL
    is_deeply(column('SELECT n FROM setting'), [2], 'an upsert names a long primary key');
    is($pg->error("INSERT INTO link (id, $_) VALUES (@{[ ord ]}, 'abcdef'), (0, 'abcdef') ON CONFLICT ($_) DO NOTHING"), '', "an upsert names $_") for qw(slug body);
    agree(0, map { "INSERT INTO link (id, $_) VALUES (8, 'vwxyz1'), (9, 'vwxyz2')" } qw(slug body essay));
    is($pg->error(q{INSERT INTO link (id, essay) SELECT 3, 'x' || essay FROM link WHERE id = 1}), '', 'long values stay welcome');
    like($pg->value("EXPLAIN SELECT * FROM link WHERE $_ = 'x'"), qr/^(?:Index|Bitmap)/, "$_ is found by an index") for qw(url slug body essay);
    is_deeply(
        [ map { $pg->value('EXPLAIN SELECT * FROM visit WHERE agent = ?', $_) =~ /^(Seq)?/ } 'rare', "it's common" ],
        [ undef, 'Seq' ], 'a value that would crowd a hash index is left out of it');
};

is_deeply(
    column(q{SELECT indexname FROM pg_indexes WHERE tablename = 'named' ORDER BY 1}),
    [qw(named_blog_idx named_by_url_idx named_code named_recent_idx owned)],
    'indexes have their names, unless a table, an index or a view has them');
like($pg->error('INSERT INTO named (code, d) VALUES (1, 99)'), qr/"owned"/, 'and so does a foreign key that shares one');

if ($has_functional_indexes) {
    agree(0, 'INSERT INTO computed (a) VALUES (1), (-1)');
    like($pg->value(q{EXPLAIN SELECT * FROM computed WHERE DATE(day) = '2020-01-01'}), qr/by_day|^Bitmap/, 'a functional index is used');
}
if ($mysql->is_mariadb) {
    agree(0, map { "INSERT INTO booking VALUES (3, $_)" } q{7, '2025-05-09', '2025-05-11'}, q{1, '2025-05-09', '2025-05-09'});
    agree(1, q{INSERT INTO booking VALUES (3, 7, '2025-05-10', '2025-05-11')});
}

done_testing();
