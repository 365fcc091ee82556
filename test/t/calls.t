# A configuring call discards the batch that is under way only if it bears on it.
use v5.36;
use Faults qw(shop trade install_gates close_gates open_gates await_held);
use Harness qw(servers is_replicated);
use Test::More;

my ($mysql, $pg) = servers(mysql => { options => ['--loose-innodb-native-foreign-keys'] });
my $replica = shop($mysql, $pg, 'shop');
my $source = $replica->mysql;
install_gates($pg);

# A sequence counts the writes of item 1, even those that are rolled back.
$pg->sql(<<~'SQL');
    CREATE SEQUENCE public.writes;
    ALTER TABLE shop.item ADD CHECK (CASE WHEN id <> 1 THEN true
      WHEN nextval('public.writes') > 0 THEN public.pass_gate('shop') END) NOT VALID;
    SELECT nextval('public.writes');
    SQL
$source->script('CREATE TABLE other (id INT PRIMARY KEY, a INT, b INT); INSERT INTO other VALUES (1, 1, 1)');
$replica->wait;

sub writes () { return $pg->value('SELECT last_value FROM public.writes') }

# Runs $call while a batch is under way, and returns how often that batch is begun.
sub attempts_around ($call) {
    my $before = writes();
    close_gates($pg, 'shop');
    await_held(trade($replica), 'stream');
    $call->();
    open_gates($pg);
    $replica->wait;
    return writes() - $before;
}

sub keeps_batch ($function, @arguments) {
    return is(attempts_around(sub { $replica->call($function, @arguments) }), 1, "$function keeps the batch");
}

my $pid = $replica->source('pid');
keeps_batch('resume');
keeps_batch('add_tables');
keeps_batch('alter_table', ['item']);
is($replica->source('pid'), $pid, 'calls that change nothing leave the worker alone');

keeps_batch('alter_table', ['other'], exclude_columns => '{b}');
keeps_batch('resync', ['other']);
keeps_batch('remove_table', ['other']);
keeps_batch('add_table', ['other'], target => 'shop.another');

my $caller = $pg->session;
is(
    attempts_around(
        sub {
            $caller->do(q{BEGIN; SELECT mysql_cdc.resync('shop', 'other')});
            open_gates($pg);
            $pg->poll_until(<<~'SQL');
                SELECT pid FROM pg_stat_activity WHERE backend_type = 'mysql_cdc stream'
                  AND wait_event_type = 'Extension' AND backend_xid IS NOT NULL
                SQL
            $caller->do('COMMIT');
        }),
    1,
    'a batch waits for a call that has yet to commit');
is(
    attempts_around(
        sub {
            $caller->do(q{BEGIN; SELECT mysql_cdc.resume('shop')});
            open_gates($pg);
            $caller->do('LOCK shop.item; COMMIT');
        }),
    2,
    '... but gives way if the caller comes to wait for it');
is_replicated($replica, 'nothing is lost or applied twice');

# The table has no key, so a change that is applied twice would show.
is(attempts_around(sub { $replica->call('alter_table', ['journal'], feed => 'true') }),
    2, 'a call about a table of the batch discards it');
is($pg->value(q{SELECT count(*) FROM mysql_cdc.changes WHERE operation = 'insert'}), 1, '... and holds for its changes');

$source->script(<<~'SQL');
    CREATE TABLE part (id INT PRIMARY KEY, item INT, FOREIGN KEY (item) REFERENCES item (id) ON DELETE CASCADE)
    SQL
$replica->wait->call('remove_table', ['part']);
is(attempts_around(sub { $replica->add_table('part', target => 'shop.parts', copy => 'false') }),
    2, 'so does one that adds a child without a copy');
is_replicated($replica, 'all is in order');

# From here on, item 2 takes a second of work to write.
$pg->sql(<<~'SQL');
    CREATE FUNCTION public.toil() RETURNS boolean LANGUAGE plpgsql AS $$
    DECLARE
      done timestamptz = clock_timestamp() + '1 s';
    BEGIN
      WHILE clock_timestamp() < done LOOP END LOOP;
      RETURN true;
    END $$;
    ALTER TABLE shop.item ADD CHECK (CASE WHEN id = 2 THEN public.toil() END) NOT VALID;
    SQL
for my $limit (q{max_runtime => '0'}, q{max_wait => '800 ms'}) {
    trade($replica->pause);
    is($pg->sql("CALL mysql_cdc.run('shop', $limit)")->[0][3], 3, "a run with $limit ends its batch");
}
close_gates($pg, 'shop');
trade($replica);
is($pg->value(q{CALL mysql_cdc.run('shop', max_runtime => '0')}), 0, '... unless that has stalled');
open_gates($pg);
is_replicated($replica->resume, 'runs lose nothing');
done_testing();
