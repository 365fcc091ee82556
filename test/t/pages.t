# Runs the examples of the pages that teach by them. The comments that end one are the rows that it
# must give.
use v5.36;
use Harness qw(servers);
use List::Util qw(pairs);
use Process qw(slurp);
use Test::More;
use Tools qw(root);

my ($mysql, $pg) = servers();

sub run_example ($replica, $language, $text) {
    my @expected = $text =~ /^-- (.*)/gm;
    return $replica->mysql->script($text) if $language eq 'mysql';
    my $rows = $replica->pg->sql($text);
    return unless @expected;
    my @found = map {
        join(' | ', map { $_ // '' } @$_) =~ s/ +(?= |$)//gr
    } @$rows;
    return is_deeply(\@found, \@expected, $text =~ s/\n.*//sr);
}

for my $page (qw(adopting events history shaping)) {
    my $replica = Replica->new($mysql, $pg->create_database($page), 'shop')->add_source;
    for (pairs slurp(root() . "/docs/$page.md") =~ /^```(sql|mysql)\n(.*?)^```/gms) {
        run_example($replica, @$_);
        $replica->wait;
    }
    $replica->remove;
    $mysql->sql('DROP DATABASE shop');
}

done_testing();
