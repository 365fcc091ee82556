# What blocks a cut-over, how leave_out lets it through, and what an application's schema gets.
use v5.36;
use Harness qw(servers background finish);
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

# Runs $action while $statement waits for our lock on $table, and returns the statement's error.
sub interrupted ($statement, $table, $mode, $action) {
    my $holder = $pg->session;
    $holder->do("BEGIN; LOCK $table IN $mode MODE");
    my $other = background(
        sub {
            $pg->poll_until(
                "SELECT count(*) FROM pg_locks WHERE relation = '$table'::regclass AND NOT granted");
            $action->();
            $pg->sql('SELECT pg_terminate_backend(?)', $holder->{pg_pid});
        });
    my $error = $pg->error($statement);
    finish($other);
    return $error;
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

subtest 'tables that were never copied' => sub {
    my $replica = Replica->new($mysql, $pg, 'uncopied');
    $replica->mysql->script("CREATE TABLE $_ (id INT PRIMARY KEY); INSERT INTO $_ VALUES (1)")
      for qw(t soft events);
    $replica->add_source->add_table('t', copy => 0)->add_table('soft', copy => 0, mode => 'soft_delete');
    $replica->add_table('events', copy => 0, mode => 'none', feed => 1)->wait;
    like(cut_over('uncopied'), qr/blocked by t, soft\n.*resync/s, 'block, if they keep rows');
    $replica->call('resync', ['t'])->wait;
    is(cut_over('uncopied', q{, leave_out => '{soft}'}), '', 'until they are copied or left out');
    is($pg->contents('uncopied.t'), '(1)', 'so that no row is lost');
};

subtest 'what verify finds in such tables' => sub {
    my $replica = Replica->new($mysql, $pg, 'partial');
    $replica->mysql->script(<<~'SQL');
        CREATE TABLE late (id INT PRIMARY KEY, n INT); CREATE TABLE heap (id INT, n INT); CREATE TABLE once LIKE late;
        INSERT INTO late VALUES (1, 0); INSERT INTO heap VALUES (1, 0), (1, 0)
        SQL
    $replica->add_source->add_table('once', stream => 0);
    $replica->add_table($_, copy => 0) for qw(late heap);
    $replica->wait->mysql->sql("INSERT INTO $_ VALUES (2, 0)") for qw(late heap once);
    my $found = sub () {
        $replica->call('verify');
        return join ' ', (map { $replica->table($_, 'differences') } qw(late heap once)),
          $pg->value(q{SELECT status FROM mysql_cdc.status WHERE source = 'partial'});
    };
    my $wait = q{CALL mysql_cdc.wait('partial')};
    my $left_out = q{, leave_out => '{late, heap, once}'};
    is($found->() . $pg->error($wait), '0 0 1 ok', 'rows that they are meant to lack leave the source healthy');
    like(cut_over('partial', $left_out), qr/blocked by once\n.*differs/s, 'but a stale copy cannot be cut over');

    $pg->sql("UPDATE partial.$_ SET n = 1") for qw(late heap);
    is($found->(), '1 1 1 rows differ', 'wrong rows count');
    like($pg->error($wait), qr/2 tables .* known to differ/, 'for wait too');
    like(cut_over('partial', $left_out), qr/blocked by once, late, heap\n/, 'and block');
    $replica->call('verify', [], repair => 1);
    is(cut_over('partial', $left_out), '', 'until they are repaired');
};

subtest 'DDL that was kept out of the log' => sub {
    my $replica = Replica->new($mysql, $pg, 'unlogged');
    $replica->mysql->script("CREATE TABLE $_ (id INT PRIMARY KEY); INSERT INTO $_ VALUES (1)") for qw(gone t);
    $replica->add->wait->mysql->script(
        'SET sql_log_bin = 0; ALTER TABLE t ADD m INT; UPDATE t SET m = id; DROP TABLE gone');
    like(
        cut_over('unlogged', q{, leave_out => '{%}'}),
        qr/blocked by gone, t\n.*remove_table.*resync/s,
        'blocks, whatever is left out');
    $replica->call('remove_table', ['gone'])->call('resync', ['t'])->wait;
    is(cut_over('unlogged'), '', 'until the tables are mended');
    is($pg->contents('unlogged.t'), '(1,1)', 'so that no column is lost');
};

subtest 'XA transactions whose rows were not stored' => sub {
    my $replica = Replica->new($mysql, $pg, 'undecided');
    $replica->mysql->sql("CREATE TABLE $_ (id INT PRIMARY KEY)") for qw(t late);
    my $prepare = sub ($xid, $table) {
        my $session = $replica->mysql->session;
        $session->do($_) for "XA START $xid", "INSERT INTO $table VALUES (1)", "XA END $xid", "XA PREPARE $xid";
        return $session;
    };
    my $early = q{X'ff0041', 'b', 7};
    my $session = $prepare->($early, 't');
    $replica->add_source->add_table('t')->wait;
    if (!$mysql->is_mariadb && $mysql->version >= 80_000) {
        my ($grant) = cut_over('undecided', q{, leave_out => '{late}'}) =~ /by hidden_transactions\n.*(GRANT .*?);/s;
        is(cut_over('undecided', q{, dry_run => true, leave_out => '{late, hidden_transactions}'}),
            '', 'an account that cannot list them can be told not to mind');
        ok($grant, 'otherwise it blocks, and names the grant that shows them') and $mysql->sql($grant);
    }
    like(
        cut_over('undecided', q{, leave_out => '{late}'}),
        qr/blocked by prepared_transactions\n.*X'ff0041',X'62',7/s,
        'one that is older than the source blocks');
    is(cut_over('undecided', q{, dry_run => true, leave_out => '{late, prepared_transactions}'}),
        '', 'unless it is left out');
    $session->do("XA COMMIT $early");

    $session = $prepare->($early, 'late');
    $replica->wait;
    is(report('undecided', 'blocks'), 'table late', 'one that the stream has read is no finding');
    like(cut_over('undecided', q{, leave_out => '{late}'}),
        qr/XA transaction is prepared/, 'but counts as a write, even to a table that is yet to be added');
    $session->do("XA COMMIT $early");
    $replica->add_table('late')->wait;
    is(cut_over('undecided'), '', 'the cut-over succeeds once they have ended');
    is($pg->contents('undecided.t') . $pg->contents('undecided.late'), '(1)(1)', 'with their rows');
} if $mysql->is_mariadb || $mysql->has_gtid_mode;    # else a prepared transaction blocks the copy

subtest 'what goes wrong while the cut-over waits for its locks' => sub {
    my $replica = adopt('late', <<~'MYSQL', <<~'SQL');
        CREATE TABLE a (id INT PRIMARY KEY);
        CREATE TABLE b (id INT PRIMARY KEY);
        INSERT INTO b VALUES (50);
        MYSQL
        CREATE TABLE a (id int PRIMARY KEY);
        CREATE TABLE b (id serial PRIMARY KEY);
        SQL
    my $call = q{CALL mysql_cdc.cutover('late', quiet => '0')};
    my $narrow = sub { $pg->sql('ALTER SEQUENCE late.b_id_seq MAXVALUE 9') };
    like(interrupted($call, 'late.a', 'ACCESS SHARE', $narrow), qr/has to go on from 51/, 'a sequence blocks');
    $replica->remove;
};

subtest 'differences that are found during another call' => sub {
    my $replica = Replica->new($mysql, $pg, 'found');
    $replica->mysql->sql("CREATE TABLE $_ (id INT PRIMARY KEY)") for qw(a b c);
    $replica->add->wait;
    my $spoil = sub ($table) {
        sub {
            $replica->mysql->script("SET sql_log_bin = 0; INSERT INTO $table VALUES (1)");
            $replica->call('verify', [$table]);
        }
    };
    interrupted(q{SELECT mysql_cdc.verify('found')}, 'found.b', 'ACCESS EXCLUSIVE', $spoil->('a'));
    is($replica->table('a', 'differences'), 1, 'outlast a comparison that was made before');
    $replica->call('verify', ['a'], repair => 1);
    is($replica->table('a', 'differences'), 0, 'but not a later repair');
    like(
        interrupted(q{CALL mysql_cdc.cutover('found', quiet => '0')}, 'found.a', 'ACCESS SHARE', $spoil->('c')),
        qr/found\.c differs/,
        'and stop a cut-over that has passed the gate');
};

subtest "a dry run's script" => sub {
    for my $method (qw(binlog poll)) {
        my $name = "by_$method";
        my $replica = Replica->new($mysql, $pg, $name);
        my $script = sub { $pg->value("CALL mysql_cdc.cutover('$name', dry_run => true)") };
        $replica->mysql->script('CREATE TABLE t (id INT AUTO_INCREMENT PRIMARY KEY); INSERT INTO t VALUES (10)');
        $replica->add_source(method => $method)->add_tables->wait;

        my $stale = $script->();
        $replica->mysql->sql('INSERT INTO t VALUES (11)');
        $replica->wait;
        like($pg->error($stale), qr/changed since this script/, "$method: fails after a later write");
        $stale = $script->();
        $replica->pause;
        like($pg->error($stale), qr/is paused/, 'or a pause');
        is(cut_over($name, ', dry_run => true'), '', 'which still lets a dry run show the SQL');
        $replica->resume->wait;
        my $fresh = $script->();
        $replica->wait;
        is($pg->error($fresh), '', 'it runs if nothing has changed');
        is($pg->value("INSERT INTO $name.t DEFAULT VALUES RETURNING id"), 12, 'with the right sequence');
    }
};

subtest 'the script for a polled table that is behind' => sub {
    my $replica = Replica->new($mysql, $pg, 'held');
    $replica->mysql->sql('CREATE TABLE t (id INT AUTO_INCREMENT PRIMARY KEY)');
    $replica->add_source(method => 'poll', poll_interval => '20 ms')->add_tables->wait;
    my $session = $pg->session;
    $session->do('BEGIN; LOCK held.t');
    $replica->mysql->sql('INSERT INTO t VALUES (1)');
    $replica->poll_table('t', q{state = 'catching_up'});
    my $script = $session->selectrow_array(q{CALL mysql_cdc.cutover('held', dry_run => true)});
    like($script, qr/confirm_script.*ALTER TABLE/s, 'stops the polls before it blocks them');
    like(eval { $session->do($script) } // $@, qr/has yet to catch up/, 'and fails');
    $session->disconnect;
    $replica->remove;
};

subtest 'rows that row-level security hides from their owner' => sub {
    adopt('hidden', 'CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t VALUES (50)',
        'CREATE TABLE t (id serial PRIMARY KEY)');
    $pg->sql(<<~'SQL');
        CREATE ROLE tenant;
        GRANT USAGE ON SCHEMA hidden TO tenant;
        ALTER TABLE hidden.t OWNER TO tenant, ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY
        SQL
    like(cut_over('hidden'), qr/row-level security/, 'are not passed over');
    $pg->sql('ALTER ROLE tenant BYPASSRLS');
    is(cut_over('hidden'), '', 'the owner has to see them');
    is($pg->value('INSERT INTO hidden.t DEFAULT VALUES RETURNING id'), 51, 'for the sequence to pass them');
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
