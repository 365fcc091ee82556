# After a cut-over the targets do what MySQL did, or the report has named the column.
#
# SCHEMAS random schemas are cut over, and both servers then get the same random reads and writes.
# Each schema depends only on its own seed: SEED, SEED + 1 and so on. A write is committed only if
# it had the same outcome on both sides, so one difference does not lead to others.
use v5.36;
use Harness qw(servers);
use List::Util qw(any first sum0 uniq);
use RandomSchema qw(random_schema spelled chance);
use RandomStatement qw(random_read random_write random_view);
use Test::More;
use Time::Local qw(timegm_modern);

my $SCHEMAS_PER_SOURCE = 10;
my $STATEMENTS_PER_SCHEMA = 60;
my $MYSQL_UTC_OFFSET = 5.5 * 3600;

# The sources take turns in how they are cut over. An owner gets the statements in its own session.
my @WAYS = ({ prepare => 1 }, { prepare => 1, owner => 'app', mirror => [ compare_as => 'mysql', names => 'keep' ] }, {});

# A row about a collation excuses only the differences that its advice speaks of.
my $BYTEWISE = qr/the target will not|compares bytes/;
my %TEXT_DIFFERENCES = (
    case => qr/the target will not/,
    accents => qr/but not accents|$BYTEWISE/,
    emoji => qr/emoji/,
    'own letters' => qr/own letters|but not accents|$BYTEWISE/,
    'trailing spaces' => qr/Trailing spaces/,
    'text order' => qr/order|sorts|$BYTEWISE/);

my ($mysql, $pg) = servers();
$mysql->sql(q{GRANT SHOW VIEW, TRIGGER, EVENT ON *.* TO cdc@'%'});

