# Random DDL between random writes.  After each statement the stored definition must equal that of
# the same table added afresh, which is the parse of SHOW CREATE TABLE, and the rows must be equal.
#
# About STATEMENTS statements are followed, in rounds that depend only on their own seed.
use v5.36;
use utf8;
use Carp qw(croak);
use Harness qw(servers);
use List::Util qw(all first);
use RandomDdl;
use Test::More;

my @TABLES = map { "t$_" } 1 .. 12;
my $STEPS = 4;    # more copies of one table than this would be put off
my $NAME = qr/`(?:[^`]|``)+`/;

# Reasons for a copy which show that the stored definition had gone astray.
my $ASTRAY = 'the log (has|contradicts)|nothing named|exists already|not understood';

my ($mysql, $pg) = servers();
my $followed = 0;
my $fatal_statement;

sub row_key (@lines) {
    my %required = map { /^($NAME) .* NOT NULL/ ? ($1 => 1) : () } @lines;
    my $identifies = sub ($parts) {
        all { $required{s/ DESC$//r} } split /, /, $parts;
    };
    return first { /^PRIMARY/ || /^UNIQUE KEY $NAME \((.*)\)/ && $identifies->($1) } @lines;
}

# Leaves out what SHOW CREATE TABLE does not give back as it was written.
sub comparable ($definition) {
    my @lines = map { s/^ +|,$| IMPLICIT(?=,?$)//gr } split /\n(?=  |\))/, $definition;

    # Nor does it tell whether an index was made for a foreign key, and so gives way to others.
    my @foreign = map { /FOREIGN KEY (\(.*?\)) REFERENCES/ ? $1 : () } @lines;
    for my $columns (@foreign) {
        @lines = grep { !/^KEY $NAME \Q$columns\E$/ } @lines;
    }
    for (@lines) {
        s/(?<= |\()\('(?:[^']|'')*'\)/(...)/g;
        s/( timestamp\S* NOT NULL) DEFAULT '0000[^']*'/$1/;
    }
    return (
        (grep { /^`/ } @lines),
        (sort grep { !/^`/ } @lines),
        'by ' . (row_key(@lines) // 'none'));
}

# Of tables with one name, the newest counts.
sub definitions ($session, $source) {
    my $rows = $session->selectall_arrayref(<<~'SQL', undef, $source);
        SELECT source_table, definition
        FROM mysql_cdc.table_config t JOIN mysql_cdc.source_config s ON s.id = source_id
        WHERE s.name = ? ORDER BY t.id
        SQL
    return { map { $_->[0] => [ comparable($_->[1]) ] } @$rows };
}

# One text for each table whose stored definition is not that of a fresh add.
sub definition_faults ($replica, $history) {
    my $session = $pg->session;
    my $stored = definitions($session, $replica->name);
    $session->begin_work;
    $session->do(q{SELECT mysql_cdc.add_source('fresh', ?)}, undef, $replica->mysql->dsn);
    $session->do(q{SELECT mysql_cdc.add_tables('fresh', target_schema => 'fresh')});
    my $fresh = definitions($session, 'fresh');
    $session->rollback;

    my %faults;
    for my $table (grep { "@{ $stored->{$_} }" ne "@{ $fresh->{$_} }" } keys %$fresh) {
        my %count;
        $count{$_}++ for $stored->{$table}->@*;
        $count{$_}-- for $fresh->{$table}->@*;
        $faults{$table} = join "\n", $history->{$table}->@*,
          map { ($count{$_} > 0 ? '  stored: ' : '  fresh: ') . $_ }
          grep { $count{$_} } sort keys %count;
    }
    return %faults;
}

sub attempt ($session, $statement) {
    return 1 if eval { $session->do($statement); 1 };
    $fatal_statement //= $statement if $@ =~ /Lost connection/;
    return 0;
}

sub random_value ($ddl, $type) {
    return 'POINT(1, 2)' if $type =~ /^(?:point|geom)/;
    return $ddl->pick(q{'2024-02-29 10:11:12.5'}, q{'1999-12-31'}, 'NULL')
      if $type =~ /^(?:date|timestamp)/;
    return $ddl->pick(1 .. 9, map { "'$_'" } 1 .. 9, -2.75, 70_000, '"é "', '"abcdefghi"')
      unless $ddl->chance(10);
    return 'NULL';
}

sub write_rows ($ddl, $session, $table) {
    my $columns = $session->selectall_arrayref("SHOW COLUMNS FROM $table");
    my $assignments = sub ($percent) {
        join ', ', map { $session->quote_identifier($_->[0]) . ' = ' . random_value($ddl, $_->[1]) }
          grep { $_->[5] !~ /GENERATED/ && $ddl->chance($percent) } @$columns;
    };
    attempt($session, "INSERT IGNORE INTO $table SET " . $assignments->(85)) for 1, 2;
    attempt($session, "UPDATE IGNORE $table SET " . $assignments->(40) . ' LIMIT 1');
    attempt($session, "DELETE FROM $table LIMIT 1") if $ddl->chance(30);
    return;
}

# MySQL accepts generated columns that it then cannot compute.
sub is_readable ($session, $table) {
    my $columns = $session->selectcol_arrayref("SHOW COLUMNS FROM $table");
    my $list = join ', ', map { $session->quote_identifier($_) } @$columns;
    return eval { $session->selectall_arrayref("SELECT $list FROM $table") };
}

# Tries statements until the server accepts one, and adds that to the table's history.
sub change_table ($ddl, $session, $table, $history) {
    my $shown = @$history && ($session->selectrow_array("SHOW CREATE TABLE $table"))[1];
    utf8::decode($shown) if $shown && !utf8::is_utf8($shown);
    for (1 .. 100) {
        my @statements =
          ($ddl->session, $shown ? $ddl->alter($table, $shown) : $ddl->create($table));
        next unless all { attempt($session, $_) } @statements;
        push @$history, map { "$_;" } @statements;
        $followed++;
        last;
    }

    # A virtual column may depend on the zone, and is compared in UTC.
    $session->do(q{SET sql_mode = '', time_zone = '+00:00'});
    return;
}

sub round ($seed, $replica) {
    my $ddl =
      RandomDdl->new(seed => $seed, mariadb => $mysql->is_mariadb, version => $mysql->version);
    my $session = $replica->mysql->session;
    my %history = map { $_ => [] } @TABLES;
    my $fill_parent = 'INSERT IGNORE INTO parent VALUES ' . join ', ', map { "($_, $_)" } 0 .. 9;

    $session->do($_) for $ddl->setup, $fill_parent;
    $replica->add->wait;
    for my $step (0 .. $STEPS) {
        for my $table (sort keys %history) {
            change_table($ddl, $session, $table, $history{$table});
            write_rows($ddl, $session, $table);
            next if is_readable($session, $table);
            $session->do("DROP TABLE $table");
            $history{$table} = [];
        }
        attempt($session, $_) for 'DELETE FROM parent WHERE id = ' . $ddl->below(10), $fill_parent;

        my @faults = eval { $replica->wait->differences };
        my $failure = $@;
        is(
            join("\n", $failure || (), map { ($_, ($history{ (/^(\w+)/)[0] } // [])->@*) } @faults),
            '',
            "the rows are equal (SEED=$seed, step $step)") or last;
        my %faults = definition_faults($replica, \%history);
        is(join("\n\n", values %faults), '', "the definitions are equal (SEED=$seed, step $step)");
        last if %faults;
    }
    my $astray = $pg->sql(
        q{SELECT source_table, message FROM mysql_cdc.events WHERE source = ? AND event = 'recopy' AND message ~ ?},
        $replica->name, $ASTRAY);
    is(join("\n", map { ($_->[1], ($history{ $_->[0] } // [])->@*) } @$astray),
        '', 'no copy was for a wrong definition');
    return;
}

# Some statements crash the server itself. Their round is given up, and does not count.
sub attempt_round ($seed) {
    my $replica = Replica->new($mysql, $pg, "round$seed");
    my $before = $followed;
    my $finished = eval { round($seed, $replica); 1 };
    my $error = $@;

    $replica->remove;
    $pg->sql("DROP SCHEMA IF EXISTS round$seed CASCADE");
    return $mysql->sql("DROP DATABASE round$seed") if $finished;

    croak $error if !$fatal_statement || $mysql->log_text =~ /^Query \(\w+\): (?:SELECT|SHOW)/m;
    diag "the server crashed (SEED=$seed): $fatal_statement";
    ($mysql, $followed, $fatal_statement) = (MySQLServer->new, $before, undef);
    return;
}

my $seed = $ENV{SEED} // 1;
attempt_round($seed++) while $followed < ($ENV{STATEMENTS} // 100);
note "$followed statements";

done_testing();
