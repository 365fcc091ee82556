# Replay: what a reader makes of a history or a feed, for the tables of RandomTraffic.
#
# Both are read into one form: a list of {operation, old, new, place, logged}. "old" and "new" are
# rows, and "logged" says that the change is from the log, and not from a copy or a mend.
package Replay;

use v5.36;
use Exporter 'import';
use List::Util qw(head);

our @EXPORT_OK = qw(history_changes feed_changes rebuild row_faults ledger_faults);

sub history_changes ($session, $query) {
    my @changes;
    for my $row ($session->selectall_array("$query ORDER BY t._cdc_order", { Slice => {} })) {
        push @changes,
          {
            operation => $row->{_cdc_operation},
            place => sprintf('%s:%012d', @$row{qw(_cdc_file _cdc_position)}),
            logged => scalar $row->{_cdc_operation} =~ /insert|update|delete/,
            $row->{_cdc_deleted} ? 'old' : 'new' => $row
          };
    }
    return @changes;
}

# Of the table $label under any of its names.
sub feed_changes ($session, $source, $label) {
    my $fields = '(SELECT array_agg(ARRAY[f.key, f.value]) FROM jsonb_each_text(c.%s) f)';
    my $query = sprintf <<~"SQL", 'value', 'old_value';
        SELECT operation, binlog_file, binlog_position, $fields, $fields FROM mysql_cdc.changes c
        WHERE source = ? AND starts_with(source_table, ?) AND operation <> 'ddl' ORDER BY id
        SQL
    my @changes;
    for ($session->selectall_array($query, undef, $source, $label)) {
        my ($operation, $file, $position, $new, $old) = @$_;
        push @changes,
          {
            operation => $operation,
            place => sprintf('%s:%012d', $file, $position),
            logged => scalar $operation =~ /insert|update|delete/,
            new => $new && { map { @$_ } @$new },
            old => $old && { map { @$_ } @$old }
          };
    }
    return @changes;
}

# A target may keep a wider scale than MySQL's column has.
sub text_of ($row, $columns) {
    return join ', ', map { "$_=" . ($row->{$_} // 'NULL') =~ s/(\.\d*?)0+$/$1/r } @$columns;
}

# The rows that are left in the end. A table without a key has all its columns as $key.
sub rebuild ($key, $is_unique, @changes) {
    my %rows;
    for my $change (@changes) {
        my ($old, $new) = @$change{qw(old new)};
        %rows = () unless $old || $new;
        my $replaced = $old && pop $rows{ text_of($old, $key) }->@*;
        next unless $new;

        # Without a target, an event has only the fields that a minimal image had.
        $new = { %$replaced, %$new } if $replaced;
        delete $rows{ text_of($new, $key) } if $is_unique;
        push $rows{ text_of($new, $key) }->@*, $new;
    }
    return map { @$_ } values %rows;
}

# Names the first few rows that only one side has.
sub row_faults ($columns, $wanted, $found) {
    my %surplus;
    $surplus{ text_of($_, $columns) }-- for @$wanted;
    $surplus{ text_of($_, $columns) }++ for @$found;
    return map { ($surplus{$_} > 0 ? 'extra row ' : 'missing row ') . s/x{4,}/x.../r } head 6,
      grep { $surplus{$_} } sort keys %surplus;
}

# Where among the changes each stamp was logged as put, and which were logged as deleted.
sub find_stamps (@changes) {
    my (%put, %deleted);
    for my $number (grep { $changes[$_]{logged} } keys @changes) {
        my ($old, $new) = $changes[$number]->@{qw(old new)};
        $deleted{ $old->{stamp} // '' } = 1 if $old && !$new;
        push $put{ $new->{stamp} }->@*, $number if $new;
    }
    return \%put, \%deleted;
}

# Checks that the changes are in the log's order, and have each entry of the ledgers once.
# In a table that $has_cascades, a stamp comes again whenever a cascade changes its row.
sub ledger_faults ($ledgers, $has_cascades, @changes) {
    my ($put, $deleted) = find_stamps(@changes);
    my @places = map { $_->{place} } grep { $_->{logged} } @changes;
    my @faults = map { "$places[$_] comes after $places[$_ - 1]" }
      grep { $places[$_] lt $places[ $_ - 1 ] } 1 .. $#places;

    for my $ledger (@$ledgers) {
        my $previous = -1;
        for my $entry (@$ledger) {
            my $what = "the $entry->{image} $entry->{kind} of stamp $entry->{stamp}";
            my ($first, @others) = ($put->{ $entry->{stamp} } // [])->@*;
            if ($entry->{kind} eq 'delete' ? !$deleted->{ $entry->{stamp} } : !defined $first) {
                push @faults, "$what is missing";
            }
            next if $entry->{kind} eq 'delete' || !defined $first;
            push @faults, "$what is out of order" if $first < $previous;
            push @faults, "$what comes twice"
              if grep { !$has_cascades || is_repeat($changes[$first], $changes[$_]) } @others;
            $previous = $first;
        }
    }
    return head 6, @faults;
}

sub is_repeat ($first, $later) {
    my @columns = sort grep { !/^_cdc/ } keys $first->{new}->%*;
    return
         $first->{place} eq $later->{place}
      && $first->{operation} eq $later->{operation}
      && text_of($first->{new}, \@columns) eq text_of($later->{new}, \@columns);
}

1;
