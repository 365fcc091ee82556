# What a change of a target's storage or types does to older snapshots and to the user's settings,
# and what the user's own changes to a target do to its table.
use v5.36;
use Faults qw(series);
use Harness qw(servers is_replicated);
use Test::More;

my ($mysql, $pg) = servers();

sub snapshot ($server = $pg) {
    my $session = $server->session;
    $session->do('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1');
    return $session;
}

# What a query gives under an older snapshot, or the SQLSTATE with which it fails.
sub seen ($session, $query) {
    $session->do('SAVEPOINT look');
    my $result = eval { join ' ', $session->selectrow_array($query) } // $session->state;
    $session->do('ROLLBACK TO look');
    return $result;
}

subtest 'older snapshots' => sub {
    my $replica = Replica->new($mysql, $pg, 'old');
    my %options = (
        small => [],
        large => [],
        parted => [ target => 'public.parted' ],
        past => [ mode => 'history' ],
        shared => [ source_column => 'shard' ],
        referred => []);
    my @tables = sort keys %options;
    for my $table (@tables) {
        my $padding = $table eq 'large' ? 1500 : 1;
        $replica->mysql->script(<<~"SQL");
            CREATE TABLE $table (id INT PRIMARY KEY, a INT, b INT, c INT, pad TEXT);
            INSERT INTO $table SELECT i, 1, 1, 1, repeat('x', $padding) FROM @{[ series(1000) ]}
            SQL
    }
    $pg->sql(<<~'SQL');
        CREATE TABLE parted (id int PRIMARY KEY, a int, b int, c int, pad text) PARTITION BY HASH (id);
        CREATE TABLE part0 PARTITION OF parted FOR VALUES WITH (MODULUS 2, REMAINDER 0);
        CREATE TABLE part1 PARTITION OF parted FOR VALUES WITH (MODULUS 2, REMAINDER 1)
        SQL
    $replica->add_source;
    $replica->add_table($_, $options{$_}->@*) for @tables;
    my $targets = $replica->wait->targets;
    $pg->sql('CREATE TABLE referring (id int REFERENCES old.referred)');
    my $standby = $pg->new_standby(settings => { hot_standby_feedback => 'on' });
    my $each = sub ($statement, @some) {
        $replica->mysql->script($statement =~ s/%/$_/gr) for @some ? @some : @tables;
        $replica->wait;
        $standby->catch_up($pg);
    };
    my $sum =
      sub ($session, $table) { seen($session, "SELECT count(*), sum(a) FROM $targets->{$table}") };

    $standby->catch_up($pg);
    my ($before, $on_standby) = (snapshot(), snapshot($standby));
    $each->('ALTER TABLE % MODIFY a BIGINT; DELETE FROM % WHERE id = 1');
    is($sum->($before, $_), '1000 1000', "see their own rows of $_ after a rewrite") for @tables;
    is($sum->($on_standby, $_), '1000 1000', "also of $_ on a standby") for qw(small large);
    my $dump = sub ($session) {
        my $name = $session->selectrow_array('SELECT pg_export_snapshot()');
        return
          eval { $pg->tool('pg_dump', "--snapshot=$name", '--data-only', '--table=old.small') }
          // $@;
    };
    my $exporter = snapshot();
    $each->('ALTER TABLE % MODIFY c BIGINT', 'small');
    is(scalar(() = $dump->($exporter) =~ /^\d+\t1\t1\t1\tx$/mg), 999, 'a dump is whole');

    ($before, $on_standby, $exporter) = (snapshot(), snapshot($standby), snapshot());
    $each->('DELETE FROM % WHERE id BETWEEN 2 AND 9');
    my $between = snapshot();
    $each->('ALTER TABLE % MODIFY b BIGINT');
    is($sum->($before, $_), '40001', "fail if a rewrite of $_ has dropped their rows") for @tables;
    is($sum->($on_standby, 'small'), '40001', 'also on a standby');
    like($dump->($exporter), qr/was written anew/, 'and so does a dump');
    is($sum->($between, $_), '991 991', "but not if they have seen the last change of $_")
      for qw(small large parted);

    ($before, $on_standby, $exporter, $between) = (snapshot());
    $each->('ALTER TABLE % MODIFY a INT', qw(small large));
    is($sum->($before, $_), '991 991', "nor if a narrower type keeps all values of $_")
      for qw(small large);

    undef $before;
    $each->('UPDATE % SET a = 100000 WHERE id = 10', qw(small large));
    $before = snapshot();
    $each->(q{SET sql_mode = ''; ALTER TABLE % MODIFY a SMALLINT}, qw(small large));
    is($sum->($before, $_), '40001', "fail after a copy into changed columns of $_")
      for qw(small large);

    $before = snapshot();
    $each->('ALTER TABLE % CHANGE b c BIGINT, CHANGE c b BIGINT', 'small');
    is($sum->($before, 'small'), '40001', 'after columns have traded names');

    $before = snapshot();
    $each->('DROP TABLE %; CREATE TABLE % (id INT PRIMARY KEY, a INT)', 'small');
    is($sum->($before, 'small'), '40001', 'and on a new target under an old name');
    undef $before;
    $standby->stop;
    $replica->remove;
};

