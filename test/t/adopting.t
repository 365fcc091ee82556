# Filling an application's own Postgres schema, whose types choose the conversions.
use v5.36;
use utf8;
use Destination;
use Harness qw(servers);
use List::Util qw(first);
use Test::More;

my ($mysql, $pg) = servers(pg => { settings => { wal_level => 'logical' } });
$pg->sql(q{ALTER ROLE CURRENT_USER SET TimeZone = 'UTC'});

# A source whose tables have counterparts in the schema of its name.
sub application ($name, $in_mysql, $in_postgres) {
    my $replica = Replica->new($mysql, $pg, $name);
    $replica->mysql->script($in_mysql);
    $pg->sql("CREATE SCHEMA $name; SET search_path = $name; $in_postgres");
    return $replica->add_source;
}

sub differences ($replica) {
    return $pg->value('SELECT sum(differences) FROM mysql_cdc.verify(?)', $replica->name);
}

sub columns_of ($schema) {
    return $pg->contents(<<~"SQL");
        (SELECT table_name, column_name, udt_name, character_maximum_length, is_nullable
         FROM information_schema.columns WHERE table_schema = '$schema' AND table_name !~ '^mysql_cdc')
        SQL
}

my $UUID = '0123456789abcdef0123456789abcdef';
my $SPELLED = '01234567-89ab-cdef-0123-456789abcdef';

# MySQL's type and the target's; a literal and what it becomes; and one that does not fit.
my @CONVERSIONS = (
    [ 'BIGINT UNSIGNED', 'bigint', '7', '7', '18446744073709551615' ],
    [ 'INT', 'smallint', '-7', '-7', '40000' ],
    [ 'TEXT', 'varchar(3)', q{'abc'}, 'abc', q{'abcd'} ],
    [ 'TINYINT(1)', 'boolean', '1', 'true' ],
    [ 'BIT(1)', 'smallint', '1', '1' ],
    [ q{ENUM('n','y')}, 'boolean', q{'y'}, 'true' ],
    [ 'CHAR(32)', 'uuid', "'$UUID'", $SPELLED, q{'none'} ],
    [ 'BINARY(16)', 'uuid', "X'$UUID'", $SPELLED ],
    [ 'VARBINARY(36)', 'uuid', "'$SPELLED'", $SPELLED ],
    [ 'BLOB', 'text', q{X'c3a9'}, 'é', q{X'ff'} ],
    [ 'BINARY(8)', 'text', q{'ab'}, 'ab' ],
    [ 'BLOB', 'jsonb', q{'[1, 2]'}, '[1, 2]', q{'{"a": 1, "a": 2}'} ],
    [ q{ENUM('new','done','lost')}, 'state', q{'done'}, 'done', q{'lost'} ],
    [ q{SET('a','b')}, 'text', q{'b,a'}, 'a,b' ],
    [ 'VARCHAR(39)', 'inet', q{'10.0.0.1'}, '10.0.0.1/32', q{''} ],
    [ 'LONGTEXT', 'jsonb', q{'{"a": 1}'}, '{"a": 1}', q{'a'} ],
    [ 'TIME', 'time', q{'12:30'}, '12:30:00', q{'25:00'} ],
    [
        'DATETIME',
        'timestamptz',
        q{'2024-07-01 12:00'},
        '2024-07-01 10:00:00+00',
        q{'2024-03-31 02:30'}
    ],
    [ 'DATE', 'timestamptz', q{'2024-01-02'}, '2024-01-01 23:00:00+00' ],
    [ 'TIMESTAMP NULL', 'timestamp', 'FROM_UNIXTIME(1704106800)', '2024-01-01 12:00:00' ],
    [
        'BINARY(14)', 'timestamptz',
        q{'20240101120000'}, '2024-01-01 11:00:00+00',
        q{'20240331023000'}
    ],
    [ 'VARBINARY(14)', 'timestamptz', q{'infinity'}, 'infinity' ],
    [ 'TEXT', 'timestamptz', q{'2024-01-01T12:00Z'}, '2024-01-01 12:00:00+00', q{'now'} ],
    [ 'INT', 'integer NOT NULL', '1', '1', 'NULL' ],
    [ 'BIT(32)', 'integer', '2049', '2049', '2147483648' ],
    [ q{SET('new','done')}, 'state[]', q{'new,done'}, '{new,done}' ],
    [ 'JSON', 'integer', q{'2'}, '2', q{'2.5'} ],
    [ 'FLOAT', 'numeric', '0.1', '0.1' ],
    [ 'DATETIME', 'varchar(19)', q{'2024-01-02 03:04:05'}, '2024-01-02 03:04:05' ],
    [ 'TIMESTAMP NULL', 'text', 'FROM_UNIXTIME(1704106800)', '2024-01-01 11:00:00+00' ],
    [ 'TEXT', 'bytea', q{'a'}, '\\x61' ],
    [ 'VARCHAR(9) CHARSET latin1', 'text', q{X'e282ac'}, '€' ],);

