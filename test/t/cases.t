# Runs test/cases/*.sql, or the files in CASES.
#
# A case runs in MySQL up to its line "-- stream" and is replicated; then the rest runs. Both parts
# must end equal, once live and once with the rest read only after all of it has run. Its header
# may limit it to some "-- servers:", and may say "-- recopy: allowed".
use v5.36;
use File::Basename qw(basename);
use Harness qw(servers is_replicated);
use Process qw(slurp);
use Test::More;
use Tools qw(root);

my ($mysql, $pg) = servers();

sub digest ($replica) {
    my $targets = $replica->targets;
    return {
        map { $_ => $pg->sql("SELECT count(*), sum(hashtext(whole_row::text)) FROM $_ whole_row") }
          values %$targets };
}

sub run_case ($replica, $text, $lagging) {
    my ($before, $after) = split /^-- stream\n/m, $text, 2;
    $replica->mysql->script($before);
    is_replicated($replica->add, 'copied') or return;

    my $frozen = $lagging && digest($replica->pause);
    $replica->mysql->script($after);
    if ($lagging) {
        is_deeply(digest($replica), $frozen, 'nothing changed during the pause');
        $replica->resume;
    }
    is_replicated($replica, 'streamed');
    is(join(' ', $replica->recopied), '', 'nothing was copied again')
      if $text !~ /^-- recopy: allowed$/m;
    return;
}

my $number = 0;
for my $path ($ENV{CASES} ? split ' ', $ENV{CASES} : glob root() . '/test/cases/*.sql') {
    my $text = slurp($path);
    my ($servers) = $text =~ /^-- servers: (.*)/m;
    for my $timing (qw(live lagging)) {
        subtest basename($path, '.sql') . ", $timing" => sub {
            plan
              skip_all => "only for $servers"
              if $servers && !grep { $_ eq $mysql->family || $_ eq $mysql->flavor } split /[ ,]+/,
              $servers;
            my $replica = Replica->new($mysql, $pg, 'case' . ++$number);
            eval { run_case($replica, $text, $timing eq 'lagging'); 1 } or fail($@);
            Process::poll_until('Postgres to answer', sub { $pg->answers });
            $replica->remove;
        };
    }
}
unlike($pg->log_text, qr/terminated by signal/, 'no process crashed');

done_testing();
