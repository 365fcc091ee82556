# Lane: one copy of the benchmark's tables, in a database of its own, fed by one of the two sides.
#
# Each round has a lane per side. All are paused while a backlog is written, and then drain it one
# after the other. Both sides' clocks stop alike: when a change to the table "marker", which is
# the last of the backlog, is visible to a reader. Subclasses provide create, start and stop.
package Lane;

use v5.36;
use Process qw(background cores poll_until reap slurp);
use Time::HiRes qw(time);

# Calls $code with each item, in as many processes as there are cores. For what is not timed.
sub for_each ($code, @items) {
    my ($cores, @running) = cores();
    while (@items || @running) {
        if (@items && @running < $cores) {
            my $item = shift @items;
            push @running, background(sub { $code->($item) });
        }
        elsif (reap(shift @running)) { die "The benchmark cannot go on.\n" }
    }
    return;
}

# Fields: source (a server, in the database to copy), target (a server), shape, partitions, file.
# Without a shape, "schema" has the statements that made the source's tables.
sub new ($class, %fields) {
    state $count = 0;
    my $name = 'lane' . ++$count;
    return bless { %fields, name => $name, pg => $fields{target}->create_database($name) }, $class;
}

sub pg ($self) { return $self->{pg} }

# Returns the seconds that $code takes, from a state that does not depend on the lanes before.
#
# The lane in the field "replaces" is removed only now. A virtual machine's host takes back memory
# that has been free for a second or two, which would slow down the side with the longer set-up.
sub timed ($self, $code) {
    my $session = $self->{pg}->session;
    $_->remove for delete $self->{replaces} // ();
    $session->do('CHECKPOINT');
    my $start = time;
    $code->($session);
    return time - $start;
}

sub await_marker ($self, $session, $marker, $step) {
    my $query = $session->prepare('SELECT n >= ? FROM marker', { pg_server_prepare => 1 });
    poll_until(
        "marker $marker in $self->{name}",
        sub { $session->selectrow_array($query, undef, $marker) },
        600, $step);
    return;
}

sub vacuum ($self) {
    $self->{pg}->sql('VACUUM ANALYZE ' . join ', ', $self->tables);
    return;
}

# Returns the seconds from the call that starts this lane until the marker arrives.
sub drain ($self, $marker) {
    my $seconds = $self->timed(
        sub ($session) {
            $self->start($session);
            $self->await_marker($session, $marker, 0.003);
        });
    $self->stop;
    return $seconds;
}

# The CPU that the process which applies the changes has used so far.
sub worker_seconds ($self) {
    my $pid = $self->{pg}->value(
        'SELECT pid FROM pg_stat_activity WHERE backend_type LIKE ? AND datname = current_database()',
        $self->worker_type);
    return (split ' ', slurp("/proc/$pid/schedstat"))[0] / 1e9;
}

sub tables ($self) {
    return $self->{pg}->column(
        q{SELECT oid::regclass FROM pg_class WHERE relnamespace = 'public'::regnamespace AND relkind = 'r'}
    );
}

sub remove ($self) {
    $self->{target}->sql("DROP DATABASE $self->{name} WITH (FORCE)");
    return;
}

1;
