# Runs that stop: pause at a position, a GTID or a time, and CALL run.  Also the view status.
use v5.36;
use Faults qw(install_gates gate_row close_gates open_gates await_held);
use Harness qw(servers is_replicated poll_until);
use Test::More;

my ($mysql, $pg) = servers();
my $replica = Replica->new($mysql, $pg, 'shop');
my $shop    = $replica->mysql;
my $last_id = 0;

sub insert ($prelude = '') {
    $shop->script("$prelude INSERT INTO t VALUES (" . ++$last_id . ')');
    return $last_id;
}

sub status () { return $pg->value('SELECT status FROM mysql_cdc.status') }

# Takes a function that writes a row and returns the place just after it.
sub stops_at ($kind, $write) {
    $replica->pause;
    insert();
    my $place = $write->();
    my $kept  = $last_id;
    insert('SET timestamp = UNIX_TIMESTAMP() + 7200;');
    $pg->sql('SET client_min_messages = warning; SELECT mysql_cdc.pause(?, at => ?)', 'shop', $place);
    $replica->resume->poll_source(q{state = 'paused'});
    is($pg->value('SELECT max(id) FROM shop.t'), $kept, "it stops exactly at a $kind");
    return is_replicated($replica->resume, 'and goes on from there');
}

$shop->sql('CREATE TABLE t (id INT PRIMARY KEY)');
is($replica->add_source && status(), 'no tables', 'status asks for tables');
$replica->add_tables->wait;
is(status(), 'ok', 'and is then content');

stops_at(position => sub { insert(); return join ':', ($mysql->binlogs)[-1]->@[ 0, 1 ] });
if ($mysql->is_mariadb || $mysql->has_gtid_mode) {
    my $variable = $mysql->is_mariadb ? 'gtid_binlog_pos' : 'gtid_executed';
    stops_at(GTID => sub { insert(); return $mysql->value("SELECT \@\@global.$variable") });
}
stops_at(
    time => sub {
        insert();
        return $pg->value('SELECT (now() + ?::interval)::text', '1 hour') if $mysql->version < 80_000
          || $mysql->is_mariadb;

        # These servers log the real time of each commit.
        return $pg->value('SELECT clock_timestamp()::text');
    });
like($pg->error(q{SELECT mysql_cdc.pause('shop', at => 'binlog.000001:4')}),
    qr/already beyond/, 'a place in the past is refused');
like($pg->error(q{SELECT mysql_cdc.pause('shop', at => 'soon')}),
    qr/a GTID or a timestamp/, 'and so is one that is none');

$replica->pause;
is(status(), 'paused', 'status shows a pause');
insert() for 1 .. 3;
$shop->sql('DELETE FROM t WHERE id = 1');
is_deeply([ $pg->sql(q{CALL mysql_cdc.run('shop')})->[0]->@[ 0 .. 4 ] ],
    [ 1, 0, 3, 0, 1 ], 'a run reports what it applied');
is($replica->source('state'), 'paused', 'and leaves the source paused');

insert();
my $locker = $pg->session;
$locker->do('BEGIN; LOCK shop.t');
for my $limit (qw(max_runtime max_wait)) {
    is($pg->value("CALL mysql_cdc.run('shop', $limit => '300 ms')"), 0, "$limit ends a run");
}
$locker->do('COMMIT');
is_replicated($replica->resume, 'nothing is lost by that');

# Heartbeats queue up while the worker is held, and the second row comes behind them.
subtest 'a time that passes while the worker is busy' => sub {
    install_gates($pg);
    $pg->sql(gate_row('shop.t', $last_id + 1));
    close_gates($pg, 'shop');
    $replica->pause;
    insert();
    my $stop = $pg->value(q{SELECT (now() + '4 s')::text});
    $replica->call('pause', [], at => $stop)->resume;
    await_held($replica, 'stream');
    my $held = $pg->value('SELECT now()::text');
    $pg->poll_until(q{SELECT now() > ?::timestamptz + '0.5 s'}, $held);
    insert();
    my $in_time = $pg->value('SELECT now() < ?', $stop);
    $pg->poll_until(q{SELECT now() > ?::timestamptz + '2.2 s'}, $stop);
    open_gates($pg);
    $replica->poll_source(q{state = 'paused'});
  SKIP: {
        skip 'the machine was too slow to write before the stop', 1 unless $in_time;
        is($pg->value('SELECT max(id) FROM shop.t'), $last_id, 'leaves out no earlier row');
    }
    is_replicated($replica->resume, 'and the source goes on');
};

subtest 'a stop that is pending' => sub {
    my $stop = sub { $pg->value('SELECT stop_at FROM mysql_cdc.source_settings') };
    $replica->call('pause', [], at => $pg->value(q{SELECT (now() + '1 hour')::text}));
    insert();
    is($pg->value(q{CALL mysql_cdc.run('shop')}), 1, 'lets a run catch up before it');
    ok($stop->(), 'and outlasts that run');
    $replica->pause;
    is($stop->(), undef, 'but not a plain pause');

    my ($file, $offset) = ($mysql->binlogs)[-1]->@[ 0, 1 ];
    $replica->call('pause', [], at => "$file:" . ($offset + 1));
    $pg->sql(q{CALL mysql_cdc.run('shop')});
    my $kept = $last_id;
    insert();
    is($pg->value(q{CALL mysql_cdc.run('shop')}), 0, 'a later run ends at it');
    is($pg->value('SELECT max(id) FROM shop.t'), $kept, 'and applies nothing beyond');
};

subtest 'a run with a table that keeps failing' => sub {
    my $mixed = Replica->new($mysql, $pg, 'mixed');
    $mixed->mysql->script(<<~'SQL');
        CREATE TABLE bad (id INT PRIMARY KEY);
        CREATE TABLE child (id INT PRIMARY KEY, FOREIGN KEY (id) REFERENCES bad (id) ON DELETE CASCADE);
        CREATE TABLE slow (id INT PRIMARY KEY);
        SQL
    $mixed->add->wait;
    $pg->sql(q{ALTER TABLE mixed.bad ADD CHECK (id < 0); ALTER TABLE mixed.slow ADD CHECK (pg_sleep(1)::text = '')});
    $mixed->mysql->sql('INSERT INTO bad VALUES (1)');
    $mixed->poll_table('bad', q{state = 'error'});
    my $fails = sub ($name) {
        like($pg->error("CALL mysql_cdc.run('mixed')"), qr/table mixed.bad has failed/, $name);
    };

    $mixed->pause->mysql->sql('INSERT INTO slow VALUES (1)');
    $fails->('raises its error');
    is($pg->contents('mixed.slow'), '(1)', 'after the other tables have got their changes');
    is($mixed->source('state'), 'paused', 'and leaves the source paused');

    $pg->sql('DELETE FROM mixed.slow');
    $mixed->call('resync', ['slow']);
    $fails->('it does so too');
    is($pg->contents('mixed.slow'), '(1)', 'after another table has been mended');

    $pg->sql(gate_row('mixed.slow', 2));
    close_gates($pg, 'mixed');
    $mixed->mysql->sql('INSERT INTO slow VALUES (2)');

    # On a slow machine a run's time may be up before its worker has met the failure again.
    my $run = sub { $pg->error(q{CALL mysql_cdc.run('mixed', max_wait => '1 s')}) };
    like(poll_until('a run to fail', $run), qr/table mixed.bad has failed/, 'and when its time is up');
    open_gates($pg);
};

done_testing();
