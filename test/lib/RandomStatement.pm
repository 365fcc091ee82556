# RandomStatement: random reads and writes for the tables of RandomSchema.
#
# A statement is a hash of its "sql" and its "hazards". A hazard says that the statement does
# something which Postgres may do otherwise: [kind, part, symptom]. It excuses a difference only if
# the report has a row of that kind for that column or constraint, and the description of the
# difference matches the symptom, where there is one. Most statements have no hazard.
package RandomStatement;

use v5.36;
use Exporter 'import';
use List::Util qw(any);
use RandomSchema qw(chance);
use RandomValue qw(pick between);

our @EXPORT_OK = qw(random_read random_write random_view);

# Those of the statement that is being made.
my @hazards;

sub risk ($kind, $part, $symptom = undef) {
    push @hazards, [ $kind, $part, $symptom ];
    return;
}

sub statement ($sql, %more) { return { sql => $sql, hazards => [ splice @hazards ], %more } }

sub searchable ($table) {
    return grep { !$_->{volatile} && $_->{family} ne 'json' } $table->{columns}->@*;
}

sub risk_text ($column, $symptom = undef) {
    risk($_, $column, $symptom)
      for $column->{family} eq 'text' ? ('case', $column->{loose} || ()) : ();
    return;
}

sub compared ($column) {
    risk_text($column);
    return $column->{name};
}

sub ordered ($column) {
    risk('emoji', $column) if $column->{has_emoji};
    risk('text order', $column) if $column->{sorts_otherwise} || $column->{loose};
    return compared($column);
}

sub condition ($table) {
    my $column = pick(searchable($table)) // return 'n > 2';
    my ($name, $family) = (compared($column), $column->{family});
    my ($one, $other) = map { pick($column->{values}->@*) } 1, 2;
    if ($column->{flag} && chance(0.3)) {
        risk('truth value', $column, qr/^Postgres refused.*boolean/);
        return pick($name, "$name = TRUE");
    }
    return "$name LIKE " . pick(qw('a%' '%O%' 'B_b' 'ANN')) if $family eq 'text' && chance(0.3);
    return ordered($column) . pick(" < $one", " >= $one", " BETWEEN $one AND $other")
      if $family =~ /number|date|text/ && chance(0.3);
    return pick(
        "$name = $one",
        "$name = $one",
        "$name <> $one",
        "$name IN ($one, $other)",
        "$name IS NOT NULL");
}

sub search ($table) {
    return "SELECT n FROM $table->{name} WHERE " . join pick(' AND ', ' OR '),
      map { condition($table) } 1 .. pick(1, 1, 2);
}

sub sorting ($table) {
    my $column = pick(grep { $_->{family} ne 'other' } searchable($table)) // return search($table);
    my $with_nulls = $column->{indexed} && chance(0.3);
    risk('null order', $column) if $with_nulls;
    risk('enum order', $column) if $column->{family} eq 'enum';
    return sprintf 'SELECT n FROM %s %s ORDER BY %s %s, n LIMIT 4', $table->{name},
      $with_nulls ? '' : "WHERE $column->{name} IS NOT NULL", ordered($column),
      pick('ASC', 'DESC');
}

# Which of several equal texts stands for a group is not defined, so no query asks for it.
sub grouping ($table) {
    my $column = pick(searchable($table)) // return search($table);
    my $name = compared($column);
    return pick(
        "SELECT min(n) AS n, count(*) AS amount FROM $table->{name} GROUP BY $name",
        "SELECT count(DISTINCT $name) AS amount FROM $table->{name}",
        $column->{family} eq 'number'
        ? "SELECT sum($name) AS total, max($name) AS most FROM $table->{name}"
        : ());
}

sub joining ($table) {
    my $key = pick($table->{references}->@*) // return grouping($table);
    my @pairs =
      map { 'p.' . compared($key->{referenced}[$_]) . ' = c.' . compared($key->{columns}[$_]) }
      keys $key->{columns}->@*;
    return sprintf 'SELECT p.n AS parent, c.n AS child FROM %s p %s %s c ON %s',
      $key->{parent}{name},
      pick('JOIN', 'LEFT JOIN'), $table->{name}, join ' AND ', @pairs;
}

sub query (@tables) {
    return pick(\&search, \&search, \&sorting, \&grouping, \&joining)->(pick(@tables));
}

sub random_read (@tables) {
    my $sql = query(@tables);
    return statement($sql, ordered => scalar($sql =~ /ORDER BY/));
}