sub number_of ($from, $to) {
    return first { "$CONVERSIONS[$_][0] $CONVERSIONS[$_][1]" eq "$from $to" } keys @CONVERSIONS;
}

sub put ($replica, $number, $id, $literal) {
    return $replica->mysql->script("INSERT INTO t$number VALUES ($id, $literal)");
}

# A table for each conversion, with one row.
sub adopt_conversions ($name) {
    my @numbers = keys @CONVERSIONS;
    my $replica = application(
        $name,
        join(';',
            map { "CREATE TABLE t$_ (id INT PRIMARY KEY, v $CONVERSIONS[$_][0]) CHARSET utf8mb4" }
              @numbers),
        join(';',
            q{CREATE TYPE state AS ENUM ('new', 'done')},
            map { "CREATE TABLE t$_ (id int PRIMARY KEY, v $CONVERSIONS[$_][1])" } @numbers));
    put($replica, $_, 1, $CONVERSIONS[$_][2]) for @numbers;
    return $replica->add_tables(
        adopt => 1,
        time_zone => 'Europe/Berlin',
        charsets => '{"latin1": "utf8mb4"}')->wait;
}

subtest 'the target chooses the conversion' => sub {
    my @numbers = keys @CONVERSIONS;
    my $replica = adopt_conversions('typed');
    put($replica, $_, 2, $CONVERSIONS[$_][2]) for @numbers;
    $replica->wait;
    for my $i (@numbers) {
        my ($from, $to, undef, $result) = $CONVERSIONS[$i]->@*;
        is_deeply(
            [ $pg->column("SELECT v::text FROM typed.t$i") ],
            [ $result, $result ],
            "$from to $to");
    }
    is(differences($replica), 0, 'verify agrees');

    put($replica, number_of('TINYINT(1)', 'boolean'), 3, 2);
    put($replica, number_of('TIMESTAMP NULL', 'timestamp'), 3, 'FROM_UNIXTIME(1729989000)');
    $replica->wait;
    is(
        $pg->contents('(SELECT key, reason FROM mysql_cdc.altered_values)'),
        '("(id)=(3)","local time that occurs twice") ("(id)=(3)","number other than 0 and 1")',
        'what the choice of a type changes is recorded');

    my @misfits = grep { defined $CONVERSIONS[$_][4] } @numbers;
    put($replica, $_, 4, $CONVERSIONS[$_][4]) for @misfits;
    for my $i (@misfits) {
        my ($from, $to, undef, undef, $misfit) = $CONVERSIONS[$i]->@*;
        like(
            $replica->poll_table("t$i", q{CASE WHEN state = 'error' THEN last_error END}),
            qr/column "v".*\(id\)=\(4\)/s,
            "$misfit stops $from to $to, with its column and row");
    }
    my $short = 't' . number_of('TEXT', 'varchar(3)');
    like($replica->table($short, 'last_error'), qr/value too long/, 'and its cause');
    $pg->sql("ALTER TABLE typed.$short ALTER v TYPE varchar(4)");
    $replica->resume->poll_table($short, q{state = 'streaming'});
    is($pg->value("SELECT v FROM typed.$short WHERE id = 4"),
        'abcd', 'a wider column then takes it');
    $replica->remove;
};

