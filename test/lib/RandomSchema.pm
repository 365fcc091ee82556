# RandomSchema: a few related tables such as applications have, with some rows.
#
# Unlike RandomValue, which seeks the edges of each type, a column here has a handful of values, so
# that keys collide, references are met and searches find something. A column is a hash of:
#   name, table, type
#   family    number, text, enum, date or other: what statements can do with it
#   values    literals that mean the same to both servers
#   edges     [literal, kind]: one that tries a limit, and the kind of report row that may excuse it
#   read      an expression over {} that both servers print alike
#   loose     what its values have that Postgres may compare otherwise, such as "accents"
#   volatile  its default differs from one server or moment to the next
#
# In any SQL, [[this|that]] stands for "this" in MySQL and "that" in Postgres.
package RandomSchema;

use v5.36;
use utf8;
use Exporter 'import';
use List::Util qw(sample);
use RandomValue qw(pick between);

our @EXPORT_OK = qw(random_schema spelled chance quoted names);

sub chance ($probability) { return rand() < $probability }

sub quoted (@texts) {
    return map { "'$_'" } @texts;
}

sub names (@columns) {
    return join ', ', map { $_->{name} } @columns;
}

sub spelled ($sql, $server) {
    return $sql =~ s/\[\[(.*?)\|(.*?)\]\]/$server eq 'mysql' ? $1 : $2/ger;
}

# Literals that the targets must take or refuse as MySQL does.
sub exact (@literals) {
    return map { [$_] } @literals;
}

sub integer (@) {
    my ($type, $bits) = pick(
        [ TINYINT => 8 ],
        [ SMALLINT => 16 ],
        [ MEDIUMINT => 24 ],
        [ INT => 32 ],
        [ BIGINT => 64 ])->@*;
    my $unsigned = chance(0.4);
    my ($low, $high) =
      $unsigned ? (0, ~0 >> 64 - $bits) : (-(~0 >> 65 - $bits) - 1, ~0 >> 65 - $bits);
    return (
        type => $type . ($unsigned ? ' UNSIGNED' : ''),
        family => 'number',
        values => [ $unsigned ? 0 : -1, 1 .. 6 ],
        edges => [ exact($low, $high, "$low - 1.0", "$high + 1.0", 2.5, "'3'") ]);
}

sub decimal (@) {
    my $unsigned = chance(0.2);
    return (
        type => 'DECIMAL(' . pick('5, 2', '12, 4') . ')' . ($unsigned ? ' UNSIGNED' : ''),
        family => 'number',
        values => [ 0, 1, 1.5, 2.25, 3, 19.99 ],
        edges => [ exact(-1, 999.99, 999.995, 1000, 100_000_000, 1.00005, 2.345) ]);
}

sub float (@) {
    my $type = pick('FLOAT', 'DOUBLE', 'DOUBLE UNSIGNED', 'DOUBLE(6, 2)');
    return (
        type => $type,
        family => 'other',
        values => [ 0, 0.25, 1.5, 100 ],
        edges => [ exact(-1, 0.1, 10_000, '1e39'), [ 1.234, 'rounding' ] ]);
}

sub collation ($server) {
    return pick(
        qw(utf8mb4_general_ci utf8mb4_general_ci utf8mb4_unicode_ci utf8mb4_bin utf8_general_ci latin1_swedish_ci latin1_general_cs),
        $server->is_mariadb ? qw(utf8mb4_general_nopad_ci utf8mb4_nopad_bin utf8mb4_unicode_520_ci)
        : $server->version >= 80_017
        ? qw(utf8mb4_0900_ai_ci utf8mb4_0900_ai_ci utf8mb4_0900_as_ci utf8mb4_0900_as_cs utf8mb4_0900_bin)
        : ());
}

