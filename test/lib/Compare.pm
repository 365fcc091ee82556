# Compare: checks a Postgres table against a MySQL table, value by value, and checks its B-trees.
package Compare;

use v5.36;
use Encode qw(decode encode);
use Exporter 'import';
use List::Util qw(first head reduce);
use Rendering qw(renderings);

our @EXPORT_OK = qw(table_differences index_faults);

# A row is one string. These two bytes occur in no rendering, which is always UTF-8.
my ($SEPARATOR, $NULL) = ("\xFF", "\xFE");

# Every B-tree of a table, or of its partitions, must be in order and hold every row.
sub index_faults ($pg, $target) {
    my $error = $pg->error(<<~'SQL', $target, $target);
        SELECT bt_index_check(indexrelid, true)
        FROM pg_index JOIN pg_class c ON c.oid = indexrelid JOIN pg_am a ON a.oid = relam
        WHERE amname = 'btree' AND relkind = 'i' AND indisvalid
          AND indrelid IN (SELECT ?::regclass UNION SELECT relid FROM pg_partition_tree(?::regclass))
        SQL
    return $error ? "$target: $error" : ();
}

# Adds $step to the count of each row that a query returns, and returns how many there were.
sub count_rows ($session, $statement, $counts, $step) {
    my $query = $session->prepare($statement);
    my $rows = 0;
    $query->execute;
    while (my $values = $query->fetchrow_arrayref) {
        my $row = join $SEPARATOR, map { $_ // $NULL } @$values;
        delete $counts->{$row} unless $counts->{$row} += $step;
        $rows++;
    }
    return $rows;
}

# Rows count up for MySQL and down for Postgres. Returns those that are left after reduction.
sub reduce_rows ($counts, $columns) {
    my %reduced;
    while (my ($row, $count) = each %$counts) {
        my $side = $count > 0 ? 'mysql' : 'pg';
        my @values = $row eq '' ? '' : split /$SEPARATOR/, $row, -1;
        $row = join $SEPARATOR,
          map { $values[$_] eq $NULL ? $NULL : $columns->[$_]{$side}[1]->($values[$_]) }
          keys @values;
        delete $reduced{$row} unless $reduced{$row} += $count;
    }
    return \%reduced;
}

sub shown ($value) {
    return $value eq $NULL ? 'NULL' : "'" . decode('UTF-8', substr $value, 0, 120) . "'";
}

# Names one difference, between the two unmatched rows that are most alike.
sub describe ($counts, $columns) {
    my @rows = sort keys %$counts;
    my $values = sub ($row) { [ $row eq '' ? '' : split /$SEPARATOR/, $row, -1 ] };
    my ($missing) = map { $values->($_) } head 1, grep { $counts->{$_} > 0 } @rows;
    my @extra = map { $values->($_) } head 1000, grep { $counts->{$_} < 0 } @rows;
    return ($missing ? 'missing' : 'extra') . ' row ' . join ', ',
      map { shown($_) } ($missing // $extra[0])->@*
      unless $missing && @extra;

    my $likeness = sub ($row) {
        scalar grep { $row->[$_] eq $missing->[$_] } keys @$row;
    };
    my $nearest = reduce { $likeness->($b) > $likeness->($a) ? $b : $a } @extra;
    my $column = first { $nearest->[$_] ne $missing->[$_] } keys @$columns;
    return sprintf '%s is %s, should be %s, in the row that begins with %s',
      $columns->[$column]{name},
      shown($nearest->[$column]), shown($missing->[$column]), shown($missing->[0]);
}

sub quoted ($name, $mark) {
    return $mark . ($name =~ s/$mark/$mark$mark/gr) . $mark;
}

sub row_differences ($source, $table, $copy, $target, $columns) {
    my (@mysql_list, @pg_list, %counts);
    for my $column (@$columns) {
        my ($mysql_name, $pg_name) = (quoted($column->{name}, '`'), quoted($column->{target}, '"'));
        push @mysql_list, 'CAST(' . ($column->{mysql}[0] =~ s/\{\}/$mysql_name/gr) . ' AS BINARY)';
        push @pg_list, '(' . ($column->{pg}[0] =~ s/\{\}/$pg_name/gr) . ')::text';
    }
    $source->do(q{SET time_zone = '+00:00', sql_mode = ''});
    $copy->do('SET datestyle = ISO');
    local $copy->{pg_enable_utf8} = 0;

    local $" = ', ';
    my $wanted = count_rows($source, "SELECT @mysql_list FROM " . quoted($table, '`'), \%counts, 1);
    my $found = count_rows($copy, encode('UTF-8', "SELECT @pg_list FROM $target"), \%counts, -1);
    my $unmatched = reduce_rows(\%counts, $columns);
    return %$unmatched
      ? "$wanted rows in MySQL, $found in Postgres; " . describe($unmatched, $columns)
      : ();
}

# One line for each way in which $target (a quoted name) differs from $table. Options:
#   columns        MySQL's name of each column => its name in the target; by default the same
#   extra_columns  allow columns in the target that MySQL does not have
sub table_differences ($mysql, $table, $pg, $target, %options) {
    my $mysql_columns = $mysql->sql(<<~'SQL', $table, $table);
        SELECT column_name, CAST(data_type AS CHAR) FROM information_schema.columns
        WHERE table_schema = DATABASE() AND table_name = ? AND CAST(table_name AS BINARY) = CAST(? AS BINARY)
        ORDER BY ordinal_position
        SQL
    my %pg_types = map { @$_ } $pg->sql(<<~'SQL', $target)->@*;
        SELECT attname, typname FROM pg_attribute JOIN pg_type t ON t.oid = atttypid
        WHERE attrelid = ?::regclass AND attnum > 0
        SQL

    my (@columns, @problems);
    for (@$mysql_columns) {
        my ($name, $type) = @$_;
        my %column =
          (name => $name, target => $options{columns} ? $options{columns}{$name} : $name);
        my $pg_type = delete $pg_types{ $column{target} // '' };
        @column{qw(mysql pg)} = renderings($type, $pg_type // '');
        push @problems, $pg_type ? "$name of type $type became $pg_type" : "$name is missing"
          unless $column{pg};
        push @columns, \%column;
    }
    push @problems, map { "$_ is not in MySQL" } sort keys %pg_types unless $options{extra_columns};
    @problems = row_differences($mysql->connection, $table, $pg->connection, $target, \@columns)
      unless @problems;
    return (map { "$table: $_" } @problems), index_faults($pg, $target);
}

1;
