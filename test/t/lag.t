# The lag of tables and sources, and what status says about its causes.
use v5.36;
use Faults qw(shop trade is_intact count_events install_gates close_gates open_gates await_held);
use Harness qw(servers is_replicated background poll_until);
use List::Util qw(max);
use Test::More;
use Time::HiRes qw(sleep);

my ($mysql, $pg) = servers(mysql => { gtid => 1 }, durable => 1);
my $shop = shop($mysql, $pg, 'shop');

sub status ($replica, $expression) {
    return $pg->value("SELECT $expression FROM mysql_cdc.status WHERE source = ?", $replica->name);
}

sub poll_status ($replica, $condition) {
    return poll_until("$condition of status", sub { status($replica, $condition) });
}

subtest 'a table whose DDL waits for a reader' => sub {
    my $reader = $pg->session;
    $reader->do('BEGIN; SELECT * FROM shop.item');
    $shop->mysql->sql('ALTER TABLE item ADD extra INT');
    trade($shop)->poll_table('item', q{lag > '2 s'});
    ok($shop->poll_table('journal', q{lag < '1 s'}), 'lags alone');
    is(status($shop, q{lag > '2 s' AND NOT healthy}), 1, 'and so does its source');
    is(
        status($shop, q{concat_ws(' ', status, tables_streaming, tables)}),
        'table behind 1 2',
        'whose status says why');
    like(status($shop, 'advice'), qr/item: .*Blocked by process $reader->{pg_pid}\./, 'and who');
    unlike(status($shop, 'advice'), qr/ALTER|SQL statement/, 'but not in which statement of ours');

    $pg->sql(q{SELECT mysql_cdc.pause('shop')});
    $reader->{InactiveDestroy} = 1;
    $pg->crash;
    $pg->start;
    is($shop->table('item', q{lag > '2 s'}), 1, 'the lag outlasts a crash');
    is_intact($shop->resume, 'the table catches up');
    ok(poll_status($shop, q{healthy AND lag = '0'}), 'and nothing lags');
};

subtest 'a table with a locked row' => sub {
    my ($bystander, $holder) = ($pg->session, $pg->session);
    $bystander->do('BEGIN; SELECT * FROM shop.item WHERE id = 40 FOR UPDATE');
    $holder->do('BEGIN; SELECT * FROM shop.item WHERE id = 1 FOR UPDATE');
    like(
        trade($shop)->poll_table('item', 'last_error'),
        qr/Blocked by process $holder->{pg_pid}\./,
        'names just the process that holds that row');
    $_->do('COMMIT') for $bystander, $holder;
    is_intact($shop, 'and catches up');
};

subtest 'a table that has failed' => sub {
    $pg->sql('ALTER TABLE shop.journal ADD CONSTRAINT small CHECK (n < 5)');
    $shop->mysql->sql('INSERT INTO journal VALUES (5)');
    ok($shop->poll_table('journal', q{state = 'error' AND lag > '1 s'}), 'lags');
    like(status($shop, 'advice'), qr/"small".*resume\('shop'\)/, 'the advice names the call');
    unlike(status($shop, 'advice'), qr/INSERT|SQL statement/, 'and no statement of ours');
    $pg->sql('ALTER TABLE shop.journal DROP CONSTRAINT small');
    is_intact($shop->resume, 'which helps');
};

subtest 'the counts of tables' => sub {
    my $counts = q{tables_streaming || '/' || tables};
    $shop->mysql->script('CREATE TABLE a (id INT PRIMARY KEY); CREATE TABLE b LIKE a');
    is(status($shop->wait, $counts), '4/4', 'follow CREATE');
    $shop->mysql->sql('DROP TABLE a');
    is(status($shop->wait, $counts), '3/3', 'and DROP');
    is($shop->table('a', 'lag'), undef, 'after which a table has no lag');
    $shop->call('remove_table', [$_]) for qw(a b);
    is(status($shop->wait, $counts), '2/2', 'and remove_table');
    $shop->add_table('b', target => 'shop.snapshot', stream => 0)->wait;
    is(status($shop, $counts), '2/3', 'a table that was only copied does not stream');
    $shop->poll_table('b', q{lag > '1 s'});
    ok(poll_status($shop, q{healthy AND lag = '0'}), 'and its age is not its source\'s');
    $shop->call('remove_table', ['b'])->mysql->sql('DROP TABLE b');
};

