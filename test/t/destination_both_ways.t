# The same MySQL as source and destination: every type goes back as it came, and nothing goes round.
use v5.36;
use DBD::Pg qw(:async);
use Destination;
use Faults qw(series);
use Harness qw(servers);
use Process qw(background finish);
use Proxy;
use Test::More;

my ($server, $pg) = servers(pg => { settings => { wal_level => 'logical' } });
my $replica = Replica->new($server, $pg, 'shop');
my $mysql = $replica->mysql;
my $back = Destination->new($server, $pg, 'back', database => 'shop');

my @columns = (
    [ 'TINYINT', -128, 127 ],
    [ 'BIGINT UNSIGNED', 0, '18446744073709551615' ],
    [ 'DECIMAL(65,30)', '-1e-30', '12345678901234567890.5' ],
    [ 'FLOAT', '16777215', '-1.1754944e-38' ],
    [ 'FLOAT(7,3)', '-0.001', '1234.567' ],
    [ 'FLOAT(9,3)', '-999999.999', '999999.999' ],
    [ 'DOUBLE', '1.7976931348623157e308', '0.1' ],
    [ 'DOUBLE(12,2)', '-0.07', '1234567.89' ],
    [ 'BIT(1)', 0, 1 ],
    [ 'BIT(64)', 5, '18446744073709551615' ],
    [ 'YEAR', 0, 2155 ],
    [ 'DATE', q{'0000-00-00'}, q{'0001-02-03'} ],
    [ 'TIME(6)', q{'-838:59:59'}, q{'-00:00:00.000001'} ],
    [ 'DATETIME(3)', q{'1000-01-01 00:00:00.001'}, q{'9999-12-31 23:59:59.999'} ],
    [ 'TIMESTAMP(6) NULL', 0, q{'2038-01-19 03:14:07.999999'} ],
    [ 'CHAR(3) CHARSET latin1', q{''}, q{X'80E9'} ],
    [ 'VARCHAR(9) CHARSET utf16', q{'a '}, q{X'D83DDE00'} ],
    [ 'TEXT', q{'\\\\ '' "'}, q{REPEAT('ab', 9000)} ],
    [ 'BINARY(3)', q{X'00'}, q{X'FF275C'} ],
    [ 'BLOB', q{''}, q{X'E200C35C27F0'} ],
    [ q{ENUM('2', '1', 'b')}, q{'1'}, q{'b'} ],
    [ q{SET('a', 'b', '1')}, q{''}, q{'a,1'} ],
    [ 'JSON', q{'null'}, q{'{"a": [1.5, 18446744073709551615, "\\\\n"]}'} ],
    [ 'GEOMETRY', 'POINT(1, 2)', q{ST_GeomFromText('LINESTRING(0 0, 1 1)', 3857)} ],
    $mysql->is_mariadb ? ([ 'INET6', q{'::1'}, q{'::ffff:1.2.3.4'} ]) : (),
    $mysql->is_mariadb && $mysql->version >= 101_000
    ? ([ 'UUID', 'UUID()', 'UUID()' ], [ 'INET4', q{'0.0.0.0'}, q{'1.2.3.4'} ])
    : (),
    $mysql->flavor eq 'mysql96' ? ([ 'VECTOR(2)', 'NULL', q{STRING_TO_VECTOR('[1.5, -2]')} ]) : ());
my $definition = join ', ', map { "c$_ $columns[$_][0]" } keys @columns;
my $names = join ', ', map { "c$_" } keys @columns;

sub values_of ($number) {
    return join ', ', map { $_->[$number] } @columns;
}
my ($one, $other) = map { values_of($_) } 1, 2;

# The column xmin gets another name in Postgres.
$mysql->script(<<~"SQL");
    SET sql_mode = '';
    CREATE TABLE Typed (id INT PRIMARY KEY, xmin INT DEFAULT 5, $definition);
    INSERT INTO Typed (id, $names) VALUES (1, $one), (2, $other);
    INSERT INTO Typed (id) VALUES (3);
    CREATE TABLE keyless AS SELECT $names FROM Typed;
    CREATE TABLE log (note TEXT);
    INSERT INTO log VALUES ('copied');
    SQL
