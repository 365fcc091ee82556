# All that version 1.0 has stored goes on after ALTER EXTENSION UPDATE, and after a restore.
use v5.36;
use Destination;
use Faults qw(series shop trade is_intact workers gate_copies);
use Harness qw(servers is_replicated poll_until);
use Process qw(slurp);
use Release;
use Test::More;
use Tools qw(root);

plan skip_all => 'this is no git clone with the history of 1.0' unless Release::is_available();

my ($mysql, $pg) = servers(
    mysql => { options => ['--loose-innodb-native-foreign-keys'] },
    pg => { extension => 'staged', settings => { wal_level => 'logical', max_worker_processes => 24 } });
my $UPDATE = 'ALTER EXTENSION mysql_cdc UPDATE';

# Besides the three kinds of role, one role and PUBLIC have a few privileges, which must not grow.
my $GRANTS = <<~'SQL';
    SELECT mysql_cdc.grant_watcher('watcher'), mysql_cdc.grant_consumer('consumer'),
           mysql_cdc.grant_manager('"The Manager"');
    GRANT USAGE ON SCHEMA mysql_cdc TO glancer;
    GRANT SELECT ON mysql_cdc.status TO glancer WITH GRANT OPTION;
    GRANT EXECUTE ON FUNCTION mysql_cdc.alter_table TO glancer;
    GRANT EXECUTE ON FUNCTION mysql_cdc.format_time TO PUBLIC;
    SQL

sub source_of ($name, $script) {
    my $replica = Replica->new($mysql, $pg, $name);
    $replica->mysql->script($script);
    return $replica;
}

# The facts that only one of two databases has.
sub catalog_differences (%databases) {
    my $query = slurp(root() . '/test/catalog.sql');
    my %holders;
    for my $name (keys %databases) {
        $holders{$_}{$name} = 1 for $databases{$name}->column($query);
    }
    return join "\n", map { "only in the @{[ keys $holders{$_}->%* ]} one: $_" }
      grep { keys $holders{$_}->%* == 1 } sort keys %holders;
}

sub unread_events ($server) {
    return join ' ',
      map { $_->[0] } $server->session('consumer')->selectall_array(<<~'SQL');
        SELECT concat(operation, ':', coalesce(value, old_value) ->> 'cents') FROM mysql_cdc.read_changes('reader')
        SQL
}

Release::load_old($pg);
$pg->sql(<<~"SQL");
    CREATE EXTENSION mysql_cdc VERSION '1.0';
    CREATE ROLE watcher LOGIN; CREATE ROLE consumer LOGIN; CREATE ROLE "The Manager" LOGIN; CREATE ROLE glancer;
    $GRANTS
    SQL

my $plain = trade(shop($mysql, $pg, 'plain'))->wait;
my $paused = trade(shop($mysql, $pg, 'paused')->pause);

my $polled = source_of('polled', 'CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t VALUES (1)');
$polled->add_source(method => 'poll', poll_interval => '0.5 s')->add_table('t', poll_column => 'id')->wait;

# Version 1.0 stores a position for a polled table that has failed.
my $stuck = source_of('stuck', 'CREATE TABLE t (id INT PRIMARY KEY)');
$stuck->add_source(method => 'poll', poll_interval => '0.1 s')->add_table('t')->wait;
$pg->sql('ALTER TABLE stuck.t ADD CONSTRAINT refusal CHECK (id < 0)');
$stuck->mysql->sql('INSERT INTO t VALUES (1)');
$stuck->poll_table('t', q{state = 'error'});

# A history with a hidden column, whose consumer has read one event of three.
my $prices = source_of('prices', <<~'SQL');
    CREATE TABLE price (id INT PRIMARY KEY, cents INT, secret TEXT);
    INSERT INTO price VALUES (1, 100, 'hidden');
    SQL
$prices->add_source->add_table('price', mode => 'history', feed => 1, exclude_columns => ['secret'])->wait;
$pg->sql('GRANT USAGE ON SCHEMA prices TO consumer; GRANT SELECT ON prices.price TO consumer');
$pg->session('consumer')->do(<<~'SQL');
    SELECT mysql_cdc.add_consumer('reader');
    SELECT mysql_cdc.acknowledge('reader', max(id)) FROM mysql_cdc.read_changes('reader');
    SQL
$prices->mysql->script('UPDATE price SET cents = 110; UPDATE price SET cents = 120');
$prices->wait;

# A shaped table that is behind its parent, with cascades in the journal.
my $family = source_of('family', <<~'SQL');
    CREATE TABLE parent (id INT PRIMARY KEY);
    CREATE TABLE child (id INT PRIMARY KEY, parent INT, v INT,
                        FOREIGN KEY (parent) REFERENCES parent (id) ON DELETE CASCADE ON UPDATE CASCADE);
    INSERT INTO parent VALUES (1), (2), (3);
    INSERT INTO child VALUES (1, 1, 0), (2, 2, 0), (3, 3, 0);
    SQL
