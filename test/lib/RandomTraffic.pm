# RandomTraffic: a few random tables that cascade into each other, and clients that write to them.
#
# Every row has a "stamp" that no other row has ever had, and each change gives it a new one. A
# writer's stamps grow, and it keeps a ledger of those that it has committed. So the ledgers say,
# with no help from the log, which changes a history or a feed must have, and in which order.
package RandomTraffic;

use v5.36;
use Carp qw(croak);
use List::Util qw(any);
use Process qw(background poll_until reap slurp spew);
use RandomValue qw(pick between);

my $STAMPS_PER_WRITER = 100_000;
my $SECONDS_PER_TRANSACTION = 0.03;
my $ROWS = 50;

# A duplicate key, a missing parent, a lock, a table that has changed: none is a reason to stop.
my %REFUSALS =
  map { $_ => 1 } qw(1048 1062 1146 1205 1213 1296 1412 1451 1452 1761 1762 3008);

# The columns that no DDL drops, and whose values Postgres never converts by itself.
sub lasting_columns () { return qw(id ref ref2 up stamp n note) }

sub random_table (@earlier) {
    my $key = pick(qw(id id id), 'ref, id', 'ref, id', '');
    my $parent = rand() < 0.8 ? pick(grep { $_->{key} } @earlier) : undef;
    return {
        key => $key,
        id_type => pick('INT', 'INT', 'VARCHAR(12)'),
        parent => $parent,
        refers_to_itself => $key eq 'id' && rand() < 0.3
    };
}

# The last two tables are twins, which can trade names.
sub new ($class, $mysql) {
    my @tables;
    push @tables, random_table(@tables) for 1 .. 4;
    push @tables, { $tables[-1]->%*, twin => $tables[-1] };
    $tables[-2]{twin} = $tables[-1];
    $tables[$_]{label} = $tables[$_]{name} = "t$_" for keys @tables;

    my $self = bless { mysql => $mysql, tables => \@tables, stamp => 0, writer_count => 0 }, $class;
    my $session = $mysql->session;
    for my $table (@tables) {
        $session->do($table->{definition} = definition_of($table));
        $self->fill($session, $table);
    }
    return $self;
}

# Each has a "label" that stays, its present "name", and the columns of its "key".
sub tables ($self) { return $self->{tables}->@* }

sub children_of ($self, $table) {
    return grep { $_->{parent} && $_->{parent} == $table } $self->tables;
}

sub family_of ($self, $table) {
    return $table, map { $self->family_of($_) } $self->children_of($table);
}

sub ref_type ($table) { return $table->{parent} ? $table->{parent}{id_type} : 'INT' }

sub foreign_key_of ($table) {
    my $parent = $table->{parent};
    my @actions = ('CASCADE', 'CASCADE', $table->{key} =~ /ref/ ? () : 'SET NULL');
    return sprintf 'FOREIGN KEY (%s) REFERENCES %s (%s) ON DELETE %s ON UPDATE %s',
      $parent->{key} eq 'id' ? 'ref' : 'ref2, ref', @$parent{qw(name key)}, pick(@actions),
      pick(@actions);
}

sub definition_of ($table) {
    my ($name, $key, $id_type, $parent) = @$table{qw(name key id_type parent)};
    my @parts = (
        "id $id_type",
        'ref ' . ref_type($table),
        'ref2 ' . ($parent ? ref_type($parent) : 'INT'),
        "up $id_type, stamp INT NOT NULL, n INT, note VARCHAR(90), amount DECIMAL(8, 2)");
    push @parts, "PRIMARY KEY ($key)" if $key;
    push @parts, foreign_key_of($table) if $parent;
    push @parts, "FOREIGN KEY (up) REFERENCES $name (id) ON DELETE " . pick('CASCADE', 'SET NULL')
      if $table->{refers_to_itself};
    return "CREATE TABLE $name (" . join(', ', @parts) . ')';
}

# MySQL sorts these texts in another order than Postgres.
sub random_id ($type) {
    return $type eq 'INT' ? between(1, 3 * $ROWS) : pick(qw(a B b _)) . between(1, $ROWS);
}

sub random_data () {
    return n => between(0, 999),
      note => 'x' x between(1, 80) . pick('', ' '),
      amount => between(0, 99_999) / 100;
}

sub random_reference ($table, $parent_row) {
    return ref => random_id(ref_type($table)) unless $table->{parent} && $parent_row;
    return ref => $parent_row->{id},
      $table->{parent}{key} eq 'id' ? () : (ref2 => $parent_row->{ref});
}

sub fill ($self, $session, $table) {
    my $parents = $table->{parent}
      && $session->selectall_arrayref("SELECT id, ref FROM $table->{parent}{name}",
        { Slice => {} });
    my @columns = (lasting_columns(), 'amount');
    my @rows;
    for (1 .. $ROWS) {
        my %row = (
            id => random_id($table->{id_type}),
            stamp => ++$self->{stamp},
            random_data(), random_reference($table, $parents && pick(@$parents)));
        $row{up} = pick(@rows)->{id} if $table->{refers_to_itself} && @rows && rand() < 0.7;
        push @rows, \%row;
    }
    $session->do(
        "INSERT IGNORE INTO $table->{name} (@{[ join ', ', @columns ]}) VALUES " . join ', ',
        map {
            '(' . join(', ', map { $session->quote($_) } @$_{@columns}) . ')'
        } @rows);
    return;
}

# A table goes back and forth between two names.
sub other_name ($table) {
    return $table->{name} eq $table->{label} ? "$table->{label}_renamed" : $table->{label};
}