sub text ($server) {
    my ($type, $length) = pick(
        [ 'VARCHAR(8)', 8 ],
        [ 'VARCHAR(40)', 40 ],
        [ 'VARCHAR(700)', 700 ],
        [ 'CHAR(8)', 8 ],
        [ 'TINYTEXT', 255 ],
        [ 'TEXT', 300 ])->@*;
    my $collation = collation($server);
    my $loose = chance(0.2) && pick(
        $collation =~ /swedish/ ? 'own letters' : 'accents',
        $type =~ /^CHAR/ ? () : 'trailing spaces');
    my @odd = !$loose ? () : $loose eq 'trailing spaces' ? ('ann ', 'bob  ') : qw(änn ÄNN böb);
    return (
        type => "$type COLLATE $collation",
        family => 'text',
        long => scalar($type =~ /TEXT/),
        wide => $length > 40,
        loose => $loose,
        sorts_otherwise => scalar($collation =~ /_cs$/),
        values => [ quoted(qw(ann Ann ANN bob Bob bobby z9), '', @odd) ],
        edges => [
            exact(map { "repeat('x', $_)" } $length, $length + 1),
            [ "'\x{1F600}'", $collation =~ /^utf8mb4/ ? () : 'character set' ],
            $type =~ /^CHAR/ ? [ "'carl '", 'padding' ] : ()
        ]);
}

sub enum ($server) {
    my @labels = quoted(sample(3, qw(new open paid Sent void)));
    return (
        type => 'ENUM('
          . join(', ', @labels)
          . ') COLLATE '
          . pick(qw(utf8mb4_general_ci utf8mb4_bin)),
        family => 'enum',
        values => \@labels,
        edges => [ exact("'other'", "''"), [ uc $labels[0], 'enum label' ], [ 2, 'enum label' ] ]);
}

sub set (@) {
    return (
        type => "SET('b', 'a', 'c')",
        family => 'other',
        keyless => 1,
        values => [ map { "'[[$_|{$_}]]'" } '', 'a', 'b,a', 'a,c' ],
        edges => [ exact("'[[d|{d}]]'"), [ "'a,b'", 'set' ], [ "'[[a,b|{a,b}]]'", 'set' ] ]);
}

sub flag (@) {
    return (
        type => 'TINYINT(1)',
        family => 'number',
        flag => 1,
        values => [ 0, 1 ],
        edges => [ exact(2, 128), [ 'TRUE', 'truth value' ] ]) if chance(0.7);
    return (
        type => 'BIT(1)',
        family => 'other',
        read => '[[{} + 0|{}]]',
        values => [qw(TRUE FALSE)],
        edges => [ [ 1, 'truth value' ] ]) if chance(0.7);
    return (
        type => 'BIT(3)',
        family => 'other',
        read => '[[{} + 0|{}::int]]',
        values => [qw(b'001' b'110')],
        edges => [ exact("b'1000'"), [ 5, 'bits' ] ]);
}

sub date (@) {
    return (
        type => 'DATE',
        family => 'date',
        zero => "'0000-00-00'",
        values => [ quoted(qw(1999-12-31 2020-02-29 2020-03-01 2021-07-04)) ],
        edges => [ exact(quoted(qw(2021-02-29 1000-01-01 9999-12-31), '2020-03-01 10:00:00')) ]);
}

# The sessions have their servers' time zones, which differ.
sub moment (@) {
    my ($type, $digits) = (pick(qw(DATETIME DATETIME TIMESTAMP)), pick(0, 0, 3, 6));
    my $zone = $type eq 'TIMESTAMP' ? '[[|+05:30]]' : '';
    return (
        type => "$type($digits)",
        family => 'date',
        now => "CURRENT_TIMESTAMP($digits)",
        $zone
        ? (read => q{[[{}|{} AT TIME ZONE INTERVAL '05:30']]})
        : (zero => "'0000-00-00 00:00:00'"),
        values => [
            map { "'$_$zone'" } '1999-12-31 23:59:59',
            '2020-03-01 00:00:00',
            '2020-03-01 10:00:00'
        ],
        edges => [
            exact(
                map { "'$_$zone'" } '1960-01-01 00:00:00',
                '2200-01-01 00:00:00',
                '2020-03-01 25:00:00'),
            [ "'2020-03-01 10:00:00.7777$zone'", 'rounding' ],
            [ "'2020-03-01 11:00:00'", $zone ? 'time zone' : () ]
        ]);
}

