# Server: what a throw-away MySQL and a throw-away Postgres have in common.
#
# Subclasses provide start, stop, crash, session and other_sessions. Every method that takes SQL
# opens a connection of its own, so it works across restarts and in background processes.
# A series of statements that needs neither can save that cost with "connected".
package Server;

use v5.36;
use Carp qw(croak);
use DBI;
use IO::Socket::INET;
use Process qw(alive finish scratch_dir slurp);

sub new ($class, $name, %fields) {
    my $home = scratch_dir($name);
    return bless {
        home => $home,
        data => "$home/data",
        log => "$home/log",
        port => free_port(),
        %fields
      },
      $class;
}

# Below the range that the kernel gives to outgoing connections, which could take the port of a
# server that is down for a restart. Other tests keep off it while this one holds its UDP namesake.
sub free_port () {
    state $next = $$ * 37;
    state @claims;
    for (1 .. 1000) {
        my $port = 20_000 + $next++ % 12_000;
        my @address = (LocalAddr => '127.0.0.1', LocalPort => $port);
        push @claims, IO::Socket::INET->new(@address, Proto => 'udp') // next;
        return $port if IO::Socket::INET->new(@address, Listen => 1);
    }
    croak 'no free port';
}

sub home ($self) { return $self->{home} }
sub port ($self) { return $self->{port} }
sub pid ($self) { return $self->{pid} }
sub log_text ($self) { return slurp($self->{log}) }

sub log_tail ($self, $lines = 40) {
    my @lines = split /^/, $self->log_text;
    return join '', @lines > $lines ? @lines[ -$lines .. -1 ] : @lines;
}

sub restart ($self) {
    $self->stop;
    return $self->start;
}

sub open_session ($self, $dsn, $user, %attributes) {
    return DBI->connect($dsn, $user, '',
        { RaiseError => 1, PrintError => 0, PrintWarn => 0, AutoInactiveDestroy => 1, %attributes }
    );
}

sub answers ($self) {
    return eval { $self->value('SELECT 1') } // 0;
}

sub await_start ($self, $ready) {
    Process::poll_until(
        "the server in $self->{home} to start",
        sub {
            croak "the server in $self->{home} exited:\n", $self->log_tail
              unless alive($self->{pid});
            return $ready->();
        });
    return $self;
}

# Kills background clients, and waits for the server to finish what they had sent, which may be a
# COMMIT. The caller must have no session of its own open.
sub stop_clients ($self, @pids) {
    finish($_, 'KILL') for @pids;
    return Process::poll_until('the sessions of the clients to end', sub { !$self->other_sessions });
}

# The same server with another default database. Start and stop it through the original.
sub in ($self, $database) {
    return bless { %$self, database => $database }, ref $self;
}

# The same server, with one connection for all the statements that are run through the result.
sub connected ($self) {
    return bless { %$self, connection => $self->connection }, ref $self;
}

sub connection ($self) { return $self->{connection} // $self->session }

# Runs a statement with ? placeholders, and returns its rows as an array of arrays.
sub sql ($self, $statement, @values) {
    my $session = $self->connection;
    my $query = $session->prepare($statement);
    $query->execute(@values);
    return $query->{NUM_OF_FIELDS} ? $query->fetchall_arrayref : [];
}

sub column ($self, @query) {
    return map { $_->[0] } $self->sql(@query)->@*;
}

sub value ($self, @query) {
    my ($value) = $self->column(@query);
    return $value;
}

# The message of the error that a statement raises; empty if it succeeds.
sub error ($self, @query) {
    return eval { $self->sql(@query); 1 } ? '' : $@;
}

# Waits until a query gives a true value, and returns that.
sub poll_until ($self, @query) {
    my $server = $self->connected;
    return Process::poll_until($query[0], sub { $server->value(@query) });
}

1;