# A writer learns of a rename by missing the table.
sub random_row ($session, $table) {
    my $query = "SELECT id, ref, stamp FROM $table->{name} ORDER BY RAND(?) LIMIT 1";
    my $row;
    return $row if eval { $row = $session->selectrow_hashref($query, undef, between(1, 1e6)); 1 };
    $table->{name} = other_name($table) if $session->err == 1146;
    croak $@;
}

# Changes one row, and returns its entry in a ledger. After a refusal, which gives nothing, MySQL may
# have rolled the whole transaction back.
sub try_change ($self, $session, $table) {
    my $entry = eval { $self->change($session, $table) };
    croak $@ unless defined $entry || $REFUSALS{ $session->err // 0 };
    return $entry;
}

sub change ($self, $session, $table) {
    my $kind = pick(qw(insert insert insert update update move move adopt delete));
    my $row = random_row($session, $table);
    my %values = (stamp => ++$self->{stamp});
    $kind = 'insert' unless $row;

    %values = (%values, random_data()) if $kind =~ /insert|update/;
    $values{id} = random_id($table->{id_type}) if $kind =~ /insert|move/;
    $values{up} = $row->{id} if $kind eq 'insert' && $row && $table->{refers_to_itself};
    %values = (
        %values,
        random_reference($table, $table->{parent} && random_row($session, $table->{parent}))
    ) if $kind =~ /insert|adopt/;

    my $list = join ', ', map { "$_ = " . $session->quote($values{$_}) } sort keys %values;
    my $changed = $session->do(
          $kind eq 'insert' ? "INSERT INTO $table->{name} SET $list"
        : $kind eq 'delete' ? "DELETE FROM $table->{name} WHERE stamp = $row->{stamp}"
        : "UPDATE $table->{name} SET $list WHERE stamp = $row->{stamp}");
    return join ' ', $table->{label},
      $changed == 0 ? 'nothing' : $kind eq 'delete' ? "delete $row->{stamp}" : "put $values{stamp}";
}

# Makes a few changes under a setting that keeps their rows out of the log.
sub change_with ($self, $setting, $table) {
    my $session = $self->{mysql}->session;
    $session->do("SET innodb_lock_wait_timeout = 1, $setting");
    $self->try_change($session, $table) for 1 .. between(1, 6);
    return;
}

sub transact ($self, $session, $minimal_share) {
    my $image = rand() < $minimal_share ? 'MINIMAL' : 'FULL';
    my @entries;
    $session->do($_) for "SET binlog_row_image = $image", 'BEGIN';
    for (1 .. between(1, 3)) {
        my $entry = $self->try_change($session, pick($self->tables));
        if (!defined $entry) {
            $session->do('ROLLBACK');
            return;
        }
        push @entries, "$entry $image\n";
    }
    $session->do('COMMIT');
    return grep { !/nothing/ } @entries;
}

sub size_of ($path) { return (stat $path)[7] }

# The size of the file "allowed" is a number of transactions, and so is that of a writer's "done".
sub write_as_allowed ($self, $writer, $minimal_share) {
    my $session = $self->{mysql}->session;
    $session->do($_)
      for 'SET innodb_lock_wait_timeout = 1',
      'SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED';
    my $step = sub {
        my $allowed = size_of($self->{allowed}) // return 1;
        return 0 if size_of($writer->{done}) >= $allowed;
        spew($writer->{ledger}, join('', $self->transact($session, $minimal_share)), '>>');
        spew($writer->{done}, '.', '>>');
        return 0;
    };
    return poll_until('the end of the writing', $step, 86_400, $SECONDS_PER_TRANSACTION);
}

sub new_file ($self, $name) {
    my $path = sprintf '%s/%s.%s', $self->{mysql}->home, $self->{mysql}->database, $name;
    spew($path, '');
    return $path;
}

# $minimal_share is the share of the transactions that are logged with minimal row images.
sub start_writers ($self, $count, $minimal_share) {
    $self->{allowed} = $self->new_file('allowed');
    $self->{writers} = [];
    for (1 .. $count) {
        my $number = ++$self->{writer_count};
        my $writer = { map { $_ => $self->new_file("$_$number") } qw(ledger done) };
        my $seed = between(1, 1e9);
        $writer->{pid} = background(
            sub {
                srand $seed;
                $self->{stamp} = $number * $STAMPS_PER_WRITER;
                $self->write_as_allowed($writer, $minimal_share);
            });
        push $self->{writers}->@*, $writer;
    }
    return;
}

# Waits until a writer has made the transactions that it was allowed, and allows each $count more.
sub let_write ($self, $count) {
    my $has_finished = sub {
        any { size_of($_->{done}) == size_of($self->{allowed}) } $self->{writers}->@*;
    };
    poll_until('a writer to finish', $has_finished);
    return spew($self->{allowed}, '.' x $count, '>>');
}

sub stop_writers ($self) {
    $self->let_write(0);
    unlink $self->{allowed};
    croak 'a writer has failed' if any { $_ } map { reap($_->{pid}) } $self->{writers}->@*;
    return;
}

# For each of the last writers, its changes of a table in order: {kind, stamp, image}.
sub ledgers ($self, $table) {
    my @ledgers;
    for my $writer ($self->{writers}->@*) {
        my @lines = grep { $_->[0] eq $table->{label} } map { [split] } split /\n/,
          slurp($writer->{ledger});
        push @ledgers, [ map { { kind => $_->[1], stamp => $_->[2], image => $_->[3] } } @lines ];
    }
    return @ledgers;
}

1;
