# A table is copied while sysbench writes to it, and a copy that is killed goes on where it was.
use v5.36;
use Faults qw(gate_copies open_gates);
use Harness qw(servers is_replicated poll_until);
use Process qw(alive run spawn);
use Test::More;

my $ROWS = 250_000;    # several chunks

sub sysbench ($mysql, @arguments) {
    return [
        qw(sysbench oltp_write_only --db-driver=mysql --mysql-user=root --mysql-db=sbtest),
        '--mysql-host=localhost', '--mysql-socket=' . $mysql->socket_path,
        '--mysql-port=' . $mysql->port, "--table-size=$ROWS",
        @arguments
    ];
}

sub start_writers ($mysql) {
    my $before = $mysql->value('SELECT SUM(k) FROM sbtest.sbtest1');
    my $writers =
      spawn(sysbench($mysql, qw(--threads=3 --rate=300 --time=0 --rand-type=uniform run)),
        log => $mysql->home . '/sysbench.log');
    $mysql->poll_until("SELECT SUM(k) <> $before FROM sbtest.sbtest1");
    return $writers;
}

sub added_under_load ($mysql, $pg) {
    my $replica = Replica->new($mysql, $pg, 'added', database => 'sbtest');
    $replica->add_source->add_table('neighbour')->wait;
    $replica->add_table('sbtest1')->wait;
    $replica->poll_table('sbtest1', 'updates > 100');
    return $replica;
}

sub killed_half_way ($mysql, $pg, $signal) {
    my $replica = Replica->new($mysql, $pg, 'killed', database => 'sbtest');
    gate_copies($pg, $ROWS / 2);
    $replica->add_source->add_table('sbtest1');

    # The message makes the query's commit flush the worker's, which a crash might else lose.
    my ($pid, $copied, $oldest) =
      poll_until('the first chunk', sub { $pg->sql(<<~'SQL')->[0] })->@*;
        SELECT pid, rows_copied, pg_current_xact_id()::xid, pg_logical_emit_message(true, '', '')
        FROM pg_stat_activity, mysql_cdc.tables
        WHERE backend_type = 'mysql_cdc copy' AND datname = current_database() AND rows_copied > 0
        SQL
    ok($pg->signal($pid, $signal) && $copied < $ROWS, "SIG$signal comes during the copy");
    open_gates($pg);

    # Rows that are read again get a new xmin; the writers touch only a few.
    my $target = $replica->wait->table('sbtest1', 'target::text');
    cmp_ok(
        $pg->value("SELECT count(*) FROM $target WHERE age(xmin) > age(?::xid)", $oldest),
        '>',
        $copied / 2,
        'the rows of the finished chunks were kept');
    return $replica;
}

sub check_source (%options) {
    my ($mysql, $pg) = servers(mysql => \%options);
    $mysql->create_database('sbtest')->script('CREATE TABLE neighbour (id INT PRIMARY KEY)');
    run(sysbench($mysql, 'prepare'));

    my %scenarios = (
        added => \&added_under_load,
        terminated => sub (@servers) { killed_half_way(@servers, 'TERM') },
        killed => sub (@servers) { killed_half_way(@servers, 'KILL') });
    for my $name (sort keys %scenarios) {
        subtest $mysql->flavor
          . (exists $options{gtid} ? ' without GTIDs' : '')
          . ": $name" => sub {
            my $writers = start_writers($mysql);
            my $replica = $scenarios{$name}->($mysql, $pg->create_database($name));
            ok(alive($writers), 'the writers met no error');
            $mysql->stop_clients($writers);
            is_replicated($replica, 'equal', tables => ['sbtest1']);
            is($replica->table('sbtest1', q{copies || ' ' || conflicts}),
                '1 0', 'one copy, no conflicts');
            $replica->remove;
          };
    }
    $_->crash for $pg, $mysql;
    return $mysql;
}

check_source(gtid => 0) if check_source()->has_gtid_mode;

done_testing();
