# Runs the examples in the guides, and in the other pages that teach by example. The comments at the
# end of an example are the rows that it must return.
use v5.36;
use Harness qw(servers poll_until);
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

# Runs the statements one by one in one session, as psql would, and prints the last one's rows.
sub run_sql ($server, $text) {
    my $session = $server->session;
    my $query;
    for my $statement (grep { /\S/ } split /;\n/, $text =~ s/^-- .*\n//gmr) {
        $query = $session->prepare($statement);
        $query->execute;
    }
    my @rows = $query->{NUM_OF_FIELDS} ? $query->fetchall_arrayref->@* : ();
    return join "\n", map {
        join(' | ', map { $_ // '' } @$_) =~ s/ +(?= |$)//gr
    } @rows;
}

sub run_example ($replica, $language, $text) {
    my $expected = join "\n", $text =~ /^-- (.*)/gm;
    return $replica->mysql->script($text) if $language eq 'mysql';
    return run_backup($replica, $text) if $language eq 'sh';

    # A reader looks at the state of a table again if the worker has not got there yet.
    poll_until($expected, sub { run_sql($replica->pg, $text) eq $expected })
      if $text =~ /\ASELECT [^;]* FROM mysql_cdc\.tables;/;
    my $found = run_sql($replica->pg, $text);
    return if $expected eq '';
    return is($found, $expected, $text =~ s/\n.*//sr);
}

# A page that adds the source itself also creates the account. Calls $after_each after each example.
sub follow_page ($page, $after_each) {
    my $replica = Replica->new($mysql, $pg->create_database($page), 'shop');
    my $text = slurp(root() . "/docs/$page.md") =~ s/db\.example\.com/127.0.0.1:${\ $mysql->port}/gr;
    $text =~ /^SELECT mysql_cdc\.add_source/m ? $mysql->sql('DROP USER cdc') : $replica->add_source;
    for (pairs $text =~ /^```(sql|mysql|sh)\n(.*?)^```/gms) {
        run_example($replica, @$_);
        $after_each->($replica);
    }
    $replica->remove;
    return $mysql->sql('DROP DATABASE shop');
}

follow_page($_, sub ($replica) { $replica->wait }) for qw(adopting events history replica shaping);

# These guides call wait themselves. The last one changes the account's password.
follow_page($_, sub ($replica) { }) for qw(replicating consuming switching troubleshooting);

done_testing();