subtest 'a change of type' => sub {
    my $replica = Replica->new($mysql, $pg, 'typed');
    my @tables = qw(small large shared);
    for my $table (@tables) {
        my $rows = $table eq 'large' ? 1000 : 1;
        $replica->mysql->script(<<~"SQL");
            CREATE TABLE $table (id INT PRIMARY KEY, word VARCHAR(9), wide VARCHAR(9), n INT, pad TEXT);
            INSERT INTO $table SELECT i, 'a', 'a', 1, repeat('x', 1500) FROM @{[ series(1000) ]} LIMIT $rows
            SQL
    }
    $replica->mysql->script(<<~'SQL');
        CREATE TABLE checked (id INT PRIMARY KEY, n INT);
        CREATE TABLE past (id INT PRIMARY KEY, n DECIMAL(5, 2)); INSERT INTO past VALUES (1, 2.5)
        SQL
    $replica->add_source->add_table('shared', source_column => 'shard')
      ->add_table('past', mode => 'history');
    $replica->add_table($_) for qw(small large checked);
    $replica->wait;
    $pg->sql(<<~"SQL") for @tables;
        ALTER TABLE typed.$_ ALTER word TYPE varchar(9) COLLATE "C", ALTER wide TYPE varchar(99);
        ALTER TABLE typed.$_ ALTER word SET STORAGE EXTERNAL, ALTER word SET COMPRESSION pglz,
          ALTER word SET DEFAULT 'mine', ALTER n SET NOT NULL, ALTER n SET DEFAULT 7
        SQL
    my $described = sub ($table) {
        return join '; ', $pg->column(<<~'SQL', "typed.$table");
            SELECT concat_ws(' ', format_type(atttypid, atttypmod), nullif(attcollation, 0)::regcollation,
              attstorage, nullif(attcompression::text, ''), attnotnull, split_part(pg_get_expr(adbin, adrelid), ':', 1))
            FROM pg_attribute LEFT JOIN pg_attrdef ON adrelid = attrelid AND adnum = attnum
            WHERE attrelid = ?::regclass AND attname IN ('word', 'wide', 'n') ORDER BY attnum
            SQL
    };
    my $wanted =
      q{character varying(%d) "C" e p f 'mine'; character varying(99) "default" x f; %s p t 7};
    $replica->mysql->sql(
        "ALTER TABLE $_ MODIFY word VARCHAR(20), MODIFY wide VARCHAR(20), MODIFY n BIGINT")
      for @tables;
    $replica->wait;
    is($described->($_), sprintf($wanted, 20, 'bigint'), "keeps the user's settings on $_")
      for @tables;
    $replica->mysql->sql("ALTER TABLE $_ MODIFY word VARCHAR(5), MODIFY n SMALLINT")
      for qw(small large);
    $replica->wait;
    is($described->($_), sprintf($wanted, 5, 'smallint'), "also with a copy of $_")
      for qw(small large);

    $pg->sql(
        'CREATE DOMAIN positive AS int CHECK (VALUE > 0); ALTER TABLE typed.checked ALTER n TYPE positive'
    );
    $replica->mysql->script(
        'ALTER TABLE checked MODIFY n BIGINT; UPDATE past SET n = 3; ALTER TABLE past MODIFY n INT'
    );
    ok($replica->poll_table('checked', q{last_error ~ 'outgrown its domain'}), 'stops at a domain');
    $pg->sql('ALTER TABLE typed.checked ALTER n TYPE bigint');
    is($replica->resume->wait->pg->value('SELECT min(n) FROM typed.past'),
        '2.50', 'and rounds no history');
    $replica->remove;
};

