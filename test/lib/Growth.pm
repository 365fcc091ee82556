# Growth: jobs that come in any size, and what one costs in time, memory and WAL.
#
# A job prepares MySQL, has the extension do some steps, and checks the result. Only the steps
# count. Each run has new servers, so that no cache or catalog is left from another.
package Growth;

use v5.36;
use Bounds qw(private_megabytes peak_during);
use Carp qw(croak);
use Exporter 'import';
use Faults qw(series seconds_for);
use File::Path qw(remove_tree);
use Harness qw(servers);
use List::Util qw(max min);
use Process qw(finish run spawn spew);
use Tools qw(build_dir);

our @EXPORT_OK = qw(@DIMENSIONS @MIXTURES size_of measure for_each);
our @DIMENSIONS = qw(rows width tables databases depth fanout sources consumers statements);
our @MIXTURES = qw(shards children feeds lifecycle);

my $PATIENCE = 3600;
my $COLUMNS = 'id INT PRIMARY KEY, n INT NOT NULL, note LONGTEXT';

# Each job's smaller size, and its code.
my %JOBS = (
    rows => [ 50_000, \&many_rows ],
    width => [ 4000, \&wide_rows ],
    tables => [ 100, \&many_tables ],
    databases => [ 20, \&many_databases ],
    depth => [ 1, \&deep_cascade ],
    fanout => [ 3000, \&broad_cascade ],
    sources => [ 3, \&many_sources ],
    consumers => [ 5, \&many_consumers ],
    statements => [ 200, \&many_statements ],
    shards => [ 30, \&many_shards ],
    children => [ 100, \&many_children ],
    feeds => [ 100, \&many_feeds ],
    lifecycle => [ 50, \&table_lifecycle ]);

sub size_of ($name, $scale) {
    my $job = $JOBS{$name}
      or croak "there is no dimension $name; choose from @DIMENSIONS @MIXTURES";

    # InnoDB refuses a cascade of more than 15 levels, so that job scales its rows instead.
    return $name eq 'depth' ? $job->[0] : max(1, int $job->[0] * $scale);
}

# Gives seconds, the megabytes of memory and of wal, and the seconds of the steps with their order.
# Options:
#   profile     have perf record the Postgres server
#   afterwards  code that gets the run while its servers are still up
sub measure ($name, $size, %options) {
    my ($mysql, $pg) = servers(
        mysql => { options => [qw(--innodb-buffer-pool-size=512M --innodb-file-per-table=0)] },
        pg => {
            settings => {
                shared_buffers => '512MB',
                max_wal_size => '16GB',
                checkpoint_timeout => '1h',
                $name eq 'sources' ? (max_worker_processes => 3 * $size + 8) : ()
            }
        });
    my $perf = $options{profile} && start_profile($pg, $name, $options{profile});
    my $self = bless { mysql => $mysql, pg => $pg, session => $pg->session, seconds => 0, wal => 0 },
      __PACKAGE__;
    my $workers = peak_during($pg, '%', sub { $JOBS{$name}[1]->($self, $size) });
    $options{afterwards}->($self) if $options{afterwards};
    $self->{memory} = max($workers, private_megabytes($self->{session}{pg_pid}));
    end_profile($perf, $name) if $perf;
    delete($self->{session})->disconnect;
    $_->crash for $mysql, $pg;
    remove_tree($_->home . '/data') for $mysql, $pg;
    return $self;
}

sub profile_path ($name, $kind) { return build_dir() . "/perf-growth-$name.$kind" }

sub start_profile ($pg, $name, $kind) {
    my @callers = $kind eq 'graph' ? qw(--call-graph=dwarf -F 50) : qw(-F 500);
    return spawn([ qw(perf record), @callers, '-o', profile_path($name, 'data'), '-p', $pg->pid ]);
}

sub end_profile ($perf, $name) {
    my @report = (qw(perf report --stdio --no-children --percent-limit 0.3 --sort), 'dso,symbol');
    finish($perf, 'INT');
    spew(profile_path($name, 'txt'), run([ @report, '-i', profile_path($name, 'data') ]));
    return;
}

