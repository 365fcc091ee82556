# Rig: the servers on which both sides of the benchmark run, and what all its works share.
#
# Fields: mysql and publisher (the sources of the sides "cdc" and "anchor"), target (the cluster
# that both apply into), report, and the caller's sides, rounds and scale.
package Rig;

use v5.36;
use AnchorLane;
use CdcLane;
use List::Util qw(any);
use MySQLServer;
use PostgresServer;
use Process qw(run spawn finish spew);
use Report;
use Tools qw(build_dir);

sub postgres_settings ($self) {

    # The launcher of logical replication would wait five seconds between starts.
    my %settings = (
        wal_retrieve_retry_interval => '10ms',
        max_replication_slots => 10 * $self->{rounds});
    $settings{max_active_replication_origins} = 10 * $self->{rounds} if Extension::pg_major() >= 18;

    # These two take back what the test harness sets.
    return %settings, shared_buffers => '128MB', max_worker_processes => 8 if $self->{stock};

    # Vacuums and checkpoints run between the timings, not during them.
    return %settings,
      shared_buffers => '1GB',
      max_wal_size => '16GB',
      checkpoint_timeout => '1h',
      autovacuum => 'off';
}

sub new ($class, %fields) {
    my $self = bless { %fields, report => Report->new, marker => 0 }, $class;
    my %settings = $self->postgres_settings;
    $self->{target} = PostgresServer->new(
        durable => 1,
        settings => \%settings,
        (any { $_ eq 'cdc' } $self->{sides}->@*) ? () : (extension => 'none'));
    $self->{publisher} = PostgresServer->new(
        durable => 1,
        extension => 'none',
        settings => { %settings, wal_level => 'logical' });

    # MySQL loads the rows that the publisher has generated.
    $self->{mysql} = MySQLServer->new(
        durable => 1,
        options => [
            '--secure-file-priv=' . $self->{publisher}->home,
            qw(--innodb-buffer-pool-size=2G --loose-innodb-log-file-size=1G
              --loose-innodb-redo-log-capacity=1G)
        ]);
    return $self;
}

# The value in the table "marker" that ends the latest backlog, and a new one.
sub marker ($self) { return $self->{marker} }
sub next_marker ($self) { return ++$self->{marker} }

# Each side's source, in a new database that has the marker table.
sub sources ($self, $name) {
    my %sources = (
        cdc => $self->{mysql}->create_database($name),
        anchor => $self->{publisher}->create_database($name));
    $_->sql('CREATE TABLE marker (id INT PRIMARY KEY, n INT NOT NULL)') for values %sources;
    $_->sql('INSERT INTO marker VALUES (1, 0)') for values %sources;
    return \%sources;
}

sub new_lane ($self, $side, $sources, %fields) {
    return ($side eq 'cdc' ? 'CdcLane' : 'AnchorLane')
      ->new(side => $side, source => $sources->{$side}, target => $self->{target}, %fields);
}

# Runs a script in the sources of @sides, and then moves the marker. $sql is the script, or a hash
# of one for each side. This is not timed, so its commits need not wait for the disk.
sub write_backlog ($self, $sources, $sql, @sides) {
    my $end = "\nUPDATE marker SET n = " . $self->next_marker . ";\n";
    my %script = map { $_ => (ref $sql ? $sql->{$_} : $sql) . $end } @sides;
    my $sync = 'SET GLOBAL sync_binlog = %1$d, GLOBAL innodb_flush_log_at_trx_commit = %1$d;' . "\n";
    my %write = (
        cdc => sub {
            $sources->{cdc}
              ->script(sprintf($sync, 0) . $script{cdc} . sprintf($sync, 1) . 'FLUSH ENGINE LOGS;');
        },
        anchor => sub {
            my $path = $self->{publisher}->home . '/backlog.sql';
            spew($path, "SET synchronous_commit = off;\n$script{anchor}CHECKPOINT;\n");
            $sources->{anchor}->tool(qw(psql -Xq -v ON_ERROR_STOP=1 -f), $path);
        });
    Lane::for_each(sub ($side) { $write{$side}->() }, keys %script);
    return;
}

# With PERF set, records the target's workers, present and future, while $code runs.
sub profiled ($self, $lane, $name, $code) {
    return $code->() unless $ENV{PERF} && $lane->{side} eq 'cdc';
    my ($data, $log) =
      (build_dir() . "/perf-$name.data" =~ s/[ ,]+/-/gr, $self->{target}->home . '/perf.log');
    my @callers = $ENV{PERF} eq 'graph' ? '--call-graph=dwarf' : ();
    my @workers = $lane->pg->column(<<~'SQL');
        SELECT pid FROM pg_stat_activity
        WHERE backend_type LIKE 'mysql_cdc%' AND datname = current_database()
        SQL
    my $pids = join ',', $self->{target}->pid, @workers;
    unlink $data;
    my $perf = spawn([ qw(perf record -F 2000), @callers, '-o', $data, '-p', $pids ], log => $log);
    Process::poll_until('perf to start',
        sub { Process::alive($perf) ? -s $data : die Process::slurp($log) });
    my $result = $code->();
    finish($perf, 'INT');
    spew(
        $data =~ s/data$/txt/r,
        run(
            [
                qw(perf report --stdio --no-children --percent-limit 0.3 --sort),
                'dso,symbol', '-i', $data
            ]));
    return $result;
}

sub must_be_equal (@problems) {
    die join("\n", 'The result is wrong:', @problems), "\n" if @problems;
    return;
}

1;
