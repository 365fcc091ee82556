# Backlogs: the first copy of one large table, and backlogs of changes to it, into each kind of target.
#
# The table is loaded once. Each backlog is written once, and all lanes then drain it in turn.
package Backlogs;

use v5.36;
use Compare qw(index_faults);
use List::Util qw(any uniq);
use Rig;

# The least ratio to the anchor and the aim: for a plain target, and for any other.
my %GOALS = (
    copy => [ 1, 1.5 ],
    inserts => [ 2.5, 4 ],
    oltp => [ 2.5, 4 ],
    update => [ 2.5, 4 ],
    hot => [ 10, 20 ]);
my $OTHER_GOALS = [ 2, 3 ];

# A first copy is the shortest of the runs, and so the one that varies most.
my $COPIES = 5;

sub works () { return qw(copy inserts oltp update hot) }

# The first are the default.
sub targets () { return qw(plain partitioned shaped history shard events) }
sub further_targets () { return qw(plain+events) }

sub options_for ($kind, $shape) {
    my %options = (
        shaped => {
            row_filter => $shape->number_column . ' IS NOT NULL',
            transforms => sprintf('{"%1$s": "upper(%1$s)"}', $shape->text_column)
        },
        history => { mode => 'history' },
        shard => { source_column => 'shard' },
        events => { mode => 'none' },
        'plain+events' => { feed => 'true' });
    return $options{$kind} // {};
}

# Logical replication has only two of the kinds. Ours that do more are compared with its plain one.
sub kind_on ($side, $kind) {
    return $side eq 'cdc' || $kind eq 'partitioned' ? $kind : 'plain';
}

sub new ($class, $rig, $shape) {
    my $sources = $rig->sources($shape->name);
    my $file = $shape->load(@$sources{qw(cdc anchor)});
    return bless { rig => $rig, shape => $shape, sources => $sources, file => $file, lanes => [] },
      $class;
}

sub new_lane ($self, $side, $kind) {
    return $self->{rig}->new_lane(
        $side, $self->{sources}, %$self{qw(shape file)},
        kind => $kind,
        partitions => $kind eq 'partitioned' ? 4 : 0,
        options => options_for($kind, $self->{shape}));
}

# Here and below the sides take turns, so that a slow minute of the machine hits both.
sub time_copies ($self) {
    my ($rig, $shape, $previous, %rates) = @$self{qw(rig shape)};
    my $title = $shape->name . ', first copy';
    for my $side (($rig->{sides}->@*) x ($COPIES * $rig->{rounds})) {
        my $lane = $self->new_lane($side, 'plain');
        $lane->{replaces} = $previous;
        push $rates{$side}->@*,
          $shape->rows / $rig->profiled($lane, $title, sub { $lane->create('t') });
        $self->check($lane) if $rates{$side}->@* == 1;
        $previous = $lane;
    }
    $previous->remove;
    $rig->{report}->compared($title, '/s', \%rates, $GOALS{copy});
    return;
}

sub fill_lanes ($self, @kinds) {
    my $rig = $self->{rig};
    for my $side (($rig->{sides}->@*) x $rig->{rounds}) {
        push $self->{lanes}->@*,
          map { $self->new_lane($side, $_) } uniq map { kind_on($side, $_) } @kinds;
    }
    Lane::for_each(sub ($lane) { $lane->create('t') }, $self->{lanes}->@*);
    return;
}

sub time_backlog ($self, $work, @kinds) {
    my ($rig, $shape, %rates) = @$self{qw(rig shape)};
    my ($sql, $changes) = $shape->can("work_$work")->($shape);
    my $title = sub ($kind) { join ', ', $shape->name, $work, $kind eq 'plain' ? () : $kind };

    # The publisher's table is what the lanes are checked against, so it always gets the changes.
    $rig->write_backlog($self->{sources}, $sql, 'anchor', $rig->{sides}->@*);
    Lane::for_each(sub ($lane) { $lane->vacuum }, $self->{lanes}->@*);
    for my $lane (sort { $a->{kind} cmp $b->{kind} } $self->{lanes}->@*) {
        push $rates{ $lane->{kind} }{ $lane->{side} }->@*,
          $changes /
          $rig->profiled($lane, $title->($lane->{kind}), sub { $lane->drain($rig->marker) });
    }
    for my $kind (@kinds) {
        $rig->{report}->compared(
            $title->($kind), '/s',
            { map { $_ => $rates{ kind_on($_, $kind) }{$_} } qw(cdc anchor) },
            $kind eq 'plain' ? $GOALS{$work} : $OTHER_GOALS);
    }
    return;
}

# A query on a lane, and one on the publisher that must give the same.
sub digests ($self, $kind) {
    my $shape = $self->{shape};
    my ($number, $text) = ($shape->number_column, $shape->text_column);
    my $columns = $shape->list(sub ($name, @) { $name });
    my $digest = "SELECT count(*) || ' ' || sum(hash_record_extended(ROW($columns), 0)) FROM t";
    return "SELECT sum((value ->> '$number')::numeric) - coalesce(sum((old_value ->> '$number')::numeric), 0)"
      . ' FROM mysql_cdc.changes', "SELECT sum($number) FROM t"
      if $kind eq 'events';
    return "$digest WHERE NOT _cdc_deleted AND _cdc_order IN (SELECT max(_cdc_order) FROM t GROUP BY id)",
      $digest
      if $kind eq 'history';
    return $digest, $kind eq 'shaped' ? $digest =~ s/, $text,/, upper($text),/r : $digest;
}

# The publisher has run the same SQL as MySQL, so its table tells what a lane must have.
sub check ($self, @lanes) {
    my %expected =
      map { $_ => $self->{sources}{anchor}->value($_) }
      uniq map { ($self->digests($_->{kind}))[1] } @lanes;
    my $check = sub ($lane) {
        my ($found, $wanted) = $self->digests($lane->{kind});
        my $session = $lane->pg->session;
        $session->do(q{SET work_mem = '512MB'; SET jit = off});
        Rig::must_be_equal("the $lane->{kind} target of side $lane->{side} has other rows")
          if $session->selectrow_array($found) ne $expected{$wanted};
        Rig::must_be_equal(index_faults($lane->pg, 't'))
          if $lane->{side} eq 'cdc' && $lane->{kind} ne 'events';
    };
    Lane::for_each($check, @lanes);
    return;
}

# Checks and removes all lanes but those of the kinds to keep.
sub retire_lanes ($self, @kept) {
    my (@staying, @leaving);
    for my $lane ($self->{lanes}->@*) {
        push @{ (any { $_ eq $lane->{kind} } @kept) ? \@staying : \@leaving }, $lane;
    }
    $self->check(@leaving);
    $_->remove for @leaving;
    $self->{lanes} = \@staying;
    return;
}

# $work is a hash of the works to time. Hot keys go into plain targets only.
sub run ($self, $work, @kinds) {
    my @backlogs = grep { $work->{$_} } qw(inserts oltp update);
    $self->time_copies if $work->{copy};
    $self->fill_lanes(@backlogs ? @kinds : (), $work->{hot} ? 'plain' : ());
    $self->time_backlog($_, @kinds) for @backlogs;
    if ($work->{hot}) {
        $self->retire_lanes('plain');
        $self->time_backlog('hot', 'plain');
    }
    $self->retire_lanes;
    return;
}

1;
