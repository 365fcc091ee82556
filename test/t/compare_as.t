# Text that ignores case in MySQL does so in the targets, and keys that MySQL tells apart stay apart.
use v5.36;
use Harness qw(servers is_replicated);
use Destination;
use Test::More;

my ($mysql, $pg) = servers(pg => { settings => { wal_level => 'logical' } });

my $GENERAL = 'CHARACTER SET utf8mb4 COLLATE utf8mb4_general_ci';

sub start ($name, $script, @options) {
    my $replica = Replica->new($mysql, $pg, $name);
    $replica->mysql->script($script);
    return $replica->add(@options)->wait;
}

sub prepare ($name, $more = '') { return $pg->error("CALL mysql_cdc.prepare_cutover('$name'$more)") }
sub cut_over ($name, $more = '') { return $pg->error("CALL mysql_cdc.cutover('$name', quiet => '0'$more)") }
sub script ($name) { return $pg->value("CALL mysql_cdc.cutover('$name', dry_run => true)") }

# $where is a server or a session.
sub rows ($where, $query) {
    my $rows = $where->can('sql') ? $where->sql($query) : $where->selectall_arrayref($query);
    return join ' ', map { join ',', map { $_ // 'NULL' } @$_ } @$rows;
}

sub advice ($source, $column) {
    return $pg->value(<<~"SQL") // '';
        SELECT advice FROM mysql_cdc.migration_report('$source') WHERE kind = 'collation' AND name = '$column'
        SQL
}

sub files ($schema) {
    return $pg->sql(<<~"SQL");
        SELECT relfilenode FROM pg_class WHERE relnamespace = '$schema'::regnamespace AND relkind IN ('r', 'i')
        SQL
}

my $SHOP = <<~"SQL";
    CREATE TABLE member (mail VARCHAR(20) PRIMARY KEY, nick CHAR(8) UNIQUE, bio TEXT, rank_ ENUM('Low', 'top'),
      token VARCHAR(9) COLLATE utf8mb4_bin, UNIQUE KEY start (bio(5))) $GENERAL;
    CREATE TABLE post (id INT PRIMARY KEY, mail VARCHAR(20), title VARCHAR(9), KEY (title),
      FOREIGN KEY (mail) REFERENCES member (mail) ON UPDATE CASCADE ON DELETE CASCADE) $GENERAL;
    INSERT INTO member VALUES ('Ann\@x', 'annie', 'Loves TEA', 'Low', 'aB'), ('bob\@x', 'Bobby', 'coffee', 'top', 'ab');
    INSERT INTO post VALUES (1, 'ann\@x', 'b'), (2, 'BOB\@x', 'B'), (3, 'Ann\@X', 'a'), (4, NULL, 'C');
    SQL

sub compares_as_mysql ($replica) {
    my $name = $replica->name;
    my $session = $pg->session;
    $session->do("SET search_path = $name, public");
    is(rows($session, $_), rows($replica->mysql, $_), $_)
      for q{SELECT mail FROM member WHERE mail = 'ANN@x' OR nick IN ('x', 'BOBBY') ORDER BY mail},
      q{SELECT mail FROM member WHERE bio LIKE '%tea%' AND rank_ = 'LOW'},
      q{SELECT mail FROM member WHERE token = 'ab'},
      'SELECT id, nick FROM post JOIN member USING (mail) ORDER BY id',
      'SELECT count(*) FROM post GROUP BY title ORDER BY title', 'SELECT count(DISTINCT mail) FROM post',
      'SELECT id FROM post ORDER BY title, id';
    $session->do('SET enable_seqscan = off');
    for my $type (qw(text varchar)) {
        $session->do("PREPARE one ($type) AS SELECT nick FROM member WHERE mail = \$1");
        $session->do("PREPARE some_ ($type, $type) AS SELECT nick FROM member WHERE mail IN (\$1, \$2)");
        is(rows($session, q{EXECUTE one ('ANN@X')}) . rows($session, q{EXECUTE some_ ('', 'BOB@X')}),
            'annieBobby', "parameters of type $type");
        like(rows($session, q{EXPLAIN EXECUTE one ('ANN@X')}), qr/Index Cond/, 'which find the index');
        $session->do("DEALLOCATE $_") for qw(one some_);
    }
    return;
}

sub obeys_mysqls_rules ($name) {
    my %refused = (
        q{member (mail) VALUES ('ann@X')} => qr/member_pkey/,
        q{member (mail, nick) VALUES ('c', 'ANNIE')} => qr/duplicate key/,
        q{member (mail, bio) VALUES ('c', 'LOVES cake')} => qr/duplicate key/,
        q{member (mail) VALUES (repeat('x', 21))} => qr/too long|mail_length/,
        q{member (mail, rank_) VALUES ('c', 'TOP')} => qr/check constraint/,
        q{post (id, mail) VALUES (9, 'c')} => qr/foreign key/,
    );
    like($pg->error("INSERT INTO $name.$_"), $refused{$_}, "refused: $_") for sort keys %refused;
    $pg->sql("INSERT INTO $name.post VALUES (9, 'ANN\@X')");
    $pg->sql("DELETE FROM $name.member WHERE mail = 'ann\@x'");
    is(rows($pg, "SELECT id FROM $name.post ORDER BY id"), '2 4', 'a foreign key ignores case');
    return;
}

subtest 'the SQL of a dry run, by an owner who is no superuser' => sub {
    my $replica = start('scripted', $SHOP);
    $pg->sql('CREATE ROLE app LOGIN; GRANT CREATE ON DATABASE postgres TO app; ALTER SCHEMA scripted OWNER TO app');
    $pg->sql('GRANT CREATE ON SCHEMA public TO app');
    $pg->sql(<<~'SQL');
        CREATE VIEW scripted.mails WITH (security_barrier) AS SELECT mail FROM scripted.member;
        CREATE VIEW scripted.more AS SELECT * FROM scripted.mails;
        GRANT SELECT ON scripted.mails TO PUBLIC; COMMENT ON VIEW scripted.mails IS 'all'
        SQL
    $pg->sql("ALTER TABLE scripted.$_ OWNER TO app") for qw(member post mails more);
    my $objects = q{SELECT (SELECT count(*) FROM pg_collation) + (SELECT count(*) FROM pg_extension)};
    my $before = $pg->value($objects);
    my $reader = $pg->session;
    $reader->do('SET default_transaction_read_only = on');
    like(rows($reader, q{SELECT advice FROM mysql_cdc.migration_report('scripted') WHERE kind = 'collation'}),
        qr/ignores case.*Trailing spaces/, 'the report says what remains');
    my $sql = script('scripted') =~ s/^SELECT mysql_cdc.(?:confirm_script|remove_source).*//mgr;
    is($pg->value($objects), $before, 'neither it nor the dry run leaves anything behind');
    unlike($sql, qr/mysql_cdc/, 'the SQL needs the extension only to end replication');
    $pg->sql(q{SELECT mysql_cdc.remove_source('scripted')});
    $pg->session('app')->do($sql);
    compares_as_mysql($replica);
    is(rows($pg, q{SELECT * FROM scripted.more WHERE mail = 'ANN@X'}), 'Ann@x', 'views follow');
    is(rows($pg, <<~'SQL'), '{security_barrier=true},all,1', 'and keep what hangs on them');
        SELECT reloptions::text, obj_description(oid), has_table_privilege('public', oid, 'SELECT')::int
        FROM pg_class WHERE oid = 'scripted.mails'::regclass
        SQL
    obeys_mysqls_rules('scripted');
};

subtest 'a prepared cut-over, and the way back' => sub {
    my $replica = start('prepared', $SHOP . <<~"SQL");
        CREATE TABLE large (name VARCHAR(40) PRIMARY KEY, pad VARCHAR(600)) $GENERAL;
        INSERT INTO large VALUES ('', repeat('x', 600));
        SQL
    $replica->mysql->sql("INSERT INTO large SELECT concat(name, '-$_'), pad FROM large") for 1 .. 13;
    $replica->wait;
    $pg->sql('CREATE VIEW prepared.mails AS SELECT mail FROM prepared.member');
    is(prepare('prepared'), '', 'prepared');
    $replica->mysql->script(<<~'SQL');
        UPDATE member SET mail = 'ANN@x' WHERE mail = 'ann@x'; UPDATE large SET name = 'Aa' WHERE name = '';
        UPDATE large SET name = 'aA' WHERE name = 'aa';
        SQL
    is_replicated($replica, 'a change of case alone replicates');
    is(rows($pg, q{SELECT max(copies) FROM mysql_cdc.tables WHERE source = 'prepared'}), 1, 'nothing was mended');
    is(prepare('prepared'), '', 'prepared again');
    my %before = map { $_->[0] => 1 } files('prepared')->@*;
    my $back = Destination->new($mysql, $pg, 'prepared');
    is(cut_over('prepared', ", way_back => '" . $back->dsn . "'"), '', 'cut over');
    is_deeply([ grep { !$before{ $_->[0] } } files('prepared')->@* ], [], 'with no rewrite and no new index');
    compares_as_mysql($replica);
    is(rows($pg, q{SELECT * FROM prepared.mails WHERE mail = 'BOB@X'}), 'bob@x', 'a view follows');
    obeys_mysqls_rules('prepared');
    $pg->sql(q{UPDATE prepared.member SET mail = 'BOB@X', bio = 'Tea'});
    $back->wait;
    is(rows($replica->mysql, $_), rows($pg, s/FROM /FROM prepared./r), "MySQL follows: $_")
      for 'SELECT mail, bio FROM member', 'SELECT id, mail FROM post ORDER BY id';
    $pg->sql(q{SELECT mysql_cdc.remove_destination('prepared')});
};

subtest 'without a preparation, and declined' => sub {
    my $replica = start('sudden', $SHOP);
    $pg->sql('CREATE VIEW sudden.mails AS SELECT mail FROM sudden.member');
    like(cut_over('sudden', q{, compare_as => 'oracle'}), qr/invalid value for compare_as/, 'a wrong word');
    is(cut_over('sudden'), '', 'cut over');
    compares_as_mysql($replica);
    obeys_mysqls_rules('sudden');

    start('declined', "CREATE TABLE t (k VARCHAR(5) PRIMARY KEY) $GENERAL; INSERT INTO t VALUES ('a')");
    is(prepare('declined') . prepare('declined', q{, compare_as => ' Postgres'}), '', 'a change of mind');
    like(advice('declined', 'k'), qr/the target will not.*'postgres'/, 'which the report shows');
    is(cut_over('declined'), '', 'and the cut-over keeps to');
    is($pg->error(q{INSERT INTO declined.t VALUES ('A')}), '', 'so case counts');
    is(rows($pg, <<~'SQL'), 'declined.t_pkey,d', 'under the primary key that it had');
        SELECT indexrelid::regclass::text, relreplident FROM pg_index JOIN pg_class c ON c.oid = indrelid
        WHERE indrelid = 'declined.t'::regclass
        SQL
};

subtest 'a mirror' => sub {
    my $replica = start('mirror', $SHOP . <<~"SQL", compare_as => 'mysql');
        CREATE TABLE loose (word VARCHAR(5), n INT) $GENERAL;
        CREATE TABLE pair (k VARCHAR(9) PRIMARY KEY, n INT) $GENERAL;
        CREATE TABLE wide (k VARCHAR(600) PRIMARY KEY) $GENERAL; INSERT INTO wide VALUES ('a');
        INSERT INTO loose VALUES ('a', 1), ('A', 1); INSERT INTO pair VALUES ('ss', 1), ('ß', 2);
        SQL
    compares_as_mysql($replica);
    $replica->mysql->script(<<~'SQL');
        UPDATE member SET mail = 'ANN@X', bio = upper(bio) WHERE mail = 'ann@x';
        DELETE FROM member WHERE mail = 'BOB@X'; DELETE FROM loose WHERE word = BINARY 'A';
        INSERT INTO pair VALUES ('s\0s', 3), (concat('s', char(1), 's'), 4); UPDATE pair SET n = 5 WHERE k = 'ß';
        DELETE FROM pair WHERE n = 3; UPDATE wide SET k = 'A';
        ALTER TABLE post ADD note VARCHAR(5) DEFAULT 'Hi', MODIFY title VARCHAR(30), RENAME TO posts;
        ALTER TABLE loose MODIFY word VARCHAR(5) COLLATE utf8mb4_bin;
        INSERT INTO loose VALUES ('A', 2);
        SQL
    is_replicated($replica, 'changes of case, cascades and DDL replicate');
    is(rows($pg, q{SELECT count(*) FROM mirror.posts WHERE note = 'HI' AND title = 'A'}), 1, 'new columns too');
    is(rows($pg, q{SELECT n FROM mirror.loose WHERE word = 'A'}), 2, 'one that MySQL makes binary is exact');

    $replica->mysql->script(<<~'SQL');
        ALTER TABLE pair MODIFY k VARCHAR(9) COLLATE utf8mb4_bin; INSERT INTO pair VALUES ('SS', 6);
        UPDATE posts SET title = '7 '; ALTER TABLE posts MODIFY title CHAR(3); ALTER TABLE posts MODIFY title INT;
        SQL
    is_replicated($replica, 'keys and types change');
    $pg->sql(q{UPDATE mirror.member SET mail = 'ann@x'});
    isnt($pg->value(q{SELECT sum(differences) FROM mysql_cdc.verify('mirror')}), 0, 'verify sees case');
    $replica->call('resync', ['member']);
    is_replicated($replica, 'and a mend restores it');

    for my $choice (qw(postgres mysql)) {
        $replica->call('alter_table', ['member'], compare_as => $choice)->wait;
        is($pg->value(q{SELECT count(*) FROM mirror.member WHERE mail = 'ann@x'}),
            $choice eq 'mysql' ? 1 : 0, "alter_table: $choice");
        is($pg->value(q{SELECT pg_get_replica_identity_index('mirror.member')::text}),
            $choice eq 'mysql' ? 'mirror.member_exact' : 'mirror.member_pkey', 'with a replica identity');
    }
    like($pg->error(q{SELECT mysql_cdc.alter_table('mirror', 'pair', mode => 'history')}),
        qr/needs mode "mirror"/, 'only a mirror can ask');
    $replica->remove;
};

subtest 'keys that only MySQL tells apart' => sub {
    # latin1_swedish_ci does not know the case of S with a caron.  citext does, given a locale.
    $pg->sql(q{CREATE DATABASE apart TEMPLATE template0 LOCALE 'C.UTF-8'});
    my $other = $pg->in('apart');
    $other->create_extensions;
    my $replica = Replica->new($mysql, $other, 'apart');
    my $swedish = 'CHARACTER SET latin1 COLLATE latin1_swedish_ci';
    $replica->mysql->script(<<~"SQL");
        CREATE TABLE word (k VARCHAR(5) PRIMARY KEY, note VARCHAR(5)) $swedish;
        CREATE TABLE used (k VARCHAR(5), FOREIGN KEY (k) REFERENCES word (k)) $swedish;
        CREATE TABLE turkish (k VARCHAR(5) PRIMARY KEY) CHARACTER SET utf8mb4 COLLATE utf8mb4_turkish_ci;
        INSERT INTO word VALUES ('š', 'a'); INSERT INTO turkish VALUES ('I'), ('i');
        SQL
    $replica->add->wait;
    $other->sql(q{CALL mysql_cdc.prepare_cutover('apart')});
    $replica->mysql->script(q{INSERT INTO word VALUES ('Š', 'b'); INSERT INTO used VALUES ('Š')});
    $replica->wait;
    is(rows($other, 'SELECT note FROM apart.word ORDER BY 1'), 'a b', 'the stream keeps both');
    like($other->error(q{CALL mysql_cdc.cutover('apart', quiet => '0')}),
        qr/blocked by word.word_pkey/, 'and the cut-over merges nothing');
    $other->sql(q{CALL mysql_cdc.prepare_cutover('apart')});
    is(rows($other, <<~'SQL'), 'used,k word,k', 'a new preparation leaves the key exact, at both ends');
        SELECT source_table, name FROM mysql_cdc.migration_report('apart')
        WHERE kind = 'collation' AND advice ~ 'the target will not' AND source_table <> 'turkish' ORDER BY 1
        SQL
    $other->sql(q{CALL mysql_cdc.cutover('apart', quiet => '0')});
    is(rows($other, q{SELECT pg_get_replica_identity_index('apart.word')::text}), 'apart.word_pkey', 'with its primary key');
    is(rows($other, q{SELECT note FROM apart.word WHERE k = U&'\0160' AND note = 'B'}), 'b', 'and only the key');
    is(rows($other, q{SELECT k FROM apart.turkish WHERE k = 'I'}), 'I', 'Turkish has two letters i');
};

subtest 'a target of the application' => sub {
    $pg->sql('CREATE SCHEMA own; CREATE TABLE own.t (k varchar(5) PRIMARY KEY)');
    start('own', "CREATE TABLE t (k VARCHAR(5) PRIMARY KEY) $GENERAL; INSERT INTO t VALUES ('a')",
        adopt => 1, compare_as => 'mysql');
    like(advice('own', 'k'), qr/the target will not/, 'is reported');
    is(prepare('own') . cut_over('own') . $pg->error(q{INSERT INTO own.t VALUES ('A')}), '', 'and left alone');
};

done_testing();
