# What the report lists, what the targets can do after a cut-over, and when one is refused.
use v5.36;
use Harness qw(servers is_replicated background finish poll_until);
use Test::More;

my ($mysql, $pg) = servers(pg => { settings => { wal_level => 'logical' } });
my $has_checks = $mysql->is_mariadb || $mysql->version >= 80_016;

sub start ($name, $script) {
    my $replica = Replica->new($mysql, $pg, $name);
    $replica->mysql->script($script);
    return $replica->add->wait;
}

sub prepare ($name, $more = '') {
    return $pg->error("CALL mysql_cdc.prepare_cutover('$name'$more)");
}

sub cut_over ($name, $more = '') {
    return $pg->error("CALL mysql_cdc.cutover('$name', quiet => '0'$more)");
}

sub script ($name) { return $pg->value("CALL mysql_cdc.cutover('$name', dry_run => true)") }

sub report ($name, $condition = 'true') {
    my $rows = $pg->sql(<<~"SQL");
        SELECT kind || ' ' || name, concat_ws(' | ', definition, advice)
        FROM mysql_cdc.migration_report('$name') WHERE $condition
        SQL
    return { map { @$_ } @$rows };
}

sub rows ($query) {
    return join ' ', map {
        join ',',
          map { $_ // 'NULL' }
          @$_
    } $pg->sql($query)->@*;
}

subtest 'the report' => sub {
    my $replica = start('listed', <<~'SQL');
        CREATE TABLE post (id INT PRIMARY KEY, title VARCHAR(20) COLLATE utf8mb4_general_ci, day DATE,
          shout VARCHAR(20) COLLATE utf8mb4_bin AS (UPPER(title)) STORED, twice INT AS (id * 2) STORED,
          FULLTEXT KEY words (title));
        CREATE TABLE spare (id INT PRIMARY KEY);
        CREATE TABLE note (id INT PRIMARY KEY, spare INT, CONSTRAINT to_spare FOREIGN KEY (spare) REFERENCES spare (id));
        SET sql_mode = '';
        INSERT INTO post (id, day) VALUES (1, '2020-02-00');
        CREATE VIEW titles AS SELECT title FROM post;
        CREATE PROCEDURE tidy() DELETE FROM post;
        CREATE TRIGGER stamp BEFORE INSERT ON post FOR EACH ROW SET NEW.day = CURDATE();
        CREATE EVENT nightly ON SCHEDULE EVERY 1 DAY DISABLE DO CALL tidy();
        SQL
    $replica->call('remove_table', ['spare']);
    my $found = report('listed');
    is_deeply(
        [ sort keys %$found ],
        [
            'altered values day',
            'collation shout',
            'collation title',
            'foreign key to_spare',
            'fulltext index words',
            'generated column shout',
            'infinity day',
            'not visible events',
            'not visible triggers',
            'null order 1 column',
            'routine tidy',
            'table spare',
            'view titles'
        ],
        'lists what does not carry over, and what the account cannot see');
    like(
        $found->{'fulltext index words'},
        qr/^FULLTEXT KEY `words` \(`title`\) \|/,
        "in MySQL's words");
    like($found->{'view titles'}, qr/not visible.*GRANT SHOW VIEW/, 'or says why not');

    $mysql->sql($_) for map { /(GRANT .*);/ } values %$found;
    $found = report('listed', q{kind IN ('view', 'trigger', 'event', 'not visible')});
    is_deeply(
        [ sort keys %$found ],
        [ 'event nightly', 'trigger stamp', 'view titles' ],
        'the GRANTs show the rest');
    like($found->{$_}, qr/^CREATE /, "with the definition of $_") for sort keys %$found;
    $replica->remove;
};

subtest 'the targets after a cut-over' => sub {
    my $replica = start('app', <<~'SQL');
        CREATE TABLE customer (id INT AUTO_INCREMENT PRIMARY KEY, email VARCHAR(40) UNIQUE,
          tier ENUM('free', 'it''s paid') DEFAULT 'free', tags SET('a', 'b'), bio TEXT, url VARCHAR(700),
          seen DATETIME(3) NOT NULL DEFAULT CURRENT_TIMESTAMP(3) ON UPDATE CURRENT_TIMESTAMP(3),
          UNIQUE KEY (bio(3)), UNIQUE KEY (url));
        CREATE TABLE `Order` (id BIGINT UNSIGNED AUTO_INCREMENT PRIMARY KEY, customer INT, email VARCHAR(40),
          qty INT NOT NULL DEFAULT 1, price DECIMAL(6,2) NOT NULL DEFAULT 2.5, total DECIMAL(8,2) AS (qty * price) STORED,
          `a$$"b` TIMESTAMP NULL ON UPDATE CURRENT_TIMESTAMP, CONSTRAINT positive CHECK (qty > 0),
          FOREIGN KEY (customer) REFERENCES customer (id) ON DELETE CASCADE ON UPDATE CASCADE,
          FOREIGN KEY (email) REFERENCES customer (email) ON DELETE SET NULL);
        CREATE TABLE log (line TEXT, `begin` TIMESTAMP NULL ON UPDATE CURRENT_TIMESTAMP);
        INSERT INTO customer (id, email, bio, seen) VALUES (1, 'a', 'abcd', '2001-01-01'), (2, 'b', NULL, '2001-01-01'), (40, 'c', NULL, NOW());
        DELETE FROM customer WHERE id = 40;
        INSERT INTO `Order` (id, customer, email) VALUES (7, 1, 'b');
        SQL
    $pg->sql(
        'CREATE ROLE writer LOGIN; GRANT USAGE ON SCHEMA app TO writer; GRANT INSERT ON app.order TO writer'
    );
    like(
        script('app'),
        qr/^CREATE UNIQUE INDEX.*^ALTER TABLE.*FOREIGN KEY/ms,
        'a dry run gives the SQL');
    is(prepare('app'), '', 'the cut-over is prepared');
    unlike(
        script('app'),
        qr/^(?:CREATE UNIQUE|ALTER TABLE .* (?:ADD|VALIDATE) CONSTRAINT|ANALYZE app.customer)/m,
        'which leaves nothing slow');
    $replica->mysql->sql(q{INSERT INTO customer (id, email) VALUES (3, 'd')});
    is_replicated($replica, 'and the stream goes on');

    my $files =
      q{SELECT relfilenode FROM pg_class WHERE relnamespace = 'app'::regnamespace AND relkind = 'r' ORDER BY 1};
    my $before = rows($files);
    is(cut_over('app'), '', 'it succeeds');
    is(rows($files), $before, 'with no table rewritten');
    is($replica->source('1'), undef, 'and the source is gone');
    is(
        rows(
            q{SELECT indexdef FROM pg_indexes WHERE schemaname = 'app' AND indexdef ~ 'mysql_cdc|hash_record'}
        ),
        '',
        'as are our indexes');

    is(rows(q{INSERT INTO app.customer (email) VALUES ('e') RETURNING id, seen > '2020-01-01'}),
        '41,1', 'ids go on from the counter, and times default to now');
    $pg->session('writer')->do('INSERT INTO app.order (qty) VALUES (3)');
    is(
        rows('SELECT id, total FROM app.order ORDER BY 1'),
        '7,2.50 8,7.50',
        'unsigned ids go on too, and columns are generated');
    like($pg->error("INSERT INTO app.$_->[0]"), $_->[1], "refused: $_->[0]")
      for [ q{customer (email) VALUES ('a')}, qr/"email"/ ],
      [ q{customer (bio) VALUES ('abcx')}, qr/"bio"/ ],
      [ q{customer (url) VALUES ('u'), ('u')}, qr/"url"/ ],
      [ q{customer (tier) VALUES ('gold')}, qr/customer_tier_check/ ],
      [ q{customer (tags) VALUES ('{a,c}')}, qr/customer_tags_check/ ],
      [ q{order (customer) VALUES (99)}, qr/order_ibfk_1/ ],
      [ q{order (total) VALUES (1)}, qr/generated column/ ],
      $has_checks ? [ q{order (qty) VALUES (0)}, qr/"positive"/ ] : ();

    my $update =
      sub ($set) { rows("UPDATE app.customer SET $set WHERE id = 1 RETURNING seen > '2020-01-01'") };
    is($update->('tier = tier'), 0, 'an update that changes nothing leaves the time');
    is($update->(q{tags = '{a}', seen = seen}), 0, 'so does assigning to it');
    is($update->(q{tier = 'it''s paid'}), 1, 'any other sets it');
    is($update->(q{seen = '2002-02-02'}), 0, 'and it can be set');
    is(
        rows(
            qq{UPDATE app.order SET qty = $_->[0] WHERE id = 7 RETURNING total, "a\$\$""b" IS NULL}
        ),
        $_->[1],
        "likewise beside a generated column: $_->[0]") for [ 1, '2.50,1' ], [ 2, '5.00,0' ];

    $pg->sql('UPDATE app.customer SET id = 5 WHERE id = 1; DELETE FROM app.customer WHERE id = 2');
    is(rows('SELECT customer, email FROM app.order WHERE id = 7'),
        '5,NULL', 'foreign keys have their actions');

    my $restored = $pg->create_database('restored');
    $pg->tool(qw(pg_dump -Fc -N mysql_cdc -f), $pg->home . '/app.dump');
    $restored->tool(qw(pg_restore --exit-on-error -d restored), $pg->home . '/app.dump');
    is($restored->value('SELECT total FROM app.order WHERE id = 7'),
        '5.00', 'and it all survives a dump');
};

subtest 'translations give the values that MySQL stored' => sub {
    my @exact = (
        'BIGINT AS (i * i - j)',
        'INT AS (d * 3)',
        'DECIMAL(9,1) AS (-d + i % 7)',
        'INT AS (i DIV 3)',
        'INT AS (i > j OR NOT j <=> 2)',
        'INT AS (i NOT BETWEEN -1 AND 5 AND j NOT IN (1, 3))',
        'DECIMAL(12,3) AS (ROUND(d, 1) + ABS(i) + FLOOR(d) + CEILING(d))',
        'DOUBLE AS (f * 1.1 + i)',
        'INT AS (CASE j WHEN 1 THEN 5 WHEN 2 THEN i END)',
        'INT AS (IF(j, COALESCE(i, j, 0), 9))',
        q{VARCHAR(30) AS (CONCAT(s, ' \\\\ ', LEFT(s, 1), TRIM(s)))},
        'INT AS (CHAR_LENGTH(s) + LENGTH(s))',
        q{INT AS (s = 'a')},
        q{INT AS (e = 'y')},
        q{INT AS (t >= '2020-02-29')},
        'DATE AS (DATE(t))',
        'INT AS (x1 + 1)',
        'INT AS (s IS NOT NULL)');
    my @inexact = (
        'DECIMAL(9,4) AS (i / 3)',
        q{INT AS (c = 'a')},
        q{INT AS (s < 'b')},
        'INT AS (i % j)',
        'INT AS (s = 0)',
        'INT AS (y0 + 1)');
    my $columns = join ', ', (map { "x$_ $exact[$_] STORED" } keys @exact),
      map { "y$_ $inexact[$_] STORED" } keys @inexact;
    start('sums', <<~"SQL");
        CREATE TABLE t (id INT PRIMARY KEY, i INT, j TINYINT, d DECIMAL(5,2), f FLOAT, t DATETIME,
          s VARCHAR(5) COLLATE utf8mb4_bin, c VARCHAR(5), e ENUM('x', 'y'), $columns);
        INSERT IGNORE INTO t (id, i, j, d, f, t, s, e) VALUES (1, 2000000, 1, 0.5, 0.1, '2020-02-29', 'a ', 'x'),
          (2, -8, 2, -2.55, -7, '2020-02-28 23:59:59', ' \xC3\xA9', 'y'), (3, 0, 0, 0, 0, '0000-00-00', 'A', 'x');
        INSERT INTO t (id) VALUES (4);
        SQL
    is_deeply(
        [ sort keys report('sums', q{kind = 'generated column'})->%* ],
        [ map { "generated column y$_" } keys @inexact ],
        'only the inexact ones are reported');
    is($pg->error(script('sums')),
        '', 'the script of a dry run works, and proves the others on every row');
    is(
        rows(
            q{SELECT count(*) FROM pg_attribute WHERE attrelid = 'sums.t'::regclass AND attgenerated = 's'}
        ),
        scalar @exact,
        'which are now generated');
};

subtest 'shaped and adopted targets' => sub {
    my $replica = Replica->new($mysql, $pg, 'shaped');
    $replica->mysql->script(<<~'SQL');
        CREATE TABLE person (ssn CHAR(9) COLLATE utf8mb4_bin UNIQUE, id BIGINT UNSIGNED AUTO_INCREMENT PRIMARY KEY,
          token BINARY(16) UNIQUE, age INT);
        CREATE TABLE pet (id INT AUTO_INCREMENT PRIMARY KEY, token BINARY(16),
          CONSTRAINT owned FOREIGN KEY (token) REFERENCES person (token));
        CREATE TABLE visit (id INT AUTO_INCREMENT PRIMARY KEY, n INT UNIQUE) AUTO_INCREMENT = 20;
        CREATE TABLE past (id INT AUTO_INCREMENT PRIMARY KEY);
        INSERT INTO person VALUES ('1', 5, 'sixteen bytes ok', 3);
        SQL
    $pg->sql('CREATE TABLE visit (id serial, n int UNIQUE)');
    my $types = '{"binary(16)": "uuid", "bigint unsigned": "bigint"}';
    $replica->add_source->add_table(
        'person',
        exclude_columns => '{ssn}',
        types => $types,
        rename => '{"id": "number"}',
        system_columns => 1);
    $replica->add_table('pet', types => '{"token": "uuid"}')
      ->add_table('visit', target => 'public.visit');
    $replica->add_table('past', mode => 'history')->wait;
    is_deeply(
        [ sort keys report('shaped', q{kind IN ('column', 'table', 'unique key', 'foreign key')})->%* ],
        [ 'column ssn', 'table past', 'unique key PRIMARY', 'unique key ssn' ],
        'the report has what the options take away, and what an adopted target lacks');
    $mysql->sql(q{GRANT ALL ON shaped.* TO cdc@'%'});
    my $way_back = sprintf q{, way_back => '%s'}, $replica->mysql->dsn;
    like(
        cut_over('shaped', $way_back),
        qr/no way back for .*shaped.past/,
        'a history cannot go back');
    $replica->call('remove_table', ['past']);
    is(prepare('shaped') . cut_over('shaped', $way_back), '', 'the rest is cut over');
    is(rows('INSERT INTO shaped.person (age) VALUES (1) RETURNING number'),
        6, 'a converted id goes on');
    like($pg->error('INSERT INTO shaped.pet (token) VALUES (gen_random_uuid())'),
        qr/"owned"/, 'converted keys hold');
    is(rows('INSERT INTO visit DEFAULT VALUES RETURNING id'), 20, "the user's sequence goes on");
    is(
        rows(
            q{SELECT contype FROM pg_constraint WHERE conrelid = 'visit'::regclass AND contype <> 'n' ORDER BY 1}
        ),
        'u',
        'and no key is added');
    $pg->sql('UPDATE shaped.person SET age = 4 WHERE number = 5');
    is_deeply(
        $replica->wait->mysql->sql('SELECT ssn, id, token, age FROM person ORDER BY id'),
        [ [ 1, 5, 'sixteen bytes ok', 4 ], [ undef, 6, undef, 1 ] ],
        'rows go back under their old names');
    $replica->call('remove_destination');
};

subtest 'converted columns' => sub {
    my $replica = Replica->new($mysql, $pg, 'retyped');
    $replica->mysql->script(<<~'SQL');
        SET sql_mode = '';
        CREATE TABLE t (id INT PRIMARY KEY, active TINYINT(1) NOT NULL DEFAULT 1, n BIGINT UNSIGNED DEFAULT 7,
          born DATE NOT NULL DEFAULT '0000-00-00', since DATE DEFAULT '2001-02-03',
          token CHAR(36) COLLATE utf8mb4_bin DEFAULT 'none');
        INSERT INTO t (id, token) VALUES (1, NULL);
        SQL
    $replica->add(
        types => '{"tinyint(1)": "boolean", "n": "bigint", "token": "uuid"}',
        zero_dates => 'null')->wait;
    is_deeply(
        [ keys report('retyped', q{kind <> 'not visible' AND severity <> 'note'})->%* ],
        ['default token'], 'a default that the new type lacks is reported');
    is(prepare('retyped') . cut_over('retyped'), '', 'the cut-over succeeds');
    is(rows('INSERT INTO retyped.t (id) VALUES (2) RETURNING *'),
        '2,1,7,NULL,2001-02-03,NULL', 'the other defaults are converted');
    like($pg->error('UPDATE retyped.t SET active = NULL'), qr/not-null/, 'and NOT NULL holds');
};

subtest 'refusals' => sub {
    my $replica = start('busy', <<~'SQL');
        CREATE TABLE parent (id INT AUTO_INCREMENT PRIMARY KEY, code VARCHAR(5) COLLATE utf8mb4_general_ci UNIQUE, kind ENUM('a'));
        CREATE TABLE child (id INT PRIMARY KEY, parent INT, code VARCHAR(5) COLLATE utf8mb4_general_ci,
          CONSTRAINT by_id FOREIGN KEY (parent) REFERENCES parent (id),
          CONSTRAINT by_code FOREIGN KEY (code) REFERENCES parent (code));
        INSERT INTO parent VALUES (1, 'x', 'a');
        SET foreign_key_checks = 0;
        INSERT INTO child VALUES (11, 9, NULL);
        SQL
    my $busy = $replica->mysql;
    my $rest = sub {
        $pg->value(q{SELECT count(*) FROM pg_constraint WHERE connamespace = 'busy'::regnamespace});
    };
    my $before = $rest->();
    like(cut_over('busy'), qr/by_id.*prepare_cutover/s, 'an orphan fails the cut-over');
    is($rest->(), $before, 'as a whole');
    like(
        prepare('busy'),
        qr/by_id of busy.child: 1 row, with \(id\) = \(11\)/,
        'preparing names it');
    like(
        prepare('busy', q{, leave_out => '{by_di}'}),
        qr/no constraint "by_di".*meant "by_id"/s,
        'a wrong name is refused');
    is(prepare('busy', q{, leave_out => '{by_id}'}), '', 'its constraint can be left out');
    $busy->sql('DELETE FROM child');
    is($pg->error(q{DO $$ BEGIN CALL mysql_cdc.prepare_cutover('busy'); END $$}),
        '', 'or it can be mended');

    $busy->script('SET foreign_key_checks = 0; INSERT INTO child VALUES (12, 9, NULL)');
    like(cut_over('busy'), qr/by_id/, 'an orphan that comes after the validation is found');
    $busy->sql(q{UPDATE child SET parent = 1, code = 'x '});
    like(prepare('busy'), qr/by_code/, 'so is a reference with a trailing space');
    $busy->sql('DELETE FROM child');
    is(prepare('busy'), '', 'until it is gone');
    $busy->sql(q{INSERT INTO child VALUES (13, 1, 'x ')});
    like(cut_over('busy'), qr/by_code/, 'and also after the validation');
    $busy->script(
        q{DELETE FROM child; ALTER TABLE parent MODIFY kind ENUM('a', 'b'); UPDATE parent SET kind = 'b'}
    );
    is_replicated($replica, 'a prepared constraint gives way to the stream');

    $mysql->sql(q{GRANT XA_RECOVER_ADMIN ON *.* TO cdc@'%'}) if !$mysql->is_mariadb && $mysql->version >= 80_000;
    my $session = $busy->session;
    $session->do($_)
      for q{XA START 'x'}, 'INSERT INTO parent () VALUES ()', q{XA END 'x'}, q{XA PREPARE 'x'};
    like(cut_over('busy'), qr/XA transaction is prepared/, 'a prepared XA transaction is a write');
    $session->do(q{XA COMMIT 'x'});
    $session->disconnect;

    my $write = sub ($statement) {
        background(
            sub {
                my $own = $busy->session;
                poll_until('the end', sub { !$own->do($statement) }, 600, 0.01);
            });
    };
    my $writer = $write->('INSERT INTO parent () VALUES ()');
    like(
        $pg->error(q{CALL mysql_cdc.cutover('busy', quiet => '1 min')}),
        qr/have not stopped/,
        'so is a running application');
    $mysql->stop_clients($writer);

    my $reader = $pg->session;
    $reader->do('BEGIN; LOCK busy.child IN ACCESS SHARE MODE');
    my $late = background(
        sub {
            $pg->poll_until(
                q{SELECT count(*) FROM pg_locks WHERE relation = 'busy.child'::regclass AND NOT granted}
            );
            $busy->sql('INSERT INTO parent () VALUES ()');
            $pg->sql('SELECT pg_terminate_backend(?)', $reader->{pg_pid});
        });
    like(cut_over('busy'), qr/have not stopped/, 'and a write at the last moment');
    finish($late);
    like(
        $pg->error(q{BEGIN; CALL mysql_cdc.cutover('busy')}),
        qr/transaction block/,
        'a transaction block is refused');
    $pg->sql(q{CREATE ROLE other LOGIN; SELECT mysql_cdc.grant_manager('other')});
    like($pg->error("SET ROLE other; $_"), qr/must be owner/, "not for others: $_")
      for q{SELECT mysql_cdc.migration_report('busy')},
      q{CALL mysql_cdc.cutover('busy', dry_run => true)},
      q{SELECT mysql_cdc.declare_generated(}
      . $pg->value(q{SELECT 'busy.child'::regclass::oid})
      . q{, 'parent', '1')};
    is_replicated($replica, 'replication has gone on throughout');

    $mysql->script('CREATE DATABASE elsewhere; CREATE TABLE elsewhere.t (n INT)');
    $writer = $write->('INSERT INTO elsewhere.t VALUES (1)');
    is($pg->error(q{CALL mysql_cdc.cutover('busy', quiet => '0.2 s')}),
        '', 'writes to other databases do not matter');
    finish($writer, 'KILL');
};

$pg->sql('DROP EXTENSION mysql_cdc');
is(rows(q{UPDATE app.customer SET tags = '{b}' WHERE id = 5 RETURNING seen > '2020-01-01'}),
    1, 'the targets do not need the extension');

done_testing();
