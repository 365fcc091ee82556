# Live: the delay and the costs of a replica that is caught up.
#
# Both sides run at once, and are written to in turns, so that a slow second of the machine hits both.
package Live;

use v5.36;
use List::Util qw(max sample);
use Rig;
use Time::HiRes qw(sleep time);

my @TABLES = map { "t$_" } 1 .. 40;
my $ROWS = 100;
my $TRANSACTIONS_A_TURN = 1000;

sub start_lanes ($rig, $sources, $schema, @tables) {
    my @lanes = map { $rig->new_lane($_, $sources, schema => $schema) } $rig->{sides}->@*;
    $_->create(@tables) for @lanes;
    for my $lane (@lanes) {
        @$lane{qw(writer reader)} = ($lane->{source}->session, $lane->pg->session);
        $lane->start($lane->{reader});
    }
    return @lanes;
}

sub remove_lanes (@lanes) {
    for my $lane (@lanes) {
        $_->disconnect for delete @$lane{qw(writer reader)};
        $lane->stop;
        $lane->remove;
    }
    return;
}

# Moves the marker. Returns the milliseconds from the return of that commit until a reader sees it.
sub delay ($rig, $lane) {
    $lane->{writer}->do('UPDATE marker SET n = ' . $rig->next_marker);
    my $committed = time;
    $lane->await_marker($lane->{reader}, $rig->marker, 0.000_05);
    return 1000 * (time - $committed);
}

# Each side commits 100 times a second. Returns each side's delays, sorted.
sub delays ($rig, $count, @lanes) {
    my %delays;
    for my $lane ((@lanes) x $count) {
        my $next = time + 0.01 / @lanes;
        push $delays{ $lane->{side} }->@*, delay($rig, $lane);
        sleep max(0, $next - time);
    }
    return map { $_ => [ sort { $a <=> $b } $delays{$_}->@* ] } keys %delays;
}

sub latency ($rig) {
    my @lanes = start_lanes($rig, $rig->sources('latency'), []);
    my %p99;
    delays($rig, 20, @lanes);
    for (1 .. $rig->{rounds}) {
        my %delays = delays($rig, int max(100, 3000 * $rig->{scale}), @lanes);
        push $p99{$_}->@*, $delays{$_}[ 0.99 * $delays{$_}->$#* ] for keys %delays;
    }
    $rig->{report}->compared('live, p99 of the delay', 'ms', \%p99, [ 0.8, 1 ]);
    remove_lanes(@lanes);
    return;
}

# Commits 1,000 transactions a second, each of which updates a row in three of the tables. Returns
# the seconds of CPU that the worker took for them, and the megabytes of WAL.
sub take_turn ($rig, $lane) {
    my $target = $rig->{target};
    my ($cpu, $lsn) = ($lane->worker_seconds, $target->value('SELECT pg_current_wal_insert_lsn()'));
    my $start = time;
    for my $number (1 .. $TRANSACTIONS_A_TURN) {
        my @updates = map { "UPDATE $_ SET n = n + 1 WHERE id = " . (1 + int rand $ROWS) } sample 3, @TABLES;
        $lane->{writer}->do($_) for 'BEGIN', @updates, 'COMMIT';
        sleep max(0, $start + $number / 1000 - time);
    }
    delay($rig, $lane);
    return $lane->worker_seconds - $cpu,
      $target->value('SELECT pg_current_wal_insert_lsn() - ?::pg_lsn', $lsn) / 2**20;
}

# Each side's transactions for a second of CPU, and for a megabyte of WAL.
sub rates ($rig, $turns, @lanes) {
    my (%seconds, %megabytes);
    for my $lane ((@lanes) x $turns) {
        my @costs = take_turn($rig, $lane);
        $seconds{ $lane->{side} } += $costs[0];
        $megabytes{ $lane->{side} } += $costs[1];
    }
    $_ = $turns * $TRANSACTIONS_A_TURN / $_ for values %seconds, values %megabytes;
    return \%seconds, \%megabytes;
}

sub costs ($rig) {
    my $sources = $rig->sources('live');
    my $rows = join ', ', map { "($_, 0, 'row $_')" } 1 .. $ROWS;
    my @schema = map {
        ("CREATE TABLE $_ (id INT PRIMARY KEY, n INT, note VARCHAR(40))", "INSERT INTO $_ VALUES $rows")
    } @TABLES;
    my $turns = int max(1, 4 * $rig->{scale});
    my (%cpu, %wal);
    for my $source (values %$sources) { $source->sql($_) for @schema }
    my @lanes = start_lanes($rig, $sources, \@schema, @TABLES);

    # Each page's first change after a checkpoint logs all of it.
    srand 1;
    delay($rig, $_) for @lanes;
    rates($rig, 1, @lanes);
    for (1 .. $rig->{rounds}) {
        my ($by_cpu, $by_wal) =
          $rig->profiled($lanes[0], 'live', sub { [ rates($rig, $turns, @lanes) ] })->@*;
        push $cpu{$_}->@*, $by_cpu->{$_} for keys %$by_cpu;
        push $wal{$_}->@*, $by_wal->{$_} for keys %$by_wal;
    }
    $rig->{report}->compared('live, for a second of CPU', '', \%cpu, [ 1, 2 ]);
    $rig->{report}->compared('live, for a megabyte of WAL', '', \%wal, [ 0.85, 1 ]);
    Rig::must_be_equal(map { $_->{side} eq 'cdc' ? $_->replica->differences : () } @lanes);
    remove_lanes(@lanes);
    return;
}

1;
