# A change of options reveals nothing unasked, takes effect or is refused, and erases what it hides.
use v5.36;
use Faults qw(install_gates gate_suspects close_gates open_gates await_held);
use Harness qw(servers);
use Test::More;

my ($mysql, $pg) = servers();
$pg->sql(qq{ALTER DATABASE postgres SET client_min_messages = warning});
my $COLUMNS = '(id INT PRIMARY KEY, ssn VARCHAR(9), phone VARCHAR(9))';
my $HASH = $pg->value(q{SELECT md5('private1')});
my $MASKED = "truncate snapshot:$HASH:3";

sub people ($name, %options) {
    my $replica = Replica->new($mysql, $pg, $name);
    $replica->mysql->script(
        "CREATE TABLE person $COLUMNS; INSERT INTO person VALUES (1, 'secret', '555')");
    return $replica->add_source(%options);
}

sub alter ($replica, %options) { return $replica->call('alter_table', ['person'], %options) }
sub rows ($replica, $table = 'person') { return $pg->contents($replica->wait->name . ".$table") }

sub refused ($call, $message, $title) {
    local $Test::Builder::Level = $Test::Builder::Level + 1;    ## no critic (ProhibitPackageVars)
    return like(eval { $call->(); 'accepted' } // $@, $message, $title);
}

# The tables of the catalog that hold a text, be it in a bytea.
sub holders ($text) {
    return join ' ', $pg->column(<<~'SQL', $text . '|' . unpack 'H*', $text);
        SELECT relname FROM pg_class
        WHERE CASE WHEN relnamespace = 'mysql_cdc'::regnamespace AND relkind = 'r' THEN
          query_to_xml(format('SELECT t::text FROM %s t', oid::regclass), true, false, '')::text ~ ? END
        ORDER BY 1
        SQL
}

sub events ($replica, $table = '%') {
    return join ' ', $pg->column(<<~'SQL', $replica->name, $table);
        SELECT concat(value, old_value) FROM mysql_cdc.changes
        WHERE source = ? AND source_table LIKE ? AND operation NOT IN ('ddl', 'truncate') ORDER BY id
        SQL
}

sub last_events ($replica, $table) {
    return join ' ', $pg->column(<<~'SQL', $replica->name, $table);
        SELECT concat_ws(':', operation, value ->> 'ssn', value ->> 'n') FROM (
          SELECT * FROM mysql_cdc.changes WHERE source = ? AND source_table = ? ORDER BY id DESC LIMIT 2) e
        ORDER BY id
        SQL
}

subtest 'what a change hides is erased from the catalog' => sub {
    my $replica = people('kept')->add_table('person', feed => 1)->wait;
    $pg->sql(q{ALTER TABLE kept.person ADD CHECK (phone <> 'bad')});
    $replica->mysql->script(<<~'SQL');
        ALTER TABLE person CHANGE ssn tax_id VARCHAR(9), CHANGE phone ssn VARCHAR(9);
        ALTER TABLE person CHANGE ssn mobile VARCHAR(9);
        UPDATE person SET tax_id = 'secret\0';
        SQL
    my $xa = $replica->mysql->session;
    $xa->do($_)
      for q{XA START 'x'}, q{INSERT INTO person VALUES (2, 'secret', '556')}, q{XA END 'x'},
      q{XA PREPARE 'x'};
    $replica->wait->mysql->sql(q{INSERT INTO person VALUES (3, 'secret', 'bad')});
    $replica->poll_table('person', q{state = 'error'});
    is( holders('secret'),
        'altered_value_log event_log feed_events prepared_transactions table_progress',
        'the value is kept in several places');

    alter($replica->pause, exclude_columns => '{tax_id}');
    is(holders('secret'), '', 'and in none once the call returns');
    is( events($replica),
        '{"id": 1, "phone": "555"} {"id": 1, "mobile": "555"}{"id": 1, "mobile": "555"}',
        'events keep the other columns, under the names that they had');

    $replica->mysql->sql('DELETE FROM person WHERE id = 3');
    $xa->do(q{XA COMMIT 'x'});
    is(rows($replica->resume), '(1,555) (2,556)', 'the prepared row arrives');

    alter($replica, transforms => '{"mobile": "left(mobile, 1)"}')->wait;
    unlike(events($replica), qr/55/, 'a new mask erases too');
    like(events($replica), qr/"mobile": "5"/, 'and is in the new events');
    $replica->remove;
};

subtest 'events from before a rename that is unread, or before the table was added anew' => sub {
    my $replica = people('unread')->add_table('person', feed => 1)->wait->pause;
    $replica->mysql->sql('ALTER TABLE person CHANGE ssn tax_id VARCHAR(9)');
    alter($replica, exclude_columns => '{tax_id}');
    is(events($replica), '{"id": 1, "phone": "555"}', 'lose the column under its old name');
    $replica->call('remove_table', ['person'])
      ->add_table('person', target => 'again', columns => '{id}');
    is(events($replica), '{"id": 1}', 'and what the new options hide');
    $replica->remove;
};

subtest 'alter_table' => sub {
    my $replica = people('altered')->add_table('person', exclude_columns => '{ssn}')->wait;
    refused(
        sub { alter($replica, exclude_columns => '{phone}') },
        qr/would reveal column "ssn"/,
        'drops no exclusion unasked');
    alter($replica, exclude_columns => '{phone}', transforms => '{"ssn": "left(ssn, 1)"}');
    is(rows($replica), '(1,s)', 'but trades it for a mask');
    refused(
        sub { alter($replica, transforms => '{"twice": "2 * id"}') },
        qr/would reveal column "ssn"/,
        'drops no mask unasked');

    $replica->pause->mysql->sql('ALTER TABLE person CHANGE phone mobile VARCHAR(9)');
    refused(
        sub { alter($replica, exclude_columns => '{ssn}') },
        qr/no longer has "phone", and has gained "mobile"/,
        'nor the rule of a column that has just been renamed');
    alter($replica->resume->wait, transforms => '{}', exclude_columns => '{}');
    is(rows($replica), '(1,secret,555)', 'an empty value says so');
    $replica->remove;
};

subtest 'a mistyped mask' => sub {
    my $replica = people('mistyped');
    my $leaves = qr/leave "phone" unmasked.*"rename" it/s;
    for my $name (qw(phnoe fhone pone Phones p_h_one)) {
        my @mask = (transforms => qq({"$name": "md5(phone)"}));
        refused(sub { $replica->add_table('person', @mask) }, $leaves, "add_table refuses $name");
    }
    my @mask = (transforms => '{"phnoe": "left(phone, 1)"}');
    refused(sub { $replica->add_tables(@mask, pattern => $_) }, $leaves, "so does add_tables for $_")
      for qw(% later%);
    $replica->add_tables->wait;
    refused(sub { $replica->add_tables(@mask) }, $leaves, 'a second add_tables');
    refused(sub { alter($replica, @mask) }, $leaves, 'and alter_table');

    alter($replica, transforms => '{"digit": "left(phone, 1)"}', rename => '{"digit": "phnoe"}');
    is($replica->wait->pg->value(q{SELECT phone || phnoe FROM mistyped.person}),
        '5555', 'the hint gives such a column');
    alter($replica, @mask, rename => '{}', exclude_columns => '{phone}');
    is(rows($replica), '(1,secret,5)', 'and so does hiding the other');
    $replica->remove;
};

subtest 'a table that lacks a column of its pattern' => sub {
    my $replica = people('lacking')
      ->add_tables(exclude_columns => '{ssn}', transforms => '{"phone": "md5(phone)"}')->wait;
    $replica->mysql->sql('CREATE TABLE pref (id INT PRIMARY KEY, phone TINYINT, n INT)');
    $replica->poll_table('pref', q{state = 'error'});
    my $alter = sub (%options) { $replica->call('alter_table', ['pref'], %options) };
    refused(
        sub { $alter->(transforms => '{}', rename => '{"m": "x"}') },
        qr/has no column "m"/,
        'is checked for mistyped names');
    $alter->(transforms => '{}')->wait;
    $alter->(exclude_columns => '{n}')->wait->mysql->script(<<~'SQL');
        ALTER TABLE pref ADD ssn TEXT; INSERT INTO pref VALUES (1, 2, 3, 'secret');
        SQL
    is(rows($replica, 'pref'), '(1,2)', 'can be altered, and hides that column when it comes');
    $replica->remove;
};

subtest 'add_tables again' => sub {
    my $replica = people('twice');
    $replica->mysql->script('CREATE TABLE pet (id INT PRIMARY KEY); INSERT INTO pet VALUES (1)');
    $replica->add_tables->wait->add_tables(exclude_columns => '{ssn}', feed => 1);
    is(rows($replica), '(1,555)', 'applies its options');
    like(events($replica), qr/\{"id": 1\}/, 'to every table');
    refused(
        sub { $replica->add_tables(exclude_columns => '{phone}') },
        qr/would reveal column "ssn"/,
        'reveals nothing unasked');
    refused(
        sub { $replica->add_tables(exclude_columns => '{ssn,fone}') },
        qr/none of the matching MySQL tables has a column "fone"/,
        'is checked for mistyped names');
    for my $case (
        [ pattern => 'pe%', mode => 'history' ],
        [ target_schema => 'elsewhere' ],
        [ source_column => 'shard' ])
    {
        refused(
            sub { $replica->add_tables(@$case) },
            qr/other options.*They are: person, pet/s,
            "refuses what it cannot apply: @$case");
    }

    $replica->mysql->sql('ALTER TABLE person CHANGE ssn tax_id VARCHAR(9)');
    $replica->wait->add_tables(exclude_columns => '{ssn}', feed => 1)->wait;
    is($replica->table('person', 'copies'), 2, 'changes nothing with the same options');

    for my $pattern ('%', '_%') {
        state $count = 0;
        my $table = 'later' . ++$count;
        $replica->add_tables(pattern => $pattern)->wait->mysql->script(<<~"SQL");
            CREATE TABLE $table (n INT PRIMARY KEY, ssn TEXT); INSERT INTO $table VALUES (1, 'secret');
            SQL
        is(rows($replica, $table), '(1)', "leaves the rules in force for later tables: $pattern");
    }
    $replica->remove;

    $replica = people('rest')->add_table('person');
    refused(
        sub { $replica->add_tables(exclude_columns => '{ssn}') },
        qr/They are: person/,
        'does not pretend to hide a column of a table that was added alone');
    $replica->add_tables(mode => 'history')->add_tables(mode => 'history');
    is(rows($replica), '(1,secret,555)', 'which otherwise keeps its options');
    $replica->remove;
};

subtest 'the columns of a poll' => sub {
    my $replica = people('polled', method => 'poll');
    $replica->mysql->script(<<~'SQL');
        CREATE TABLE visit (id INT PRIMARY KEY, serial INT);
        INSERT INTO visit VALUES (1, 7654321);
        SQL
    for my $option (qw(poll_column deleted_column)) {
        refused(
            sub { $replica->add_tables($option => 'seriall') },
            qr/has a column "seriall".*serial/s,
            "$option is checked for its name");
        refused(sub { $replica->add_tables($option => 'ssn') }, qr/exact number/, 'and its type');
    }
    $replica->add_tables(poll_column => 'serial')->wait;
    is(rows(alter($replica, exclude_columns => '{ssn}')), '(1,555)', 'a table may lack one');

    $pg->poll_until(q{SELECT count(*) > 0 FROM mysql_cdc.poll_progress p WHERE p::text ~ '7654321'});
    $replica->pause->call('alter_table', ['visit'], exclude_columns => '{serial}');
    is(holders('7654321'), '', 'the place of a poll goes when its column is hidden');
    is(rows($replica->resume, 'visit'), '(1)', 'and the table goes on');
    $replica->remove;
};

subtest 'a prepared transaction that changes a table which is not replicated' => sub {
    my $replica = people('aside')->add_table('person')->wait;
    $replica->mysql->sql('CREATE TABLE audit (id INT PRIMARY KEY, note VARCHAR(20))');
    my $xa = $replica->mysql->session;
    $xa->do($_) for q{XA START 'y'}, q{INSERT INTO audit VALUES (1, 'confidential')}, q{XA END 'y'}, q{XA PREPARE 'y'};
    $replica->wait;
    is(holders('confidential'), '', 'has none of those rows stored');
    $replica->add_table('audit');

    # MySQL may need a lock to copy a table, which the prepared transaction keeps from it.
    $replica->wait if $mysql->is_mariadb;
    $xa->do(q{XA COMMIT 'y'});
    is(rows($replica, 'audit'), '(1,confidential)', 'and they arrive if the table is added before the commit');
};

subtest 'a new mask on a table with a feed' => sub {
    my $replica = Replica->new($mysql, $pg, 'fed');
    $replica->mysql->script(<<~'SQL');
        CREATE TABLE keyless (ssn VARCHAR(9), n INT);
        CREATE TABLE by_ssn (ssn VARCHAR(9) PRIMARY KEY, n INT);
        CREATE TABLE by_n (ssn VARCHAR(9), n INT PRIMARY KEY);
        SQL
    my @tables = qw(keyless by_ssn by_n);
    $replica->mysql->sql("INSERT INTO $_ VALUES ('private1', 1), ('private2', 2)") for @tables;
    $replica->add(feed => 1)->wait->pause;
    $replica->call('alter_table', [$_], transforms => '{"ssn": "md5(ssn)"}') for @tables;
    $replica->mysql->script("SET binlog_row_image = MINIMAL; UPDATE $_ SET n = 3 WHERE n = 1;"
          . " SET sql_log_bin = 0; DELETE FROM $_ WHERE n = 2")
      for @tables;
    $replica->resume->wait;
    is(holders('private'), '', 'lets no original into the new events');
    is(rows($replica, $_), "($HASH,3)", "and $_ has the masked row") for @tables;
    is(last_events($replica, $_), $MASKED, 'as has a consumer') for @tables;
    $replica->remove;
};

subtest 'a feed or another mode while the mirror has originals' => sub {
    my $replica = Replica->new($mysql, $pg, 'amid');
    my %later = (
        fed => [ feed => 1 ],
        soft => [ mode => 'soft_delete' ],
        past => [ mode => 'history' ]);
    my @tables = (sort(keys %later), 'again');
    my @mask = (transforms => '{"ssn": "md5(ssn)"}');
    $replica->mysql->script(<<~"SQL") for @tables;
        CREATE TABLE $_ (ssn TEXT, n INT, id INT PRIMARY KEY);
        INSERT INTO $_ VALUES ('private1', 1, 1), ('private2', 2, 2);
        SQL
    $replica->add_source;
    $replica->add_table($_) for @tables;
    $replica->wait->call('remove_table', ['again']);

    install_gates($pg);
    gate_suspects($pg);
    close_gates($pg, 'amid suspects');
    $replica->call('alter_table', [$_], @mask) for keys %later;
    $replica->poll_table($_, q{state = 'copying'}) for keys %later;
    await_held($replica, 'copy');
    $replica->pause;
    $replica->call('alter_table', [$_], $later{$_}->@*) for keys %later;
    $replica->add_table('again', target => 'amid.again', feed => 1, @mask);
    $replica->mysql->script("SET binlog_row_image = MINIMAL; UPDATE $_ SET n = 3 WHERE id = 1;"
          . " SET sql_log_bin = 0; DELETE FROM $_ WHERE id = 2")
      for @tables;
    open_gates($pg);
    $replica->resume->wait;

    for my $table (qw(fed again)) {
        unlike(events($replica, $table), qr/private/, "no event of $table has an original");
        is(last_events($replica, $table), $MASKED, 'and a consumer gets the masked row');
    }
    for my $table (qw(soft past)) {
        unlike(rows($replica, $table), qr/private/, "$table keeps no original");
        like(rows($replica, $table), qr/$HASH,3,1/, 'and has the masked row');
    }
};

done_testing();
