# Eight sources are each held in the middle of another kind of work, and then something is killed.
use v5.36;
use Faults qw(series shop trade is_intact workers install_gates gate_row gate_suspects
  close_gates open_gates await_held);
use Harness qw(servers is_replicated);
use Test::More;

# Rows of a kilobyte: several reads of a copy, and more than a batch when all are updated.
my $ROWS = 22_000;

# The WAL writer is slow, so that a crash does lose what was not committed synchronously.
my ($mysql, $pg) =
  servers(pg => { settings => { wal_writer_delay => '10s', max_worker_processes => 24 } });
install_gates($pg);
gate_suspects($pg);

my %shops = map { $_ => shop($mysql, $pg, $_) } qw(huge ddl behind compare mend whole);
my $huge = $shops{huge};
$huge->mysql->script(<<~"SQL");
    CREATE TABLE bulk (id INT PRIMARY KEY, n INT NOT NULL, body TEXT, KEY (n));
    INSERT INTO bulk SELECT i, 0, REPEAT('x', 1000) FROM @{[ series($ROWS) ]};
    SQL
$huge->wait;

# More than the first read of a comparison takes.
$shops{compare}->mysql->sql('INSERT INTO item SELECT 1000 + i, 0, i FROM ' . series(3000));
$shops{compare}->wait;
$pg->sql(q{ALTER TABLE whole.journal ADD CHECK (n <> 0 OR public.pass_gate('whole')) NOT VALID});
$pg->sql(gate_row(@$_)) for [ 'huge.bulk', $ROWS ], [ 'behind.item', 3 ], [ 'mend.item', 10 ];

# A new source for one table of "huge". Its target is in the schema $name, and $sql is run on it
# before a worker can see it.
sub first_copy ($name, $table, @sql) {
    my $replica = Replica->new($mysql, $pg, $name, database => 'huge')->add_source;
    $pg->sql(join ';', "SELECT mysql_cdc.add_table('$name', '$table', target_schema => '$name')",
        @sql);
    return $replica;
}

sub hold_in_catch_up ($replica) {
    $pg->sql('ALTER TABLE behind.item ADD CONSTRAINT refuse CHECK (false) NOT VALID');
    trade($replica)->poll_table('item', q{state = 'error'});
    $pg->sql('ALTER TABLE behind.item DROP CONSTRAINT refuse');
    return trade($replica)->resume;
}

# Returns the sources of the two first copies.
sub hold_everything ($round) {
    close_gates($pg, qw(huge behind mend whole load), 'ddl ddl', 'indexing ddl', 'compare suspects');
    $huge->mysql->script(
        'BEGIN; INSERT INTO journal VALUES (2); UPDATE bulk SET n = n + 1; COMMIT');
    trade($shops{ddl})->mysql->sql("ALTER TABLE item ADD c$round INT NOT NULL DEFAULT $round");
    hold_in_catch_up($shops{behind});
    $pg->sql(<<~'SQL');
        DELETE FROM compare.item WHERE id = 4000;
        DELETE FROM mend.item WHERE id = 10;
        DELETE FROM whole.journal WHERE n = 0;
        SQL
    $_->call('resync', ['item']) for @shops{qw(compare mend)};
    $shops{whole}->call('resync', ['journal']);
    my @copies = (
        first_copy('load', 'bulk', gate_row('load.bulk', $ROWS / 2)),
        first_copy('indexing', 'item'));

    await_held($_, 'stream') for @shops{qw(huge behind mend)};
    await_held($shops{ddl}, 'alter');
    await_held($_, 'copy') for @shops{qw(compare whole)}, @copies;
    trade($_) for values %shops;
    $huge->mysql->sql("UPDATE bulk SET n = -n WHERE id IN (1, $ROWS - 1)");
    return @copies;
}

sub survives ($round, $fault) {
    my ($load, $indexing) = hold_everything($round);
    cmp_ok($load->table('bulk', 'rows_copied'), '>', 0, 'the load has committed a part');
    cmp_ok($shops{compare}->table('item', 'rows_copied'), '>', 0, 'so has the comparison');
    $fault->();
    is($pg->value('SELECT count(*) FROM huge.journal WHERE n = 2'),
        $round - 1, 'no part of the huge transaction shows');
    trade($_) for values %shops;
    open_gates($pg);

    is_intact($huge, 'in a huge transaction');
    is_intact($shops{ddl}, 'in DDL');
    is_intact($shops{behind}, 'in a catch-up');
    is_replicated($shops{compare}, 'in the comparison of a resync');
    is_replicated($shops{mend}, 'in the write of a mended row');
    is_replicated($shops{whole}, 'in the resync of a table without a key');
    is_replicated($load, 'in the load of a first copy', tables => ['bulk']);
    is_replicated($indexing, 'in the index build of a first copy', tables => ['item']);
    $_->remove for $load, $indexing;
    $pg->sql('DROP SCHEMA load, indexing CASCADE');
    return;
}

sub commit_synchronously ($setting) {
    $pg->configure('mysql_cdc.synchronous_commit' => $setting);
    return $pg->restart;
}

sub terminate_workers () {
    ok($pg->signal($_, 'TERM'), 'a worker is terminated')
      for map { workers($pg, $_) } qw(alter copy stream launcher);
    return;
}

sub kill_worker ($kind) {
    return ok($pg->signal((workers($pg, $kind))[0], 'KILL'), "a $kind worker is killed");
}

sub crash ($server) {
    $server->crash;
    return $server->start;
}

my $round = 0;
subtest 'every worker is terminated' => \&survives, ++$round, \&terminate_workers;
subtest 'MySQL crashes' => \&survives, ++$round, sub { crash($mysql) };
for ([qw(off stream)], [qw(on copy)]) {
    my ($setting, $kind) = @$_;
    commit_synchronously($setting);
    subtest
      "a $kind worker is killed, synchronous_commit $setting" => \&survives,
      ++$round, sub { kill_worker($kind) };

    subtest "Postgres crashes just after some commits, synchronous_commit $setting" => sub {
        my $replica = $shops{ddl};
        trade($replica)->wait for 1 .. 3;
        my $seen = $pg->value('SELECT count(*) FROM ddl.journal');
        $pg->crash;
        $mysql->sql(q{REVOKE REPLICATION SLAVE ON *.* FROM cdc@'%'});
        $pg->start;
        cmp_ok(
            $pg->value('SELECT count(*) FROM ddl.journal'),
            $setting eq 'on' ? '==' : '<=',
            $seen, 'what is left without MySQL');
        $mysql->sql(q{GRANT REPLICATION SLAVE ON *.* TO cdc@'%'});
        $_->resume for values %shops;
        is_intact($replica, 'nothing is lost or doubled');
    };
}
subtest 'Postgres crashes' => \&survives, ++$round, sub { crash($pg) };

done_testing();
