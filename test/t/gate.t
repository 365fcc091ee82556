# What blocks a cut-over, how leave_out lets it through, and what an application's schema gets.
use v5.36;
use Harness qw(servers);
use Test::More;

my ($mysql, $pg) = servers();

# Adopts the tables that $own makes in the schema $name.
sub adopt ($name, $script, $own, %options) {
    my $replica = Replica->new($mysql, $pg, $name);
    $replica->mysql->script($script);
    $pg->sql("CREATE SCHEMA $name; SET search_path = $name; $own");
    return $replica->add(target_schema => $name, adopt => 1, %options)->wait;
}

sub report ($name, $severity) {
    return join ', ', $pg->column(<<~'SQL', $name, $severity);
        SELECT kind || ' ' || name FROM mysql_cdc.migration_report(?)
        WHERE severity = ? AND kind NOT IN ('collation', 'not visible') ORDER BY kind || name COLLATE "C"
        SQL
}

sub prepare ($name, $more = '') {
    return $pg->error("CALL mysql_cdc.prepare_cutover('$name'$more)");
}

sub cut_over ($name, $more = '') {
    return $pg->error("CALL mysql_cdc.cutover('$name', quiet => '0'$more)");
}

subtest 'tables that would stay behind' => sub {
    my $replica = Replica->new($mysql, $pg, 'behind');
    $replica->mysql->sql("CREATE TABLE $_ (id INT PRIMARY KEY)")
      for qw(app_kept app_cache _app_kept_del removed coupon tmp_1 tmp_2);
    $replica->add(pattern => 'app%', exclude => '{%cache}');
    is(report('behind', 'note'), 'table _app_kept_del, table app_cache', 'excluded tables are notes');
    $replica->add_table('removed')->wait->call('remove_table', ['removed']);
    is(report('behind', 'blocks'), 'table coupon, table tmp_1, table tmp_2', 'the others block');
    like($_, qr/blocked by coupon, tmp_1, tmp_2\b/, 'each call lists them all')
      for prepare('behind'), cut_over('behind'), cut_over('behind', ', dry_run => true');
    like(
        cut_over('behind', q{, leave_out => '{tmp_%}'}),
        qr/blocked by coupon$/m,
        'a pattern leaves some out');
    like(
        cut_over('behind', q{, leave_out => '{tmp_%, copon}'}),
        qr/meant "coupon"/,
        'a mistyped name is refused');
    is(cut_over('behind', q{, leave_out => '{tmp_%, behind.coupon}'}), '', 'and a name the rest');
};

subtest 'a table that is known to differ' => sub {
    my $replica = Replica->new($mysql, $pg, 'differs');
    $replica->mysql->sql('CREATE TABLE t (id INT PRIMARY KEY)');
    $replica->add->wait->mysql->script('SET sql_log_bin = 0; INSERT INTO t VALUES (1)');
    $replica->call('verify');
    is(report('differs', 'blocks'), 'differing table t', 'is in the report');
    like($_, qr/blocked by t\b.*resync/s, 'and blocks') for prepare('differs'), cut_over('differs');
    for my $entry ('t', '%') {
        my $error = cut_over('differs', ", dry_run => true, leave_out => '{$entry}'");
        like($error, qr/blocked by t\b.*cannot be left out.*remove_table/s, "even with {$entry}");
        unlike($error, qr/name it in leave_out/, 'which the hint does not offer');
    }
    $replica->call('resync', ['t'])->wait;
    is(cut_over('differs'), '', 'until it has been mended');
    is($pg->contents('differs.t'), '(1)', 'so that no row is lost');
};

subtest 'other tables that cannot be left out' => sub {
    my $replica = Replica->new($mysql, $pg, 'faulty');
    $replica->mysql->sql("CREATE TABLE $_ (id INT PRIMARY KEY)") for qw(soft failed);
    $replica->add_source->add_table('soft', mode => 'soft_delete')->add_table('failed')->wait;
    $replica->mysql->script('SET sql_log_bin = 0; INSERT INTO soft VALUES (1); SET sql_log_bin = 1');
    $replica->call('verify');
    $pg->sql('ALTER TABLE faulty.failed ADD CHECK (id > 1)');
    $replica->mysql->sql('INSERT INTO failed VALUES (1)');
    $replica->poll_table('failed', q{state = 'error'});
    like(
        cut_over('faulty', q{, dry_run => true, leave_out => '{failed, soft}'}),
        qr/blocked by failed, soft$/m,
        'one that has failed, and one that differs and is no mirror');
    $replica->call('remove_table', [$_]) for qw(failed soft);
    is(cut_over('faulty', ', dry_run => true'), '', 'can be removed');
    $replica->remove;
};

