# Postgres will not take a change: because of one target, which then fails alone, or for want of
# something that the whole source waits for.
use v5.36;
use DBD::Pg qw(:async);
use Faults qw(series shop trade is_intact count_events install_gates gate_row close_gates open_gates
  await_held);
use Harness qw(servers is_replicated);
use Test::More;

my ($mysql, $pg) = servers(pg => { settings => { deadlock_timeout => '100ms' } });

# Returns a replica whose item has failed, on account of the statement $harm and a change of item 42.
sub fails_alone ($name, $harm, $reason) {
    my $replica = shop($mysql, $pg, $name);
    $pg->sql($harm);
    $replica->mysql->script(<<~'SQL');
        BEGIN;
        UPDATE item SET n = 5 WHERE id IN (41, 43);
        UPDATE item SET n = 100000, note = '7' WHERE id = 42;
        INSERT INTO journal VALUES (42);
        COMMIT;
        SQL
    $replica->poll_table('item', q{state = 'error'});
    like($replica->table('item', 'last_error'), $reason, 'the table fails, and says why');
    like($pg->error('CALL mysql_cdc.wait(?, ?)', $name, '5 s'), qr/item.* failed/, 'wait names it');
    cmp_ok(count_events($replica, 'error'), '>', 0, 'the failure is recorded');

    trade($replica);
    $pg->poll_until("SELECT count(*) >= 3 FROM $name.journal");
    is(join("\n", $replica->differences(tables => ['journal'])), '', 'the other table goes on');
    is($replica->source('state'), 'streaming', 'as does the source');
    return $replica;
}

sub refuses_row ($name, $harm, $reason, $cure) {
    my $replica = fails_alone($name, $harm, $reason);
    like($replica->table('item', 'last_error'), qr/key[^\n]*\b42\b/, 'the key of the row is named');
    is($pg->value("SELECT sum(n) FROM $name.item"), 0, 'no part of the transaction is applied');
    $replica->resume->poll_table('item', q{state = 'error'});
    $pg->restart;
    $pg->sql($cure);
    is_intact(trade($replica)->resume, 'once that is mended, resume catches it up');
    is($replica->table('item', 'last_error'), undef, 'and clears the error');
    $replica->remove;
    return;
}

subtest
  'a CHECK' => \&refuses_row,
  'checked',
  'ALTER TABLE checked.item ADD CONSTRAINT small CHECK (n < 1000)', qr/"small"/,
  'ALTER TABLE checked.item DROP CONSTRAINT small';

subtest
  'a unique index' => \&refuses_row,
  'indexed',
  'CREATE UNIQUE INDEX one_note ON indexed.item (note)', qr/"one_note"/,
  'DROP INDEX indexed.one_note';

# Here no single row is at fault.
sub was_altered ($name, $harm, $reason, $cure) {
    my $replica = fails_alone($name, "ALTER TABLE $name.item $harm", $reason);
    $pg->sql("ALTER TABLE $name.item $cure");
    is_intact($replica->resume, 'once that is undone, resume catches it up');
    $replica->remove;
    return;
}

subtest
  'a column that was narrowed' => \&was_altered,
  'narrowed',
  'ALTER n TYPE smallint', qr/"n".*smallint/s, 'ALTER n TYPE integer';

subtest
  'a column that was renamed' => \&was_altered,
  'renamed',
  'RENAME note TO remark', qr/"note"/, 'RENAME remark TO note';

subtest 'a target that was dropped' => sub {
    my $replica = fails_alone('dropped', 'DROP TABLE dropped.item', qr/dropped|exist/);
    is_replicated($replica->call('resync', ['item']), 'resync makes it again');
    is_replicated(trade($replica), 'and it streams');
    $replica->remove;
};

sub is_retrying ($replica, $reason) {
    like($replica->poll_source(q{CASE WHEN state = 'retrying' THEN last_error END}),
        $reason, 'the source is retrying, and says why');
    return;
}

subtest 'a full disk' => sub {
    my $replica = shop($mysql, $pg, 'disk');
    $pg->sql(<<~'SQL');
        CREATE FUNCTION no_space() RETURNS trigger LANGUAGE plpgsql AS $$
        BEGIN RAISE disk_full USING MESSAGE = 'No space left on device'; END $$;
        CREATE TRIGGER no_space BEFORE INSERT ON disk.journal FOR EACH ROW EXECUTE FUNCTION no_space();
        ALTER TABLE disk.journal ENABLE ALWAYS TRIGGER no_space;
        SQL
    is_retrying(trade($replica), qr/No space left/);
    is($pg->value('SELECT sum(n) FROM disk.item'), 0, 'no part of the transaction is applied');
    $pg->sql('DROP TRIGGER no_space ON disk.journal');
    is_intact($replica, 'it goes on by itself once there is room');
    $replica->remove;
};