subtest 'deferrable constraints' => sub {
    my $replica = Replica->new($mysql, $pg, 'deferred');
    my @tables = qw(inserted updated excluded split copied);
    $replica->mysql->script(
        "CREATE TABLE $_ (id INT PRIMARY KEY, n INT); INSERT INTO $_ VALUES (1, 1), (2, 2)")
      for @tables;
    $pg->sql(<<~'SQL');
        CREATE TABLE split (id int PRIMARY KEY DEFERRABLE, n int) PARTITION BY RANGE (id);
        CREATE TABLE split_part PARTITION OF split (UNIQUE (n) DEFERRABLE) DEFAULT
        SQL
    $replica->add_source->add_table('split', target => 'public.split');
    $replica->add_table($_) for grep { $_ ne 'split' } @tables;
    $replica->wait;
    $pg->sql("ALTER TABLE deferred.$_ ADD UNIQUE (n) DEFERRABLE INITIALLY DEFERRED")
      for qw(inserted updated copied);
    $pg->sql('ALTER TABLE deferred.excluded ADD EXCLUDE (n WITH =) WHERE (id < 9) DEFERRABLE');
    $replica->mysql->script("UPDATE $_ SET n = 3 - n; INSERT INTO $_ VALUES (3, NULL)") for @tables;
    $replica->mysql->sql('INSERT INTO excluded VALUES (9, 1)');
    is_replicated($replica, 'let rows trade values');

    $replica->mysql->script(<<~'SQL');
        INSERT INTO inserted VALUES (4, 1); UPDATE updated SET n = 1; UPDATE excluded SET n = 1;
        INSERT INTO split VALUES (4, 1); SET sql_log_bin = 0; UPDATE copied SET n = 1
        SQL
    $replica->call('resync', ['copied']);
    for my $table (@tables) {
        $replica->poll_table($table, q{state = 'error'});
        like(
            $replica->table($table, 'last_error'),
            qr/violates (unique|exclusion) constraint/,
            "stop $table");
    }
    $replica->remove;
};

subtest 'unlogged targets' => sub {
    my $replica = Replica->new($mysql, $pg, 'fleeting');
    my @tables = qw(busy idle paused pieces);
    $replica->mysql->script("CREATE TABLE $_ (id INT PRIMARY KEY); INSERT INTO $_ VALUES (1)")
      for @tables;
    $pg->sql(<<~'SQL');
        CREATE TABLE pieces (id int PRIMARY KEY) PARTITION BY RANGE (id);
        CREATE UNLOGGED TABLE piece PARTITION OF pieces DEFAULT
        SQL
    $replica->add_source;
    like(
        $pg->error(q{SELECT mysql_cdc.add_table('fleeting', 'pieces', target => 'pieces')}),
        qr/public.piece, which is unlogged/,
        'a partition is refused');
    $pg->sql('ALTER TABLE piece SET LOGGED');
    $replica->add_table('pieces', target => 'public.pieces');
    $replica->add_table($_) for qw(busy idle paused);
    $replica->wait;

    my $stopped = q{state = 'error' AND last_error ~ 'is unlogged'};
    $pg->sql("ALTER TABLE $_ SET UNLOGGED") for qw(fleeting.busy fleeting.idle piece);
    $replica->mysql->sql('INSERT INTO busy VALUES (2)');
    ok($replica->poll_table($_, $stopped), "$_ stops") for qw(busy idle pieces);
    $replica->pause;
    $pg->sql('ALTER TABLE fleeting.paused SET UNLOGGED');
    $pg->crash;
    $pg->start;
    $pg->sql("ALTER TABLE $_ SET LOGGED") for qw(fleeting.busy fleeting.idle piece);
    ok($replica->resume->poll_table('paused', $stopped), 'so does one that was changed in a pause');
    $pg->sql('ALTER TABLE fleeting.paused SET LOGGED');
    is_replicated($replica->resume, 'and all get back the rows that a crash took');
};

subtest "a domain's default" => sub {
    my $replica = Replica->new($mysql, $pg, 'labels')->add_source;
    $pg->sql(q{CREATE DOMAIN label AS text DEFAULT 'none'});
    my @shard = (target => 'labels.shared', source_column => 'origin');
    my %options = (plain => [], past => [ mode => 'history' ], a => \@shard, b => \@shard);
    for my $table (sort keys %options) {
        my $more = $table =~ /^(?:a|past)$/ ? ', d VARCHAR(9)' : '';
        $replica->mysql->script(
            "CREATE TABLE $table (id INT PRIMARY KEY $more); INSERT INTO $table (id) VALUES (1)");
        $replica->add_table($table, types => '{"varchar": "label"}', @{ $options{$table} });
    }
    $replica->wait->mysql->script(<<~'SQL');
        ALTER TABLE plain ADD c VARCHAR(9); ALTER TABLE a ADD c VARCHAR(9); ALTER TABLE past DROP d;
        INSERT INTO b VALUES (2); INSERT INTO past VALUES (2);
        SQL
    $replica->wait;
    is($pg->contents('labels.plain'), '(1,)', 'does not fill a new column');
    is($pg->value('SELECT count(c) + count(d) FROM labels.shared'), 0, 'or one that a shard lacks');
    is($pg->value('SELECT count(d) FROM labels.past'), 0, 'or a dropped one');
    $replica->remove;
};

done_testing();