subtest 'a pattern for constraints' => sub {
    my $replica = Replica->new($mysql, $pg, 'ranges');
    $replica->mysql->sql("CREATE TABLE $_ (id TINYINT PRIMARY KEY)") for qw(t ip_range);
    $replica->add_source->add_table('t')->wait;
    my $dry_run = q{CALL mysql_cdc.cutover('ranges', dry_run => true, leave_out => ?)};
    like($pg->error($dry_run, '{%.%.%_range}'), qr/blocked by ip_range$/m, 'leaves out no table');
    like($pg->value($dry_run, '{ip_range}'), qr/t_id_range/, 'a check that would be added');
    unlike($pg->value($dry_run, '{ip_range, %.%.%_range}'), qr/t_id_range/, 'is left out by it');
    $replica->remove;
};

subtest 'tables that were only copied' => sub {
    my $replica = Replica->new($mysql, $pg, 'copied');
    $replica->mysql->sql("CREATE TABLE $_ (id INT PRIMARY KEY AUTO_INCREMENT)") for qw(live archive);
    $replica->add(stream => 0)->wait->mysql->sql('INSERT INTO live VALUES (1)');
    like(cut_over('copied'), qr/blocked by archive, live\b.*stream => true/s, 'block');
    $replica->call('alter_table', ['live'], stream => 1)->wait;
    is(cut_over('copied', q{, leave_out => '{archive}'}), '', 'until they stream or are left out');
    is($pg->contents('copied.live'), '(1)', 'so that no row is lost');
    is($pg->value('INSERT INTO copied.archive DEFAULT VALUES RETURNING id'),
        1, 'and the one that was left out is cut over too');
};

subtest 'a shard that was only copied' => sub {
    my $replica = Replica->new($mysql, $pg, 'sharded');
    $replica->mysql->sql('CREATE TABLE t (id INT PRIMARY KEY)');
    $replica->add(stream => 0, source_column => 'shard')->wait;
    like(cut_over('sharded', ', dry_run => true'), qr/blocked by t\b.*stream => true/s, 'blocks too');
    $replica->remove;
};

subtest 'a view over a table that has lost a column since the source was paused' => sub {
    my $replica = Replica->new($mysql, $pg, 'outdated');
    $replica->mysql->script('CREATE TABLE t (id INT PRIMARY KEY, n INT UNSIGNED); CREATE VIEW v AS SELECT id FROM t');
    $replica->add->wait->pause->mysql->sql('ALTER TABLE t DROP n');
    is($pg->error(q{SELECT count(*) FROM mysql_cdc.migration_report('outdated')}), '', 'can be reported on');
};

