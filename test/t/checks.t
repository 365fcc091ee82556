# Each table is compared with MySQL in the background, and status says what was found.
use v5.36;
use DBD::Pg qw(:async);
use Faults qw(series);
use Harness qw(servers is_replicated background poll_until);
use Test::More;
use Time::HiRes qw(sleep);

# With a slow WAL writer, a crash loses any commit that was not awaited.
my %settings = ('mysql_cdc.verify_interval' => 0, wal_writer_delay => '10s');
my ($mysql, $pg) = servers(durable => 1, pg => { settings => \%settings });
my $shop = Replica->new($mysql, $pg, 'shop');
$shop->mysql->script(<<~"SQL");
    CREATE TABLE item (id INT PRIMARY KEY, n INT);
    INSERT INTO item SELECT i, 0 FROM @{[ series(1500) ]};
    CREATE TABLE `odd.word` (w VARCHAR(9) PRIMARY KEY);
    INSERT INTO `odd.word` SELECT CONCAT(IF(i % 2, 'a', 'A'), i) FROM @{[ series(1500) ]};
    CREATE TABLE keyless (n INT);
    CREATE TABLE recent (id INT PRIMARY KEY);
    CREATE TABLE filtered LIKE recent;
    CREATE TABLE versioned LIKE item;
    CREATE TABLE audited LIKE item;
    INSERT INTO versioned SELECT * FROM item;
    INSERT INTO audited VALUES (1, 0), (2, 0);
    INSERT INTO recent VALUES (1), (2);
    INSERT INTO filtered VALUES (1), (2);
    SQL
$shop->add_source->add_table('recent', copy => 0)->add_table('filtered', row_filter => 'id > 1');
$shop->add_table('versioned', mode => 'history');
$shop->add_table('audited', history_target => 'shop.audit')->add_tables->wait;
$shop->mysql->script("UPDATE $_ SET n = 1 WHERE id = 1; DELETE FROM $_ WHERE id = 2")
  for qw(versioned audited);

sub status ($expression) { return $pg->value("SELECT $expression FROM mysql_cdc.status") }

sub set_interval ($interval) {
    $pg->sql("ALTER SYSTEM SET mysql_cdc.verify_interval = '$interval'");
    return $pg->sql('SELECT pg_reload_conf()');
}

# Sets verify_interval to about a week, but to a new value each time. A change of that setting makes
# the stream worker look for due tables at once; otherwise it may take a minute.
sub look_again () {
    state $seconds = 7 * 24 * 3600;
    return set_interval(++$seconds);
}

# Makes every table due, and waits for its turn. The rests between the reads are cut short.
sub run_checks () {
    $pg->sql(q{UPDATE mysql_cdc.table_progress SET checked_at = now() - interval '8 days'});
    look_again();
    return poll_until(
        'all tables to have had their turn',
        sub {
            look_again() if $pg->value(<<~'SQL');
                UPDATE mysql_cdc.source_settings SET check_not_before = NULL
                WHERE check_not_before IS NOT NULL RETURNING true
                SQL
            return $pg->value(<<~'SQL');
                SELECT bool_and(checked_at > now() - interval '1 day') FROM mysql_cdc.table_progress
                WHERE state = 'streaming'
                SQL
        },
        Process::patience(),
        0.1);
}

sub differences () {
    return join ' ', $pg->column(<<~'SQL');
        SELECT source_table || ':' || differences FROM mysql_cdc.tables WHERE differences > 0 ORDER BY 1
        SQL
}

sub error_of ($procedure) { return $pg->error("CALL mysql_cdc.$procedure('shop')") }

subtest 'tables that are right, partial by choice, or being written to' => sub {
    my $loaded = $shop->table('item', 'verified_at');
    my $writer = background(
        sub {
            my $session = $shop->mysql->session;
            $session->do('UPDATE item SET n = n + 1 WHERE id % 100 = 0') while sleep 0.01;
        });
    run_checks();
    $mysql->stop_clients($writer);
    is($shop->table('item', "verified_at > '$loaded'"), 1, 'are compared');
    is($shop->table('recent', 'verified_at'), undef, 'but for the partial one');
    is(differences() . status('status'), 'ok', 'and nothing is found');
    is(error_of('wait'), '', 'so wait succeeds');
};

subtest 'changes that no log shows' => sub {
    set_interval(0);
    $shop->mysql->script(<<~'SQL');
        SET sql_log_bin = 0;
        UPDATE item SET n = -1 WHERE id = 1;
        DELETE FROM item WHERE id = 1499;
        DELETE FROM `odd.word` WHERE w = 'a1';
        SQL
    $pg->sql('INSERT INTO shop.keyless VALUES (1)');
    run_checks();
    is(differences(), 'item:2 keyless:1 odd.word:1', 'are found, on either side');
    is(status(q{concat_ws(' ', healthy, status)}), 'f rows differ', 'the source is unhealthy');
    like(
        $pg->value(
            q{SELECT detail FROM mysql_cdc.events WHERE event = 'difference' AND source_table = 'item'}
        ),
        qr/\(id\)=\(1\)/,
        'and an event names a row');
    for my $procedure (qw(wait run)) {
        my $error = error_of($procedure);
        like($error, qr/3 tables .* differ.*\nDETAIL: .*shop\.\Q$_\E/, "$procedure fails, and names $_")
          for qw(item keyless odd.word);
    }
    is($shop->source('state'), 'paused', 'run has paused the source all the same');
    $shop->resume;

    $pg->crash;
    $shop->mysql->script('ALTER TABLE item ADD note TEXT; RENAME TABLE item TO article');
    $pg->start;
    like(error_of('wait'), qr/3 tables .*shop\.article/s, 'wait catches up before it fails');
    is(differences(), 'article:2 keyless:1 odd.word:1', 'the findings last through a crash and DDL');
    $shop->call('resync', ['keyless']);
    like(error_of('wait'), qr/2 tables .* differ/, 'wait waits for a mend');
    is(differences(), 'article:2 odd.word:1', 'a mend clears the finding');
    $pg->sql($_) for status('advice') =~ /(SELECT .*?\));/g;
    is(differences() . status('status'), 'ok', 'and so do the calls in the advice');
    is_replicated($shop, 'which repair the rows', tables => [qw(article odd.word keyless)]);
};

