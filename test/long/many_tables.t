# TABLES tables work with the default lock settings, and each costs what one of a tenth as many does.
use v5.36;
use Bounds qw(check_many_tables);
use Harness qw(servers);
use Test::More;

my $TABLES = $ENV{TABLES} // 5000;

sub cost_of ($count) {
    my @servers = servers();
    my $cost = check_many_tables(@servers, $count);
    $_->crash for @servers;
    return $cost;
}

# Growth with the square would give 100; the rest is room for caches and noise.
my ($few, $many) = map { cost_of($_) } int($TABLES / 10), $TABLES;
for (sort keys %$few) {
    my $growth = $many->{$_} / $few->{$_};
    cmp_ok($growth, '<', 20, sprintf '%s grows %.1f times', $_, $growth);
}

done_testing();