subtest 'an idle source' => sub {
    my $saved = $pg->value('SELECT current_as_of FROM mysql_cdc.source_progress');
    poll_status($shop, "lag = '0' AND clock_timestamp() > timestamptz '$saved' + '3 s'");
    is($shop->pause->source("clock_timestamp() - lag > timestamptz '$saved' + '1 s'"),
        1, 'lags from when its worker stops, and not from its last change');
    $shop->resume;
};

subtest 'a busy source' => sub {
    $shop->wait;
    my $writer = background(
        sub {
            my $session = $shop->mysql->session;
            $session->do('UPDATE item SET n = n + 1 WHERE id = 1') while sleep 0.01;
        });

    # By whole seconds, the lag would be over 0.3 s for most of every second.
    my $session = $pg->session;
    my $sample = 'SELECT extract(epoch FROM lag) FROM pg_sleep(0.05), mysql_cdc.sources';
    my $is_low = sub {
        my @lags = map { $session->selectrow_array($sample) } 1 .. 25;
        return max(@lags) < 0.3 && grep { $_ > 0 } @lags;
    };
    ok(poll_until('a second of low lag', $is_low), 'does not seem behind for its coarse times');
    $mysql->stop_clients($writer);
};

subtest 'heartbeats that queue up while the worker is busy' => sub {
    install_gates($pg);
    $pg->sql(q{ALTER TABLE shop.journal ADD CONSTRAINT gated CHECK (public.pass_gate('row ' || n))});
    close_gates($pg, 'row 11', 'row 12');
    $shop->wait->mysql->sql('INSERT INTO journal VALUES (11)');
    await_held($shop, 'stream');
    my $held = $pg->value('SELECT now()::text');
    my $await = sub ($time) { $pg->poll_until('SELECT now() > ?::timestamptz + ?::interval', $held, $time) };
    $await->('0.5 s');
    $shop->mysql->sql('INSERT INTO journal VALUES (12)');
    my $written = $pg->value('SELECT now()::text');
    $await->('2.5 s');
    $pg->sql(q{DELETE FROM closed_gate WHERE name = 'row 11'});
    $pg->poll_until('SELECT count(*) FROM shop.journal WHERE n = 11');
    await_held($shop, 'stream');
    is(status($shop, "now() - lag < timestamptz '$written' + '1 s'"), 1, 'do not hide a row that is overdue');
    open_gates($pg);
    is_intact($shop, 'which then arrives');
    $pg->sql('ALTER TABLE shop.journal DROP CONSTRAINT gated');
};

subtest 'heartbeats that queue up during a long catch-up' => sub {
    $pg->sql('ALTER TABLE shop.journal ADD CONSTRAINT small CHECK (n < 20)');

    # A statement ends a batch, so each of these rows takes a turn of the catch-up lane.
    $shop->mysql->script("INSERT INTO journal VALUES ($_); DROP TABLE IF EXISTS absent") for 21 .. 28;
    $shop->poll_table('journal', q{state = 'error'});

    # This row saves the main lane's position, which is then ahead of all those.
    $shop->mysql->sql('INSERT INTO item (n) VALUES (-1)');
    $pg->poll_until('SELECT count(*) FROM shop.item WHERE n = -1');
    $pg->sql(<<~'SQL');
        ALTER TABLE shop.journal DROP CONSTRAINT small,
          ADD CONSTRAINT slow CHECK (pg_sleep(0.6)::text = '') NOT VALID
        SQL
    my $errors = count_events($shop, 'error');
    $shop->resume;
    $pg->poll_until('SELECT count(*) FROM shop.journal WHERE n = 22');
    $shop->mysql->sql('INSERT INTO item (n) VALUES (0)');
    is_intact($shop, 'hold no row back');
    is(count_events($shop, 'error'), $errors, 'and are not taken for a log that has stopped');
    $pg->sql('ALTER TABLE shop.journal DROP CONSTRAINT slow');
};