sub rarity (@) {
    return pick(
        [
            type => 'TIME',
            family => 'date',
            values => [ quoted(qw(-01:00:00 00:00:00 09:30:00 100:00:00)) ],
            edges => [ exact(quoted(qw(838:59:59 839:00:00))), [ "'01:00:00.7'", 'rounding' ] ]
        ],
        [
            type => 'YEAR',
            family => 'date',
            values => [ 1999, 2020, 2155 ],
            edges => [ exact(1900, 2156), [ 24, 'year' ] ]
        ],
        [
            type => 'VARBINARY(4)',
            family => 'other',
            values => [ quoted('ab', 'AB', 'ab ', '') ],
            edges => [ exact("'abcde'") ]
        ],
        [
            type => 'BINARY(2)',
            family => 'other',
            values => [ quoted(qw(ab AB cd)) ],
            edges => [ exact("'abc'"), [ "'a'", 'padding' ] ]
        ],
        [
            type => 'JSON',
            family => 'json',
            keyless => 1,
            values => [ quoted('{"a": 1}', '[1, "b"]', 'null') ],
            edges => [ exact("'{'"), [ q{'{"b":1,"a":2}'}, 'json' ] ]
        ])->@*;
}

sub any_type ($server) {
    return pick(
        (\&integer) x 4,
        (\&text) x 5,
        (\&enum, \&flag, \&moment, \&rarity) x 2,
        \&decimal, \&float, \&set, \&date)->($server);
}

sub key_type ($server) {
    my %type = pick(\&integer, \&text, \&text, \&decimal, \&date)->($server);
    return $type{wide} ? key_type($server) : %type;
}

sub add_column ($table, %column) {
    my $column =
      { read => '{}', name => 'c' . $table->{columns}->@*, %column, table => $table->{name} };
    push $table->{columns}->@*, $column;
    return $column;
}

sub add_key ($table, $kind, @columns) {
    my $name = $kind eq 'PRIMARY KEY' ? '' : 'k' . $table->{clauses}->@*;
    my $prefix =
      $name
      && grep { $_->{long} || $_->{family} eq 'text' && (@columns > 1 && $_->{wide} || chance(0.15)) }
      @columns;
    $prefix = 0 if $kind eq 'UNIQUE KEY' && $table->{has_hashed_keys} && chance(0.5);
    my $parts = join ', ',
      map { $_->{name} . ($prefix && $_->{family} eq 'text' ? '(3)' : '') } @columns;
    push $table->{clauses}->@*, "$kind $name ($parts)";
    $_->{indexed} = 1 for @columns;
    return if $kind eq 'KEY';
    $_->{keyed} = 1 for @columns;
    push $table->{keys}->@*,
      { name => $name || 'PRIMARY', columns => \@columns, prefix => $prefix };
    return;
}

sub add_primary_key ($server, $table) {
    if (chance(0.6)) {
        $table->{counter} = add_column(
            $table, integer(),
            name => 'id',
            values => [ 1 .. 9 ],
            edges => [],
            extra => 'AUTO_INCREMENT');
        return add_key($table, 'PRIMARY KEY', $table->{counter});
    }
    return if chance(0.2);
    return add_key($table, 'PRIMARY KEY',
        map { add_column($table, key_type($server)) } 1 .. pick(1, 1, 2));
}

sub give_default ($server, $column) {
    my $has_expressions = $server->is_mariadb || $server->version >= 80_013;
    if ($column->{now} && chance(0.6)) {
        $column->{stamped} = chance(0.5);
        $column->{extra} =
          "DEFAULT $column->{now}" . ($column->{stamped} ? " ON UPDATE $column->{now}" : '');
        $column->{volatile} = 1;
    }
    elsif ($column->{zero} && $server->is_mariadb && chance(0.3)) {
        $column->{extra} = "DEFAULT $column->{zero}";
        push $column->{edges}->@*, [ $column->{zero}, 'infinity' ];
    }
    elsif ($has_expressions
        && $column->{type} =~ /^(?:DATE$|VARCHAR\(40\) COLLATE utf8)/
        && chance(0.5))
    {
        $column->{extra} =
          $column->{family} eq 'date' ? 'DEFAULT (CURRENT_DATE)' : 'DEFAULT (UUID())';
        $column->{volatile} = 1;
    }
    elsif (!$column->{long} && $column->{family} ne 'json') {
        $column->{extra} = 'DEFAULT ' . pick($column->{values}->@*);
    }
    return;
}

