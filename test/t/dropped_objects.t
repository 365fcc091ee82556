# Objects whose OIDs the catalog stores are dropped under the workers' feet.
use v5.36;
use Faults qw(install_gates gate_row gate_suspects close_gates open_gates await_held workers);
use Harness qw(servers is_replicated);
use Test::More;

my ($mysql, $pg) = servers();
install_gates($pg);
gate_suspects($pg);
my ($launcher) = workers($pg, 'launcher');

sub family ($name) {
    my $replica = Replica->new($mysql, $pg, $name);
    $replica->mysql->script(<<~'SQL');
        CREATE TABLE a (id INT PRIMARY KEY);
        CREATE TABLE z (id INT PRIMARY KEY, a INT, FOREIGN KEY (a) REFERENCES a (id) ON DELETE CASCADE);
        INSERT INTO a VALUES (1), (2);
        INSERT INTO z VALUES (1, 1), (2, 2);
        SQL
    return $replica->add->wait;
}

sub is_dropped ($replica) {
    my $target = $replica->name . '.z';
    is_replicated($replica, 'its parent is right');
    is($replica->table('z', 'state'), 'dropped', 'the table is dropped');
    is($pg->value("SELECT string_agg((id, a)::text, ' ' ORDER BY id) FROM $target"),
        '(1,1) (2,2)', 'its target keeps the rows that it had');
    like($pg->error("SELECT g FROM $target"), qr/does not exist/, 'and shows no made-up value');
    $pg->poll_until(
        q{SELECT count(*) = 0 FROM pg_stat_activity WHERE backend_type = 'mysql_cdc copy'});
    is($pg->value(<<~'SQL'), 0, 'no work is left for it');
        SELECT (SELECT count(*) FROM mysql_cdc.table_ranges) + count(*) FROM mysql_cdc.suspect_rows
        SQL
    $replica->remove;
    return;
}

subtest 'MySQL drops a table whose new column waits for a reader' => sub {
    my $replica = family('reader');
    my $reader = $pg->session;
    $reader->do($_) for 'BEGIN', 'SELECT FROM reader.z';
    $replica->mysql->sql('ALTER TABLE z ADD g INT AS (id + 1) STORED');
    $replica->poll_table('z', q{last_error ~ 'lock timeout'});
    $replica->mysql->sql('DROP TABLE z');
    $reader->disconnect;
    is_dropped($replica);
};

subtest 'MySQL drops a table whose new column has been compared' => sub {
    my $replica = family('compared');
    close_gates($pg, 'compared suspects');
    $replica->mysql->sql('ALTER TABLE z ADD g INT AS (id + 1) STORED');
    await_held($replica, 'copy');
    $replica->mysql->sql('DROP TABLE z');
    $replica->poll_table('z', q{state = 'dropped'});
    open_gates($pg);
    is_dropped($replica);
};

subtest 'MySQL drops a table while its parent is compared' => sub {
    my $replica = family('child');
    $pg->sql('DELETE FROM child.a WHERE id = 2');
    close_gates($pg, 'child suspects');
    await_held($replica->call('resync'), 'copy');
    $replica->mysql->sql('DROP TABLE z');
    $replica->poll_table('z', q{state = 'dropped'});
    open_gates($pg);
    is_dropped($replica);
};

subtest 'MySQL drops a table while the stream mends it' => sub {
    my $replica = family('mended');
    $pg->sql('DELETE FROM mended.z WHERE id = 2;' . gate_row('mended.z', 2));
    close_gates($pg, 'mended');
    await_held($replica->call('resync'), 'stream');
    $replica->mysql->sql('DROP TABLE z');
    open_gates($pg);
    is_dropped($replica);
};

subtest 'the role that added the tables is dropped' => sub {
    my $replica = Replica->new($mysql, $pg, 'orphan');
    $replica->add_source;
    $pg->sql(<<~'SQL');
        CREATE ROLE leaver SUPERUSER;
        SET ROLE leaver;
        SELECT mysql_cdc.add_tables('orphan');
        RESET ROLE;
        DROP ROLE leaver;
        SQL
    $replica->wait->mysql->sql('CREATE TABLE t (id INT PRIMARY KEY)');
    like($replica->poll_table('t', 'last_error'), qr/role .*dropped/, 'a new table says so');
};

is_deeply([ workers($pg, 'launcher') ], [$launcher], 'the cluster never restarted');
done_testing();
