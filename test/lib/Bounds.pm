# Bounds: what workers use of memory, time and WAL. The checks take their sizes from the caller.
package Bounds;

use v5.36;
use Exporter 'import';
use Faults qw(series);
use List::Util qw(max min sum);
use Process qw(background finish poll_until slurp spew);
use Test::More;
use Time::HiRes qw(time);

our @EXPORT_OK = qw(private_megabytes peak_during check_bulk_memory processor_seconds is_bounded check_idle);

my $MAX_MEGABYTES = 256;

# The most private memory that a process has had, or 0 if it has ended. The kernel keeps only the
# peak of all resident memory, from which this takes the shared part as it is now.
sub private_megabytes ($pid) {
    my %kilobytes = (eval { slurp("/proc/$pid/status") } // '') =~ /^(\w+):\s+(\d+) kB/mg;
    return 0 unless $kilobytes{VmHWM};
    return ($kilobytes{VmHWM} - $kilobytes{RssShmem} - $kilobytes{RssFile}) / 1024;
}

# Runs $code, and returns the most private megabytes that any worker of that kind has had.
sub peak_during ($pg, $kind, $code) {
    my $samples = $pg->home . '/memory';
    my $sample = sub ($session) {
        my $pids = $session->selectcol_arrayref(
            "SELECT pid FROM pg_stat_activity WHERE backend_type LIKE 'mysql_cdc $kind'");
        spew($samples, max(0, map { private_megabytes($_) } @$pids) . "\n", '>>');
        return 0;
    };
    spew($samples, '');
    my $sampler = background(
        sub {
            my $session = $pg->session;
            poll_until('the end of the work', sub { $sample->($session) }, 86_400);
        });
    $code->();
    finish($sampler);
    $sample->($pg->session);
    return max(split ' ', slurp($samples));
}

sub is_bounded ($megabytes, $what) {
    return ok($megabytes > 0 && $megabytes < $MAX_MEGABYTES,
        sprintf '%s takes %d MB', $what, $megabytes);
}

# One transaction inserts $rows rows of about $width bytes; then a second source copies them.
sub check_bulk_memory ($mysql, $pg, $rows, $width) {
    my $stream = Replica->new($mysql, $pg, 'bulk');
    my $copy = Replica->new($mysql, $pg, 'copied', database => 'bulk');
    my $totals = 'SELECT COUNT(*), SUM(id), SUM(n), SUM(LENGTH(body)) FROM';
    $stream->mysql->sql('CREATE TABLE t (id INT PRIMARY KEY, n INT NOT NULL, body TEXT, KEY (n))');
    $stream->add->wait->pause;
    my $session = $stream->mysql->session;
    $session->begin_work;
    for (my $done = 0 ; $done < $rows ; $done += 100_000) {
        $session->do("INSERT INTO t SELECT $done + i, i % 1000, REPEAT('x', $width) FROM "
              . series(min($rows - $done, 100_000))
              . ' ORDER BY i');
    }
    $session->commit;
    my $expected = $mysql->sql("$totals bulk.t");

    is_bounded(peak_during($pg, 'stream', sub { $stream->resume->wait(3600) }),
        "a transaction of $rows rows");
    is_deeply($pg->sql("$totals bulk.t"), $expected, 'and arrives');
    $stream->remove;
    is_bounded(peak_during($pg, 'copy', sub { $copy->add(target_schema => 'copied')->wait(3600) }),
        "a copy of $rows rows");
    is_deeply($pg->sql("$totals copied.t"), $expected, 'and arrives');
    $copy->remove;
    return;
}

sub processor_seconds (@pids) {
    return sum map { (split ' ', slurp("/proc/$_/schedstat"))[0] / 1e9 } @pids;
}

# Watches a cluster without autovacuum, all of whose sources are idle, for that many seconds.
sub check_idle ($pg, $seconds) {
    $pg->poll_until(
        q{SELECT count(*) = 0 FROM pg_stat_activity WHERE backend_type = 'mysql_cdc copy'});
    my $session = $pg->session;
    my $pids = $session->selectcol_arrayref(
        q{SELECT pid FROM pg_stat_activity WHERE backend_type LIKE 'mysql\_cdc %'});
    my $usage = sub {
        return processor_seconds(@$pids),
          $session->selectrow_array(
            q{SELECT pg_snapshot_xmax(pg_current_snapshot()), pg_current_wal_insert_lsn() - '0/0'});
    };

    $usage->();    # reading the catalogs for the first time may prune them, and so write WAL
    my ($end, @before) = (time + $seconds, $usage->());
    poll_until('the end of the watch', sub { time >= $end }, $seconds + Process::patience());
    my ($processor, $transactions, $wal) = map { $_ - shift @before } $usage->();
    cmp_ok($processor / $seconds, '<', 0.01, 'idle workers take under 1% of a processor');
    is($transactions, 0, 'no transaction ids');
    cmp_ok($wal, '<', 256, 'and no WAL but for a note of the background writer');
    return;
}

1;
