# What an operator sees: lag, progress notices, workers' activity, and the queries for Prometheus.
use v5.36;
use DBD::Pg qw(:async);
use Faults qw(series shop trade await_lock_wait);
use Harness qw(servers is_replicated poll_until);
use Process qw(slurp);
use Test::More;
use Tools qw(root);

my ($mysql, $pg) = servers();
my $replica = shop($mysql, $pg, 'shop');
my $share = qr/\d+% done, [\d.]+ \w+\/s, about \d+ s left/;

# The notices of a statement. One that is $endless is cancelled after its first.
sub messages ($statement, $endless = 0) {
    my $said = '';
    local $SIG{__WARN__} = sub ($notice) { $said .= $notice };
    my $session = $pg->session;
    $session->{PrintWarn} = 1;
    $session->do(q{SET mysql_cdc.progress_interval = '1ms'});
    $session->do($statement, { pg_async => PG_ASYNC });
    poll_until('an answer', sub { $session->pg_ready || $endless && $said });
    $endless ? $session->pg_cancel : $session->pg_result;
    return $said;
}

sub activity ($expression) {
    return $pg->poll_until(<<~"SQL");
        SELECT $expression FROM pg_stat_activity
        WHERE backend_type = 'mysql_cdc stream' AND application_name = 'mysql_cdc shop'
        SQL
}

# The value of a metric for Prometheus, of which there must be just one.
sub metric ($group, $name) {
    my ($query) = slurp(root() . '/contrib/prometheus/queries.yaml') =~
      /^mysql_cdc_$group:\n  query: \|\n(.*?)^  metrics:/ms;
    return $pg->value("SELECT (SELECT $name FROM ($query) q)");
}

subtest 'an idle source' => sub {
    ok($replica->poll_source(q{lag = '0' AND lag_bytes = 0}), 'has no lag');
    my $event = $pg->value('SHOW server_version_num') >= 170_000 ? 'MysqlCdcBinlog' : 'Extension';
    ok(activity("state = 'idle' AND query = 'streaming' AND wait_event = '$event'"),
        'and a worker that waits for the log');
};

subtest 'a source that is held up' => sub {
    my $holder = $pg->session;
    $holder->do('BEGIN; LOCK shop.item');
    await_lock_wait(trade($replica), $holder);
    ok($replica->poll_source(q{lag > '1 s'}), 'falls behind');
    like(
        messages(q{CALL mysql_cdc.wait('shop')}, 'endless'),
        qr/reading the log: 0% done, 0 MB\/s, no progress/,
        'as wait says');
    like($pg->error(q{CALL mysql_cdc.wait('shop', '0.1 s')}), qr/timed out/, 'unless it gives up');
    $holder->do('COMMIT');
    ok($replica->poll_source(q{lag = '0'}), 'until it can go on');
};

subtest 'a table that is held up' => sub {
    my $holder = $pg->session;
    $holder->do('BEGIN; LOCK shop.item IN ACCESS SHARE MODE');
    $replica->mysql->sql('ALTER TABLE item ADD extra INT');
    $replica->poll_table('item', 'last_error IS NOT NULL');
    like(
        messages(q{CALL mysql_cdc.wait('shop')}, 'endless'),
        qr/NOTICE: .*\nDETAIL:  It is retrying: item: .*lock/,
        'is named by wait, with the cause');
    is(metric('tables', 'blocked'), 1, 'and counted for Prometheus');
    $holder->do('COMMIT');
    is_replicated($replica, 'and catches up');
};

subtest 'the queries for Prometheus' => sub {
    $pg->sql(q{CREATE ROLE exporter LOGIN; SELECT mysql_cdc.grant_watcher('exporter')});
    my $session = $pg->session('exporter');
    my $queries = slurp(root() . '/contrib/prometheus/queries.yaml');
    my %metrics;
    while ($queries =~ /^(\w+):\n  query: \|\n(.*?)^  metrics:\n(.*?)(?:^$|\z)/msg) {
        my ($prefix, $query, $listed) = ($1, $2, $3);
        my @names = sort $listed =~ /- (\w+):/g;
        my $statement = $session->prepare($query);
        $statement->execute;
        is_deeply([ sort $statement->{NAME}->@* ], \@names, "$prefix gives its metrics");
        $statement->finish;
        $metrics{"${prefix}_$_"} = 1 for @names;
    }
    my @used = slurp(root() . '/contrib/prometheus/alerts.yaml') =~ /\b(mysql_cdc_\w+)/g;
    is_deeply([ grep { !$metrics{$_} } @used ], [], 'and the alerts use no others');
};

subtest 'the metrics of differences, gaps and backlogs' => sub {
    $replica->mysql->sql('CREATE TABLE audited (id INT PRIMARY KEY)');
    $replica->wait->call('remove_table', ['audited']);
    $replica->add_table('audited', target => 'shop.audit', mode => 'history', feed => 1)->wait;
    $pg->sql(q{SELECT mysql_cdc.add_consumer('slow')});
    my $metrics = sub {
        return join ' ', metric('tables', 'differences'), metric('status', 'rows_differ'),
          metric('last_day', 'gaps'), metric('consumer', 'backlog');
    };
    is($metrics->(), '0 0 0 0', 'are zero at first');
    $replica->mysql->script('SET sql_log_bin = 0; INSERT INTO audited VALUES (1)');
    $pg->sql(q{SELECT mysql_cdc.verify('shop', 'audited')});
    is($metrics->(), '1 1 0 0', 'show a row that differs');
    $replica->call('resync', ['audited'])->wait;
    is($metrics->(), '0 0 1 1', 'and then the gap and the event of its mend');
    $replica->call('remove_table', ['audited']);
    $replica->add_table('audited', target => 'shop.once', stream => 0)->wait;
    $replica->mysql->sql('INSERT INTO audited VALUES (2)');
    $pg->sql(q{SELECT mysql_cdc.verify('shop', 'audited')});
    is($replica->table('audited', 'differences') . metric('tables', 'differences'),
        '10', 'a stale one-off copy does not count');
    $replica->call('remove_table', ['audited'])->mysql->sql('DROP TABLE audited');
};

subtest 'long calls' => sub {
    $replica->mysql->script(<<~"SQL");
        CREATE TABLE big (id INT PRIMARY KEY, a INT UNIQUE, b INT UNIQUE);
        INSERT INTO big SELECT i, i, i FROM @{[ series(10_000) ]};
        SQL
    $replica->wait;
    like(
        messages(q{SELECT mysql_cdc.verify('shop')}),
        qr/reading both sides: $share/,
        'verify reports its progress');
    like(
        messages(q{CALL mysql_cdc.prepare_cutover('shop')}),
        qr/checking constraints: 50% done.*$share/s,
        'so does prepare_cutover');
    $replica->mysql->sql('ALTER TABLE big ADD UNIQUE (a, b)');
    like(
        messages(q{CALL mysql_cdc.cutover('shop', quiet => '0')}),
        qr/completing the targets: $share/,
        'and cutover');
};

done_testing();