subtest 'each conversion has its inverse' => sub {
    my $replica = adopt_conversions('reversed');
    my $back = Destination->new($mysql, $pg, 'reversed');

    # A time goes back without its zone, so the cut-over would refuse one that has it.
    my $zoned = number_of('TEXT', 'timestamptz');
    $replica->mysql->sql("UPDATE t$zoned SET v = '2024-01-01 13:00:00'");
    $pg->sql(q{CALL mysql_cdc.cutover('reversed', quiet => '0', way_back => ?)}, $back->dsn);
    $pg->sql("INSERT INTO reversed.t$_ SELECT 2, v FROM reversed.t$_") for keys @CONVERSIONS;
    $back->wait;
    while (my ($i, $conversion) = each @CONVERSIONS) {
        my @values = $replica->mysql->column("SELECT HEX(CAST(v AS BINARY)) FROM t$i ORDER BY id");
        is($values[1], $values[0], "$conversion->[1] to $conversion->[0]");
    }
    $pg->sql(q{SELECT mysql_cdc.remove_destination('reversed')});
};

subtest 'one call takes a whole schema' => sub {
    my $replica = application('whole', <<~'MYSQL', <<~'POSTGRES');
        CREATE TABLE z_kind (id INT UNSIGNED PRIMARY KEY, name VARCHAR(20) NOT NULL UNIQUE);
        CREATE TABLE a_doc (id CHAR(32) PRIMARY KEY, kindId INT UNSIGNED NOT NULL, open TINYINT(1) NOT NULL,
          FOREIGN KEY (kindId) REFERENCES z_kind (id) ON DELETE CASCADE);
        INSERT INTO z_kind VALUES (1, 'user'), (2, 'group');
        INSERT INTO a_doc VALUES (REPEAT('a', 32), 1, 1), (REPEAT('b', 32), 2, 0)
        MYSQL
        CREATE TABLE z_kind (id int PRIMARY KEY, name text NOT NULL UNIQUE);
        CREATE TABLE "A_Doc" (open bool NOT NULL, id uuid PRIMARY KEY, "KindID" int NOT NULL REFERENCES z_kind);
        CREATE TABLE later (id int PRIMARY KEY, open bool NOT NULL);
        INSERT INTO z_kind VALUES (1, 'group'), (2, 'user'), (3, 'seed');
        INSERT INTO later VALUES (9, true)
        POSTGRES
    my $columns = columns_of('whole');
    $replica->add_tables(adopt => 1)->wait;
    is($pg->contents('whole.z_kind'), '(1,user) (2,group)', 'seed rows are replaced');
    $replica->mysql->script(<<~'SQL');
        DELETE FROM z_kind WHERE id = 2;
        CREATE TABLE later (id INT PRIMARY KEY, open TINYINT(1)); INSERT INTO later VALUES (1, 0);
        ALTER TABLE z_kind MODIFY name VARCHAR(30) NULL
        SQL
    $replica->wait;
    is($pg->value('SELECT string_agg("KindID"::text, $$,$$) FROM whole."A_Doc"'),
        1, 'a cascade is followed');
    is($pg->contents('whole.later'), '(1,f)', 'a later table is adopted');
    $replica->mysql->script(<<~'SQL');
        DROP TABLE later; CREATE TABLE later (id BIGINT PRIMARY KEY, open BIT(1)); INSERT INTO later VALUES (2, 1);
        CREATE TABLE _later_new (id INT UNSIGNED PRIMARY KEY, open TINYINT); INSERT INTO _later_new VALUES (3, 1)
        SQL
    is($replica->wait->pg->contents('whole.later'), '(2,t)', 'and so is one that is made anew');
    $replica->mysql->script('RENAME TABLE later TO old, _later_new TO later; DROP TABLE old');
    is($replica->wait->pg->contents('whole.later'), '(3,t)', 'or swapped');
    $pg->sql('DROP TABLE IF EXISTS whole.old, whole._later_new');
    is(columns_of('whole'), $columns, 'the columns are as the application made them');

    $replica->mysql->script(<<~'SQL');
        CREATE TABLE extra (id INT PRIMARY KEY); ALTER TABLE extra ADD n INT; INSERT INTO extra VALUES (1, 2)
        SQL
    is($replica->wait->pg->contents('whole.extra'),
        '(1,2)', 'a later table without a counterpart is created');

    $replica->mysql->script('ALTER TABLE later ADD seen TINYINT(1) NOT NULL DEFAULT 1');
    like(
        $replica->poll_table('later', q{CASE WHEN state = 'error' THEN last_error END}),
        qr/has no column "seen".*run its migration/s,
        'a new column waits for the migration');
    $pg->sql('ALTER TABLE whole.later ADD seen bool NOT NULL DEFAULT false');
    is($replica->resume->wait->pg->contents('whole.later'), '(3,t,t)', 'and is then filled');
    is(differences($replica), 0, 'verify agrees');
    $replica->remove;
};

