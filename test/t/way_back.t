# The way back leaves alone what an update has not changed, undoes each conversion, is proved before
# the cut-over, and can be verified after it.
use v5.36;
use Destination;
use Harness qw(servers background poll_until);
use Test::More;

my ($server, $pg) = servers(pg => { settings => { wal_level => 'logical' } });
my ($replica, $back, $mysql, $name);

sub start ($database, $script, %options) {
    $name = $database;
    $replica = Replica->new($server, $pg, $name);
    $back = Destination->new($server, $pg, $name);
    $mysql = $replica->mysql;
    $mysql->script("SET sql_mode = ''; $script");
    return $replica->add(%options)->wait;
}

sub prepare ($more = '') {
    return $pg->error("CALL mysql_cdc.prepare_cutover('$name', way_back => ?$more)", $back->dsn);
}

sub cut_over ($more = '') {
    return $pg->error("CALL mysql_cdc.cutover('$name', quiet => '0', way_back => ?$more)",
        $back->dsn);
}

# What MySQL has once it has been sent a change.
sub after ($change, $query) {
    $pg->sql("SET search_path = $name; $change");
    return join ' ', $back->wait->mysql->column($query =~ s/(.*) FROM/SELECT CONCAT_WS('|', $1) FROM/r);
}

sub differences () {
    return $pg->value('SELECT sum(differences) FROM mysql_cdc.verify(?)', $name);
}

my ($one, $two, $three) = map { $_ x 32 } qw(a b c);

subtest 'conversions' => sub {
    start(
        'converted', <<~"SQL",
        CREATE TABLE doc (id CHAR(32) PRIMARY KEY, code INT UNIQUE, state TINYINT(1), made DATETIME,
          due DATE NOT NULL DEFAULT '0000-00-00', seen DATE, body TEXT, tags SET('a', 'b'),
          stamp TIMESTAMP NULL ON UPDATE CURRENT_TIMESTAMP);
        INSERT INTO doc VALUES ('$one', 1, 2, '2024-07-01 12:00', 0, 0, '{"b":1,  "a":2}', 'a', '2001-01-01'),
          ('$two', 2, -1, NULL, '2020-02-00', NULL, NULL, '', NULL);
        SQL
        types => '{"id": "uuid", "state": "boolean", "made": "timestamptz", "body": "jsonb",'
          . ' "tags": "text"}',
        time_zone => 'Europe/Berlin',
        zero_dates => 'null');
    is(prepare() . cut_over(), '', 'values that the user chose to change do not block');
    $pg->sql(<<~'SQL');
        ALTER TABLE converted.doc DROP CONSTRAINT code, ADD UNIQUE (code) DEFERRABLE;
        ALTER TABLE converted.doc DISABLE TRIGGER USER
        SQL
    my $all = 'LEFT(id, 4), code, state, made, due, seen, body, YEAR(stamp) FROM doc ORDER BY id';
    my $kept = '2|2024-07-01 12:00:00|0000-00-00|0000-00-00|{"b":1,  "a":2}|2001';
    is(
        after('UPDATE doc SET code = code + 10', $all),
        "aaaa|11|$kept bbbb|12|-1|2020-02-00",
        'an update leaves the other columns alone');
    $mysql->script(q{SET sql_mode = ''; UPDATE doc SET due = 0, stamp = stamp});
    is(
        after('UPDATE doc SET code = 23 - code', $all),
        "aaaa|12|$kept bbbb|11|-1|0000-00-00",
        'also when unique values trade places');
    is(
        after("UPDATE doc SET id = '$three' WHERE code = 12", $all),
        "bbbb|11|-1|0000-00-00 cccc|12|$kept",
        'and when the key changes');
    is(differences(), 0, 'verify takes those values for equal');
    is(
        after(<<~"SQL", 'id, state, made, due, tags FROM doc ORDER BY id'),
            DELETE FROM doc WHERE code = 11;
            UPDATE doc SET state = false, made = made + '1 hour';
            INSERT INTO doc (id, made, tags) VALUES ('$one', '2024-01-01 00:00Z', 'b,a')
            SQL
        "$one|2024-01-01 01:00:00|0000-00-00|a,b $three|0|2024-07-01 13:00:00|0000-00-00|a",
        'what is written goes back through the inverses');
    $mysql->script(q{SET sql_mode = ''; ALTER TABLE doc ADD later DATETIME});
    is(
        after(
            q{ALTER TABLE doc RENAME made TO created; ALTER TABLE doc ADD later timestamptz;}
              . q{UPDATE doc SET created = '2024-01-01 06:00Z', later = '2024-01-01 07:00Z'},
            'HOUR(made), HOUR(later) FROM doc'),
        '7|8 7|8',
        'so do renamed and new columns');
    is(differences(), 0, 'and both sides are equal');

    $mysql->sql(q{UPDATE doc SET id = UPPER(id)});
    $pg->sql('DELETE FROM converted.doc');
    like($back->failure, qr/could not find a row/, 'a key in another spelling is not passed over');
    $back->call('remove_destination');
};

