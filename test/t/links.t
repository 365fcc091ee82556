# The link to MySQL drops or hangs, a target is locked, and workers are stopped meanwhile.
use v5.36;
use Faults qw(series shop trade is_intact workers await_lock_wait seconds_for);
use Harness qw(servers poll_until);
use List::Util qw(min);
use Proxy;
use Test::More;
use Time::HiRes qw(time);

my $PROMPT_SECONDS = 2;

# MySQL would drop a reader after one second without progress.
my ($mysql, $pg) = servers(mysql => { options => ['--net-write-timeout=1'] });
my $proxy = Proxy->new($mysql);

sub dump_connections () {
    return $mysql->column(
        q{SELECT id FROM information_schema.processlist WHERE command LIKE 'Binlog Dump%'});
}

# Returns the session that holds the lock for which the worker now waits.
sub lock_target ($replica) {
    my $holder = $pg->session;
    $holder->do('BEGIN; LOCK ' . $replica->table('item', 'target::text'));
    await_lock_wait(trade($replica), $holder);
    return $holder;
}

my $locked = shop($mysql, $pg, 'locked');
my $dump = poll_until('a single dump', sub { my @ids = dump_connections(); @ids == 1 && $ids[0] });
my $remote = shop($mysql, $pg, 'remote', dsn => $proxy->dsn('remote'));

# Both take their time, so they share it.
subtest 'a hung link, and a locked target' => sub {
    my ($pid, $holder) = ($locked->source('pid'), lock_target($locked));
    $proxy->hang;
    my $hung_at = time;
    trade($remote);

    # More than the sockets can hold.
    $locked->mysql->sql(
        q{INSERT INTO item (n, note) SELECT i, REPEAT('x', 60000) FROM } . series(400));
    $remote->poll_source(q{state = 'retrying'});
    cmp_ok(time - $hung_at, '<', 30, 'the silence is noticed in time');
    like($remote->source('last_error'), qr/MySQL/, 'and explained');
    cmp_ok($remote->source('extract(epoch FROM lag)'), '>', 5, 'the lag shows it');
    $proxy->lead_to($mysql);
    is_intact($remote, 'the source goes on when the link does');

    is($locked->source('state'), 'streaming', 'the other source waits for its target');
    $holder->do('COMMIT');
    is_intact($locked, 'and goes on when the lock is released');
    is($locked->source('pid'), $pid, 'in the same worker');
    ok(scalar(grep { $_ == $dump } dump_connections()), 'on the same dump connection');
    $locked->remove;
};

subtest 'a dropped link' => sub {
    $remote->resume->wait;    # or the pauses may go on from those of the hung link
    $proxy->cut;
    trade($remote)->poll_source(q{state = 'retrying'});
    like($remote->source('last_error'), qr/MySQL/, 'is explained');
    unlike($remote->source('last_error') . $pg->log_text, qr/secret/, 'without the password');

    poll_until('five attempts', sub { my @calls = $proxy->calls; @calls >= 5 });
    my @calls = $proxy->calls;
    my ($latest, @earlier) = map { $calls[$_] - $calls[ $_ - 1 ] } reverse 1 .. 4;
    cmp_ok($latest, '>', 2 * min(@earlier), 'the pauses grow');    # any one may be drawn out by load
    $proxy->lead_to($mysql);
    is_intact($remote, 'the source goes on by itself');
    $remote->poll_source(q{state = 'streaming'});
    is($remote->source('last_error'), undef, 'and its error is cleared');
};

# Each brings the worker into a situation, and returns what must be kept for that to last.
my %situations = (
    'idle' => sub { },
    'on a hung link' => sub { $proxy->hang },
    'waiting for a lock' => sub { lock_target($remote) },
    'connecting' => sub {
        $remote->pause->poll_source('pid IS NULL');
        $proxy->hang;
        $remote->resume;
        $pg->poll_until(<<~'SQL');
            SELECT true FROM pg_stat_activity
            WHERE backend_type = 'mysql_cdc stream' AND query = 'connecting'
            SQL
    });

my %stops = (
    pause => sub ($pid) { $remote->pause },
    pg_terminate_backend => sub ($pid) { $pg->sql('SELECT pg_terminate_backend(?)', $pid) },
    shutdown => sub ($pid) { $pg->stop });

$pg->sql('CHECKPOINT');
for my $situation (sort keys %situations) {
    for my $stop (sort keys %stops) {
        my $kept = $situations{$situation}->();
        my $pid = $remote->poll_source('pid');
        my $seconds = seconds_for(
            sub {
                $stops{$stop}->($pid);
                poll_until('the end of the worker', sub { !-e "/proc/$pid" });
            });
        cmp_ok($seconds, '<', $PROMPT_SECONDS, "$stop ends a worker that is $situation");
        undef $kept;
        $proxy->lead_to($mysql);
        $pg->start if $stop eq 'shutdown';
        trade($remote)->resume->wait;
    }
}
is_intact($remote, 'nothing was lost in these stops');

subtest 'a paused source' => sub {
    $remote->pause->poll_source('pid IS NULL');
    poll_until('the end of its dump', sub { !dump_connections() });
    $pg->restart;
    is($remote->source('state'), 'paused', 'stays paused through a restart');
    is_deeply([ workers($pg, 'stream') ], [], 'has no worker');
    is_intact(trade($remote)->resume, 'and can be resumed');
};

done_testing();