subtest 'a comparison that is under way' => sub {
    my $place = 'SELECT compared_up_to::text FROM mysql_cdc.table_checks';
    $pg->sql(<<~'SQL');
        DELETE FROM shop.article WHERE id = 1400;
        ALTER TABLE mysql_cdc.table_checks ADD CONSTRAINT slowly CHECK (pg_sleep(0.2)::text = '');
        UPDATE mysql_cdc.source_settings SET check_not_before = NULL;
        UPDATE mysql_cdc.table_progress SET checked_at = now() - interval '8 days'
        WHERE table_id = (SELECT id FROM mysql_cdc.table_config WHERE source_table = 'article');
        SQL
    look_again();
    my $rest = 'SELECT extract(epoch FROM check_not_before - now()) FROM mysql_cdc.source_settings';
    cmp_ok($pg->poll_until($rest), '>', 8, 'rests 49 times as long as it has worked');
    is($pg->value($place), '{1000}', 'after one short read');

    $pg->sql(<<~'SQL');
        ALTER TABLE mysql_cdc.table_checks DROP CONSTRAINT slowly;
        UPDATE mysql_cdc.source_settings SET check_not_before = now() + interval '1 day';
        DELETE FROM shop.article WHERE id = 5;
        SQL
    $pg->crash;
    $shop->mysql->sql('ALTER TABLE article DROP note');
    $pg->start;
    $shop->wait;
    run_checks();
    is(differences(), 'article:1', 'and goes on from there after a crash and DDL');
    $pg->sql(q{SELECT mysql_cdc.verify('shop', 'article')});
    is(differences(), 'article:2', 'what verify finds counts too');
    $shop->mysql->sql('DROP TABLE article');
    is($shop->wait && status('status'), 'ok', 'a dropped table does not');
};

subtest 'a table whose definition has changed unseen' => sub {
    $shop->mysql->script('SET sql_log_bin = 0; ALTER TABLE keyless ADD m INT');
    run_checks();
    like(status('advice'), qr/keyless: .*definition.*resync/, 'is reported too');
    like(error_of('wait'), qr/1 table .* differ.*keyless/s, 'also by wait');
    $shop->call('resync', ['keyless']);
    is_replicated($shop, 'and mended by the call in the advice', tables => ['keyless']);
    is(status('status'), 'ok', 'after which all is well');
};

subtest 'a finding that has just been reported' => sub {
    set_interval(0);
    $pg->sql(<<~'SQL');
        DELETE FROM shop.filtered;
        UPDATE mysql_cdc.source_settings SET check_not_before = NULL;
        UPDATE mysql_cdc.table_progress SET checked_at = now() - interval '8 days'
        WHERE table_id = (SELECT id FROM mysql_cdc.table_config WHERE source_table = 'filtered');
        SQL
    look_again();
    poll_until('the finding', \&differences);

    # With the checks on, the restarted worker would find the difference again.
    set_interval(0);
    $pg->crash;
    $pg->start;
    is(differences(), 'filtered:1', 'outlives a crash');
    $pg->sql($_) for error_of('wait') =~ /HINT: .*(SELECT .*\));/;
    is(error_of('wait') . differences(), '', 'until the call in the hint of wait mends the table');
};

subtest 'a repair that is under way' => sub {
    $pg->sql('DELETE FROM shop.filtered');
    $shop->call('verify', ['filtered']);
    my ($repairer, $waiter) = map { $pg->session } 1, 2;
    my $wait_through = sub ($end) {
        $repairer->do(q{BEGIN; SELECT mysql_cdc.verify('shop', 'filtered', repair => true)});
        like(
            $pg->error(q{CALL mysql_cdc.wait('shop', timeout => '0.1 s')}),
            qr/timed out.*repair .* has yet to commit/s,
            'holds wait up');
        $waiter->do(q{CALL mysql_cdc.wait('shop')}, { pg_async => PG_ASYNC });
        $pg->poll_until(q{SELECT wait_event_type = 'Extension' FROM pg_stat_activity WHERE pid = ?},
            $waiter->{pg_pid});
        $repairer->do($end);
        return eval { $waiter->pg_result; 1 } ? '' : $@;
    };
    like($wait_through->('ROLLBACK'), qr/known to differ/, 'which fails if it is rolled back');
    is($wait_through->('COMMIT'), '', 'and succeeds if it commits');
};

done_testing();