$replica->add->wait;
$back->add;
$back->publish("shop.$_", 'copy => false') for qw(typed keyless log);

sub are_equal ($name) {
    $back->wait;
    return is(
        join("\n", grep { !/^mysql_cdc_position_\w+: not replicated/ } $replica->wait->differences),
        '', $name);
}

$pg->sql('UPDATE shop.typed SET id = id + 10; INSERT INTO shop.keyless TABLE shop.keyless');
are_equal('values go back as they came');
$pg->sql(
    'CREATE TABLE kept AS TABLE shop.typed; DELETE FROM shop.typed; INSERT INTO shop.typed TABLE kept'
);
are_equal('also as new rows');
$pg->sql('DELETE FROM shop.keyless');
are_equal('and a row without a key is found by them');

for my $round (1 .. 3) {
    $mysql->sql(q{INSERT INTO log VALUES ('from MySQL')});
    $pg->sql(q{INSERT INTO shop.log VALUES ('from Postgres')});
    are_equal("both sides write, round $round");
}
$replica->call('resync', ['log'])->wait;
are_equal('a new copy is not sent back');
is($mysql->value('SELECT count(*) FROM log'), 7, 'no row went round');
is(
    join(' ', sort keys $replica->targets->%*),
    'Typed keyless log',
    'the position is not replicated');

$back->call('unpublish_table', q{'shop.log'});
$pg->sql('DELETE FROM shop.log');
$back->publish('shop.log', 'copy => false');
$replica->call('verify', ['log'], repair => 'true');
are_equal('a repair is not sent back');

$mysql->sql("CREATE TABLE $_ (id INT PRIMARY KEY)") for qw(origin sibling);
$server->script(<<~'SQL');
    CREATE DATABASE derived;
    CREATE TABLE derived.audit (id INT PRIMARY KEY);
    CREATE TABLE derived.twin (id INT PRIMARY KEY);
    GRANT SELECT, INSERT, UPDATE, DELETE, TRIGGER ON derived.* TO back@'%';
    SQL
$replica->wait;
$pg->sql(<<~'SQL');
    CREATE TABLE audit (id int PRIMARY KEY);
    ALTER TABLE shop.origin ADD seen boolean;
    CREATE FUNCTION run() RETURNS trigger LANGUAGE plpgsql AS
      'BEGIN EXECUTE TG_ARGV[0]; RETURN NEW; EXCEPTION WHEN division_by_zero THEN RETURN NEW; END';
    CREATE FUNCTION fail() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM 1 / 0; END';
    CREATE TRIGGER fail AFTER INSERT ON audit FOR EACH ROW WHEN (NEW.id = 0)
      EXECUTE FUNCTION fail();
    ALTER TABLE audit ENABLE ALWAYS TRIGGER fail
    SQL
$back->publish('audit', q{target => 'derived.audit'})->publish('shop.origin')
  ->publish('shop.sibling')->wait;

# Replicates a new row of origin, while that has a replica trigger that runs a statement.
sub fire ($statement, $when = 'AFTER') {
    state $id = 0;
    $pg->sql(<<~"SQL");
        CREATE TRIGGER run $when INSERT ON shop.origin FOR EACH ROW
          EXECUTE FUNCTION run('$statement');
        ALTER TABLE shop.origin ENABLE REPLICA TRIGGER run
        SQL
    $mysql->sql('INSERT INTO origin VALUES (' . ++$id . ')');
    $replica->wait;
    $pg->sql('DROP TRIGGER run ON shop.origin');
    return;
}

sub stops_at ($table, $reason, $name) {
    my $relation = $table =~ s/^shop[.]//r;
    like($back->failure, qr/a change to table "$relation" was derived/, $name);
    like($back->view('last_error'), $reason, 'and says why');
    $back->call('unpublish_table', "'$table'")->wait;
    return;
}