subtest 'foreign keys that the targets have' => sub {
    my $replica = adopt('orphans', <<~'MYSQL', <<~'SQL');
        CREATE TABLE parent (id INT PRIMARY KEY, code VARCHAR(5) NOT NULL);
        CREATE TABLE child (id INT PRIMARY KEY, parent INT, code VARCHAR(5));
        CREATE TABLE checked (id INT PRIMARY KEY, parent INT, FOREIGN KEY (parent) REFERENCES parent (id));
        INSERT INTO parent VALUES (1, 'a');
        INSERT INTO child VALUES (1, 1, 'A'), (2, 99, NULL), (3, NULL, 'a');
        MYSQL
        CREATE TABLE parent (id int PRIMARY KEY, code varchar(5) COLLATE "C" NOT NULL UNIQUE);
        CREATE TABLE child (id int PRIMARY KEY, parent bigint CONSTRAINT by_id REFERENCES parent,
          code text COLLATE "POSIX" CONSTRAINT by_code REFERENCES parent (code));
        CREATE TABLE checked (id int PRIMARY KEY, parent int CONSTRAINT both_have REFERENCES parent);
        CREATE TABLE local (parent int CONSTRAINT seeded REFERENCES parent);
        INSERT INTO parent VALUES (7, 'seed');
        INSERT INTO local VALUES (7);
        SQL
    is(
        report('orphans', 'blocks'),
        'foreign key by_code, foreign key by_id, foreign key seeded',
        'orphans block, also in a table that is not replicated');
    like(prepare('orphans'), qr/by_id of orphans.child: 1 row, with \(id\) = \(2\)/, 'and are named');
    $replica->mysql->sql(q{INSERT INTO parent VALUES (99, 'A'), (7, 'b')});
    is(prepare('orphans'), '', 'until they have parents');

    my $scans = sub {
        my $session = $pg->session;
        $session->do($_) for 'BEGIN', q{CALL mysql_cdc.cutover('orphans', dry_run => true)};
        my $tables = $session->selectcol_arrayref(<<~'SQL');
            SELECT relname FROM pg_stat_xact_user_tables
            WHERE relname IN ('child', 'checked') AND seq_scan + idx_scan > 0
            SQL
        return "@$tables";
    };
    is($scans->(), '', 'what is proved is not read again');
    $replica->mysql->script('INSERT INTO child (id) VALUES (4); INSERT INTO checked VALUES (1, 1)');
    $replica->wait;
    is($scans->(), 'child', 'unless it has changed, and MySQL does not keep the key');

    $replica->mysql->script(<<~'SQL');
        DELETE FROM parent WHERE id = 99;
        SET foreign_key_checks = 0;
        INSERT INTO checked VALUES (2, 5);
        SQL
    like(
        cut_over('orphans'),
        qr/blocked by checked.both_have, child.by_code, child.by_id$/m,
        'orphans that come later are found');
    is(cut_over('orphans', q{, leave_out => '{child.%, both_have, seeded}'}),
        '', 'they can be left out');
    is(join(' ', $pg->column(<<~'SQL')), 'seeded', 'and their keys no longer claim to be valid');
        SELECT conname FROM pg_constraint
        WHERE connamespace = 'orphans'::regnamespace AND contype = 'f' AND convalidated
        SQL
};

subtest 'columns that a trigger fills' => sub {
    my $replica = adopt('filled', <<~'MYSQL', <<~'SQL');
        CREATE TABLE page (id INT PRIMARY KEY, title VARCHAR(20));
        INSERT INTO page VALUES (1, 'cats'), (2, NULL);
        MYSQL
        CREATE TABLE page (id int PRIMARY KEY, title text, words tsvector, slug text DEFAULT '',
          size int, stock tsvector, untouched int);
        CREATE FUNCTION fill() RETURNS trigger LANGUAGE plpgsql AS
          'BEGIN NEW.words = to_tsvector(NEW.title); NEW.slug := upper(NEW.title); RETURN NEW; END';
        CREATE FUNCTION measure() RETURNS trigger LANGUAGE plpgsql AS
          'BEGIN UPDATE filled.page SET size = length(title) WHERE id = NEW.id; RETURN NULL; END';
        CREATE TRIGGER fill BEFORE INSERT OR UPDATE ON page FOR EACH ROW EXECUTE FUNCTION fill();
        CREATE TRIGGER measure AFTER INSERT ON page FOR EACH ROW EXECUTE FUNCTION measure();
        CREATE TRIGGER stock BEFORE INSERT OR UPDATE ON page FOR EACH ROW
          EXECUTE FUNCTION tsvector_update_trigger(stock, 'pg_catalog.simple', title);
        SQL
    my $all = join ', ', map { "unfilled column $_" } qw(size slug stock words);
    is(report('filled', 'blocks'), $all, 'they block, whichever kind of trigger it is');
    $pg->sql('ALTER TABLE filled.page ENABLE ALWAYS TRIGGER fill');
    like(
        cut_over('filled'),
        qr/words of filled.page: Trigger fill has not filled it/,
        'enabling the trigger is not enough');
    $pg->sql('UPDATE filled.page SET title = title');
    is(report('filled', 'blocks'), 'unfilled column size', 'a NULL that the trigger means is fine');
    is(
        report('filled', 'changes'),
        'unfilled column stock',
        'a trigger that misses changes is reported');
    is(cut_over('filled', q{, leave_out => '{page.size}'}), '', 'and a column can be left out');
};