subtest 'a password that has changed' => sub {
    $mysql->script(q{SET sql_log_bin = 0; ALTER USER cdc@'%' IDENTIFIED BY 'other'});
    $shop->pause->resume;
    ok(poll_status($shop, q{strpos(advice, $$alter_source('shop', dsn => $$) > 0}),
        'has the advice name alter_source');
    $mysql->script(q{SET sql_log_bin = 0; ALTER USER cdc@'%' IDENTIFIED BY 'secret'});
    $shop->remove;
};

subtest 'a source that is a replica' => sub {
    my $standby = $mysql->new_replica;
    my $run = sub ($statements) { $standby->script($standby->replication_wording($statements)) };
    my $cut_over = sub ($more = '') { $pg->error("CALL mysql_cdc.cutover('second', quiet => '0'$more)") };
    $standby->catch_up($mysql);
    my $replica = Replica->new($standby, $pg, 'second', database => 'shop');
    $replica->add(target_schema => 'second')->wait;
    ok(poll_status($replica, 'healthy'), 'is healthy');
    my @calls = map { "$_('second')" } 'CALL mysql_cdc.wait', 'SELECT mysql_cdc.verify', 'CALL mysql_cdc.run';
    is($pg->notices($calls[0]), '', 'and wait has nothing to say');

    $run->('STOP SLAVE IO_THREAD');
    like($pg->notices($_), qr/WARNING: .*may lack.*START (REPLICA|SLAVE)/s, "$_ warns once it has stopped") for @calls;
    $replica->resume;
    ok(poll_status($replica, q{status = 'replica stopped'}), 'status says so');
    like(status($replica, 'advice'), qr/START (REPLICA|SLAVE)/, 'the advice says so');
    ok($replica->poll_table('item', q{lag > '1 s'}), 'and every table lags');
    like($cut_over->(), qr/blocked by stopped_replica.*START (REPLICA|SLAVE)/s, 'a cut-over is refused');
    is($cut_over->(q{, dry_run => true, leave_out => '{stopped_replica}'}), '', 'unless it is told not to mind');
    $run->('STOP SLAVE');
    $pg->crash;
    $pg->start;
    is(status($replica->wait, q{lag > '1 s' AND NOT healthy}), 1, 'also after a crash');

    $run->('CHANGE MASTER TO MASTER_DELAY = 3600; START SLAVE');
    if ($standby->is_mariadb) {
        ok(poll_status($replica, q{healthy AND advice ~ 'GRANT REPLICA MONITOR'}),
            'the advice names the grant that shows its lag');
        like($cut_over->(', dry_run => true'), qr/blocked by hidden_replica.*GRANT REPLICA MONITOR/s, 'which a cut-over needs');
        is($cut_over->(q{, dry_run => true, leave_out => '{hidden_replica}'}), '', 'unless it is told not to mind');
        $standby->script(q{SET sql_log_bin = 0; GRANT REPLICA MONITOR ON *.* TO cdc@'%'});
    }
    $shop->mysql->script('SET timestamp = UNIX_TIMESTAMP() - 600; ALTER TABLE item DROP extra');
    ok(poll_status($replica, q{status <> 'replica stopped' AND lag > '2 s'}), 'its own lag counts');
    like($cut_over->(), qr/is a replica that is \d+ s behind/, 'and keeps a cut-over from losing writes');
    $run->('STOP SLAVE; CHANGE MASTER TO MASTER_DELAY = 0; START SLAVE');
    $standby->catch_up($mysql);
    is_replicated($replica, 'until it has caught up');
    ok(poll_status($replica, q{healthy AND lag = '0' AND advice IS NULL}), 'and all is well');

    my $filter =
      $standby->is_mariadb
      ? q{SET GLOBAL replicate_ignore_table = 'shop.item'}
      : 'CHANGE REPLICATION FILTER REPLICATE_IGNORE_TABLE = (shop.item)';
    $run->("STOP SLAVE SQL_THREAD; $filter; START SLAVE");
    like($cut_over->(', dry_run => true'), qr/blocked by filtered_replica.*Ignore_Table = shop.item/s, 'a filter blocks a cut-over');
    is($cut_over->(q{, dry_run => true, leave_out => '{filtered_replica}'}), '', 'unless it is told not to mind');
    ok(poll_status($replica, q{advice ~ 'Ignore_Table = shop.item'}), 'and the advice names it');
};

done_testing();
