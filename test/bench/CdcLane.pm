# CdcLane: a lane that mysql_cdc feeds from MySQL.
package CdcLane;

use v5.36;
use parent 'Lane';
use Replica;

sub replica ($self) { return $self->{replica} }

# Replicates the marker and @tables, leaves the lane paused, and returns the seconds until they
# streamed.
sub create ($self, @tables) {
    my $replica = $self->{replica} =
      Replica->new(@$self{qw(source pg name)}, database => $self->{source}->database);
    my @target = (target_schema => 'public');
    $replica->add_source->add_table('marker', @target)->wait;
    if ($self->{partitions}) {
        $self->{pg}->sql(
            $self->{shape}->pg_table('t', $self->{partitions}) . $self->{shape}->pg_indexes('t'));
        @target = (target => 'public.t');
    }
    my $seconds = $self->timed(
        sub ($) {
            $replica->add_table($_, @target, ($self->{options} // {})->%*) for @tables;
            $replica->wait(600);
        });
    $self->stop;
    $self->{pg}->sql('REINDEX TABLE t') if $self->{partitions};  # as tightly packed as the anchor's
    return $seconds;
}

sub start ($self, $session) {
    $session->do('SELECT mysql_cdc.resume(?)', undef, $self->{name});
    return;
}

sub stop ($self) {
    $self->{replica}->pause;
    return;
}

sub remove ($self) {
    $self->{replica}->remove;
    return $self->SUPER::remove;
}

1;