$family->add_source->add_table('parent')->add_table('child', row_filter => 'v < 10')->wait;
$pg->sql('ALTER TABLE family.child ADD CONSTRAINT refusal CHECK (v = 0)');
$family->mysql->sql('UPDATE child SET v = 1');
$family->poll_table('child', q{state = 'error'});
$family->mysql->script('DELETE FROM parent WHERE id = 1; UPDATE parent SET id = 4 WHERE id = 2');
$pg->poll_until('SELECT count(*) = 2 FROM mysql_cdc.cascade_journal');

# Conversions that have since come to need an option, or to give another result.
my $typed = source_of('typed', <<~'SQL');
    CREATE TABLE t (id INT PRIMARY KEY, made DATETIME, tags SET('a', 'b'));
    INSERT INTO t VALUES (1, '2024-01-01 12:00', 'a,b');
    SQL
$typed->add(types => '{"made": "timestamptz", "tags": "text"}')->wait;

# Version 1.0 read texts in the order of the database's DateStyle, which the updating session need not have.
$pg->sql(q{ALTER DATABASE postgres SET DateStyle = 'ISO, DMY'});
my $dated = source_of('dated', q{CREATE TABLE t (id INT PRIMARY KEY, day TEXT); INSERT INTO t VALUES (1, '01/02/2024')});
$dated->add(types => '{"day": "date"}', row_filter => q{day::date < '13/12/2024'})->wait;

# Version 1.0 fails an assertion in publish_table.
my $back = $pg->value('SHOW debug_assertions') eq 'off' && Destination->new($mysql, $pg, 'back');
if ($back) {
    $_->sql('CREATE TABLE sent (n INT)') for $pg, $back->mysql;
    $pg->sql('ALTER TABLE sent REPLICA IDENTITY FULL; INSERT INTO sent VALUES (1)');
    $back->add->publish('sent')->wait;
}

# A copy that has committed the first of its three chunks.
my $copying = source_of('copying', <<~"SQL");
    CREATE TABLE big (id INT PRIMARY KEY, n INT, filler TEXT);
    INSERT INTO big SELECT i, 0, REPEAT('x', 8000) FROM @{[ series(3000) ]};
    SQL
gate_copies($pg, 2000);
$copying->add->poll_table('big', 'rows_copied > 0');

# Last, because a prepared transaction may hold up the copies.
my $bank = source_of('bank', 'CREATE TABLE entry (v INT)')->add->wait;
$bank->mysql->script(q{XA START 'x'; INSERT INTO entry VALUES (1); XA END 'x'; XA PREPARE 'x'});
$pg->poll_until('SELECT count(*) > 0 FROM mysql_cdc.prepared_transactions');

$pg->tool(qw(pg_dump --file=old.dump));
like($pg->error($UPDATE), qr/Restart the server/, 'an update under the old library is refused');
Release::load_new($pg);

subtest 'between the restart and the update' => sub {
    poll_until('a word in the log', sub { $pg->log_text =~ /HINT:  Run $UPDATE/ });
    my $calls = $pg->sql(<<~'SQL');
        SELECT proname, format('%s %s(%s)', CASE prokind WHEN 'p' THEN 'CALL' ELSE 'SELECT' END, 'mysql_cdc.' || proname,
                               (SELECT string_agg('NULL::' || type::regtype, ', ') FROM unnest(proargtypes) type))
        FROM pg_proc
        WHERE pronamespace = 'mysql_cdc'::regnamespace AND provolatile = 'v' AND NOT proisstrict
        SQL
    cmp_ok(scalar @$calls, '>', 25, 'there are many calls');
    is_deeply([ map { $_->[0] } grep { $pg->error($_->[1]) !~ /$UPDATE/ } @$calls ],
        [], 'and each says what to run');
    is_deeply(
        [ $pg->column('SELECT source FROM mysql_cdc.status WHERE healthy OR advice !~ ?', $UPDATE) ],
        ['paused'], 'so does the status of each running source');
    is($pg->error(<<~'SQL'), '', 'targets can be read, and the user can run DDL');
        SET TRANSACTION ISOLATION LEVEL REPEATABLE READ;
        CREATE TABLE own AS SELECT *, mysql_cdc.format_time(now()) FROM plain.item;
        ALTER TABLE own ALTER id TYPE bigint;
        DROP TABLE own
        SQL

    $pg->session->do("BEGIN; $UPDATE; ROLLBACK");
    poll_until('a second word', sub { $pg->log_text =~ /(HINT:  Run $UPDATE.*){2}/s });
    is_deeply([ map { workers($pg, $_) } qw(stream copy destination) ],
        [], 'no worker runs, even after an update that is rolled back');
};

