# Runs the examples of the pages that teach by them. The comments that end one are the rows that it
# must give.
use v5.36;
use Harness qw(servers);
use List::Util qw(pairs);
use Process qw(slurp);
use Test::More;
use Tools qw(root);

my ($mysql, $pg) = servers();

# Runs the commands that make the database "restored", and then puts that to work.
sub run_backup ($replica, $commands) {
    return if $commands !~ /^pg_dump/;
    $replica->pg->tool(split ' ') for split /\n/, $commands;
    $replica->mysql->sql('DELETE FROM tenant_a.customers WHERE id = 2');

    my $restored = Replica->new($mysql, $pg->in('restored'), 'shop');
    is($restored->source('state'), 'paused', 'a restored database is paused');
    $restored->call('alter_source', [], dsn => $replica->mysql->dsn)->resume->wait;
    is(join(' ', $restored->pg->column('SELECT _cdc_operation FROM tenant_a_audit.customers ORDER BY _cdc_order')),
        'snapshot snapshot update delete', 'and its history goes on');
    return $restored->remove;
}

sub run_example ($replica, $language, $text) {
    my @expected = $text =~ /^-- (.*)/gm;
    return $replica->mysql->script($text) if $language eq 'mysql';
    return run_backup($replica, $text) if $language eq 'sh';
    my $rows = $replica->pg->sql($text);
    return unless @expected;
    my @found = map {
        join(' | ', map { $_ // '' } @$_) =~ s/ +(?= |$)//gr
    } @$rows;
    return is_deeply(\@found, \@expected, $text =~ s/\n.*//sr);
}

for my $page (qw(adopting events history replica shaping)) {
    my $replica = Replica->new($mysql, $pg->create_database($page), 'shop')->add_source;
    for (pairs slurp(root() . "/docs/$page.md") =~ /^```(sql|mysql|sh)\n(.*?)^```/gms) {
        run_example($replica, @$_);
        $replica->wait;
    }
    $replica->remove;
    $mysql->sql('DROP DATABASE shop');
}

done_testing();