# In MySQL's own dialect, which only a view can use.
sub calculation ($table) {
    my $column = pick(grep { $_->{family} ne 'other' && $_->{read} eq '{}' } searchable($table))
      // return search($table);
    my ($name, $value) = (compared($column), pick($column->{values}->@*));
    my %choices = (
        number => [
            "$name / 4",
            "$name DIV 2",
            "$name > 2",
            "ROUND($name / 3, 1)",
            "CONCAT('#', $name)",
            "GREATEST($name, 2)"
        ],
        text => [
            "CONCAT($name, '-', n)",
            "UPPER($name)",
            "SUBSTRING($name, 2, 2)",
            "CONCAT_WS(' ', $name, n)",
            "LOCATE('B', $name)"
        ],
        enum => ["CONCAT($name, '!')"],
        date => ["$name > $value"]);
    my $expression =
      pick($choices{ $column->{family} }->@*, "IF($name = $value, 'yes', 'no')", "$name IS NULL");
    return "SELECT n, $expression AS result FROM $table->{name}";
}

# The statement that reads a view, with its "query". Its translation may differ only as texts do.
sub random_view ($name, @tables) {
    my $query = chance(0.5) ? query(@tables) : calculation(pick(@tables));
    @hazards = grep { $_->[0] !~ /^(?:truth value|null order|enum order)$/ } @hazards;
    risk('view', { name => $name }, qr/^Postgres refused.*relation "$name" does not exist/);
    return statement("SELECT * FROM $name", query => $query, view => $name);
}

sub usual_value ($column) {
    return $column->{nullable} && chance(0.15) ? 'NULL' : pick($column->{values}->@*);
}

sub edge_value ($column) {
    my ($literal, $kind) =
      pick($column->{edges}->@*, ['NULL'], $column->{extra} ? ['DEFAULT'] : ())->@*;
    risk($kind, $column) if $kind;
    $column->{has_emoji} = 1 if $literal =~ /\p{Emoji_Presentation}/;
    risk('default', $column) if $literal eq 'DEFAULT';
    risk('null time', $column) if $literal eq 'NULL';
    return $literal;
}

