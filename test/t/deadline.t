# A test that waits for ever is ended at its deadline, with its children, and says where it stood.
use v5.36;
use PostgresServer;
use Process qw(run scratch_dir slurp spew);
use Test::More;

my $pg = PostgresServer->new(extension => 'none');
my $directory = scratch_dir('deadline');
my $port = $pg->port;

# The query blocks inside the driver, and the child ignores the signal that is meant to end it.
spew("$directory/stuck.t", <<~"PERL");
    use DBI;
    use Process qw(background spew);
    spew('$directory/child', background(sub { \$SIG{TERM} = 'IGNORE'; sleep 600 }, 'TERM'));
    my \$session = DBI->connect('DBI:Pg:host=127.0.0.1;port=$port;dbname=postgres', 'postgres');
    \$session->do('SELECT pg_sleep(600)');
    PERL

local @ENV{qw(DEADLINE PATIENCE STDERR_DIR)} = (5, 1, scratch_dir('stderr'));
my $said = eval { run([ 'test/bin/keep_stderr', "$directory/stuck.t" ]); '' } // $@;
like($said, qr/passed its deadline.*stuck\.t line 5/s, 'the test fails, and names the line');
is(kill(0, slurp("$directory/child")), 0, 'its child has ended');

done_testing();
