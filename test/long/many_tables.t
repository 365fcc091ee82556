# TABLES tables work with Postgres's default limits, and each costs what one of a tenth as many
# does. With DATABASES=1 they are ten to a database, and each database is added by a call of its own.
use v5.36;
use Bounds qw(is_bounded processor_seconds);
use Growth qw(for_each measure);
use Test::More;

my $TABLES = $ENV{TABLES} // 20_000;
my ($job, $size, $table) =
  $ENV{DATABASES} ? ('databases', int $TABLES / 10, 'd1.t1') : ('tables', $TABLES, 't1');

# Processor time, which the rest of the machine disturbs less than it does the clock.
sub time_everyday_work ($run) {
    my $worker = $run->value('SELECT pid FROM mysql_cdc.sources');
    my $time = sub ($name, $pid, $code) {
        my $before = processor_seconds($pid);
        $code->();
        $run->{everyday}{$name} = processor_seconds($pid) - $before;
    };
    my $follow = sub ($count, $statement) {
        my $session = $run->{mysql}->in('app')->session;
        for (split /;\n/, for_each($count, $statement)) { $session->do($_); $run->await }
    };
    $time->('a transaction', $worker, sub { $follow->(500, "UPDATE $table SET n = #") });
    $time->(
        'a statement', $worker,
        sub { $follow->(100, "ALTER TABLE $table ADD x# INT;\nALTER TABLE $table DROP x#") });
    $time->('status', $run->{session}{pg_pid}, sub { $run->call('status') for 1 .. 200 });
    return;
}

my ($few, $many) = map { measure($job, $_, afterwards => \&time_everyday_work) } int($size / 10), $size;
is_bounded($many->{memory}, "the largest process with $TABLES tables");

# Growth with the square would give 100, and with the tables 10; the rest is for caches and noise.
for (qw(seconds wal)) {
    cmp_ok($many->{$_} / $few->{$_}, '<', 20, sprintf '%s: %.1f to %.1f', $_, $few->{$_}, $many->{$_});
}
for (sort keys $few->{everyday}->%*) {
    my ($small, $large) = map { $_->{everyday} } $few, $many;
    cmp_ok($large->{$_} / $small->{$_},
        '<', 2.5, sprintf '%s: %.3f to %.3f s in all', $_, $small->{$_}, $large->{$_});
}
note sprintf '%s: %.1f to %.1f s', $_, $few->{steps}{$_}, $many->{steps}{$_} for $many->{order}->@*;

done_testing();