subtest 'the rows of the report' => sub {
    my $replica = Replica->new($mysql, $pg, 'habits');
    my $flags = join ', ', map { "flag$_ BOOLEAN" } 1 .. 11;
    $replica->mysql->script(<<~"SQL");
        SET sql_mode = '';
        CREATE TABLE plain (id INT PRIMARY KEY, day DATE, small TINYINT, sorted ENUM('1', 'a', 'ab', 'b'));
        CREATE TABLE post (id BIGINT UNSIGNED AUTO_INCREMENT PRIMARY KEY, size ENUM('small', 'it''s big'),
          tags SET('a', 'b'), edited DATE, seen DATETIME NOT NULL DEFAULT 0, user INT, xmin INT, code INT(5) ZEROFILL,
          mask BIT(4), doc JSON, sent TIMESTAMP NULL, title VARCHAR(20), body TEXT, FULLTEXT KEY words (title, body));
        CREATE TABLE line (invoice INT, place INT AUTO_INCREMENT, PRIMARY KEY (invoice, place)) ENGINE = MyISAM;
        CREATE TABLE wide ($flags);
        INSERT INTO plain (id, day) VALUES (1, '2020-01-01');
        INSERT INTO post (size, tags, edited, seen, code, mask, doc, body) VALUES
          ('it''s big', 'b,a', 0, NOW(), 7, 5, '{"a": {"b": 3}}', 'Green tea'), ('small', '', NULL, NOW(), 8, 0, NULL, NULL);
        INSERT INTO line (invoice) VALUES (1), (1), (2);
        SQL
    $replica->add->wait->mysql->sql('ALTER TABLE line ADD price INT AFTER invoice');
    my %rows = map { ("$_->[0]: $_->[1]" => $_) } $replica->wait->pg->sql(<<~'SQL')->@*;
        SELECT kind, concat_ws('.', source_table, name), definition, advice
        FROM mysql_cdc.migration_report('habits') WHERE severity = 'changes' AND kind <> 'collation'
        SQL
    is_deeply(
        [ sort keys %rows ],
        [
            'bits: post.mask',
            'column order: line.price',
            'enum order: post.size',
            'explicit id: post.id',
            'fulltext index: post.words',
            'grouped counter: line.place',
            'infinity: post.edited',
            'infinity: post.seen',
            'json: post.doc',
            'name: post.user',
            'name: post.xmin',
            'set: post.tags',
            'time zone: 1 column',
            'truth value: 11 columns',
            'zerofill: post.code'
        ],
        'name each column to which they apply, and no other');
    is_deeply(
        [ split /,\s/, $rows{'truth value: 11 columns'}[2] ],
        [ sort map { "wide.flag$_" } 1 .. 11 ],
        'many columns share a row');

    $pg->sql(q{CALL mysql_cdc.cutover('habits', quiet => '0')});
    my %sql = map { ($_ => $rows{$_}[3] =~ s/.*: //sr) } keys %rows;
    my $first = sub ($query) {
        join ',', map { $_ // 'NULL' } $pg->sql($query)->[0]->@*;
    };
    my $values = join ', ',
      @sql{
        'bits: post.mask',
        'infinity: post.edited',
        'json: post.doc',
        'set: post.tags',
        'zerofill: post.code'
      };
    is($first->("SELECT $values FROM habits.post WHERE id = 1"),
        '5,NULL,3,a,b,00007', 'their SQL reads values');
    is($first->("SELECT size FROM habits.post $sql{'enum order: post.size'}"),
        'small', 'sorts labels');
    is($first->("SELECT count(*) FROM habits.wide $sql{'truth value: 11 columns'}"),
        0, 'tests a flag');
    is($first->("$sql{'column order: line.price'} ORDER BY 1, 3"), '1,NULL,1', 'orders columns');
    $pg->sql("INSERT INTO habits.post (id) VALUES (50); $sql{'explicit id: post.id'}");
    is($first->('INSERT INTO habits.post DEFAULT VALUES RETURNING id'), 51, 'moves a counter');
    $pg->sql(<<~"SQL");
        CREATE FUNCTION numbered() RETURNS trigger LANGUAGE plpgsql
          AS 'BEGIN $sql{'grouped counter: line.place'}; RETURN NEW; END';
        CREATE TRIGGER numbered BEFORE INSERT ON habits.line FOR EACH ROW EXECUTE FUNCTION numbered()
        SQL
    is($first->('INSERT INTO habits.line (invoice) VALUES (2) RETURNING place'),
        2, 'counts in a group');
    is($first->("$sql{'time zone: 1 column'}; SELECT to_char(now(), 'OF')"),
        '+05:30', 'sets the zone');
    my ($search) = $rows{'fulltext index: post.words'}[3] =~ /AGAINST as (.*), and index/;
    $pg->sql($sql{'fulltext index: post.words'});
    is($first->("SELECT id FROM habits.post WHERE $search"), 1, 'finds words');
    like(
        join("\n",
            $pg->column("SET enable_seqscan = off; EXPLAIN SELECT FROM habits.post WHERE $search")),
        qr/Index Cond/,
        'and indexes them');
};

my %sessions = (mysql => $mysql->session);
$pg->sql('CREATE ROLE app LOGIN');

# What the report has named, as "kind: table.name"; and how often each outcome was seen.
my (%reported, %count);

sub label ($kind, $part) { return "$kind: " . join '.', $part->{table} // (), $part->{name} }

# Returns the rows that block.
sub read_report ($source) {
    my $rows = $pg->session->selectall_arrayref(
        'SELECT kind, source_table AS table, name, definition, advice, severity FROM mysql_cdc.migration_report(?)',
        { Slice => {} },
        $source);
    %reported = ();
    for my $row (@$rows) {
        my @parts = $row->{name} =~ /^\d+ columns?$/
          ? map { { name => $_ } } split /,\s/, $row->{definition}
          : $row;
        for my $kind ($row->{kind} eq 'collation'
            ? grep { $row->{advice} =~ $TEXT_DIFFERENCES{$_} } keys %TEXT_DIFFERENCES
            : $row->{kind})
        {
            $reported{ label($kind, $_) } = 1 for @parts;
        }
    }
    return grep { $_->{severity} eq 'blocks' } @$rows;
}

sub plain_value ($value) {
    return 'NULL' if !defined $value;
    return join ',', @$value if ref $value;
    return 'a UUID' if $value =~ /^\w{8}(?:-\w{4}){3}-\w{12}$/;
    if (my @time = $value =~ /^(2\d+)-(\d+)-(\d+) (\d+):(\d+):(\d+)/) {
        $time[1]--;
        return 'now' if abs(timegm_modern(reverse @time) - $MYSQL_UTC_OFFSET - time) < 3600;
    }
    return $value =~ /^[-\d: ]+\.\d+$/ ? $value =~ s/\.?0+$//r : $value;
}

# Gives a hash of each server's rows, and one of the errors.
sub ask_both ($sql) {
    my (%rows, %errors);
    for my $server (qw(mysql pg)) {
        my $session = $sessions{$server};
        local $session->{RaiseError} = 0;
        my $text = spelled($sql, $server);
        my $result =
          $sql =~ /^SELECT/ ? $session->selectall_arrayref($text) : $session->do($text) && [];
        $errors{$server} = '(' . $session->state . ') ' . $session->errstr =~ s/\n.*//sr
          if $session->err;
        $rows{$server} = [
            map {
                [ map { plain_value($_) } @$_ ]
            } @{ $result || [] }
        ];
    }
    return \%rows, \%errors;
}

sub refusal ($errors) {
    return "MySQL refused $errors->{mysql}" if $errors->{mysql};
    return $errors->{pg} && "Postgres refused $errors->{pg}";
}

sub try_read ($read) {
    my ($rows, $errors) = ask_both($read->{sql});
    return refusal($errors) if %$errors;
    my ($expected, $found) = map {
        my @lines = map { "(@$_)" } @$_;
        join ' ', $read->{ordered} ? @lines : sort @lines
    } @$rows{qw(mysql pg)};
    return "other rows: $expected in MySQL, $found in Postgres" if $expected ne $found;
    $count{ $read->{view} ? 'same view' : $expected ? 'same rows' : 'no rows' }++;
    return;
}

# Leaves out a generated column that the report says nothing fills.
sub table_differences ($table) {
    my @columns = (
        $table->{columns}->@*,
        grep { $_ && !$reported{ label('generated column', $_) } } $table->{generated});
    my $list = join ', ', map { $_->{read} =~ s/\{\}/$_->{name}/gr } @columns;
    my ($rows, $errors) = ask_both("SELECT $list, n FROM $table->{name} ORDER BY n");
    return refusal($errors) if %$errors;
    my ($expected, $found) = @$rows{qw(mysql pg)};
    return "other rows in $table->{name}"
      if "@{[ map { $_->[-1] } @$expected ]}" ne "@{[ map { $_->[-1] } @$found ]}";
    my @differences;
    for my $row (keys @$expected) {
        for my $place (keys @columns) {
            my ($old, $new) = map { $_->[$row][$place] } $expected, $found;
            $old = '-infinity'
              if $old =~ /^0000-00-00/ && $reported{ label('infinity', $columns[$place]) };
            push @differences,
              "other values in $table->{name}.$columns[$place]{name}: '$old' in MySQL, '$new' in Postgres"
              if $old ne $new;
        }
    }
    return @differences;
}

# A refusal of class 42 is of the statement's form, and so says nothing of the rows.
sub try_write ($write) {
    $_->do('BEGIN') for values %sessions;
    my (undef, $errors) = ask_both($write->{sql});
    if (   ($errors->{pg} // '') =~ /^\(22/
        && !$errors->{mysql}
        && !$sessions{mysql}->selectrow_array('SELECT ROW_COUNT()'))
    {

        # Postgres refuses a constant that its column cannot hold, even if no row is to get it.
        $_->do('ROLLBACK') for values %sessions;
        $count{'no rows'}++;
        return;
    }
    my $both_refused = keys %$errors == 2;
    my @differences =
        $both_refused ? ()
      : %$errors ? refusal($errors)
      : map { table_differences($_) } $write->{tables}->@*;
    my $keep = !%$errors && !@differences && !$write->{odd};
    $_->do($keep ? 'COMMIT' : 'ROLLBACK') for values %sessions;
    $count{ !$both_refused ? 'same writes'
        : $errors->{pg} =~ /^\(42/ ? 'malformed'
        : 'same refusals' }++
      if !@differences;
    return @differences;
}

sub excuse ($statement, $difference) {
    my $hazard = first { $reported{ label(@$_[ 0, 1 ]) } && (!$_->[2] || $difference =~ $_->[2]) }
      $statement->{hazards}->@*;
    return $hazard && $hazard->[0];
}

# Returns the differences that the report does not excuse.
sub try_statement ($statement) {
    my @differences = $statement->{tables} ? try_write($statement) : try_read($statement);
    my @faults = grep { !excuse($statement, $_) } @differences;
    $count{ 'excused: ' . excuse($statement, $differences[0]) }++ if @differences && !@faults;
    return map { "$statement->{sql}\n    $_" } @faults;
}

sub make_schema ($seed) {
    srand $seed;
    my $schema = random_schema($mysql, "s$seed");
    my @tables = $schema->{tables}->@*;
    my @statements =
      map { chance(0.55) ? random_write(@tables) : random_read(@tables) } 1 .. $STATEMENTS_PER_SCHEMA;

    # The view is made last, because its hazards depend on the values that the writes bring.
    my $view = random_view("s${seed}_v", @tables);
    push $schema->{during}->@*, "CREATE VIEW $view->{view} AS " . spelled($view->{query}, 'mysql');
    $statements[$_] = $view for grep { $_ % 15 == 14 } keys @statements;
    return { %$schema, seed => $seed, statements => \@statements };
}

# Returns the rows that blocked, which it has left out.
sub cut_over ($replica, $way, @schemas) {
    for my $sql (map { $_->{before}->@* } @schemas) {
        local $sessions{mysql}{RaiseError} = $sql !~ /^INSERT/;
        $sessions{mysql}->do($sql);
    }
    $replica->add(($way->{mirror} // [])->@*)->wait;
    $sessions{mysql}->do($_) for map { $_->{during}->@* } @schemas;
    $replica->wait;
    my $error = $way->{prepare} && $pg->error('CALL mysql_cdc.prepare_cutover(?)', $replica->name);
    my @blocking = read_report($replica->name);
    die $error if $error && !@blocking;
    $pg->sql(q{CALL mysql_cdc.cutover(?, leave_out => ?, owner => ?, quiet => '0')},
        $replica->name, [ map { "$_->{table}.$_->{name}" } @blocking ], $way->{owner});
    $sessions{pg} = $pg->session($way->{owner} // ());
    $sessions{pg}->do('SET search_path = ' . $replica->name . ', public') if !$way->{owner};
    return @blocking;
}

# Only keys that Postgres compares in another way may block, or keep a column from ignoring case.
# A SET becomes an array, whose members never ignore it.
sub needless_rows ($schema, @blocking) {
    my @columns = map { $_->{columns}->@* } $schema->{tables}->@*;
    my $has_loose_key =
      any { $_->{keyed} && $_->{loose} && $reported{ label($_->{loose}, $_) } } @columns;
    return (
        map { "$_->{kind} $_->{name} blocks\n    $_->{advice}" }
          grep { $_->{table} =~ /^s$schema->{seed}_/ && !($has_loose_key && $_->{kind} =~ /key$/) }
          @blocking),
      map { "$_->{table}.$_->{name}\n    does not ignore case" }
      grep { !$has_loose_key && $_->{type} !~ /^SET/ && $reported{ label('case', $_) } } @columns;
}

# Kinds of rows that a column must have if they apply to it, and must not have otherwise.
sub misnamed_columns ($table) {
    my @faults;
    for my $column ($table->{columns}->@*) {
        my $labels = join ' ', $column->{values}->@*;
        my %applies = (
            'column order' => $column->{late},
            'enum order' => $column->{family} eq 'enum'
              && ($labels =~ /[A-Z]/ || $labels ne join ' ', sort $column->{values}->@*),
            'explicit id' => $column == ($table->{counter} // 0),
            infinity => scalar(($column->{extra} // '') =~ /0000-00-00/),
            set => scalar($column->{type} =~ /^SET/),
            'truth value' => scalar($column->{type} =~ /^(?:TINYINT|BIT)\(1\)/));
        push @faults, map { label($_, $column) . ($applies{$_} ? "\n    is missing" : "\n    is needless") }
          grep { $applies{$_} xor $reported{ label($_, $column) } } sort keys %applies;
    }
    return @faults;
}

sub round ($way, @seeds) {
    my $replica = Replica->new($mysql, $pg, my $name = "round$seeds[0]");
    $sessions{mysql}->do("USE $name");
    my @schemas = map { make_schema($_) } @seeds;
    my @blocking = cut_over($replica, $way, @schemas);
    for my $schema (@schemas) {
        my @faults = map { try_statement($_) } $schema->{statements}->@*;
        push @faults, needless_rows($schema, @blocking),
          map { (misnamed_columns($_), table_differences($_)) } $schema->{tables}->@*;
        ok(!@faults, "SEED=$schema->{seed}")
          or diag(
            join "\n",
            (map { "FAULT $_" } uniq @faults),
            map { "$_;" } map { @$_ } @$schema{qw(before during)});
    }
    $pg->sql("DROP SCHEMA $name CASCADE");
    $sessions{mysql}->do("DROP DATABASE $name");
    return;
}

my $first = $ENV{SEED} // 1;
my @seeds = $first .. $first + ($ENV{SCHEMAS} // 30) - 1;
my $statements = @seeds * $STATEMENTS_PER_SCHEMA;
while (@seeds) {
    my $round = int(($seeds[0] - 1) / $SCHEMAS_PER_SOURCE);
    round($WAYS[ $round % @WAYS ], splice @seeds, 0, ($round + 1) * $SCHEMAS_PER_SOURCE - $seeds[0] + 1);
}

note("$count{$_} $_") for sort keys %count;
if ($statements >= $SCHEMAS_PER_SOURCE * $STATEMENTS_PER_SCHEMA) {
    my %least = ('same rows' => 0.2, 'same writes' => 0.2, 'same refusals' => 0.05, 'same view' => 0.05);

    # Without ICU, a view that compares texts is reported and not created.
    $least{'same view'} = 0.03 if !$pg->has_icu;
    cmp_ok($count{$_} // 0, '>=', $least{$_} * $statements, "enough statements had this outcome: $_")
      for sort keys %least;
    cmp_ok(
        sum0(@count{ grep { /^excused|malformed/ } keys %count }),
        '<=',
        0.15 * $statements,
        'few were excused');
}

done_testing();