$pg->sql('ALTER TABLE mysql_cdc.table_progress DROP CONSTRAINT table_progress_rows_copied_check');
$pg->sql('INSERT INTO sent VALUES (2)') if $back;
trade($plain);
$bank->mysql->script(q{XA COMMIT 'x'});
$polled->mysql->sql('INSERT INTO t VALUES (2)');
$prices->mysql->sql('UPDATE price SET cents = 130');
$dated->mysql->script(q{INSERT INTO t VALUES (2, '03/04/2024'); CREATE TABLE u LIKE t; INSERT INTO u SELECT * FROM t});
$copying->mysql->sql('UPDATE big SET n = 1 WHERE id IN (1, 3000)');
$plain->mysql->script('CREATE TABLE later (id INT PRIMARY KEY); ALTER TABLE item ADD extra INT DEFAULT 1');

sub goes_on ($server) {
    my $on = sub ($replica) { Replica->new($mysql, $server, $replica->name) };
    is_intact($on->($plain), 'a streaming source goes on');
    is($server->value(q{SELECT relreplident FROM pg_class WHERE oid = 'plain.journal'::regclass}),
        'f', 'its target without a key has gained a replica identity');
    is($server->value(<<~'SQL'), 0, 'the catalog and the link tables are hidden from subscribers');
        SELECT count(*) FROM pg_class WHERE relkind = 'r' AND relrewrite = 0 AND (
          relnamespace = 'mysql_cdc'::regnamespace OR oid IN (SELECT link_table FROM mysql_cdc.table_progress))
        SQL
    is_intact($on->($bank), 'a prepared transaction commits');
    is_replicated($on->($polled), 'a polled source goes on');
    is_replicated($on->($copying), 'a copy is finished');

    is($on->($paused)->source('state'), 'paused', 'a paused source stays so');
    is_intact($on->($paused)->resume, 'until it is resumed');

    $server->sql('ALTER TABLE family.child DROP CONSTRAINT refusal');
    is_intact($on->($family)->resume, 'a table that was behind catches up');

    $server->sql('ALTER TABLE stuck.t DROP CONSTRAINT refusal');
    is_replicated($on->($stuck)->resume, 'and so does a polled one');

    $on->($typed)->wait;
    is($server->value(q{SELECT tags FROM typed.t WHERE made = '2024-01-01 12:00Z'}),
        'a,b', 'a time stays in UTC, and a SET is spelled anew');

    $on->($dated)->wait;
    is($server->contents("dated.$_"), '(1,2024-02-01) (2,2024-04-03)', "texts stay day first in table $_") for qw(t u);

    $on->($prices)->wait;
    is(join(' ', $server->column('SELECT cents FROM prices.price ORDER BY _cdc_order')),
        '100 110 120 130', 'a history is whole');
    is($server->value('SELECT cents FROM mysql_cdc.as_of(NULL::prices.price, now())'), 130, 'and as_of reads it');
    unlike($server->contents('prices.price'), qr/hidden/, 'and hides what it hid');
    is(unread_events($server), 'update:110 update:120 update:130', 'so are the unread events');
    return;
}

subtest 'after the update' => sub {
    $pg->sql("SET DateStyle = 'ISO, MDY'; $UPDATE");
    my $new = $pg->create_database('new');
    $new->sql("CREATE EXTENSION mysql_cdc; $GRANTS");
    is(catalog_differences(updated => $pg, new => $new), '', 'the catalog equals a new one');

    ok($pg->poll_until(q{SELECT to_regclass('plain.later')}), 'workers start by themselves');
    goes_on($pg);
    return unless $back;
    $pg->sql('INSERT INTO sent VALUES (3)');
    is(join("\n", $back->differences('sent')), '', 'a destination gets each row once');
};

subtest 'a dump of 1.0' => sub {
    $_->pause for $plain, $paused, $polled, $stuck, $prices, $family, $typed, $dated, $copying, $bank;
    $pg->sql($_) for 'CREATE DATABASE restored', q{ALTER DATABASE restored SET DateStyle = 'ISO, DMY'};
    my $restored = $pg->in('restored');
    my @errors = $restored->tool(qw(psql -X -q -v VERBOSITY=terse -f old.dump)) =~ /^psql:old.dump:(\d+): ERROR/mg;
    my @lines = ('', split /\n/, slurp("$pg->{home}/old.dump"));
    is_deeply([ grep { !/^GRANT ALL ON (FUNCTION|PROCEDURE) mysql_cdc\./ } @lines[@errors] ],
        [], 'only the grants on routines that have gained arguments fail');
    is( $restored->value(q{SELECT string_agg(DISTINCT status, ' ') FROM mysql_cdc.status}),
        'paused', 'is restored into this version, and paused');
    $restored->sql(q{SELECT mysql_cdc.resume(source) FROM mysql_cdc.sources WHERE source <> 'paused'});
    goes_on($restored);
};

done_testing();