subtest 'what can be foreseen' => sub {
    start(
        'foreseen', <<~"SQL",
        CREATE TABLE doc (id CHAR(32) PRIMARY KEY);
        CREATE TABLE flags (state TINYINT(1));
        CREATE TABLE dated (day DATE PRIMARY KEY);
        CREATE TABLE person (n INT PRIMARY KEY, email VARCHAR(40), cents INT);
        CREATE TABLE search (n INT PRIMARY KEY) ENGINE = MyISAM;
        CREATE TABLE audited (n INT PRIMARY KEY);
        CREATE TRIGGER audit BEFORE INSERT ON audited FOR EACH ROW SET NEW.n = NEW.n;
        INSERT INTO doc VALUES (UPPER('$one'));
        INSERT INTO flags VALUES (1), (2);
        INSERT INTO dated VALUES ('2020-02-00');
        INSERT INTO person VALUES (1, 'a\@example.com', 150);
        SQL
        types => '{"id": "uuid", "state": "boolean"}',
        transforms => '{"email": "md5(email)", "cents": "cents / 100.0"}');
    my $session = $pg->session;
    my $warnings = '';
    local $SIG{__WARN__} = sub ($text) { $warnings .= $text };
    $session->{PrintWarn} = 1;
    $session->do(q{SET client_min_messages = warning});
    $session->do(q{CALL mysql_cdc.prepare_cutover('foreseen')});
    like($warnings, qr/doc.id would block a cut-over with a way back/, 'without one, it only warns');

    my $list = 'audited, dated.day, doc.id, flags.state, person.cents, person.email, search';
    like($_, qr/blocked by \Q$list\E$/m, 'all of it is refused at once')
      for prepare(), cut_over(', dry_run => true'), cut_over();
    like(prepare(), qr/"A{32}" would come back as "a{32}", in the row with/, 'with an example');

    $mysql->script('DROP TRIGGER audit; DELETE FROM dated; UPDATE flags SET state = 1');
    my $reverse = sub ($table, $json) {
        $replica->call('alter_table', [$table], reverse_transforms => $json);
    };
    $reverse->(doc => q[{"id": "upper(replace(id::text, '-', ''))"}]);
    like(
        $pg->error(
            q{SELECT mysql_cdc.alter_table('foreseen', 'person', reverse_transforms => ?)},
            '{"cent": "1"}'),
        qr/meant "cents"/,
        'a mistyped column is refused');
    $reverse->(person => '{"cents": "cents * 10"}');
    my $leave_out = q{, leave_out => '{search, person.email}'};
    like(prepare($leave_out), qr/blocked by person.cents$/m, 'a reverse transform is proved too');
    $pg->sql(<<~'SQL');
        CREATE FUNCTION to_cents(numeric) RETURNS numeric LANGUAGE plpgsql IMMUTABLE
          AS 'BEGIN RETURN (SELECT $1 * 100); END'
        SQL
    $reverse->(person => '{"cents": "public.to_cents(cents)"}');
    $mysql->sql('ALTER TABLE person CHANGE cents price INT');
    is(prepare($leave_out), '', 'and follows a rename');

    $mysql->sql("INSERT INTO doc VALUES ('$two')");
    like(cut_over($leave_out), qr/blocked by doc.id$/m, 'a row that comes later is proved as well');
    $mysql->sql("DELETE FROM doc WHERE id = '$two'");
    is(cut_over($leave_out), '', 'the rest is cut over');
    is(
        after(q{UPDATE person SET price = 2.5, email = 'x'}, 'email, price FROM person'),
        'a@example.com|250', 'a reverse transform is applied, and a column left out is not sent');
    is(after("UPDATE doc SET id = '$two'", 'id FROM doc'), uc $two, 'a key has its own spelling');
    is(differences(), 0, 'and verify agrees');
    $back->call('remove_destination');
};

