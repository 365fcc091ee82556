# Objects whose OIDs the catalog stores are dropped under the workers' feet.
use v5.36;
use Faults qw(install_gates gate_row close_gates open_gates await_held workers);
use Harness qw(servers is_replicated);
use Test::More;

my ($mysql, $pg) = servers();
install_gates($pg);

# A second copy of a parent and its child, held while it publishes the parent. The child's rows
# have been read by then, and wait in a staging table.
sub publishing ($name) {
    my $replica = Replica->new($mysql, $pg, $name);
    $replica->mysql->script(<<~'SQL');
        CREATE TABLE a (id INT PRIMARY KEY);
        CREATE TABLE z (id INT PRIMARY KEY, a INT, FOREIGN KEY (a) REFERENCES a (id) ON DELETE CASCADE);
        INSERT INTO a VALUES (1), (2);
        INSERT INTO z VALUES (1, 1), (2, 2);
        SQL
    $replica->add->wait;
    $pg->sql("DELETE FROM $name.a WHERE id = 2");
    $pg->sql(gate_row("$name.a", 2));
    close_gates($pg, $name);
    await_held($replica->call('resync'), 'copy');
    return $replica;
}

my ($launcher) = workers($pg, 'launcher');

subtest 'MySQL drops a table whose copy has been read' => sub {
    my $replica = Replica->new($mysql, $pg, 'read');
    $replica->mysql->script(
        'CREATE TABLE t (id INT PRIMARY KEY, n INT); INSERT INTO t VALUES (1, 1)');
    $replica->add->wait;

    # The new column cannot be added, and so the copy not published, while this reader is there.
    my $reader = $pg->session;
    $reader->do($_) for 'BEGIN', 'SELECT FROM read.t';
    $replica->mysql->sql('ALTER TABLE t ADD g INT AS (n + 1) STORED');
    $pg->poll_until(q{SELECT 1 FROM pg_stat_activity WHERE query = 'publishing read.t'});
    $replica->mysql->sql('DROP TABLE t');
    $pg->poll_until(
        q{SELECT count(*) = 0 FROM pg_class WHERE relname LIKE 'mysql\_cdc\_staging\_%'});
    $reader->disconnect;
    $pg->poll_until(
        q{SELECT count(*) = 0 FROM pg_stat_activity WHERE backend_type = 'mysql_cdc copy'});
    is($replica->wait->table('t', 'state'), 'dropped', 'the table is dropped');
    is($pg->contents('read.t'), '(1,1)', 'and its target keeps the rows that it had');
};

subtest 'MySQL drops a table while another of its group is published' => sub {
    plan skip_all => 'this server logs cascades, so its tables are copied one by one'
      if !$mysql->is_mariadb && $mysql->version >= 90600;
    my $replica = publishing('grouped');
    $replica->mysql->sql('DROP TABLE z');
    $replica->poll_table('z', q{state = 'dropped'});
    open_gates($pg);
    is_replicated($replica, 'the other is copied all the same');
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
