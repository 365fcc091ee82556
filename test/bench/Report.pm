# Report: prints the benchmark's figures as they come, and draws its ratios.
package Report;

use v5.36;
use List::Util qw(max min);
use POSIX qw(ceil);

my $ROW = "%-32s %24s %24s %7s %6s %5s  %s\n";

sub new ($class) {
    return bless { ratios => [] }, $class;
}

sub median (@values) {
    @values = sort { $a <=> $b } @values;
    return ($values[ $#values / 2 ] + $values[ @values / 2 ]) / 2;
}

# The median, and the distance between the extremes as a share of it.
sub figure ($unit, @values) {
    return '-' unless @values;
    my $median = median(@values);
    my $number = $median < 1000
      ? sprintf '%.2f', $median
      : sprintf('%.0f', $median) =~ s/\d\K(?=(?:\d{3})+$)/,/gr;
    return "$number $unit" if @values == 1;
    return sprintf '%s %s (%2.0f%%)', $number, $unit, 100 * (max(@values) - min(@values)) / $median;
}

sub heading ($self, $title, @columns) {
    printf "\n$ROW", $title, @columns, ('') x (6 - @columns);
    return;
}

# $samples holds the rounds of each side: rates, or times if the unit is ms. A ratio above 1
# always means that mysql_cdc is the better.
sub compared ($self, $name, $unit, $samples, $goals) {
    my ($ours, $anchor) = map { $_ // [] } @$samples{qw(cdc anchor)};
    my ($must, $aim) = @$goals;
    my @verdict = ('') x 4;
    if (@$ours && @$anchor) {
        my $ratio = (median(@$ours) / median(@$anchor))**($unit eq 'ms' ? -1 : 1);
        push $self->{ratios}->@*, [ $name, $ratio, $must ];
        @verdict = (
            sprintf('%.2fx', $ratio),
            "${must}x", "${aim}x", $ratio >= $aim ? 'meets the aim' : $ratio >= $must ? 'ok' : 'BELOW');
    }
    printf $ROW, $name, figure($unit, @$ours), figure($unit, @$anchor), @verdict;
    return;
}

# The names of the comparisons whose ratio is below its must.
sub misses ($self) {
    return map { $_->[1] < $_->[2] ? $_->[0] : () } $self->{ratios}->@*;
}

# Rates for a backlog and a larger one, and by what factor the cost of a row grew between them.
sub growth ($self, $name, $small, $large) {
    printf $ROW, $name, figure('/s', @$small), figure('/s', @$large),
      sprintf('%.2fx', median(@$small) / median(@$large)), '', '', '';
    return;
}

# Bars on a logarithmic scale that start from parity, with a tick at the least ratio required.
sub chart ($self) {
    my @ratios = $self->{ratios}->@* or return;
    my $log2 = sub ($ratio) { log($ratio) / log 2 };
    my @powers = map { $log2->($_) } 1, map { @$_[ 1, 2 ] } @ratios;
    my ($low, $high) = (-max(1, ceil(-min(@powers))), max(1, ceil(max(@powers))));
    my $x = sub ($ratio) { sprintf '%.1f', 240 + 460 * ($log2->($ratio) - $low) / ($high - $low) };
    my $bottom = 56 + 22 * @ratios;
    my $height = $bottom + 28;

    my $svg = <<~"SVG";
        <svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 780 $height" width="780" font-family="sans-serif" font-size="13">
        <rect width="780" height="$height" fill="white"/>
        <text x="10" y="22" font-size="15" font-weight="bold">Speed of mysql_cdc, as a multiple of Postgres's own</text>
        <text x="10" y="40" fill="#555">Against logical replication; the first copy against a local COPY. Ticks mark the goals.</text>
        SVG
    for my $ratio (map { 2**$_ } $low .. $high) {
        my $at = $x->($ratio);
        $svg .=
          qq{<path d="M$at 50V$bottom" stroke="#ddd"/><text x="$at" y="@{[ $bottom + 16 ]}" text-anchor="middle">$ratio&#215;</text>\n};
    }
    while (my ($line, $entry) = each @ratios) {
        my ($name, $ratio, $must) = @$entry;
        my $y = 64 + 22 * $line;
        $svg .=
          sprintf
          qq{<text x="10" y="%d">%s</text><path d="M%s %dH%s" stroke="%s" stroke-width="14"/>}
          . qq{<path d="M%s %dv20" stroke="black"/><text x="770" y="%d" text-anchor="end">%.2f&#215;</text>\n},
          $y + 4, $name, $x->(1), $y, $x->($ratio), $ratio >= $must ? '#5b8fc0' : '#d0703c',
          $x->($must), $y - 10, $y + 4, $ratio;
    }
    return "$svg</svg>\n";
}

1;
