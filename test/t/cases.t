# Runs test/cases/*.sql, or the files in CASES.
#
# A case runs in MySQL up to its line "-- stream" and is replicated; then the rest runs. Both parts
# must end equal, once live and once with the rest read only after all of it has run. Its header
# may limit it to some "-- servers:". No table may be copied or mended after its first copy, unless
# the header names it with a reason, for all servers or for some:
#
#   -- recopy: stock, price: MySQL converts their values.
#   -- recopy: child (mariadb mysql57): The server leaves its key on the old name.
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

sub is_among ($servers) {
    return !$servers || grep { $_ eq $mysql->family || $_ eq $mysql->flavor } split /[ ,]+/, $servers;
}

sub may_be_recopied ($text) {
    my %allowed;
    for my $line ($text =~ /^-- recopy:(.*)/mg) {
        my ($tables, $servers) = $line =~ /^ ([^:(]+?)(?: \((.+?)\))?: \S/
          or die "\"-- recopy:$line\" lacks its tables or its reason\n";
        $allowed{$_} = 1 for is_among($servers) ? split /, /, $tables : ();
    }
    return \%allowed;
}

# An event also tells of a table that has been renamed or dropped since.
sub unexpected_recopies ($replica, $allowed) {
    my $events = $pg->sql(<<~'SQL', $replica->{name});
        SELECT source_table, message FROM mysql_cdc.events WHERE source = ? AND event = 'recopy'
        SQL
    return map { "$_->[0]: $_->[1]" }
      grep { !$allowed->{ $_->[0] } } @$events, map { [ $_, 'copied twice' ] } $replica->recopied;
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
    is(join("\n", unexpected_recopies($replica, may_be_recopied($text))),
        '', 'no other table was copied again than those that the header names');
    return;
}

my $number = 0;
for my $path ($ENV{CASES} ? split ' ', $ENV{CASES} : glob root() . '/test/cases/*.sql') {
    my $text = slurp($path);
    my ($servers) = $text =~ /^-- servers: (.*)/m;
    for my $timing (qw(live lagging)) {
        subtest basename($path, '.sql') . ", $timing" => sub {
            plan skip_all => "only for $servers" if !is_among($servers);
            my $replica = Replica->new($mysql, $pg, 'case' . ++$number);
            eval { run_case($replica, $text, $timing eq 'lagging'); 1 } or fail($@);
            Process::poll_until('Postgres to answer', sub { $pg->answers });
            $replica->remove;
        };
    }
}
unlike($pg->log_text, qr/terminated by signal/, 'no process crashed');

done_testing();