subtest 'hidden columns' => sub {
    start(
        'hidden', <<~"SQL",
        CREATE TABLE login (mail VARCHAR(20) PRIMARY KEY, token CHAR(32), pin VARCHAR(9), age INT);
        CREATE TABLE tag (id INT PRIMARY KEY, tag VARCHAR(9), n INT);
        INSERT INTO login VALUES ('secret-1', UPPER('$one'), 'secret-2', 1);
        INSERT INTO tag VALUES (1, 'a', 0);
        SQL
        types => '{"token": "uuid"}',
        exclude_columns => '{login.age}',
        transforms => '{"mail": "md5(mail)", "pin": "md5(pin)", "tag": "upper(tag)"}',
        reverse_transforms => '{"mail": "mail", "pin": "pin", "age": "length(pin)"}');
    my $error = prepare();
    like(
        $error,
        qr/blocked by login.age, login.mail, login.token, login.pin, tag.tag$/m,
        'a reverse transform that is wrong, or would not be applied, blocks');
    unlike($error, qr/secret/, 'and no hidden value or key is quoted');
    is(cut_over(q{, leave_out => '{login, tag.tag}'}), '', 'a column may be called as its table');
    is(after(q{UPDATE tag SET tag = 'B', n = 1}, 'tag, n FROM tag'), 'a|1', 'and is left out alone');
    $back->call('remove_destination');
};

subtest 'verify' => sub {
    $name = 'compared';
    $back = Destination->new($server, $pg, $name);
    $mysql = $back->mysql;
    $mysql->script(<<~'SQL');
        CREATE TABLE Item (id INT PRIMARY KEY, n INT, price DECIMAL(6,2), f FLOAT, j JSON, b BIT(3),
          t TIME(3), raw BLOB, latin VARCHAR(9) CHARSET latin1, local DATETIME, tenths INT,
          code INT UNIQUE, e ENUM('2', '1'), y YEAR);
        CREATE TABLE heap (n INT);
        SQL
    $pg->sql(<<~'SQL');
        CREATE TABLE item (id int PRIMARY KEY, n int, price numeric, f real, j jsonb, b bit(3),
          t interval, raw bytea, latin text, local timestamptz, tenths numeric, code int, e text, y int)
          PARTITION BY HASH (id);
        CREATE TABLE item_all PARTITION OF item FOR VALUES WITH (MODULUS 1, REMAINDER 0);
        INSERT INTO item SELECT g, 0, 1.5, 0.1, '{"a": 1.50}', '101', '-1:02:03.4', '\x005c27', U&'\00e9',
          '2024-01-01Z', 0.7, g, '1', 0 FROM generate_series(1, 1500) g;
        CREATE TABLE heap AS SELECT 1 AS n FROM generate_series(1, 3);
        SQL
    $back->add->publish('heap')
      ->publish('item', q{time_zone => '+02:00'}, q[reverse_transforms => '{"tenths": "tenths * 10"}']);
    is(differences(), 0, 'it waits for the copy, and finds values of all kinds equal');
    is($mysql->value(q{SELECT CONCAT_WS('|', HOUR(local), tenths) FROM Item}),
        '2|7', 'publish_table takes the options of the way back');

    $pg->sql('UPDATE item SET code = 4 - code WHERE id < 4');
    is(differences(), 0, 'a row that makes way for another keeps its values');

    my $writer = background(
        sub {
            my $session = $pg->session;
            poll_until('the end', sub { !$session->do('UPDATE item SET n = n + 1 WHERE id % 99 = 0') },
                600, 0.005);
        });
    $pg->poll_until('SELECT max(n) FROM item');
    is(differences(), 0, 'lag is no difference');
    $mysql->script(<<~'SQL');
        UPDATE Item SET price = 2 WHERE id = 1; DELETE FROM Item WHERE id = 2;
        INSERT INTO Item (id) VALUES (9999); DELETE FROM heap LIMIT 2;
        SQL
    is(
        join("\n", sort $pg->column(<<~'SQL')),
            SELECT jsonb_array_elements(sample) FROM mysql_cdc.verify('compared', 'item')
            SQL
        join("\n",
            '{"key": "(id)=(1)", "row": "changed", "columns": ["price"]}',
            '{"key": "(id)=(2)", "row": "missing"}',
            '{"key": "(id)=(9999)", "row": "extra"}'),
        'real ones are named');
    $pg->stop_clients($writer);
    is($pg->value(q{SELECT differences FROM mysql_cdc.verify('compared', 'heap')}),
        2, 'and counted without a key');
    like($pg->error(q{SELECT mysql_cdc.verify('compared', 'iten')}), qr/meant "Item"/i, 'a wrong name');
    $back->call('pause');
    like($pg->error(q{SELECT mysql_cdc.verify('compared')}), qr/is paused/, 'a paused destination');
};

done_testing();