subtest 'a named target that follows DDL' => sub {
    my $replica = application(
        'named',
        'CREATE TABLE t (id INT PRIMARY KEY, a TINYINT(1) NOT NULL, b VARCHAR(2)); INSERT INTO t VALUES (1, 1, NULL)',
        'CREATE TABLE t (id int PRIMARY KEY, a bool NOT NULL, b varchar(2))');
    $replica->add_table('t', target => 'named.t')->wait;
    $replica->mysql->script(<<~'SQL');
        ALTER TABLE t CHANGE a c TINYINT(1) NOT NULL, MODIFY b VARCHAR(4); INSERT INTO t VALUES (2, 0, 'abcd')
        SQL
    is(
        $replica->wait->pg->contents('(SELECT c, b FROM named.t)'),
        '(f,abcd) (t,)',
        'keeps converting');
    $replica->mysql->script('ALTER TABLE t DROP c; ALTER TABLE t ADD c INT DEFAULT 5');
    is($replica->wait->pg->contents('(SELECT c FROM named.t)'), '(5) (5)', 'until the column goes');

    $pg->sql('CREATE TABLE named.other (id int PRIMARY KEY)');
    $replica->mysql->script('CREATE TABLE u (id INT PRIMARY KEY)');
    $replica->add_table('u', target => 'named.other', adopt => 1)->wait;
    $replica->mysql->script(
        'DROP TABLE u; CREATE TABLE u (id INT PRIMARY KEY); INSERT INTO u VALUES (1)');
    is($replica->wait->pg->contents('named.other'), '(1)', 'one of another name is found again');
    $replica->remove;
};