sub add_foreign_key ($table, $parent) {
    my $key = pick(
        grep {
            !$_->{prefix} && !grep { $_->{wide} || $_->{family} !~ /number|text|date/ || $_->{now} }
              $_->{columns}->@*
        } $parent->{keys}->@*) or return;
    my @actions = map { pick('CASCADE', 'CASCADE', 'SET NULL', 'RESTRICT', 'NO ACTION') } 1, 2;
    my $nullable = $parent == $table || "@actions" =~ /NULL/ || chance(0.5);

    # MariaDB refuses a key by which an update could cascade a NULL into a NOT NULL column.
    $nullable ||= $actions[1] eq 'CASCADE' && grep { $_->{nullable} } $key->{columns}->@*;
    my @columns = map {
        add_column(
            $table, $_->%{qw(type family values read loose sorts_otherwise flag)},
            edges => [],
            nullable => $nullable,
            indexed => 1,
            keyed => 1)
    } $key->{columns}->@*;
    my $name = "$table->{name}_fk" . $table->{clauses}->@*;
    push $table->{references}->@*,
      {
        name => $name,
        parent => $parent,
        columns => \@columns,
        referenced => $key->{columns},
        cascades => $actions[0] eq 'CASCADE'
      };
    push $table->{clauses}->@*,
      sprintf 'CONSTRAINT %s FOREIGN KEY (%s) REFERENCES %s (%s) ON DELETE %s ON UPDATE %s',
      $name, names(@columns), $parent->{name}, names($key->{columns}->@*), @actions;
    return;
}

sub add_check ($table, @columns) {
    my $first = pick(@columns);
    my ($column, $other) =
      map { $_->{name} } $first, pick(grep { $_->{family} eq $first->{family} } @columns);
    my $value = pick($first->{values}->@*);
    my $condition = {
        number => [
            "$column <> $value",
            "$column BETWEEN 0 AND 5",
            "$column <= $other + 2",
            "$column % 4 <> 3",
            "$column - $other < 3"
        ],
        text => [
            "$column <> $value",
            "$column <> ''",
            "CHAR_LENGTH($column) <> 2",
            "$column NOT LIKE 'z%'"
        ],
        enum => [ "$column <> $value", "$column IS NOT NULL" ],
        date => ["$column <> $value"]
    }->{ $first->{family} } or return;
    push $table->{checks}->@*, my $name = "$table->{name}_ck";
    push $table->{clauses}->@*, "CONSTRAINT $name CHECK (" . pick(@$condition) . ')';
    return;
}

sub add_functional_key ($table, @columns) {
    my $column = pick(grep { $_->{family} =~ /number|text/ && !$_->{wide} } @columns) or return;
    my $expression =
      $column->{family} eq 'text' ? "LOWER($column->{name})" : "$column->{name} DIV 2";
    push $table->{clauses}->@*, "UNIQUE KEY calculated (($expression))";
    push $table->{keys}->@*,
      { name => 'calculated', columns => [$column], prefix => 1, functional => 1 };
    $column->{keyed} = 1;
    return;
}

sub add_generated ($table, @columns) {
    my ($one, $other) = map {
        pick(grep { $_->{family} eq 'number' } @columns)
    } 1, 2;
    my $text = pick(grep { $_->{type} =~ /VARCHAR|TEXT/ } @columns);
    my ($type, $expression) = @{
        pick(
            $one
            ? (
                [ 'DECIMAL(12, 2)', "$one->{name} * 1.5 + $other->{name}" ],
                [ 'INT', "IF($one->{name} > 2, 1, 0)" ],
                [ 'SMALLINT', "COALESCE($one->{name}, 0) DIV 2" ],
                [ 'DECIMAL(12, 3)', "$one->{name} / 3" ])
            : (),
            $text
            ? (
                [ 'INT', "CHAR_LENGTH($text->{name})" ],
                [ 'VARCHAR(50)', "CONCAT(LEFT($text->{name}, 5), '!')" ],
                [ 'VARCHAR(50)', "UPPER(LEFT($text->{name}, 5))" ])
            : ()) // return
    };
    $table->{generated} = { name => 'computed', table => $table->{name}, read => '{}' };
    unshift $table->{clauses}->@*, "computed $type AS ($expression) STORED";
    return;
}

