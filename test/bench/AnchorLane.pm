# AnchorLane: a lane that Postgres's own logical replication feeds, in binary.
package AnchorLane;

use v5.36;
use parent 'Lane';

# Loads the table "t", if wanted, from a local file and subscribes. Leaves the lane paused, and
# returns the seconds that loading and indexing took.
sub create ($self, @tables) {
    my ($shape, $source) = @$self{qw(shape source)};
    my $seconds = $self->timed(
        sub ($session) {
            $session->do($_) for ($self->{schema} // [])->@*;
            $session->do($shape->pg_table('t', $self->{partitions})
                  . "COPY t FROM '$self->{file}' (FORMAT binary);"
                  . $shape->pg_indexes('t'))
              if $shape;
        });
    $self->{pg}->sql(
        'CREATE TABLE marker (id int PRIMARY KEY, n int NOT NULL); INSERT INTO marker VALUES (1, 0)'
    );
    $source->sql("CREATE PUBLICATION $self->{name} FOR TABLE " . join ', ', 'marker', @tables);
    $self->{pg}->sql(
        "CREATE SUBSCRIPTION $self->{name} CONNECTION ? PUBLICATION $self->{name}"
          . ' WITH (binary, copy_data = false, enabled = false)',
        $source->conninfo);
    return $seconds;
}

sub worker_type ($self) { return 'logical replication%worker' }

sub start ($self, $session) {
    $session->do("ALTER SUBSCRIPTION $self->{name} ENABLE");
    return;
}

# A slot decodes from its restart position, which trails far behind after a backlog. Moving that
# up spares the next drain from reading the last backlog again.
sub stop ($self) {
    my ($source, $name) = @$self{qw(source name)};
    $self->{pg}->sql("ALTER SUBSCRIPTION $name DISABLE");
    $source->poll_until('SELECT NOT active FROM pg_replication_slots WHERE slot_name = ?', $name);
    my $end = $source->value('SELECT pg_current_wal_lsn()');
    until (
        $source->value(
            'SELECT restart_lsn >= ? FROM pg_replication_slots WHERE slot_name = ?',
            $end, $name))
    {
        $source->sql('CHECKPOINT');
        $source->sql('SELECT pg_replication_slot_advance(?, pg_current_wal_lsn())', $name);
    }
    return;
}

sub remove ($self) {
    $self->{pg}->sql("DROP SUBSCRIPTION $self->{name}");
    return $self->SUPER::remove;
}

1;