subtest 'what is derived from the same server stops the destination' => sub {
    fire('UPDATE shop.origin SET seen = true');
    fire('INSERT INTO public.audit VALUES (0)', 'BEFORE');
    is($back->failure, '', 'but not a column that is not sent, or a write that was rolled back');

    fire('INSERT INTO public.audit VALUES (1)');
    stops_at('audit', qr/A trigger made it/, q{a trigger's row});
    fire('INSERT INTO shop.sibling VALUES (1)');
    stops_at('shop.sibling', qr/A trigger made it/, 'also in a table that is itself a target');

    $back->call('unpublish_table', q{'shop.origin'});
    $pg->sql('ALTER TABLE shop.origin DROP seen');
    $back->publish('shop.origin', q{target => 'derived.twin'}, 'copy => false');
    $mysql->sql('INSERT INTO origin VALUES (100)');
    $replica->wait;
    stops_at('shop.origin', qr/not from table derived[.]twin/, 'a target that goes elsewhere');
};

subtest 'a BEFORE trigger that alters a replicated change' => sub {
    $mysql->script(<<~'SQL');
        CREATE TABLE edited (id INT PRIMARY KEY, n INT, note TEXT);
        INSERT INTO edited VALUES (1, 1, REPEAT('ab', 9000));
        SQL
    $replica->wait->pg->sql(<<~'SQL');
        ALTER TABLE shop.edited ADD seen boolean;
        CREATE FUNCTION edit() RETURNS trigger LANGUAGE plpgsql AS $$
        BEGIN
          IF TG_OP = 'DELETE' THEN RETURN CASE WHEN OLD.id <> 1 THEN OLD END; END IF;
          NEW.n = abs(NEW.n);
          IF TG_NARGS > 0 THEN NEW.seen = true; END IF;
          RETURN CASE WHEN NEW.n <> 0 THEN NEW END;
        END $$;
        CREATE TRIGGER edit BEFORE INSERT OR UPDATE OR DELETE ON shop.edited FOR EACH ROW
          EXECUTE FUNCTION edit('seen');
        ALTER TABLE shop.edited ENABLE ALWAYS TRIGGER edit
        SQL
    $back->publish('shop.edited', 'copy => false')->wait;
    $mysql->script(<<~'SQL');
        UPDATE edited SET n = 2;
        INSERT INTO edited VALUES (2, 2, NULL), (3, 3, '');
        DELETE FROM edited WHERE id = 3;
        SQL
    $replica->wait;
    $pg->sql('INSERT INTO shop.edited VALUES (4, -4)');
    is($back->failure, '', 'may set a column that is not sent, and edit a local change');

    for my $statement (
        'INSERT INTO edited VALUES (5, -5, NULL)',
        'INSERT INTO edited VALUES (6, 0, NULL)',
        'UPDATE edited SET n = -7 WHERE id = 2',
        'UPDATE edited SET n = 0 WHERE id = 4',
        'DELETE FROM edited WHERE id = 1')
    {
        $mysql->sql($statement);
        $replica->wait;
        stops_at('shop.edited', qr/Trigger "edit" edited or skipped/, "stops the destination: $statement");
        $back->publish('shop.edited', 'copy => false');
    }
    $back->call('unpublish_table', q{'shop.edited'});
};

subtest 'a finding from before a target was published' => sub {
    $mysql->script('CREATE TABLE found (id INT PRIMARY KEY); INSERT INTO found VALUES (1)');
    $replica->wait;
    $pg->sql(q{DELETE FROM shop.found; SELECT mysql_cdc.verify('shop', 'found')});
    $back->publish('shop.found', 'copy => false');
    $pg->sql(q{SELECT mysql_cdc.verify('shop', 'found', repair => true)});
    is($pg->error(q{CALL mysql_cdc.wait('shop')}), '', 'is taken back by a repair');
};

subtest 'a published target that differs' => sub {
    my $verify = q{SELECT differences FROM mysql_cdc.verify('shop', 'found')};
    $back->call('pause');
    $pg->sql('INSERT INTO shop.found VALUES (2)');
    my $recorded = sub () { return $replica->table('found', 'differences') };
    like(
        $pg->notices($verify),
        qr/WARNING: .* yet to be sent.*"back" is paused/s,
        'gets a warning while its changes cannot be sent');
    is($pg->value($verify) . $recorded->(), '10', 'and its difference is returned, but not recorded');
    like(
        $pg->error(q{SELECT mysql_cdc.verify('shop', 'found', repair => true)}),
        qr/cannot repair table shop.found/,
        'a repair is refused');

    my ($holder, $verifier) = ($mysql->session, $pg->session);
    $holder->do($_) for 'BEGIN', 'SELECT * FROM found FOR UPDATE';
    $back->call('resume');
    my $pending = $verifier->prepare($verify, { pg_async => PG_ASYNC });
    $pending->execute;
    $pg->poll_until('SELECT count(*) FROM mysql_cdc.verify_progress WHERE phase = ?', 'rechecking');
    $holder->do('ROLLBACK');
    $pending->pg_result;
    is($pending->fetchall_arrayref->[0][0], 0, 'changes that are on their way are no difference');

    like($pg->notices("INSERT INTO shop.found VALUES (3); $verify"),
        qr/until it commits/, q{the caller's own get a warning});
    is($recorded->(), 0, 'and are not recorded');

    my $writer = background(
        sub {
            my $session = $pg->session;
            for my $id (100 .. 1_000_000) {
                $session->do("INSERT INTO shop.found VALUES ($id)");
                $session->do('DELETE FROM shop.found WHERE id = ?', undef, $id - 50);
            }
        });
    $mysql->poll_until('SELECT count(*) FROM found WHERE id > 200');
    is(join('', map { $pg->value($verify) } 1 .. 5), '00000', 'a steady writer causes none');
    finish($writer, 'KILL');
    $back->wait;

    $mysql->script('SET sql_log_bin = 0; DELETE FROM found WHERE id = 1');
    is($pg->value($verify), 1, 'a real difference is found');
    like($pg->error(q{CALL mysql_cdc.wait('shop')}), qr/known to differ/, 'and fails wait');
    like(
        $pg->error(q{CALL mysql_cdc.cutover('shop', dry_run => true, leave_out => '{%}')}),
        qr/differing table shop.found/,
        'and a cut-over');
    is($replica->call('resync', ['found'])->wait->table('found', 'differences'), 0, 'until it is mended');
};

sub awaits_way_back ($source) {
    return $pg->poll_until('SELECT advice ~ ? FROM mysql_cdc.status WHERE source = ?',
        q{waits for destination "back", which is paused.*resume[(]'back'[)]}, $source);
}

subtest 'a mend waits for the changes that have yet to be sent' => sub {
    $mysql->sql('CREATE TABLE mended (id INT PRIMARY KEY, n INT)');
    $replica->wait;
    $back->publish('shop.mended', 'copy => false')->call('pause');
    $pg->sql(q{INSERT INTO shop.mended VALUES (1, 1); INSERT INTO shop.log VALUES ('unsent')});
    $replica->call('resync', [$_]) for qw(mended log);
    ok(awaits_way_back('shop'), 'status says so');
    $pg->poll_until(q{SELECT count(*) = 2 FROM mysql_cdc.tables WHERE last_error ~ 'waits for'});
    like($pg->error(q{SELECT mysql_cdc.verify('shop', 'mended')}), qr/"back" is paused/, 'and so does verify');
    like($pg->error(q{CALL mysql_cdc.wait('shop')}), qr/cannot catch up.*"back" is paused/, 'and wait');
    $mysql->sql('INSERT INTO mended VALUES (2, 2)');
    ok($pg->poll_until('SELECT count(*) = 2 FROM shop.mended'), 'the log is applied meanwhile');
    like($pg->error(q{CALL mysql_cdc.run('shop')}), qr/cannot catch up.*"back" is paused/, 'run gives up');
    $replica->resume;
    $back->call('resume')->wait;
    $replica->wait;
    is($pg->value('SELECT count(*) FROM shop.mended'), 2, 'the change is kept');
    is($pg->value(q{SELECT count(*) FROM shop.log WHERE note = 'unsent'}), 1, 'also without a key');

    my $holder = $mysql->session;
    $holder->do('LOCK TABLES mended WRITE');
    $replica->call('resync', ['mended']);
    $pg->poll_until(q{SELECT state = 'copying' FROM mysql_cdc.tables WHERE source_table = 'mended'});
    $back->call('pause');
    $pg->sql('UPDATE shop.mended SET n = 9 WHERE id = 1');
    $holder->do('UNLOCK TABLES');
    ok(awaits_way_back('shop'), 'a mend that has begun waits too');
    $back->call('resume')->wait;
    is($replica->wait->pg->value('SELECT n FROM shop.mended WHERE id = 1'), 9, 'and keeps the change');
};

subtest 'a conflict in a table with a way back' => sub {
    $back->call('pause');
    $pg->sql('INSERT INTO shop.mended VALUES (3, 1)');
    $mysql->sql('INSERT INTO mended VALUES (3, 2)');
    like($pg->error(q{CALL mysql_cdc.wait('shop')}), qr/known to differ/, 'fails wait');
    is($pg->value(q{SELECT status FROM mysql_cdc.status WHERE source = 'shop'}), 'rows differ', 'and shows in status');
    $back->call('resume')->wait;
    is($pg->value(q{SELECT repaired FROM mysql_cdc.verify('shop', 'mended', repair => true)}), 1, 'the sides differ');
    is($pg->error(q{CALL mysql_cdc.wait('shop')}), '', 'until they are repaired');
};

my $progress_of = 'table_id = (SELECT id FROM mysql_cdc.table_config WHERE source_table = ?)';

# Makes a table due for the comparison in the background, and ends the worker's rest.
sub make_due ($table) {
    state $interval = 7 * 24 * 3600;
    my $long_ago = q{now() - interval '8 days'};
    $pg->value("UPDATE mysql_cdc.table_progress SET checked_at = $long_ago WHERE $progress_of RETURNING 1", $table);
    $pg->sql('UPDATE mysql_cdc.source_settings SET check_not_before = NULL');

    # A new value of this setting makes the worker look for a table that is due.
    $pg->sql('ALTER SYSTEM SET mysql_cdc.verify_interval = ' . ++$interval);
    return $pg->sql('SELECT pg_reload_conf()');
}

# Gives a table its turn, and returns its differences.
sub compared_in_background ($table) {
    make_due($table);
    $pg->poll_until("SELECT checked_at > now() - interval '7 days' FROM mysql_cdc.table_progress WHERE $progress_of",
        $table);
    return $replica->table($table, 'differences');
}

subtest 'the comparison in the background' => sub {
    $back->call('pause');
    $pg->sql('UPDATE shop.mended SET n = 5 WHERE id = 1');
    is(compared_in_background('mended'), 0, 'does not take an unsent change for a fault');
    $mysql->sql('UPDATE mended SET n = 6 WHERE id = 1');
    $replica->wait;
    $back->call('resume')->wait;
    is(compared_in_background('mended'), 1, 'finds a row that both sides have updated at once');
    $replica->call('resync', ['mended'])->wait;
};

subtest 'a conflict in a range that the comparison has passed' => sub {
    $mysql->script("CREATE TABLE vast (id INT PRIMARY KEY); INSERT INTO vast SELECT i FROM @{[ series(1500) ]}");
    $replica->wait;
    $back->publish('shop.vast', 'copy => false')->wait;

    # A slow step is followed by a long rest.
    $pg->sql(q{ALTER TABLE mysql_cdc.table_checks ADD CONSTRAINT slowly CHECK (pg_sleep(0.5)::text = '')});
    make_due('vast');
    $pg->poll_until(q{SELECT bool_or(check_not_before > now() + interval '20 s') FROM mysql_cdc.source_settings});
    $pg->sql('ALTER TABLE mysql_cdc.table_checks DROP CONSTRAINT slowly');
    is($pg->value("SELECT compared_up_to::text FROM mysql_cdc.table_checks WHERE $progress_of", 'vast'),
        '{1000}', 'comes after the first range');

    $back->call('pause');
    $pg->sql('DELETE FROM shop.vast WHERE id = 1');
    $mysql->script('DELETE FROM vast WHERE id = 1; INSERT INTO vast VALUES (1)');
    like($pg->error(q{CALL mysql_cdc.wait('shop')}), qr/known to differ/, 'is reported');
    $back->call('resume')->wait;
    is(compared_in_background('vast'), 1, 'and is not cleared by the end of that comparison');
    $replica->call('resync', ['vast'])->wait;
};

subtest 'a poll waits for the changes that have yet to be sent' => sub {
    my $polled = Replica->new($server, $pg, 'polled');
    $polled->mysql->script(q{CREATE TABLE seen (id INT PRIMARY KEY); GRANT ALL ON polled.* TO back@'%'});
    $polled->add_source(method => 'poll')->add_table('seen')->wait;
    $back->publish('polled.seen', q{target => 'polled.seen'}, 'copy => false')->call('pause');
    like($pg->error(q{SELECT mysql_cdc.verify('polled')}), qr/"back" is paused/, 'verify says so');
    ok(awaits_way_back('polled'), 'and so does status');
    like($pg->error(q{CALL mysql_cdc.wait('polled')}), qr/cannot catch up.*"back" is paused/, 'and wait');
    $pg->sql('INSERT INTO polled.seen VALUES (1)');
    $back->call('resume')->wait;
    is($polled->wait->pg->value('SELECT count(*) FROM polled.seen'), 1, 'polling goes on, and keeps the change');
    $back->call('unpublish_table', q{'polled.seen'});
    $polled->remove;
};

subtest 'a destination that is down, or on another server' => sub {
    my $elsewhere = MySQLServer->new;
    my $proxy = Proxy->new($server);
    my $away = Destination->new($elsewhere, $pg, 'away', database => 'shop');
    my $near = Destination->new($server, $pg, 'near', database => 'shop');
    $_->sql('CREATE TABLE far (id INT PRIMARY KEY, n INT)') for $mysql, $away->mysql;
    $replica->wait->pg->sql(<<~'SQL');
        CREATE TRIGGER edit BEFORE INSERT ON shop.far FOR EACH ROW EXECUTE FUNCTION edit();
        ALTER TABLE shop.far ENABLE REPLICA TRIGGER edit
        SQL
    $away->add;
    $away->publish('shop.far')->wait;
    $mysql->sql('INSERT INTO far VALUES (9, -9)');
    $replica->wait;
    is($away->wait->mysql->value('SELECT n FROM far'), 9, q{another server gets a trigger's edits});
    $pg->sql('DROP TRIGGER edit ON shop.far');
    $mysql->sql('DELETE FROM far');
    $replica->wait;

    $away->mysql->sql('CREATE TABLE renamed (id INT PRIMARY KEY)');
    $mysql->sql('CREATE TABLE onward (id INT PRIMARY KEY)');
    $replica->wait;
    $away->publish('shop.onward', q{target => 'shop.renamed'});
    $pg->sql('INSERT INTO shop.onward VALUES (1), (2)');
    $mysql->sql('INSERT INTO onward VALUES (1)');
    is($replica->wait->pg->value('SELECT count(*) FROM shop.onward'),
        1, 'a conflict has a table mended that is published, but has no way back');

    $near->call('add_destination', q{'} . ($proxy->dsn('shop') =~ s{//cdc:}{//back:}r) . q{'});
    $near->publish('shop.far', 'copy => false')->wait;
    $proxy->cut;
    $pg->sql('INSERT INTO shop.far VALUES (1, 1)');
    my $verify = q{SELECT mysql_cdc.verify('shop', 'far')};
    like($pg->notices($verify), qr/WARNING: .*"near" cannot write/s, 'verify gives up on a way back that is down');
    is($replica->table('far', 'differences'), 0, 'and records nothing');

    $near->call('remove_destination');
    $elsewhere->stop;
    $pg->sql('INSERT INTO shop.far VALUES (2, 2)');
    like($pg->notices($verify), qr/WARNING: .*"away" cannot write/s, 'also on another server');
    is($replica->table('far', 'differences'), 0, 'whose changes may come back too');

    $away->call('remove_destination');
    is($pg->notices($verify), '', 'without a way back it has no doubt');
    is($replica->table('far', 'differences'), 2, 'and records the differences');
    $replica->call('verify', ['far'], repair => 'true');
};

subtest q{a source that reads from a replica of the destination's server} => sub {
    plan skip_all => 'needs GTIDs' unless $server->is_mariadb || $server->{gtid};
    my $primary = MySQLServer->new;
    my $out = Destination->new($primary, $pg, 'out', database => 'relayed');
    $out->mysql->sql('CREATE TABLE item (id INT PRIMARY KEY)');
    my $follower = $primary->new_replica;
    $follower->catch_up($primary);
    my $relayed = Replica->new($follower, $pg, 'relayed')->add->wait;
    $follower->sql($follower->replication_wording('STOP SLAVE'));
    $out->add;
    $out->publish('relayed.item', 'copy => false');
    $pg->sql('INSERT INTO relayed.item VALUES (1)');
    like($pg->notices(q{SELECT mysql_cdc.verify('relayed', 'item')}),
        qr/WARNING: .*reads from a replica/s, 'gets a warning');
    is($relayed->table('item', 'differences'), 0, 'and no finding');
    like(
        $pg->error(q{SELECT mysql_cdc.verify('relayed', 'item', repair => true)}),
        qr/cannot repair/, 'a repair is refused');
    $relayed->call('resync', ['item']);
    ok($pg->poll_until(q{SELECT last_error ~ 'stopped replica' FROM mysql_cdc.tables WHERE source = 'relayed'}),
        'and a mend waits');
    $out->call('remove_destination');
    $relayed->remove;
};

subtest 'a partition with a BEFORE trigger' => sub {
    $mysql->sql('CREATE TABLE parted (id INT PRIMARY KEY, n INT)');
    $replica->wait->call('remove_table', ['parted']);
    $pg->sql(<<~'SQL');
        CREATE TABLE parted (id int PRIMARY KEY, n int) PARTITION BY RANGE (id);
        CREATE TABLE part PARTITION OF parted DEFAULT;
        CREATE TRIGGER edit BEFORE INSERT ON part FOR EACH ROW EXECUTE FUNCTION edit();
        ALTER TABLE part ENABLE ALWAYS TRIGGER edit
        SQL
    $replica->add_table('parted', target => 'public.parted')->wait;
    $back->publish('parted', q{target => 'shop.parted'}, 'copy => false')->wait;
    $mysql->sql('INSERT INTO parted VALUES (1, -1)');
    $replica->wait;
    stops_at('parted', qr/Trigger "edit" edited/, 'stops the destination at an edit');
};

subtest 'an echo is known as one' => sub {
    $mysql->script(<<~'SQL');
        ALTER TABLE keyless ADD n INT DEFAULT 7;
        INSERT INTO keyless (n) VALUES (8);
        ALTER TABLE keyless MODIFY n BIGINT;
        TRUNCATE keyless;
        SQL
    $replica->wait;
    is($back->failure, '', 'in what DDL does to a target');

    $pg->sql('CREATE TABLE twin (id int PRIMARY KEY)');
    $back->publish('twin', q{target => 'derived.twin'})->wait;
    $server->sql('INSERT INTO derived.twin VALUES (1)');
    $replica->add_table('derived.twin', target => 'public.twin')->wait;
    is($back->failure, '', 'in a table that has become a target since it was published');

    $back->call('pause');
    $mysql->sql(q{INSERT INTO log VALUES ('last')});
    $replica->wait->remove;
    is($back->call('resume')->failure, '', 'after its source is gone');
    is($mysql->value(q{SELECT count(*) FROM log WHERE note = 'last'}), 1, 'and is not sent');
};

done_testing();