sub value ($self, $query, @values) {
    return scalar $self->{session}->selectrow_array($query, undef, @values);
}

# Calls mysql_cdc.$call, in the one session whose memory counts.
sub call ($self, $call, @values) {
    return $self->value("SELECT count(*) FROM mysql_cdc.$call", @values);
}

sub step ($self, $name, $code) {
    my $before = $self->value('SELECT pg_current_wal_insert_lsn()');
    my $seconds = seconds_for($code);
    push $self->{order}->@*, $name;
    $self->{steps}{$name} += $seconds;
    $self->{seconds} += $seconds;
    $self->{wal} += $self->value('SELECT pg_current_wal_insert_lsn() - ?::pg_lsn', $before) / 2**20;
    return;
}

sub await ($self, @sources) {
    $self->{session}->do("CALL mysql_cdc.wait(?, timeout => '$PATIENCE s')", undef, $_)
      for @sources ? @sources : 'app';
    return;
}

# Runs a script in MySQL's database "app", which the source of that name is for.
sub script ($self, $script) {
    return $self->{mysql}->script("CREATE DATABASE IF NOT EXISTS app; USE app; $script")
      unless $self->{has_database}++;
    return $self->{mysql}->in('app')->script($script);
}

# The step that adds the source, and the tables by one call for each of the given arguments.
sub copy ($self, @arguments) {
    $self->step(
        copy => sub {
            $self->call(q{add_source('app', ?)}, $self->{mysql}->dsn('app'));
            $self->call("add_tables('app', $_)") for @arguments ? @arguments : q{'%'};
            $self->await;
        });
    return;
}

# The step that applies a backlog, which is written while the source is paused.
sub drain ($self, $name, $script) {
    $self->call(q{pause('app')});
    $self->script($script);
    $self->step($name => sub { $self->call(q{resume('app')}); $self->await });
    return;
}

