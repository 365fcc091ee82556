# The binlog is reset or purged, with or without the part that is still needed.
use v5.36;
use Faults qw(shop trade is_intact count_events install_gates gate_row close_gates open_gates
  await_held);
use Harness qw(servers is_replicated);
use Test::More;

sub paused ($replica) {
    $replica->pause->poll_source('pid IS NULL');
    return $replica;
}

sub await_newest_file ($replica) {
    my $newest = ($replica->mysql->binlogs)[-1][0];
    $replica->poll_source("binlog_file = '$newest'");
    return $replica;
}

sub is_recopied ($replica) {
    is_replicated($replica, 'the source recovers by itself');
    is(join(' ', $replica->recopied), 'item journal', 'by copying every table again');
    is(count_events($replica, 'recopy'), 2, 'which is recorded');
    is_replicated(trade($replica), 'and streams afterwards');
    $replica->remove;
    return;
}

sub reset_and_refilled ($mysql, $pg) {
    my $replica = paused(trade(shop($mysql, $pg, 'refilled'))->wait);
    my ($file, $offset) = map { $replica->source($_) } qw(binlog_file binlog_position);
    trade($replica);

    # A file is told from an earlier one of its name by the second in which it was created.
    $mysql->poll_until('SELECT UNIX_TIMESTAMP() > ?',
        $pg->value('SELECT file_created FROM mysql_cdc.source_progress'));
    $mysql->reset_binlogs;
    trade($replica) for 1 .. 30;
    my ($name, $size) = ($mysql->binlogs)[0]->@*;
    ok($name eq $file && $size > $offset, 'the new log has a place of the same name');
    return is_recopied($replica->resume);
}

sub reset_while_streaming ($mysql, $pg) {
    my $replica = trade(shop($mysql, $pg, 'live'))->wait;
    $replica->mysql->script('SET sql_log_bin = 0; INSERT INTO journal VALUES (9)');
    $mysql->reset_binlogs;
    return is_recopied(trade($replica));
}

sub purged_while_paused ($mysql, $pg) {
    my $replica = paused(shop($mysql, $pg, 'purged'));
    $pg->sql('CREATE VIEW stock AS SELECT count(*) || $$ $$ || sum(n) FROM purged.item');
    $pg->sql(gate_row('purged.item', 3));
    close_gates($pg, 'purged');
    trade($replica);
    $mysql->sql('FLUSH BINARY LOGS');
    $mysql->purge_binlogs;
    await_held($replica->resume, 'stream');
    is($pg->value('TABLE stock'), '100 0', 'the old rows stay readable meanwhile');
    open_gates($pg);
    return is_recopied($replica);
}

sub purged_behind_failed_table ($mysql, $pg) {
    my $replica = shop($mysql, $pg, 'failed');
    $pg->sql('ALTER TABLE failed.item ADD CONSTRAINT refuse CHECK (n = 0)');
    trade($replica)->poll_table('item', q{state = 'error'});
    $mysql->sql('FLUSH BINARY LOGS');
    await_newest_file($replica)->mysql->purge_binlogs;
    $pg->sql('ALTER TABLE failed.item DROP CONSTRAINT refuse');
    is_replicated(trade($replica)->resume, 'the table recovers');
    is(join(' ', $replica->recopied), 'item', 'and it alone is copied again');
    $replica->remove;
    return;
}

sub purged_behind_idle_source ($mysql, $pg) {
    my $replica = shop($mysql, $pg, 'quiet');
    $mysql->create_database('busy')->sql('CREATE TABLE t (id INT PRIMARY KEY)');
    for my $id (1 .. 3) {
        $mysql->sql('INSERT INTO busy.t VALUES (?)', $id);
        $mysql->sql('FLUSH BINARY LOGS');
    }
    await_newest_file($replica);

    # Only what the worker has stored survives a restart.
    $pg->stop;
    $mysql->purge_binlogs;
    $pg->start;
    is_intact(trade($replica), 'the position has moved on');
    $replica->remove;
    return;
}

# Postgres has one SQLSTATE for every missing file. Here the worker meets it as it saves its place.
sub other_file_missing ($mysql, $pg) {
    my $replica = shop($mysql, $pg, 'unrelated');
    $pg->sql(<<~'SQL');
        CREATE FUNCTION read_absent() RETURNS trigger LANGUAGE plpgsql
          AS $$ BEGIN PERFORM pg_read_file('absent'); END $$;
        CREATE TRIGGER read_absent BEFORE UPDATE ON mysql_cdc.source_progress FOR EACH ROW
          WHEN (NEW.binlog_position > OLD.binlog_position) EXECUTE FUNCTION read_absent();
        ALTER TABLE mysql_cdc.source_progress ENABLE ALWAYS TRIGGER read_absent
        SQL
    trade($replica)->poll_source(q{last_error ~ 'could not open file "absent"'});
    ok($replica->source('binlog_position'), 'the position stays');
    $pg->sql('SET client_min_messages = warning; DROP FUNCTION read_absent CASCADE');
    is_intact($replica->resume, 'and the source goes on from it');
    $replica->remove;
    return;
}

sub check_source (%options) {
    my ($mysql, $pg) = servers(mysql => \%options);
    my $flavor = $mysql->flavor . (%options ? ' without GTIDs' : '');
    install_gates($pg);
    subtest "$flavor: reset, and filled again" => \&reset_and_refilled, $mysql, $pg;
    subtest "$flavor: reset while streaming" => \&reset_while_streaming, $mysql, $pg;
    subtest "$flavor: purged while paused" => \&purged_while_paused, $mysql, $pg;
    subtest "$flavor: purged behind a failed table" => \&purged_behind_failed_table, $mysql, $pg;
    subtest "$flavor: purged behind an idle source" => \&purged_behind_idle_source, $mysql, $pg;
    subtest "$flavor: another file is missing" => \&other_file_missing, $mysql, $pg;
    $_->crash for $pg, $mysql;
    return $mysql;
}

check_source(gtid => 0) if check_source()->has_gtid_mode;

done_testing();
