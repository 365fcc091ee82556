# Small transactions and DDL for MINUTES. The second half must not add to the catalog or the worker.
use v5.36;
use Bounds qw(private_megabytes check_idle);
use Faults qw(shop trade is_intact);
use Harness qw(servers poll_until);
use Test::More;
use Time::HiRes qw(time);

my $SECONDS = 60 * ($ENV{MINUTES} // 60);

my ($mysql, $pg) = servers();
my $replica = shop($mysql, $pg, 'soak');
my $worker = $replica->source('pid');

# Returns the megabytes of the catalog and of the worker after the work. The log of events has a
# bound of its own, which a soak does not reach.
sub work_for ($seconds) {
    my ($end, $trades) = (time + $seconds, 0);
    my $step = sub {
        trade($replica);
        $replica->mysql->script('ALTER TABLE item ADD c INT; ALTER TABLE item DROP c')
          if ++$trades % 2000 == 0;
        return time >= $end;
    };
    poll_until('the end of the soak', $step, $seconds + 600, 0.005);
    $replica->wait;
    return $pg->value(<<~'SQL'), private_megabytes($worker);
        SELECT sum(pg_total_relation_size(oid)) / 2 ^ 20 FROM pg_class
        WHERE relnamespace = 'mysql_cdc'::regnamespace AND relkind = 'r' AND relname <> 'event_log'
        SQL
}

my @half = work_for($SECONDS / 2);
my @whole = work_for($SECONDS / 2);
cmp_ok($whole[0] - $half[0], '<', 0.25, sprintf 'the catalog stays at %.2f MB', $whole[0]);
cmp_ok($whole[1] - $half[1], '<', 2, sprintf 'the worker stays at %.1f MB', $whole[1]);
is($replica->source('pid'), $worker, 'and was never restarted');
is_intact($replica, 'every change arrived');

$pg->configure(autovacuum => 'off');
$pg->restart;
$replica->wait;
check_idle($pg, 14);

done_testing();
