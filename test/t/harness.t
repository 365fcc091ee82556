# A test fails if its server has crashed, even though all of its own checks pass.
use v5.36;
use Process qw(run);
use Test::More;
use Tools qw(root);

# The output of a test that sends a signal to one of its server's backends, if that test fails.
sub failure_after ($signal) {
    my $test = <<~'PERL';
        use Harness qw(poll_until);
        use Test::More;
        my $pg = PostgresServer->new(extension => 'none');
        my $session = $pg->session;
        $pg->signal($session->{pg_pid}, $ARGV[0]);
        ok(poll_until('the crash', sub { $pg->log_text =~ /terminated by signal/ }));
        done_testing();
        PERL
    return eval { run([ $^X, '-Itest/lib', '-e', $test, $signal ], dir => root()); 1 } ? '' : $@;
}

like(failure_after('SEGV'), qr/has logged a bug\n.*signal 11/, 'a segfault');
like(failure_after('ABRT'), qr/has logged a bug\n.*signal 6/, 'the abort that ends a failed assertion');
is(failure_after('KILL'), '', 'but not a crash that the test has meant');

done_testing();