subtest 'check_targets' => sub {
    my $replica = application('checked', <<~'MYSQL', <<~'POSTGRES');
        CREATE TABLE lone (id INT PRIMARY KEY);
        CREATE TABLE parent (id INT PRIMARY KEY);
        CREATE TABLE cache (id INT PRIMARY KEY);
        CREATE TABLE t (id INT PRIMARY KEY, made DATETIME, epoch INT, label TEXT, twice INT, old INT,
          parent INT, FOREIGN KEY (parent) REFERENCES parent (id) ON DELETE CASCADE)
        MYSQL
        CREATE TABLE parent (id int PRIMARY KEY);
        CREATE UNLOGGED TABLE cache (id int PRIMARY KEY);
        CREATE TABLE t (id int PRIMARY KEY, made timestamptz, epoch timestamptz, title text, parent int,
          twice int GENERATED ALWAYS AS (2 * id) STORED, tenant int NOT NULL)
        POSTGRES
    my $found = $pg->sql(<<~'SQL');
        SELECT concat_ws('.', source_table, source_column), substring(fix, '(\w+)(?: =>|"\.$)')
        FROM mysql_cdc.check_targets('checked', 'checked') ORDER BY 1
        SQL
    is_deeply(
        { map { @$_ } @$found },
        {
            cache => undef,
            lone => 'exclude',
            t => 'transforms',
            't.made' => 'time_zone',
            't.epoch' => 'transforms',
            't.label' => 'rename',
            't.old' => 'rename',
            't.twice' => 'exclude_columns'
        },
        'lists each mismatch with its option');
    is($pg->value('SELECT count(*) FROM mysql_cdc.tables'), 0, 'and adds nothing');
    like(
        $pg->error(q{SELECT mysql_cdc.add_tables('checked', adopt => true)}),
        qr/^DETAIL:  cache: .*^lone: .*^t\.made: .*"tenant"/ms,
        'add_tables raises them all');
    like(
        $pg->value(
            <<~'SQL'), qr/cannot be replicated without checked.parent/, 'a missing parent is one')
        SELECT string_agg(problem, ' ') FROM mysql_cdc.check_targets('checked', exclude => '{parent}')
        SQL
      if $mysql->value('SELECT @@version') !~ /^9\.[6-9]/;

    my $arguments = <<~'SQL';
        'checked', adopt => true, exclude => '{lone,cache}', time_zone => '+05:30', rename => '{"label": "title"}',
        exclude_columns => '{t.twice,t.old}', transforms => '{"epoch": "to_timestamp(epoch)", "tenant": "twice * 0"}'
        SQL
    is(
        $pg->value(
            "SET transaction_read_only = on; SELECT count(*) FROM mysql_cdc.check_targets($arguments)"
        ),
        0,
        'the options settle them');
    $replica->mysql->script(q{INSERT INTO t VALUES (1, '2024-01-01 12:00', 0, 'a', 2, 0, NULL)});
    $pg->sql("SELECT mysql_cdc.add_tables($arguments)");
    is(
        $replica->wait->pg->value(q{SELECT title FROM checked.t WHERE made = '2024-01-01 06:30Z'}),
        'a', 'and then serve add_tables');
    like(
        $pg->error(q{SELECT mysql_cdc.alter_table('checked', 't', time_zone => ?)}, $_),
        qr/invalid value for time_zone/,
        "$_ is no time zone") for 'CET', 'UTC+2', 'Europe/Atlantis', '+5';
    $replica->call('alter_table', ['t'], time_zone => 'UTC')->wait;
    is($pg->value(q{SELECT count(*) FROM checked.t WHERE made = '2024-01-01 12:00Z'}),
        1, 'another zone mends the rows');
    $replica->remove;
};

subtest 'a key that only MySQL has' => sub {
    my $replica = application('surrogate', <<~'MYSQL', <<~'POSTGRES');
        CREATE TABLE owner (n INT PRIMARY KEY);
        CREATE TABLE word (id INT AUTO_INCREMENT PRIMARY KEY, n INT, word VARCHAR(9),
          FOREIGN KEY (n) REFERENCES owner (n) ON DELETE CASCADE ON UPDATE CASCADE);
        CREATE TABLE tag (id INT AUTO_INCREMENT PRIMARY KEY, n INT, tag VARCHAR(9) NOT NULL UNIQUE, v INT,
          FOREIGN KEY (n) REFERENCES owner (n) ON DELETE SET NULL ON UPDATE CASCADE);
        INSERT INTO owner VALUES (1), (2), (3);
        INSERT INTO word (n, word) VALUES (1, 'a'), (1, 'a'), (2, 'b'), (2, 'b'), (3, 'c');
        INSERT INTO tag (n, tag, v) VALUES (1, 'a', 0), (2, 'b', 0), (3, 'c', 0)
        MYSQL
        CREATE TABLE owner (n int PRIMARY KEY);
        CREATE TABLE word (n int, word text);
        CREATE TABLE tag (n int, tag text PRIMARY KEY, v int)
        POSTGRES
    $replica->add_tables(adopt => 1, exclude_columns => '{word.id,tag.id}')->wait;
    $replica->mysql->script(<<~'SQL');
        DELETE FROM word WHERE id = 3; UPDATE word SET n = 1 WHERE id = 5;
        DELETE FROM owner WHERE n = 1; UPDATE owner SET n = 4 WHERE n = 2
        SQL
    my $rows =
      sub { $replica->wait->pg->contents('surrogate.word') . ' ' . $pg->contents('surrogate.tag') };
    is($rows->(), '(4,b) (,a,0) (3,c,0) (4,b,0)', 'can be left out of the child of a cascade');
    is(join(' ', $replica->recopied), '', 'with no mend');
    $replica->mysql->script(<<~'SQL');
        SET binlog_row_image = MINIMAL; UPDATE word SET n = 3; UPDATE tag SET n = 3 WHERE tag = 'b';
        DELETE FROM owner WHERE n = 3; SET binlog_row_image = FULL
        SQL
    is($rows->(), ' (,a,0) (,b,0) (,c,0)', 'even if the log has nothing but that key');
    $replica->remove;
};