subtest 'a table that a trigger fills' => sub {
    adopt('indexed', 'CREATE TABLE page (id INT PRIMARY KEY)', <<~'SQL');
        CREATE TABLE page (id int PRIMARY KEY);
        CREATE TABLE search (page int);
        CREATE FUNCTION enter() RETURNS trigger LANGUAGE plpgsql AS
          'BEGIN INSERT INTO indexed.search VALUES (NEW.id); RETURN NULL; END';
        CREATE TRIGGER enter AFTER INSERT ON page FOR EACH ROW EXECUTE FUNCTION enter();
        SQL
    is(report('indexed', 'changes'), 'unfilled table enter', 'is reported');
    is(cut_over('indexed'), '', 'and does not block');
};

subtest "the application's schema" => sub {
    my $replica = adopt('own', <<~'MYSQL', <<~'SQL');
        CREATE TABLE kind (id INT AUTO_INCREMENT PRIMARY KEY, name VARCHAR(9) UNIQUE,
          state ENUM('a', 'b'), n INT CHECK (n > 0), seen TIMESTAMP NULL ON UPDATE CURRENT_TIMESTAMP)
          AUTO_INCREMENT = 20;
        CREATE TABLE doc (id INT PRIMARY KEY, kind INT, late INT, called INT, typed INT, odd INT,
          down INT, ahead INT, small INT, CONSTRAINT to_kind FOREIGN KEY (kind) REFERENCES kind (id));
        CREATE TABLE note (id INT PRIMARY KEY);
        INSERT INTO doc VALUES (30, NULL, 40, 50, 60, 71, -80, 5, 200);
        INSERT INTO note VALUES (35);
        MYSQL
        CREATE SEQUENCE shared; CREATE SEQUENCE late; CREATE SEQUENCE called; CREATE SEQUENCE typed;
        CREATE SEQUENCE s INCREMENT 2; CREATE SEQUENCE down INCREMENT -1;
        CREATE SEQUENCE ahead START 900; CREATE SEQUENCE small MAXVALUE 100;
        CREATE FUNCTION next_id() RETURNS int LANGUAGE sql AS $$SELECT nextval('called')$$;
        CREATE DOMAIN counted AS int DEFAULT nextval('typed');
        CREATE TABLE kind (id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY, name text, state text,
          n int CHECK (n > 0), seen timestamptz);
        CREATE TABLE doc (id int PRIMARY KEY DEFAULT nextval('shared'), kind int,
          late int DEFAULT nextval('late'::text), called int DEFAULT next_id(), typed counted,
          odd int DEFAULT nextval('s'), down int DEFAULT nextval('down'),
          ahead int DEFAULT nextval('ahead'), small int DEFAULT nextval('small'));
        CREATE INDEX ON doc (kind, late);
        CREATE TABLE note (id int PRIMARY KEY DEFAULT nextval('shared'));
        SQL
    my $objects = sub {
        join "\n", $pg->column(<<~'SQL');
            SELECT pg_describe_object(classid, objid, 0) FROM pg_depend JOIN pg_class c ON c.oid = refobjid
            WHERE relnamespace = 'own'::regnamespace AND relname IN ('kind', 'doc', 'note') ORDER BY 1
            SQL
    };
    my $before = $objects->();
    $replica->mysql->sql('ALTER TABLE doc ADD KEY gained (late)');
    $replica->wait;
    like(report('own', 'note'), qr/default seen, index gained$/, 'an index that it lacks is a note');
    is(report('own', 'changes'), 'foreign key to_kind, unique key name', 'and keys are changes');
    like(prepare('own'), qr/own.small has to go on from 201/, 'a sequence that cannot go on blocks');
    $pg->sql('ALTER SEQUENCE own.small NO MAXVALUE');
    is(prepare('own') . cut_over('own'), '', 'it is cut over');
    is($objects->(), $before, 'with nothing added');
    is($pg->value('INSERT INTO own.kind DEFAULT VALUES RETURNING id'),
        20, "an identity goes on from MySQL's counter");
    is(
        $pg->value('SET search_path = own; INSERT INTO doc DEFAULT VALUES RETURNING doc::text'),
        '(36,,41,51,61,73,-81,900,201)',
        'and so does every sequence that a default draws on');
};

done_testing();
