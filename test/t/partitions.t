# The rows of a dropped or truncated partition are deleted by its bounds.  Where those cannot place
# every row, the table is compared with MySQL instead.
use v5.36;
use Harness qw(servers is_replicated);
use Test::More;

my ($mysql, $pg) = servers();

my @MOMENTS = map { "'$_'" } '2023-12-31 23:59:59', '2024-01-01', '2024-01-31 23:59:59',
  '2024-02-01', '2024-02-29 12:00:00', '2024-03-01', '2025-01-01';
my @NUMBERS = (-6, -5, 0, 9, 10, 11);
my @TEXTS = (q{'eu'}, q{'it''s'}, q{'us'});

sub ranges ($expression, $low, $high) {
    my $top = join ', ', ('MAXVALUE') x (1 + $expression =~ tr/,//);
    return "RANGE $expression (PARTITION a VALUES LESS THAN ($low), "
      . "PARTITION b VALUES LESS THAN ($high), PARTITION c VALUES LESS THAN ($top))";
}

sub lists ($expression, $first, $middle, $rest) {
    return "LIST $expression (PARTITION a VALUES IN ($first), PARTITION b VALUES IN ($middle), "
      . "PARTITION c VALUES IN ($rest))";
}

sub by_function ($function) {
    return ranges("($function(v))", "$function('2024-01-01')", "$function('2024-02-29 12:00:00')");
}

# Each is the type of column v, its values besides NULL, and the partitions a, b and c.
my %PLACED = (
    number => [ 'INT', \@NUMBERS, ranges('(v)', -5, 10) ],
    huge => [
        'BIGINT UNSIGNED',
        [ 1, '9223372036854775808', '18446744073709551615' ],
        ranges('(v)', 2, '18446744073709551615')
    ],
    days => [ 'DATETIME', \@MOMENTS, by_function('TO_DAYS') ],
    seconds =>
      [ 'DATETIME(3)', [ @MOMENTS, q{'2024-02-29 11:59:59.9'} ], by_function('TO_SECONDS') ],
    epoch => [ 'TIMESTAMP NULL', \@MOMENTS, by_function('UNIX_TIMESTAMP') ],
    years => [ 'DATE', \@MOMENTS, ranges('(YEAR(v))', 2024, 2025) ],
    months => [ 'DATE', \@MOMENTS, ranges('(YEAR(v) * 100 + MONTH(v))', 202_401, 202_403) ],
    hours => [ 'DATETIME', \@MOMENTS, ranges('(HOUR(v))', 1, 13) ],
    weekdays => [ 'DATE', \@MOMENTS, ranges('(WEEKDAY(v))', 1, 4) ],
    dates => [ 'DATE', \@MOMENTS, ranges('COLUMNS (v)', q{'2024-01-01'}, q{'20240301'}) ],
    pairs => [ 'INT', \@NUMBERS, ranges('COLUMNS (v, id)', '-5, MAXVALUE', '10, 6') ],
    listed => [ 'INT', \@NUMBERS, lists('(v)', '-6, 11', 'NULL, 0', '-5, 9, 10') ],
    listed_years => [ 'DATE', \@MOMENTS, lists('(YEAR(v))', 'NULL, 2025', 2024, 2023) ],
    listed_days => [ 'DATE', \@MOMENTS, lists('(DAYOFWEEK(v))', '1, 2', '5, NULL', '3, 4, 6, 7') ],
    regions => [ 'VARCHAR(9)', \@TEXTS, lists('COLUMNS (v)', q{'us', NULL}, q{'it''s'}, q{'eu'}) ],
    divided => [
        'INT', \@NUMBERS,
        ranges('(v)', -5, 10) =~ s/\(v\)/(v) SUBPARTITION BY HASH (id) SUBPARTITIONS 2/r
    ]);
my %UNPLACED = (
    x_collated => [ 'VARCHAR(9)', [ @TEXTS, q{'US'} ], $PLACED{regions}[2] ],
    x_text_range => [ 'VARCHAR(9)', [ @TEXTS, q{'Z'} ], ranges('COLUMNS (v)', q{'f'}, q{'j'}) ],
    x_off_calendar => [ 'DATE', [ @MOMENTS, q{'2024-00-00'} ], $PLACED{years}[2] ],
    x_expression => [ 'INT', \@NUMBERS, ranges('(ABS(v))', 6, 10) ],
    x_two_columns => [ 'INT', \@NUMBERS, ranges('(v)', -5, 10) =~ s/RANGE \(v\)/RANGE (v + id)/r ]);

sub fill ($replica, $table, $values) {
    my $id = 0;
    my $rows = join ', ', map { '(' . ++$id . ", $_)" } 'NULL', @$values;
    return $replica->mysql->script("SET sql_mode = ''; INSERT INTO $table VALUES $rows");
}

# The server prints bounds as numbers, and a statement in the log has them as they were written.
for my $origin (qw(shown logged)) {
    subtest "bounds that were $origin" => sub {
        my $replica = Replica->new($mysql, $pg, $origin);
        my %tables = (%PLACED, %UNPLACED);
        my $partition = sub {
            $replica->mysql->script("SET sql_mode = ''; ALTER TABLE $_ PARTITION BY $tables{$_}[2]")
              for sort keys %tables;
        };
        for my $table (sort keys %tables) {
            $replica->mysql->sql("CREATE TABLE $table (id INT, v $tables{$table}[0])");
            fill($replica, $table, $tables{$table}[1]);
        }
        $partition->() if $origin eq 'shown';
        $replica->add->wait;
        $partition->() if $origin eq 'logged' && $replica->pause;

        for my $action ('TRUNCATE PARTITION b', 'DROP PARTITION a') {
            $replica->mysql->sql("ALTER TABLE $_ $action") for sort keys %tables;
            is_replicated($replica->resume, $action);
        }
        is_deeply([ $replica->recopied ], [ sort keys %UNPLACED ], 'only these were compared');
        $replica->remove;
    };
}

subtest 'bounds are those as of the statement' => sub {
    my $replica = Replica->new($mysql, $pg, 'rotation');
    $replica->mysql->script(<<~"SQL");
        CREATE TABLE t (id INT PRIMARY KEY) PARTITION BY @{[ ranges('(id)', 10, 20) =~ s/MAXVALUE/40/r ]};
        CREATE TABLE l (id INT PRIMARY KEY) PARTITION BY @{[ lists('(id)', '1, 2', 3, 4) ]};
        CREATE TABLE h (id INT PRIMARY KEY) PARTITION BY HASH (id) PARTITIONS 2;
        INSERT INTO t VALUES (5), (15), (25), (35);
        INSERT INTO l VALUES (1), (2), (3), (4);
        INSERT INTO h VALUES (1), (2);
        SQL
    $replica->add->wait->pause;
    $replica->mysql->script(<<~'SQL');
        ALTER TABLE t DROP PARTITION a;
        INSERT INTO t VALUES (6);
        ALTER TABLE t REORGANIZE PARTITION c INTO (PARTITION a VALUES LESS THAN (30), PARTITION c VALUES LESS THAN (40));
        ALTER TABLE t ADD PARTITION (PARTITION d VALUES LESS THAN (50));
        INSERT INTO t VALUES (45);
        CREATE TABLE twin LIKE t;
        INSERT INTO twin SELECT * FROM t;
        ALTER TABLE twin DROP PARTITION a, d;
        ALTER TABLE t TRUNCATE PARTITION b, c;
        ALTER TABLE l REORGANIZE PARTITION a, b INTO (PARTITION a VALUES IN (1), PARTITION b VALUES IN (2, 3));
        ALTER TABLE l DROP PARTITION b;
        ALTER TABLE h TRUNCATE PARTITION ALL;
        SQL
    is_replicated($replica->resume, 'the targets are equal');
    is(
        $pg->value(
            q{SELECT max(copies) FROM mysql_cdc.tables WHERE source = 'rotation' AND source_table <> 'twin'}
        ),
        1,
        'without a comparison');

    # Version 1.0 stored no bounds.
    $replica->pause;
    $pg->sql(
        q{UPDATE mysql_cdc.table_config SET definition = regexp_replace(definition, ' PARTITION BY .*', '')}
    );
    $replica->mysql->sql('ALTER TABLE t DROP PARTITION a');
    is_replicated($replica->resume, 'a definition without bounds still works');
    $replica->mysql->sql('ALTER TABLE t TRUNCATE PARTITION d');
    is_replicated($replica, 'and goes on');
    is($replica->table('t', 'copies'), 2, 'with the bounds that the server has shown');
    $replica->remove;
};

subtest 'shaped targets get ordinary deletes' => sub {
    my $replica = Replica->new($mysql, $pg, 'shaped')->add_source;
    my %options = (
        history => [ mode => 'history' ],
        keyless => [ mode => 'history' ],
        soft => [ mode => 'soft_delete' ],
        fed => [ feed => 'true' ],
        filtered => [ row_filter => 'id <> 2' ],
        hidden => [ exclude_columns => '{v}', key => '{id}' ]);
    for my $table (sort keys %options) {
        my $key = $table eq 'keyless' ? '' : ', PRIMARY KEY (id, v)';
        $replica->mysql->script(<<~"SQL");
            CREATE TABLE $table (id INT, v INT $key) PARTITION BY @{[ ranges('(v)', 10, 20) ]};
            INSERT INTO $table VALUES (1, 1), (2, 2), (3, 3), (4, 15);
            SQL
        $replica->add_table($table, $options{$table}->@*);
    }
    $replica->wait;
    $replica->mysql->script("DELETE FROM $_ WHERE id = 3; ALTER TABLE $_ DROP PARTITION a")
      for sort keys %options;
    $replica->wait;

    my $ids = sub ($from) { $pg->value("SELECT string_agg(id::text, ' ' ORDER BY id) FROM $from") };
    is($ids->("shaped.$_ WHERE _cdc_deleted AND _cdc_operation = 'delete'"),
        '1 2 3', "$_: each row was deleted once")
      for qw(history keyless soft);
    is($ids->("shaped.$_"), '4', "$_: the rows are gone") for qw(fed filtered hidden);
    is(
        $ids->(
            q{(SELECT (key ->> 'id')::int id FROM mysql_cdc.changes WHERE operation = 'delete') d}),
        '1 2 3',
        'the feed has the deletes');
    is(join(' ', $replica->recopied), 'hidden', 'a target without the column was compared');
};

done_testing();