subtest 'the result of a transform that does not fit' => sub {
    my $replica = application('misfit', <<~'MYSQL', <<~'POSTGRES');
        CREATE TABLE longer (id INT PRIMARY KEY, v TEXT); INSERT INTO longer VALUES (1, 'a'), (4, 'secret');
        CREATE TABLE padded (id INT PRIMARY KEY, v TEXT); INSERT INTO padded VALUES (1, 'a'), (4, 'abc ')
        MYSQL
        CREATE TABLE longer (id int PRIMARY KEY, v varchar(3));
        CREATE TABLE padded (id int PRIMARY KEY, v varchar(3))
        POSTGRES
    $replica->add_tables(adopt => 1, transforms => '{"v": "lower(v)"}');
    for my $table (qw(longer padded)) {
        my $error = $replica->poll_table($table, q{CASE WHEN state = 'error' THEN last_error END});
        like($error, qr/"v".*\(id\)=\(4\)/s, "stops table $table, with its column and row");
        unlike($error, qr/secret|abc/, 'and without the value');
    }
    $replica->remove;
};

subtest 'a key whose collation takes two texts for one' => sub {
    plan skip_all => 'needs ICU' unless $pg->has_icu;
    my $replica = application('loose', <<~'MYSQL', <<~'POSTGRES');
        CREATE TABLE t (k VARCHAR(9) COLLATE utf8mb4_bin PRIMARY KEY, n INT) CHARSET utf8mb4;
        INSERT INTO t VALUES ('A', 1), ('B', 2)
        MYSQL
        CREATE COLLATION ci (provider = icu, locale = 'und-u-ks-level2', deterministic = false);
        CREATE TABLE t (k text COLLATE ci, n int); CREATE INDEX ON t (k)
        POSTGRES
    my $rows = q{SELECT string_agg(k || n, ' ' ORDER BY n) FROM loose.t};
    $replica->add_table('t', adopt => 1)->wait;
    $replica->mysql->sql(q{INSERT INTO t VALUES ('a', 3), ('b', 4)});
    is($replica->wait->pg->value($rows), 'A1 B2 a3 b4', 'no row replaces another');
    $replica->mysql->script(q{UPDATE t SET n = 5 WHERE k = 'a'; DELETE FROM t WHERE k = 'b'});
    is($replica->wait->pg->value($rows), 'A1 B2 a5', 'changes reach the row with the same bytes');
    is($pg->value(q{SELECT count(*) FROM pg_index WHERE indrelid = 'loose.t'::regclass}),
        1, 'by the index that is there');
    $pg->sql('DELETE FROM loose.t WHERE n = 5');
    is($replica->call('resync')->wait->pg->value($rows), 'A1 B2 a5', 'so does a mend');
    $replica->remove;
};

subtest 'zero_dates' => sub {
    my $replica = application('undated',
        <<~'SQL', 'CREATE TABLE t (id int PRIMARY KEY, a date, b date, c date)');
        SET sql_mode = ''; CREATE TABLE t (id INT PRIMARY KEY, a DATE, b DATE NOT NULL, c DATE, x INT);
        INSERT INTO t VALUES (1, '0000-00-00', '0000-00-00', '2020-00-00', 0)
        SQL
    $replica->add_table('t', adopt => 1, zero_dates => 'null', exclude_columns => '{t.x}')->wait;
    is($pg->contents('undated.t'), '(1,,,)', 'gives NULLs');
    is(
        $pg->contents(
            q{(SELECT source_column, encode(original, 'escape') FROM mysql_cdc.altered_values)}),
        '(a,0000-00-00) (c,2020-00-00)',
        'and records the original where a NULL does not tell it');
    $replica->remove;
};

