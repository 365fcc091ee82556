# A source lives through a dump, a promotion and pg_upgrade, and does not stand in the way of a DROP.
use v5.36;
use Faults qw(shop trade is_intact workers);
use Harness qw(servers poll_until);
use Test::More;

my ($mysql, $pg) = servers();
my $replica = trade(shop($mysql, $pg, 'shop'))->wait;

sub on ($server) {
    return Replica->new($mysql, $server, 'shop');
}

sub configuration ($server) {
    return [
        map { $server->sql("$_ ORDER BY 1, 2, 3") }
          'SELECT source, server, owner FROM mysql_cdc.sources',
        'SELECT source_table, target, state, copies, inserts, options FROM mysql_cdc.tables',
        'SELECT source_table, source_column, target_column, target_type FROM mysql_cdc.columns'
    ];
}

# A new table shows that the pattern of add_tables is still in force.
sub carries_on ($successor) {
    state $tables = 0;
    trade($successor)->mysql->sql('CREATE TABLE later' . ++$tables . ' (id INT PRIMARY KEY)');
    $successor->mysql->sql("ALTER TABLE item ADD c$tables INT DEFAULT $tables");
    return is_intact(trade($successor), 'it carries on from its position');
}

sub await_no_connections ($server) {
    poll_until('the end of the workers', sub { !workers($server, 'stream') });
    return $mysql->poll_until(
        q{SELECT COUNT(*) = 0 FROM information_schema.processlist WHERE user = 'cdc'});
}

my %restores = (
    plain => [qw(psql -X -q -v ON_ERROR_STOP=1 -f)],
    custom => [qw(pg_restore --exit-on-error --jobs=2 --dbname=custom)]);
for my $format (sort keys %restores) {
    subtest "a $format dump" => sub {
        my $before = configuration($replica->wait->pg);

        # The worker saves its counts once a second.
        $pg->poll_until(<<~'SQL');
            SELECT bool_and(p.inserts = c.inserts)
            FROM mysql_cdc.table_progress p JOIN mysql_cdc.table_counts c USING (table_id)
            SQL
        $pg->tool('pg_dump', "--format=$format", "--file=$format.dump");
        trade($replica);
        $pg->sql("CREATE DATABASE $format");
        my $staging = $pg->in($format);
        $staging->tool($restores{$format}->@*, "$format.dump");

        is_deeply(configuration($staging), $before, 'has the configuration');
        is(on($staging)->source('state'), 'paused', 'comes up paused');
        $pg->restart;
        $replica->wait;
        is(on($staging)->source(q{concat(state, pid)}), 'paused', 'and stays so, with no worker');
        carries_on(on($staging)->resume);
        on($staging)->remove;
    };
}

subtest 'a promoted standby' => sub {
    my $standby = $pg->new_standby;
    trade($replica)->wait;
    $pg->sql('CHECKPOINT');    # sends what was committed asynchronously
    $standby->catch_up($pg);
    is(join("\n", on($standby)->differences), '', 'has the rows');
    is_deeply([ workers($standby, 'stream') ], [], 'but no worker as yet');

    # The primary applies a change that its standby never gets.
    $standby->stop;
    trade($replica)->wait;
    $pg->crash;
    $standby->start->promote;
    $pg = $standby;
    carries_on($replica = on($pg));
};

subtest 'pg_upgrade' => sub {
    my $before = configuration($pg);
    my $watcher = $mysql->session;
    my $connections = sub { ($watcher->selectrow_array(q{SHOW STATUS LIKE 'Connections'}))[1] };
    $pg->stop;
    trade($replica);
    my $count = $connections->();
    $pg = $pg->upgrade;
    is($connections->(), $count, 'runs no worker');

    $mysql->stop;
    is_deeply(configuration($pg->start), $before, 'keeps the configuration');
    $mysql->start;
    carries_on($replica = on($pg)->resume);
};

subtest 'DROP EXTENSION' => sub {
    my $rows = $replica->mysql->value('SELECT COUNT(*) FROM item');
    trade($replica);
    is($pg->error('DROP EXTENSION mysql_cdc CASCADE'), '', 'works while streaming');
    ok(await_no_connections($pg), 'leaves no worker or connection');
    is($pg->value('SELECT count(*) FROM shop.item'), $rows, 'keeps the targets');
    $pg->sql('CREATE EXTENSION mysql_cdc');
    is_intact(on($pg)->add(target_schema => 'again'), 'and can be undone by starting over');
    on($pg)->remove;
};

for my $options ('', ' (FORCE)') {
    subtest "DROP DATABASE$options" => sub {
        trade(on($pg->create_database('doomed'))->add->wait);
        is($pg->error("DROP DATABASE doomed$options"), '', 'works while streaming');
        ok(await_no_connections($pg), 'leaves no worker or connection');
    };
}

done_testing();
