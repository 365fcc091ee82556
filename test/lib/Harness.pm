# Harness: all that a TAP test needs, in one import. test/README.md has an example.
package Harness;

use v5.36;
use Exporter 'import';
use MySQLServer;
use PostgresServer;
use Process qw(background finish poll_until);
use Replica;
use Test::More;

our @EXPORT_OK = qw(servers is_replicated background finish poll_until);

binmode Test::More->builder->$_, ':encoding(UTF-8)' for qw(output failure_output);

# Starts a source and a target. "mysql" and "pg" hold the options of each, "durable" is for both.
sub servers (%options) {
    return MySQLServer->new(durable => $options{durable}, ($options{mysql} // {})->%*),
      PostgresServer->new(durable => $options{durable}, ($options{pg} // {})->%*);
}

# Passes if the replica catches up and then equals its source. Options as for Replica::differences.
sub is_replicated ($replica, $name, %options) {
    local $Test::Builder::Level = $Test::Builder::Level + 1;    ## no critic (ProhibitPackageVars)
    my @problems;
    eval { @problems = $replica->wait->differences(%options); 1 } or @problems = ($@);
    my $passed = ok(!@problems, $name);
    diag($_) for @problems;
    return $passed;
}

1;