subtest 'no room to spool a huge transaction' => sub {
    my $replica = shop($mysql, $pg, 'spool');
    $pg->sql(q{ALTER DATABASE postgres SET temp_file_limit = '1MB'});
    $replica->pause->mysql->sql(
        q{INSERT INTO item (n, note) SELECT i, REPEAT('x', 60000) FROM } . series(800));
    is_retrying($replica->resume, qr/temp_file_limit/);
    $pg->sql('ALTER DATABASE postgres RESET temp_file_limit');
    is_intact($replica, 'it goes on by itself once there is room');
    $replica->remove;
};

$pg->sql(<<~'SQL');
    CREATE FUNCTION has_space() RETURNS boolean LANGUAGE plpgsql AS $$
    BEGIN RAISE disk_full USING MESSAGE = 'No space left on device'; END $$;
    SQL

sub fill_disk ($target) {
    return "ALTER TABLE $target ADD CONSTRAINT space CHECK (has_space()) NOT VALID";
}

sub goes_on_with_room ($replica, $table) {
    $pg->sql('ALTER TABLE ' . $replica->name . ".$table DROP CONSTRAINT space");
    is_replicated(trade($replica), 'it goes on by itself once there is room');
    is($replica->table($table, 'last_error'), undef, 'the table has no error');
    ok($replica->poll_source('last_error IS NULL'), 'nor has the source');
    $replica->remove;
    return;
}

subtest 'a full disk during a load' => sub {
    my $replica = shop($mysql, $pg, 'fill')->remove;
    $pg->sql('SET client_min_messages = warning; DROP SCHEMA fill CASCADE');
    $replica->add_source;
    $pg->sql(q{SELECT mysql_cdc.add_tables('fill');} . fill_disk('fill.item'));
    like($replica->poll_table('item', 'last_error'), qr/No space left/, 'the table says so');
    goes_on_with_room($replica, 'item');
};

subtest 'a full disk while a table is read whole' => sub {
    my $replica = shop($mysql, $pg, 'whole');
    $pg->sql(fill_disk('whole.journal') . '; DELETE FROM whole.journal');
    $replica->call('resync', ['journal']);
    like($replica->poll_table('journal', 'last_error'), qr/No space left/, 'the table says so');
    goes_on_with_room($replica, 'journal');
};

# It is the stream worker that writes the rows of a mend.
subtest 'a full disk during a mend' => sub {
    my $replica = shop($mysql, $pg, 'refill');
    $pg->sql(fill_disk('refill.item') . '; DELETE FROM refill.item WHERE id = 10');
    is_retrying($replica->call('resync', ['item']), qr/No space left/);
    is($replica->table('item', 'state'), 'copying', 'the table is not taken for mended');
    goes_on_with_room($replica, 'item');
};

# The worker is made to close the circle, so that it is the one to find it and give way.
subtest 'a deadlock' => sub {
    my $replica = shop($mysql, $pg, 'tangled');
    install_gates($pg);
    $pg->sql(gate_row('tangled.item', 2));
    my $rival = $pg->session;
    my $lock = 'SELECT FROM tangled.item WHERE id = %d FOR UPDATE';
    $rival->do(sprintf "SET deadlock_timeout = '1h'; BEGIN; $lock", 3);
    close_gates($pg, 'tangled');
    my $worker = await_held(trade($replica), 'stream');
    $rival->do(sprintf($lock, 1), { pg_async => PG_ASYNC });
    $pg->poll_until("SELECT $worker = ANY (pg_blocking_pids($rival->{pg_pid}))");
    open_gates($pg);
    $rival->pg_result;

    ok($replica->poll_table('item', q{last_error ~ 'deadlock'}), 'the table waits, and says why');
    is($replica->source('state'), 'streaming', 'the source goes on');
    $rival->do('COMMIT');
    is_intact($replica, 'it goes on by itself');
    $replica->remove;
};

# The launcher takes one slot.
sub allow_workers ($count) {
    $pg->configure(max_worker_processes => 1 + $count, max_logical_replication_workers => 0);
    return $pg->restart;
}

subtest 'too few worker slots' => sub {
    my ($first, $second) = map { shop($mysql, $pg, $_) } qw(first second);
    $second->pause;
    allow_workers(1);
    $first->wait;
    is_retrying(trade($second)->resume, qr/streaming.*max_worker_processes/s);
    $first->pause;
    is_intact($second, 'a source starts when another frees a slot');

    # For a moment the stream worker may find its own slot still taken.
    $second->call('resync', ['item'])->poll_source(q{last_error ~ 'copying'});
    is_retrying($second, qr/copying.*max_worker_processes/s);
    allow_workers(2);
    is_replicated($second, 'a copy starts when there is a slot for it');

    allow_workers(0);
    is_retrying($second, qr/max_worker_processes/);
};

done_testing();
