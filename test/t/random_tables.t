# Random tables, rows, changes and log formats must end equal, by the copy and by the stream.
#
# TABLES tables are tried, in rounds that depend only on their own seed: SEED, SEED + 1 and so on.
use v5.36;
use Harness qw(servers is_replicated);
use List::Util qw(shuffle);
use POSIX qw(ceil);
use Process qw(spew);
use RandomValue qw(pick between random_type);
use Test::More;
use Tools qw(build_dir);

my $TABLES_PER_ROUND = 20;
my $SESSION = "SET sql_mode = 'ALLOW_INVALID_DATES';\n";

my ($mysql, $pg) = servers();
my %server = (
    mariadb => $mysql->is_mariadb,
    version => $mysql->version,
    charsets =>
      [ ('utf8mb4') x 10, sort grep { $_ ne 'binary' } $mysql->column('SHOW CHARACTER SET') ]);

sub log_format () {
    my @settings = (
        'binlog_row_image = ' . pick(qw(FULL FULL MINIMAL NOBLOB)),
        "time_zone = '" . pick('+00:00', '-09:30') . "'");
    if ($mysql->is_mariadb) {
        push @settings, 'GLOBAL log_bin_compress = ' . pick(0, 1),
          'GLOBAL binlog_row_metadata = ' . pick(qw(NO_LOG MINIMAL FULL));
    }
    elsif ($mysql->version >= 80_020) {
        push @settings, 'binlog_transaction_compression = ' . pick(0, 1),
          'binlog_row_value_options = ' . pick("''", 'PARTIAL_JSON'),
          'GLOBAL binlog_row_metadata = ' . pick(qw(MINIMAL FULL));
    }
    return join '', map { "SET $_;\n" } @settings;
}

sub random_column ($name, $in_key) {
    my ($type, $literal) = random_type(\%server, $in_key);
    my $nullable = !$in_key && rand() < 0.7;
    return {
        name => $name,
        json => $type eq 'JSON',
        definition => "$name $type " . ($nullable ? 'NULL' : 'NOT NULL'),
        value => sub { $nullable && rand() < 0.15 ? 'NULL' : $literal->() }
    };
}

# The column "dice" is what statements choose their rows by.
sub random_table ($name) {
    my $kind = pick('PRIMARY KEY', 'PRIMARY KEY', 'UNIQUE KEY', 'KEY', 'prefix', 'none');
    my @key = map { random_column("k$_", 1) } 1 .. ($kind =~ /KEY/ ? pick(1, 1, 2, 3) : 0);
    my @clauses = @key ? "$kind (" . join(', ', map { $_->{name} } @key) . ')' : ();
    if ($kind eq 'prefix') {
        @key = {
            name => 'k',
            definition => 'k TEXT NOT NULL',
            value => sub { 'REPEAT(SHA2(' . rand() . ', 256), ' . pick(1, 90) . ')' }
        };
        @clauses = 'PRIMARY KEY (k(5))';
    }
    my @columns = shuffle @key, (map { random_column("c$_", 0) } 1 .. between(1, 10)),
      { name => 'dice', definition => 'dice INT NOT NULL', value => sub { between(1, 8) } };
    my $create =
      "CREATE TABLE $name (" . join(', ', (map { $_->{definition} } @columns), @clauses) . ");\n";
    return { name => $name, columns => \@columns, create => $create };
}

sub insert ($table, $count, $verb = 'INSERT IGNORE') {
    my @rows = map {
        '(' . join(', ', map { $_->{value}->() } $table->{columns}->@*) . ')'
    } 1 .. $count;
    return "$verb INTO $table->{name} VALUES " . join(', ', @rows, $rows[0]) . ";\n";
}

sub assignment ($column) {
    my $name = $column->{name};
    return "$name = " . $column->{value}->() if !$column->{json} || rand() < 0.4;
    return "$name = "
      . pick(
        "JSON_SET($name, '\$.k0', 7)",
        "JSON_REPLACE($name, '\$[1]', 'x')",
        "JSON_REMOVE($name, '\$.k1')");
}

sub change ($table) {
    my $rows = 'WHERE dice = ' . between(1, 8) . pick('', ' LIMIT 1');
    my $dice = rand;
    return insert($table, between(1, 4), pick('INSERT IGNORE', 'REPLACE')) if $dice < 0.35;
    return "DELETE FROM $table->{name} $rows;\n" if $dice < 0.5;
    my @columns = (shuffle $table->{columns}->@*)[ 0 .. between(0, 1) ];
    return
        "UPDATE IGNORE $table->{name} SET "
      . join(', ', map { assignment($_) } @columns)
      . " $rows;\n";
}

sub transaction (@tables) {
    my @statements = map { change(pick(@tables)) } 1 .. between(1, 10);
    splice @statements, rand @statements, 0, "SAVEPOINT s;\n", change(pick(@tables)),
      "ROLLBACK TO s;\n"
      if rand() < 0.2;
    return join '', log_format(), "BEGIN;\n", @statements,
      rand() < 0.9 ? "COMMIT;\n" : "ROLLBACK;\n";
}

sub round ($seed) {
    srand $seed;
    my @tables = map { random_table("t$_") } 1 .. $TABLES_PER_ROUND;
    my $before = join '', $SESSION, map { $_->{create} . insert($_, between(1, 20)) } @tables;
    my $after = join '', $SESSION, map { transaction(@tables) } 1 .. 4 * @tables;

    my $replica = Replica->new($mysql, $pg, "round$seed");
    $replica->mysql->script($before);
    my $passed = is_replicated($replica->add, "copied (SEED=$seed)");
    $replica->pause if $seed % 2;    # a backlog is folded into large batches
    $replica->mysql->script($after);
    $replica->resume if $seed % 2;
    $passed &= is_replicated($replica, "streamed (SEED=$seed)");
    $passed &= is(join(' ', $replica->recopied), '', 'nothing was copied again');
    $replica->remove;
    $pg->sql("DROP SCHEMA IF EXISTS round$seed CASCADE");
    $mysql->sql("DROP DATABASE round$seed");
    return if $passed;

    my $case = build_dir() . "/random_tables_$seed.sql";
    spew($case, "$before-- stream\n$after");
    diag("To repeat this round: make test TESTS=$case");
    return;
}

my $first = $ENV{SEED} // 1;
round($_) for $first .. $first + ceil(($ENV{TABLES} // 100) / $TABLES_PER_ROUND) - 1;

done_testing();
