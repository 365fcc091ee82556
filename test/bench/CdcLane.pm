# CdcLane: a lane that mysql_cdc feeds from MySQL.
package CdcLane;

use v5.36;
use parent 'Lane';
use Replica;

sub replica ($self) {
    return Replica->new(@$self{qw(source pg name)}, database => $self->{source}->database);
}

# Replicates the marker and @tables, leaves the lane paused, and returns the seconds until they
# streamed.
sub create ($self, @tables) {
    my @target = (target_schema => 'public');
    $self->replica->add_source->add_table('marker', @target)->wait;
    if ($self->{partitions}) {
        $self->{pg}->sql(
            $self->{shape}->pg_table('t', $self->{partitions}) . $self->{shape}->pg_indexes('t'));
        @target = (target => 'public.t');
    }
    my %options = (@target, ($self->{options} // {})->%*);
    my $add = 'SELECT mysql_cdc.add_table(?, ?' . join('', map { ", $_ => ?" } keys %options) . ')';

    # In a session that is open already, as the anchor's is.
    my $seconds = $self->timed(
        sub ($session) {
            $session->do($add, undef, $self->{name}, $_, values %options) for @tables;
            $session->do('CALL mysql_cdc.wait(?)', undef, $self->{name});
        });
    $self->stop;
    $self->{pg}->sql('REINDEX TABLE t') if $self->{partitions};  # as tightly packed as the anchor's
    return $seconds;
}

sub worker_type ($self) { return 'mysql_cdc stream' }

sub start ($self, $session) {
    $session->do('SELECT mysql_cdc.resume(?)', undef, $self->{name});
    return;
}

sub stop ($self) {
    $self->replica->pause;
    return;
}

sub remove ($self) {
    $self->replica->remove;
    return $self->SUPER::remove;
}

1;
