# Runs the examples of docs/events.md. The comments that end one are the rows that it must give.
use v5.36;
use Harness qw(servers);
use List::Util qw(pairs);
use Process qw(slurp);
use Test::More;
use Tools qw(root);

my $replica = Replica->new(servers(), 'shop')->add_source;

for (pairs slurp(root() . '/docs/events.md') =~ /^```(sql|mysql)\n(.*?)^```/gms) {
    my ($language, $text) = @$_;
    if ($language eq 'mysql') { $replica->mysql->script($text) }
    elsif (my @expected = $text =~ /^-- (.*)/gm) {
        my $rows = $replica->pg->sql($text);
        my @found = map {
            join(' | ', map { $_ // '' } @$_) =~ s/ +(?= |$)//gr
        } @$rows;
        is_deeply(\@found, \@expected, $text =~ s/\n.*//sr);
    }
    else { $replica->pg->sql($text) }
    $replica->wait;
}

done_testing();