# The constraints that any write to a table may meet, as far as the report says they are not exact.
sub risk_constraints ($table, @tables) {
    my $refusal = qr/^\w+ refused.*(?:duplicate|foreign key)/i;
    risk('check', { table => $table->{name}, name => $_ }, qr/^MySQL refused.*\b$_\b/)
      for $table->{checks}->@*;
    for my $column ($table->{columns}->@*) {
        risk('overflow', $column, qr/^MySQL refused.*BIGINT.* out of range in .*`$column->{name}`/);

        # MySQL 8 calls it a violation of the check if the calculation in it overflows.
        risk('overflow', $column, qr/^MySQL refused.*Check constraint/)
          if $column->{type} =~ /UNSIGNED|BIGINT/ && any { /CHECK \(.*c\d+ [-+*] / } $table->{clauses}->@*;
    }
    risk('generated column', $_, qr/^MySQL refused.* for column '$_->{name}'/)
      for $table->{generated} // ();
    risk_text($_, $refusal) for grep { $_->{keyed} } $table->{columns}->@*;
    risk(
        $_->{functional} ? 'functional index' : 'unique key',
        { table => $table->{name}, name => $_->{name} },
        qr/refused.*duplicate/i) for $table->{keys}->@*;
    for my $child (@tables) {
        my $effect = qr/^\w+ refused.*foreign key|^other (?:rows|values) in $child->{name}\b/;
        for my $key ($child->{references}->@*) {
            risk('foreign key', { table => $child->{name}, name => $key->{name} }, $effect);
            risk(
                'self reference',
                $key->{columns}[0],
                qr/^MySQL refused.*(?:foreign key.*`$key->{name}`|Foreign key for table)/
            ) if $key->{parent} == $child;
            risk_text($_, $effect) for $key->{columns}->@*;

            # The two values must differ in their letter case alone.
            risk('cascaded text', $_,
                qr/^other values in $child->{name}\.$_->{name}: '(.*)' in MySQL, '(?i:\1)' in/)
              for $key->{columns}->@*;
        }
        next if $child == $table && !any { $_->{parent} == $table } $table->{references}->@*;
        risk('stamp', $_, qr/^other values in $child->{name}\.$_->{name}\b/)
          for grep { $_->{stamped} } $child->{columns}->@*;
    }
    return;
}

# MySQL's counter also moves past the ids that statements supply, even statements that fail.
sub next_id ($table) {
    my $counter = $table->{counter};
    return pick(1 .. 9, 10 + $table->{rows}) if $table->{written} && chance(0.8);
    risk('explicit id', $counter,
        qr/^other values in $table->{name}\.id:|refused.*(?:duplicate|range)/i)
      if $table->{written};
    return 'DEFAULT';
}

sub insert ($table, @) {
    my @ordinary = grep { $_ != ($table->{counter} // 0) } $table->{columns}->@*;
    my $odd = chance(0.5) ? pick(@ordinary) : 0;
    my @given = grep {
        $_ == $odd || !($_->{extra} || $_->{nullable} || $_->{family} eq 'enum') || chance(0.6)
    } @ordinary;
    my %given = map { $_->{name} => $_ == $odd ? edge_value($_) : usual_value($_) } @given;
    risk('default', $_) for grep { !exists $given{ $_->{name} } } @ordinary;
    $given{id} = next_id($table) if $table->{counter};
    $given{n} = ++$table->{rows};
    my @names = sort keys %given;
    return sprintf 'INSERT INTO %s (%s) VALUES (%s)', $table->{name}, join(', ', @names),
      join ', ', @given{@names};
}

sub insert_without_names ($table, @) {
    risk('column order', $_) for grep { $_->{late} } $table->{columns}->@*;
    return sprintf 'INSERT INTO %s VALUES (%s)', $table->{name}, join ', ', ++$table->{rows},
      (map { usual_value($_) } $table->{columns}->@*), $table->{generated} ? 'DEFAULT' : ();
}

# With several unique keys, or a foreign one, the outcome depends on the order of MySQL's indexes.
sub upsert ($table, @) {
    my $insert = insert($table);
    return $insert
      if $table->{keys}->@* != 1 || $table->{keys}[0]{functional} || $table->{references}->@*;

    # The id that Postgres's counter hands out may be that of a row which the statement then updates.
    risk('explicit id', $table->{counter}, qr/^other rows in $table->{name}\b/)
      if any { $_->[0] eq 'explicit id' } @hazards;
    risk('prefix key', { table => $table->{name}, name => $table->{keys}[0]{name} }, qr/^Postgres refused.*duplicate/);
    return sprintf '%s [[ON DUPLICATE KEY UPDATE|ON CONFLICT (%s) DO UPDATE SET]] n = %d', $insert,
      join(', ', map { compared($_) } $table->{keys}[0]{columns}->@*), $table->{rows};
}

sub some_rows ($table) {
    return 'n % 2 = 0 AND ' . condition($table) if chance(0.2);
    return pick('n % 2 = 1', 'n > 2') if chance(0.2);
    return 'n = ' . between(1, $table->{rows});
}

sub update ($table, @) {
    my $column = pick($table->{columns}->@*, grep { $_->{keyed} } $table->{columns}->@*);
    my $value =
      $column->{family} eq 'number'
      && !$column->{keyed} && chance(0.3) ? $column->{name} . pick(' + 1', ' - 3', ' * 2')
      : $column != ($table->{counter} // 0) && chance(0.4) ? edge_value($column)
      : usual_value($column);
    my $rows = some_rows($table);

    # MySQL may take a NULL that stays NULL for a change, and stamp the row, if the column has a default.
    $rows .= " AND $column->{name} IS NOT NULL"
      if $column->{extra}
      && $value =~ /^(?:NULL|$column->{name} )/
      && any { $_->{stamped} } $table->{columns}->@*;
    return "UPDATE $table->{name} SET $column->{name} = $value WHERE $rows";
}

# Any table that a cascade reaches may lose several rows at once.
sub deletion ($table, @tables) {
    my $rows = some_rows($table);
    my @reached = grep {
        any { $_->{cascades} } $_->{references}->@*
    } @tables;
    risk('cascade order', { table => $_->{name}, name => $_->{name} }, qr/^MySQL refused.*foreign key/)
      for @reached, $rows =~ /^n = / ? () : $table;
    return "DELETE FROM $table->{name} WHERE $rows";
}

# "tables" has those that the statement may change. An "odd" one must not be committed, since its
# value could make later statements differ that have no hazard of their own.
sub random_write (@tables) {
    my $table = pick(@tables);
    my $sql =
      pick((\&insert) x 5, \&insert_without_names, (\&upsert, \&deletion) x 2, (\&update) x 9)
      ->($table, @tables);
    my @reached = grep { $_ == $table || $sql !~ /^INSERT/ && $_->{references}->@* } @tables;
    my $odd = any { $_->[0] =~ /^(?:character set|padding|rounding|infinity|json)$/ } @hazards;
    $table->{written} = 1;
    risk_constraints($table, @tables);
    return statement($sql, tables => \@reached, odd => $odd);
}

1;