# The script that has a statement for each number up to $last, in place of "#".
sub for_each ($last, $statement, $first = 1) {
    return join '', map { "$statement;\n" =~ s/#/$_/gr } $first .. $last;
}

sub expect ($self, $query, $expected) {
    my $found = $self->{pg}->value($query) // 'NULL';
    croak "$query gives $found, not $expected" if $found ne $expected;
    return;
}

# Dies unless the targets have these totals of rows and of n, and no table was copied twice.
sub expect_totals ($self, $rows, $sum) {
    my $targets = q{SELECT DISTINCT target FROM mysql_cdc.tables WHERE state = 'streaming'};
    my $session = $self->{pg}->session;
    my @found;
    for my $target ($self->{pg}->column($targets)) {
        my @totals = $session->selectrow_array("SELECT count(*), coalesce(sum(n), 0) FROM $target");
        $found[$_] += $totals[$_] for 0, 1;
    }
    croak "the targets have the totals @found, not $rows $sum" if "@found" ne "$rows $sum";
    return $self->expect('SELECT count(*) FROM mysql_cdc.tables WHERE copies > 1', 0);
}

sub copy_and_update ($self, $rows, $note) {
    $self->script("CREATE TABLE t ($COLUMNS, KEY (n));"
          . "INSERT INTO t SELECT i, 1, $note FROM @{[ series($rows) ]} ORDER BY i");
    $self->copy;
    $self->drain(update => 'UPDATE t SET n = 2, note = REVERSE(note)');
    return $self->expect_totals($rows, 2 * $rows);
}

sub many_rows ($self, $rows) { return $self->copy_and_update($rows, 'LEFT(SHA2(i, 256), 32)') }

# The text does not compress, so both sizes are stored out of line.
sub wide_rows ($self, $bytes) {
    my $hashes = join ', ', map { "SHA2(i + $_ / 100, 512)" } 0 .. 39;
    return $self->copy_and_update(2000, "LEFT(REPEAT(CONCAT($hashes), 1 + $bytes DIV 5120), $bytes)");
}

# Each table has one row, and gets another. Then one transaction changes them all, up to a number
# that is more than Postgres can lock. MariaDB's time for it grows with the square of that number.
sub change_all ($self, $count, @tables) {
    my $at_once = min($count, int 7000 / @tables);
    my $each = sub ($last, $statement) {
        join '', map { for_each($last, $statement =~ s/%s/$_/r) } @tables;
    };
    $self->drain('a transaction each' => $each->($count, q{INSERT INTO %s VALUES (2, 1, 'new')}));
    $self->drain('one on all' => 'BEGIN;' . $each->($at_once, 'UPDATE %s SET n = 3') . 'COMMIT');
    return $self->expect_totals(2 * $count * @tables, (2 * $count + 4 * $at_once) * @tables);
}

sub table_with_row ($name) {
    return "CREATE TABLE $name ($COLUMNS, KEY (n)); INSERT INTO $name VALUES (1, 1, 'copied')";
}

sub many_tables ($self, $count) {
    $self->script(for_each($count, table_with_row('t#')));
    $self->copy;
    return $self->change_all($count, 't#');
}

sub many_databases ($self, $count) {
    my @tables = map { "d#.t$_" } 1 .. 10;
    $self->script(for_each($count, join '; ', 'CREATE DATABASE d#', map { table_with_row($_) } @tables));
    $self->copy(map { "'d$_.%'" } 1 .. $count);
    return $self->change_all($count, @tables);
}

sub child_of ($parent) {
    return "(id INT PRIMARY KEY, n INT NOT NULL, parent INT,"
      . " FOREIGN KEY (parent) REFERENCES $parent (id) ON DELETE CASCADE)";
}

# Every row has one child in the next table. Half of the first table is deleted.
sub deep_cascade ($self, $levels) {
    my $half = max(1, int 5000 * ($ENV{SCALE} || 1));
    $self->script(
        "CREATE TABLE t0 ($COLUMNS); INSERT INTO t0 SELECT i, 1, NULL FROM @{[ series(2 * $half) ]};"
          . join '',
        map {
            "CREATE TABLE t$_ @{[ child_of('t' . ($_ - 1)) ]}; INSERT INTO t$_ SELECT id, 1, id FROM t0;"
        } 1 .. $levels);
    $self->copy;
    $self->drain(delete => 'DELETE FROM t0 WHERE id % 2 = 0');
    return $self->expect_totals(($half * ($levels + 1)) x 2);
}

# Ten parents have that many children each, and nine of them are deleted.
sub broad_cascade ($self, $children) {
    $self->script(<<~"SQL");
        CREATE TABLE p ($COLUMNS);
        CREATE TABLE c @{[ child_of('p') ]};
        INSERT INTO p SELECT i, 1, NULL FROM @{[ series(10) ]};
        INSERT INTO c SELECT i, 1, 1 + i % 10 FROM @{[ series(10 * $children) ]} ORDER BY i
        SQL
    $self->copy;
    $self->drain(delete => 'DELETE FROM p WHERE id > 1');
    return $self->expect_totals(($children + 1) x 2);
}

# The sources all replicate one table, so that each has as much log to read as with a server of its own.
sub many_sources ($self, $count) {
    my @sources = map { "s$_" } 1 .. $count;
    my $rows = 20_000;
    $self->script("CREATE TABLE t ($COLUMNS, KEY (n));"
          . "INSERT INTO t SELECT i, 1, LEFT(SHA2(i, 256), 32) FROM @{[ series($rows) ]} ORDER BY i");
    $self->step(
        copy => sub {
            for (@sources) {
                $self->call('add_source(?, ?)', $_, $self->{mysql}->dsn('app'));
                $self->call('add_tables(?, target_schema => ?)', $_, $_);
            }
            $self->await(@sources);
        });
    $self->call('pause(?)', $_) for @sources;
    $self->script('UPDATE t SET n = 2');
    $self->step(update => sub { $self->call('resume(?)', $_) for @sources; $self->await(@sources) });
    return $self->expect_totals($count * $rows, 2 * $count * $rows);
}

# The consumers take turns to read and acknowledge 500 events, until each has had them all.
sub consume ($self, $consumers, $events) {
    my %read;
    my $turn = sub ($consumer) {
        my ($count, $last) = $self->{session}
          ->selectrow_array('SELECT count(*), max(id) FROM mysql_cdc.read_changes(?, 500)',
            undef, $consumer);
        $self->call('acknowledge(?, ?)', $consumer, $last) if $count;
        $read{$consumer} += $count;
        return $count;
    };
    $self->step(consume => sub { 1 while grep { $turn->("c$_") } 1 .. $consumers });
    $_ == $events or croak "a consumer has read $_ events, not $events" for values %read;
    return;
}

sub many_consumers ($self, $count) {
    my $rows = 20_000;
    $self->script("CREATE TABLE t ($COLUMNS)");
    $self->copy(q{'%', feed => true});
    $self->call('add_consumer(?)', "c$_") for 1 .. $count;
    $self->drain(insert => "INSERT INTO t SELECT i, 1, LEFT(SHA2(i, 256), 32) FROM @{[ series($rows) ]}");
    return $self->consume($count, $rows);
}

# Ten tables take turns to gain a column, get a row, and lose the column.
sub many_statements ($self, $count) {
    my $rounds = max(1, int $count / 20);
    my $round = for_each(10, 'ALTER TABLE t# ADD extra INT; INSERT INTO t# VALUES (?, 1, NULL, 1);'
          . 'ALTER TABLE t# DROP extra');
    $self->script(for_each(10, "CREATE TABLE t# ($COLUMNS)"));
    $self->copy;
    $self->drain(alter => join '', map { $round =~ s/\?/$_/gr } 1 .. $rounds);
    return $self->expect_totals((10 * $rounds) x 2);
}

# One target is shared by a table of each database, and a migration passes through them all.
sub many_shards ($self, $count) {
    $self->script(for_each($count, 'CREATE DATABASE d#; ' . table_with_row('d#.t')));
    $self->copy(map { "'d$_.%', target_schema => 'app', source_column => 'shard'" } 1 .. $count);
    $self->drain(migrate => for_each($count, 'ALTER TABLE d#.t ADD extra INT')
          . for_each($count, 'ALTER TABLE d#.t DROP extra'));
    return $self->change_all($count, 'd#.t');
}

# One parent cascades into every other table.
sub many_children ($self, $count) {
    $self->script("CREATE TABLE p ($COLUMNS); INSERT INTO p (id, n) VALUES (1, 1), (2, 1);"
          . for_each($count, "CREATE TABLE t# @{[ child_of('p') ]};"
              . 'INSERT INTO t# VALUES (1, 1, 1), (2, 1, 2)'));
    $self->copy;
    $self->drain(alter => for_each($count, 'ALTER TABLE t# ADD extra INT'));
    $self->drain(delete => 'DELETE FROM p WHERE id = 2');
    return $self->expect_totals(($count + 1) x 2);
}

# Every table hides a column and has a feed, so each is filled by the stream worker.
sub many_feeds ($self, $count) {
    $self->script(for_each($count, table_with_row('t#')));
    $self->call(q{add_consumer('c1')});
    $self->copy(q{'%', feed => true, exclude_columns => '{note}'});
    $self->change_all($count, 't#');
    return $self->consume(1, 4 * $count);
}

# Tables come by the log and are renamed, compared and dropped, while as many others stay.
sub table_lifecycle ($self, $count) {
    $self->script('CREATE DATABASE d;' . for_each($count, table_with_row('t#')));
    $self->copy(q{'%'}, q{'d.%', on_drop => 'drop'});
    $self->drain(create => for_each($count, table_with_row('d.a#')));
    $self->drain(rename => for_each($count, 'RENAME TABLE d.a# TO d.b#'));
    $self->expect_totals((2 * $count) x 2);
    $self->step(verify => sub { $self->call(q{verify('app')}) });
    $self->step(resync => sub { $self->call(q{resync('app')}); $self->await });
    $self->drain(drop => 'DROP DATABASE d');
    $self->expect(q{SELECT count(*) FROM pg_tables WHERE schemaname = 'd'}, 0);
    return $self->step(remove => sub { $self->call(q{remove_source('app')}) });
}

1;