subtest 'charsets' => sub {
    my $replica = Replica->new($mysql, $pg, 'garbled');
    my $insert = q{INSERT INTO t VALUES (X'%s', X'%1$s00', X'e9', X'e6', X'e9')};
    $replica->mysql->script(<<~'SQL' . sprintf $insert, 'c3a9');
        CREATE TABLE t (k VARCHAR(9) PRIMARY KEY, v TEXT, western CHAR(1), russian CHAR(1), b BINARY(2))
          CHARSET latin1;
        SQL
    my $charsets = '{"latin1": "utf8mb4", "western": "latin1", "russian": "cp1251", "b": "latin1"}';
    $replica->add(charsets => $charsets, transforms => '{"size": "length(k)"}')->wait;
    $replica->mysql->script(sprintf $insert, 'e282acf09f9881');
    is(
        $replica->wait->pg->contents('garbled.t'),
        '(é,é␀,é,ж,é,1) (€😁,€😁␀,é,ж,é,2)',
        'text is read as what it is');
    is(differences($replica), 0, 'verify agrees');
    $replica->mysql->script(sprintf $insert, 'e9');
    like(
        $replica->poll_table('t', q{CASE WHEN state = 'error' THEN last_error END}),
        qr/column "k".*invalid byte sequence/s,
        'one that is not stops the table');
    like($pg->error(q{SELECT mysql_cdc.alter_table('garbled', 't', charsets => ?)}, $_->[0]),
        $_->[1], "$_->[0] is refused")
      for [ '{"v": "klingon"}', qr/cannot read text as/ ],
      [ '{"latn1": "utf8"}', qr/no column "latn1"/ ];
    $replica->remove;
};

subtest 'targets that inherit from one another' => sub {
    my $replica = application('kin', <<~'MYSQL', <<~'POSTGRES');
        CREATE TABLE a (id INT PRIMARY KEY); CREATE TABLE b LIKE a; CREATE TABLE c LIKE a; CREATE TABLE d LIKE a;
        INSERT INTO a VALUES (1); INSERT INTO b VALUES (1); INSERT INTO c VALUES (1); INSERT INTO d VALUES (1)
        MYSQL
        CREATE TABLE a (id int PRIMARY KEY); CREATE TABLE middle () INHERITS (a); CREATE TABLE b () INHERITS (middle);
        CREATE TABLE c (id int PRIMARY KEY) PARTITION BY HASH (id);
        CREATE TABLE d PARTITION OF c FOR VALUES WITH (MODULUS 1, REMAINDER 0)
        POSTGRES
    my $add = q{SELECT mysql_cdc.add_table('kin', '%s', adopt => true);};
    like($pg->error(sprintf("BEGIN; $add $add", @$_) . 'ROLLBACK'), qr/shares rows with/, "@$_ are refused")
      for [qw(a b)], [qw(d c)];
    like($pg->error(q{BEGIN; SELECT mysql_cdc.add_tables('kin', adopt => true); ROLLBACK}),
        qr/shares rows with/, 'also in one call');

    $pg->sql('ALTER TABLE kin.b NO INHERIT kin.middle');
    $replica->add_table('a', adopt => 1)->add_table('b', adopt => 1)->wait;
    for my $statement ('DELETE FROM a', 'TRUNCATE a') {
        $pg->sql('ALTER TABLE kin.b INHERIT kin.middle');
        $replica->mysql->sql($statement);
        like(
            $replica->poll_table('a', q{CASE WHEN state = 'error' THEN last_error END}),
            qr/shares rows with/,
            "a later INHERIT stops the parent at $statement");
        is($pg->contents('kin.b'), '(1)', 'and the child keeps its row');
        $pg->sql('ALTER TABLE kin.b NO INHERIT kin.middle');
        $replica->resume->wait;
    }
    $replica->remove;
};