# The column "n" numbers the rows, so that they can be chosen and compared.
sub random_table ($server, $name, @earlier) {
    my $table = {
        name => $name,
        rows => 6,
        has_hashed_keys => $server->is_mariadb,
        map { $_ => [] } qw(columns clauses keys references checks first_rows)
    };
    add_primary_key($server, $table);
    my @plain =
      map { add_column($table, any_type($server), nullable => chance(0.5)) } 1 .. between(2, 5);
    give_default($server, $_) for grep { chance(0.5) } @plain;
    @plain = grep { !$_->{volatile} } @plain;
    my @keyable = grep { !$_->{keyless} } @plain;
    add_key($table, $_, sample(pick(1, 1, 2), @keyable))
      for grep { @keyable && chance(0.5) } 'UNIQUE KEY', 'KEY';
    my @parents = grep { chance(0.7) } @earlier, chance(0.2) ? @earlier : ();
    push @parents, ($table) x pick((0) x 8, 1, 2);
    add_foreign_key($table, $_) for @parents;
    add_check($table, @plain) if @plain && chance(0.4);
    add_functional_key($table, @plain)
      if !$server->is_mariadb && $server->version >= 80_013 && chance(0.15);
    add_generated($table, @plain) if chance(0.3);
    return $table;
}

# Most references are copied from one of the parent's rows, or few rows would get in.
sub row_values ($table) {
    my %row = map { $_->{name} => $_->{nullable} && chance(0.2) ? 'NULL' : pick($_->{values}->@*) }
      $table->{columns}->@*;
    for my $key (grep { chance(0.9) } $table->{references}->@*) {
        my $parent = pick($key->{parent}{first_rows}->@*) // {};
        @row{ map { $_->{name} } $key->{columns}->@* } =
          map { $parent->{ $_->{name} } // 'NULL' } $key->{referenced}->@*;
    }
    push $table->{first_rows}->@*, \%row;
    return map { $row{ $_->{name} } } $table->{columns}->@*;
}

sub create_sql ($table) {
    my @columns =
      map { join ' ', @$_{qw(name type)}, $_->{nullable} ? 'NULL' : 'NOT NULL', $_->{extra} // () }
      $table->{columns}->@*;
    my @rows = map { join ', ', $_, row_values($table) } 1 .. $table->{rows};
    return
      "CREATE TABLE $table->{name} (\n  "
      . join(",\n  ", 'n INT NOT NULL', @columns, $table->{clauses}->@*) . ')',
      map { "INSERT INTO $table->{name} VALUES ($_" . ($table->{generated} ? ', DEFAULT)' : ')') }
      @rows;
}

# A column that MySQL gains while it is replicated, right after "n".
sub alter_sql ($table) {
    my $column = add_column($table, integer(), nullable => 1, late => 1);
    unshift $table->{columns}->@*, pop $table->{columns}->@*;
    return "ALTER TABLE $table->{name} ADD $column->{name} $column->{type} AFTER n";
}

# Gives the "tables", whose names begin with $prefix, and MySQL's statements for them: those to run
# "before" replication begins, and those to run "during" it. MySQL may refuse some of the rows.
sub random_schema ($server, $prefix) {
    my @tables;
    push @tables, random_table($server, "${prefix}_t$_", @tables) for 1 .. pick(1, 2, 2, 3);
    my @before = map { spelled($_, 'mysql') } map { create_sql($_) } @tables;
    return {
        tables => \@tables,
        before => \@before,
        during => [ map { alter_sql($_) } grep { chance(0.1) } @tables ]
    };
}

1;
