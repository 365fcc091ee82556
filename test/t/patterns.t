# Patterns for databases take in later ones, and patterns for columns hide later ones.
use v5.36;
use Harness qw(servers is_replicated);
use Test::More;

my ($mysql, $pg) = servers();
my $PERSON = '(id INT PRIMARY KEY, name VARCHAR(9), home_phone VARCHAR(9))';

sub people ($name, %options) {
    my $replica = Replica->new($mysql, $pg, $name);
    $replica->mysql->script(
        "CREATE TABLE person $PERSON; INSERT INTO person VALUES (1, 'ann', 'secret')");
    return $replica->add_source(%options);
}

sub tables_of ($replica) {
    return join ' ', $pg->column(<<~'SQL', $replica->name);
        SELECT source_database || '.' || source_table FROM mysql_cdc.tables
        WHERE source = ? AND state = 'streaming' ORDER BY 1
        SQL
}

sub is_refused ($code, $error, $title) {
    return like(eval { $code->(); 'accepted' } // $@, $error, $title);
}

for my $method (qw(binlog poll)) {
    subtest "a schema for each database, by $method" => sub {
        my $replica = people("${method}_a", method => $method);
        $replica->call(
            'add_tables', ["$method\\_%.%"],
            exclude => "{scratch,${method}_test.%}",
            exclude_columns => '{%phone%,%birth%}')->wait->pause;
        $mysql->script(<<~"SQL");
            CREATE DATABASE ${method}_b CHARACTER SET latin1;
            CREATE TABLE ${method}_b.person $PERSON;
            ALTER TABLE ${method}_b.person ADD Date_Of_Birth VARCHAR(9), ADD city TEXT;
            INSERT INTO ${method}_b.person VALUES (2, 'bob', 'secret', 'secret', 'Oslo');
            CREATE TABLE ${method}_b.scratch (id INT PRIMARY KEY);
            CREATE DATABASE ${method}_test; CREATE TABLE ${method}_test.person $PERSON;
            CREATE DATABASE ${method}xb; CREATE TABLE ${method}xb.person $PERSON;
            SQL
        $replica->resume;
        $pg->crash;
        $pg->start;
        $pg->poll_until('SELECT to_regclass(?) IS NOT NULL', "${method}_b.person");
        is(tables_of($replica->wait), "${method}_a.person ${method}_b.person", 'what matches');
        is($pg->contents("${method}_b.person"), '(2,bob,Oslo)', 'without the later columns');
        $replica->remove;
    };
}

subtest 'shared targets' => sub {
    my $replica = people('shard_a');
    $replica->call('add_tables', ['shard\_%.%'], source_column => 'db', target_schema => 'shards');
    $replica->wait->mysql->script(<<~"SQL");
        CREATE DATABASE shard_b; CREATE TABLE shard_b.person $PERSON;
        INSERT INTO shard_b.person VALUES (1, 'bob', NULL);
        SQL
    $replica->wait;
    is(join(' ', $pg->column('SELECT db || name FROM shards.person ORDER BY 1')),
        'shard_a.shard_aann shard_a.shard_bbob', 'a later database joins them');
    $replica->call('remove_table', ['shard_b.person'])->mysql->script(<<~"SQL");
        DROP DATABASE shard_b; CREATE DATABASE shard_b; CREATE TABLE shard_b.person $PERSON;
        CREATE DATABASE shard_c; CREATE TABLE shard_c.person $PERSON;
        SQL
    is(tables_of($replica->wait), 'shard_a.person shard_c.person', 'a removed table stays out');
    $replica->remove;
};

subtest 'a later database is migrated at once' => sub {
    my ($replica, $name);

    # On a busy machine the new shard may be too slow to start at once, and the rename then stops it.
    for my $try (1 .. 5) {
        $replica->remove if $replica;
        $name = "quick$try";
        $replica = people("${name}_a");
        $replica->call('add_tables', ["$name\\_%.%"], source_column => 'db', exclude_columns => '{%phone%}');
        $replica->wait->pause->mysql->script(<<~"SQL");
            CREATE DATABASE ${name}_b; CREATE TABLE ${name}_b.person $PERSON;
            ALTER TABLE ${name}_b.person CHANGE home_phone contact VARCHAR(9);
            INSERT INTO ${name}_b.person VALUES (1, 'bob', 'secret');
            SQL
        last if eval { $replica->resume->wait };
    }
    is( $pg->contents("${name}_a.person"),
        "(${name}_a.${name}_a,1,ann) (${name}_a.${name}_b,1,bob)",
        'and its renamed column stays hidden');
    $replica->remove;
};

subtest 'DDL on a shard that waits for its first definition' => sub {
    my $replica = people('bare_a');
    $replica->call('add_tables', ['bare\_%.%'], source_column => 'db')->wait;
    my $holder = $pg->session;
    $holder->do('BEGIN; LOCK bare_a.person');
    $mysql->script("CREATE DATABASE bare_b; CREATE TABLE bare_b.person $PERSON");
    $pg->poll_until(q{SELECT count(*) FROM mysql_cdc.table_progress WHERE slow_work = 'definition'});
    $mysql->in('bare_b')->script(<<~'SQL');
        RENAME TABLE person TO former;
        TRUNCATE former;
        ALTER TABLE former ADD n INT;
        INSERT INTO former (id) VALUES (7);
        SQL
    $replica->poll_table('former', 'true');
    $holder->do('COMMIT');
    is($pg->value('SELECT id FROM ' . $replica->wait->table('former', 'target')), 7, 'is followed');
    $replica->remove;
};

subtest 'CREATE TABLE IF NOT EXISTS' => sub {
    my $replica = people('maybe')->add_tables->wait;
    $replica->mysql->sql("CREATE TABLE dropped $PERSON");
    $pg->sql('CREATE VIEW maybe.v AS TABLE ' . $replica->wait->table('dropped', 'target'));
    $replica->mysql->script(<<~"SQL");
        DROP TABLE dropped;
        CREATE TABLE IF NOT EXISTS fresh $PERSON;
        SQL
    $replica->wait->mysql->script(<<~"SQL") for qw(restored dropped);
        SET sql_log_bin = 0;
        CREATE TABLE $_ $PERSON;
        INSERT INTO $_ (id) VALUES (1);
        SET sql_log_bin = 1;
        CREATE TABLE IF NOT EXISTS $_ $PERSON;
        INSERT INTO $_ (id) VALUES (2);
        SQL
    is_replicated($replica, 'does not hide the rows of a table that was there');
    is($replica->table('fresh', 'copies'), $mysql->version < 80_000 ? 1 : 0, 'a new one is not read if the log can tell');
    $replica->remove;
};

subtest 'a rename before the table has its target' => sub {
    my $replica = people('early')->add_tables(exclude_columns => '{%phone%}')->wait;
    $replica->pause->mysql->script(<<~"SQL");
        CREATE DATABASE elsewhere; CREATE TABLE elsewhere.pet $PERSON;
        RENAME TABLE elsewhere.pet TO pet; ALTER TABLE pet CHANGE home_phone contact VARCHAR(9);
        SQL
    ok($replica->resume->poll_table('pet', q{last_error ~ 'may no longer fit'}), 'stops it');
    $replica->remove;
};

subtest 'the view, and every database' => sub {
    my $replica = people('every');
    $replica->call('add_tables', ['%.%priv'], exclude_columns => '{%phone%,person.name}');
    is(tables_of($replica->wait), '', "the server's own databases are left out");
    is_deeply(
        $pg->sql('SELECT source, source_database, pattern, options::text FROM mysql_cdc.patterns'),
        [ [ 'every', '%', '%priv', '{"exclude_columns": ["%phone%", "person.name"]}' ] ],
        'the pattern is listed as it was given');
    $replica->remove;
};

subtest 'a table that a query has filled' => sub {
    my $replica = people('filled')->add_tables(exclude_columns => '{person.name}');

    # Without GTIDs, MySQL logs such a table apart from its rows. The last is as a dump has it.
    my $engine = $mysql->{gtid} && !$mysql->is_mariadb ? 'InnoDB' : 'MyISAM';
    $replica->wait->mysql->script(<<~"SQL");
        CREATE TABLE backup ENGINE = $engine SELECT id, name FROM person;
        CREATE TABLE `pet` (
          `id` int NOT NULL,
          `name` text
        ) ENGINE=InnoDB;
        INSERT INTO pet VALUES (1, 'rex');
        SQL
    $replica->wait;
    is($pg->contents('filled.backup'), '(1)', 'hides what any other table does');
    is($pg->contents('filled.pet'), '(1,rex)', 'unlike one that only looks the same in the log');
    $replica->remove;
};

subtest 'renames and copies' => sub {
    my $replica = people('moved')->add_tables(exclude_columns => '{%phone%,person.name}', feed => 1);
    $replica->wait->mysql->script(<<~"SQL");
        CREATE TABLE pet $PERSON; INSERT INTO pet VALUES (1, 'rex', 'secret');
        ALTER TABLE person CHANGE home_phone contact VARCHAR(9);
        UPDATE person SET name = 'secret';
        CREATE TABLE twin LIKE person; INSERT INTO twin SELECT * FROM person;
        CREATE TABLE backup SELECT * FROM person;
        RENAME TABLE person TO folk; INSERT INTO folk VALUES (2, 'secret', 'secret');
        SQL
    $replica->wait;
    $pg->crash;
    $pg->start;
    $replica->mysql->script(<<~'SQL');
        DROP TABLE twin; CREATE TABLE twin (id INT PRIMARY KEY, name TEXT, contact TEXT, phone TEXT);
        INSERT INTO twin VALUES (3, 'secret', 'secret', 'secret');
        SQL
    $replica->wait;
    is(join(' ', map { $pg->contents("moved.$_") } qw(pet backup folk twin)),
        '(1,rex) (1) (1) (2) (3)', 'take the rules along');
    is($pg->value(q{SELECT count(*) FROM mysql_cdc.changes c WHERE c::text ~ 'secret'}),
        0, 'and no event ever had a hidden value');
    $replica->remove;
};

subtest 'a name that comes to match' => sub {
    my $replica = people('named')->add_tables(exclude_columns => '{%birth%,staff.home_phone}');
    $replica->wait->mysql->script(<<~'SQL');
        RENAME TABLE person TO staff; INSERT INTO staff VALUES (2, 'bob', 'secret');
        SQL
    is($pg->contents($replica->wait->name . '.staff'), '(1,ann) (2,bob)', 'of a table');
    $replica->mysql->sql('ALTER TABLE staff CHANGE name birth_name VARCHAR(9)');
    is($pg->contents($replica->wait->name . '.staff'), '(1) (2)', 'of a column');
    $replica->remove;
};

subtest 'a rename that no log shows' => sub {
    my $replica = people('unseen', method => 'poll');
    $replica->add_table('person', exclude_columns => '{%phone%}')->wait;
    $replica->mysql->sql('ALTER TABLE person CHANGE home_phone contact VARCHAR(9)');
    ok($replica->poll_table('person', q{last_error ~ 'may no longer fit'}), 'stops the table');
    is_refused(sub { $replica->call('alter_table', ['person'], exclude_columns => '{%phone%}') },
        qr/may reveal/, 'the pattern alone will not do');
    $replica->call('alter_table', ['person'], exclude_columns => '{%phone%,contact}')->wait;
    is($pg->contents('unseen.person'), '(1,ann)', 'the new name does');
    $replica->remove;
};

subtest 'calls' => sub {
    my $replica = people('calls');
    my $alter = sub ($list) { $replica->call('alter_table', ['person'], exclude_columns => $list) };
    is_refused(sub { $replica->add_tables(exclude_columns => '{person.nmae}') },
        qr/has no column "nmae"/, 'a mistyped column');
    is_refused(sub { $replica->add_tables(exclude_columns => '{persn.name}') },
        qr/names none of the tables/, 'a mistyped table');
    $replica->add_tables->wait;
    $replica->add_tables(
        exclude_columns => '{%phone%}',
        transforms => '{"phone_length": "length(home_phone)"}')->wait;
    is($pg->contents('calls.person'), '(1,ann,6)', 'a pattern hides, but not a new column');
    is_refused(sub { $alter->('{person.name}') }, qr/would reveal/, 'it cannot lapse unsaid');
    $alter->('{%phone%,person.name}')->wait;
    is($pg->contents('calls.person'), '(1,6)', 'more can be hidden');
    $alter->('{}')->wait;
    is($pg->contents('calls.person'), '(1,6,ann,secret)', 'and all of it shown');
    $replica->remove;
};

subtest 'a pattern that is repeated' => sub {
    my $replica = people('again');
    $replica->add_tables(target_schema => 'kept')->wait->add_tables(exclude_columns => '{home_phone}');
    $replica->mysql->script("CREATE TABLE later $PERSON; INSERT INTO later VALUES (2, 'bob', 'secret')");
    $replica->wait;
    is($pg->contents('kept.later'), '(2,bob)', 'keeps its target_schema');
    $replica->add_tables(compare_as => 'mysql')->wait;
    is($pg->value(q{SELECT id FROM kept.person WHERE name = 'ANN'}), 1, 'gives compare_as to its tables');
    $replica->remove;
};

subtest 'an exclusion with a pattern for databases' => sub {
    my $replica = people('one_base');
    $replica->mysql->sql("CREATE TABLE $_ $PERSON") for qw(secrets tokens);
    $replica->add_tables(exclude => '{%.secrets, "one\\\\_base.tokens"}')->wait;
    is(tables_of($replica), 'one_base.person', 'applies to a single database too');
    $replica->remove;
};

subtest 'a table name that several databases have' => sub {
    $mysql->create_database("twin_$_")->sql("CREATE TABLE person $PERSON") for qw(a b);
    my $replica = Replica->new($mysql, $pg, 'twins');
    $replica->call('add_source', [ $replica->mysql->dsn =~ s{/twins\b}{/}r ]);
    $replica->add_tables(pattern => 'twin\_%.%')->wait;
    is_refused(sub { $replica->call('remove_table', ['person']) },
        qr/more than one database.*twin_a\.person.*twin_b\.person/s, 'is refused');
    $replica->call('remove_table', ['twin_a.person'])->call('remove_table', ['person']);
    is(tables_of($replica), '', 'until only one is left');
    $replica->remove;
};

done_testing();