subtest 'rows that have traded unique values' => sub {
    my $replica = application('traded', <<~'MYSQL', <<~'POSTGRES');
        CREATE TABLE t (id INT PRIMARY KEY, email CHAR(1) UNIQUE); INSERT INTO t VALUES (1, 'a'), (2, 'b')
        MYSQL
        CREATE TABLE t (id int PRIMARY KEY, email text UNIQUE, extra int DEFAULT 0);
        CREATE TABLE note (id int REFERENCES t ON DELETE CASCADE)
        POSTGRES
    my $swap = sub ($one, $two) {
        $replica->mysql->script(<<~"SQL");
            SET sql_log_bin = 0; UPDATE t SET email = NULL; UPDATE t SET email = IF(id = 1, '$one', '$two')
            SQL
    };
    $replica->add_table('t', adopt => 1)->wait;
    $pg->sql('UPDATE traded.t SET extra = id; INSERT INTO traded.note VALUES (1)');
    $swap->('b', 'a');
    is($replica->call('resync')->wait->pg->contents('traded.t'), '(1,b,1) (2,a,2)', 'are mended');
    $swap->('a', 'b');
    $pg->sql(q{SELECT mysql_cdc.verify('traded', repair => true)});
    is($pg->contents('traded.t'), '(1,a,1) (2,b,2)', 'and repaired');
    is($pg->contents('traded.note'), '(1)', 'and no cascade fires');

    # These rows are too large for a mend to read them all at once.
    $pg->sql('CREATE TABLE traded.wide (id int PRIMARY KEY, n int UNIQUE, pad text)');
    $replica->mysql->script(<<~'SQL');
        CREATE TABLE wide (id INT PRIMARY KEY, n INT, pad MEDIUMTEXT);
        INSERT INTO wide (id, n) VALUES (1, 1), (2, 2), (3, 3), (4, 4), (5, 5)
        SQL
    $replica->add_table('wide', adopt => 1)->wait->mysql->script(<<~'SQL');
        SET sql_log_bin = 0; UPDATE wide SET n = n % 5 + 1, pad = REPEAT('x', 4200000)
        SQL
    is($replica->call('resync', ['wide'])->wait->pg->contents('(SELECT id, n FROM traded.wide)'),
        '(1,2) (2,3) (3,4) (4,5) (5,1)', 'also if they are not read together');
    $replica->remove;
};

subtest 'columns that are GENERATED ALWAYS AS IDENTITY' => sub {
    my $replica = application('numbered', <<~'MYSQL', <<~'POSTGRES');
        CREATE TABLE ticket (id INT PRIMARY KEY); CREATE TABLE pair (id INT PRIMARY KEY, code INT NOT NULL);
        CREATE TABLE t (id INT PRIMARY KEY, code INT NOT NULL, n INT)
        MYSQL
        CREATE TABLE ticket (id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY DEFERRABLE);
        CREATE TABLE pair (id int GENERATED ALWAYS AS IDENTITY, code int PRIMARY KEY DEFERRABLE);
        CREATE TABLE t (LIKE pair INCLUDING ALL, n int)
        POSTGRES
    $replica->add_table('ticket', adopt => 1);
    $replica->add_table($_, adopt => 1, key => '{code}') for qw(pair t);
    $replica->wait->mysql->script(<<~'SQL');
        INSERT INTO ticket VALUES (5); INSERT INTO pair VALUES (5, 1); INSERT INTO t VALUES (5, 1, 0)
        SQL
    $replica->wait->mysql->sql('UPDATE t SET n = 1');
    $replica->wait;
    is(join(' ', map { $pg->contents("numbered.$_") } qw(ticket pair t)), '(5) (5,1) (5,1,1)', 'are written');
    for my $table (qw(pair t)) {
        $replica->mysql->sql("UPDATE $table SET id = 6");
        like(
            $replica->poll_table($table, q{CASE WHEN state = 'error' THEN last_error END}),
            qr/SET GENERATED BY DEFAULT/,
            "a new number stops $table");
        $pg->sql("ALTER TABLE numbered.$table ALTER id SET GENERATED BY DEFAULT");
        is($replica->resume->wait->pg->value("SELECT id FROM numbered.$table"), 6, 'until the hint is followed');
    }
    $replica->remove;
};

done_testing();
