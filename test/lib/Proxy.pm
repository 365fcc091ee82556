# Proxy: a loopback address in front of a MySQL server, which can break, hang or lead elsewhere.
package Proxy;

use v5.36;
use Carp qw(croak);
use IO::Select;
use IO::Socket::INET;
use Process qw(background finish scratch_dir slurp spew);
use Server;
use Time::HiRes qw(time);

# The options "to_server" and "to_client" are functions that may change each piece of traffic, in $_.
sub new ($class, $mysql, %options) {
    my $home = scratch_dir('proxy');
    my $self = bless {
        port => Server::free_port(),
        log => "$home/calls",
        destination => "$home/destination",
        %options
      },
      $class;
    return $self->lead_to($mysql);
}

sub port ($self) { return $self->{port} }

sub dsn ($self, $database) {
    return "mysql://cdc:secret\@127.0.0.1:$self->{port}/$database";
}

# Drops all connections. New ones go to $mysql; without one, they are closed at once.
sub lead_to ($self, $mysql) {
    finish($self->{pid}, 'KILL');
    spew($self->{log}, '');
    $self->redirect($mysql);
    my $listener = IO::Socket::INET->new(
        LocalAddr => '127.0.0.1',
        LocalPort => $self->{port},
        Listen => 128,
        ReuseAddr => 1) or croak "cannot listen on port $self->{port}: $!";
    $self->{pid} = background(sub { $self->serve($listener) });
    return $self;
}

# New connections go to $mysql, while those that are open stay where they are.
sub redirect ($self, $mysql) {
    spew("$self->{destination}.new", $mysql ? $mysql->port : '');
    rename "$self->{destination}.new", $self->{destination} or croak "cannot redirect: $!";
    return $self;
}

sub cut ($self) { return $self->lead_to(undef) }

# Connections stay open, and the kernel accepts new ones, but not a byte is passed on.
sub hang ($self) { return kill 'STOP', $self->{pid} }

# The time of each connection since the last lead_to or cut.
sub calls ($self) { return split ' ', slurp($self->{log}) }

# Writes never block: a worker that asks on one connection may be leaving the other unread.
sub serve ($self, $listener) {
    local $SIG{PIPE} = 'IGNORE';
    my (%peer, %unsent, %filter);
    while (1) {
        my $readers = IO::Select->new($listener, grep { $unsent{ $peer{$_} } eq '' } values %peer);
        my $writers = IO::Select->new(grep { $unsent{$_} ne '' } values %peer);
        my ($readable, $writable) = IO::Select->select($readers, $writers, undef);
        my $socket = $writable->[0] // $readable->[0] // next;
        if ($socket == $listener) {
            my $client = $listener->accept or next;
            spew($self->{log}, time . "\n", '>>');
            my $port = slurp($self->{destination});
            my $server = $port && IO::Socket::INET->new("127.0.0.1:$port") or next;
            @filter{ $client, $server } = @$self{qw(to_server to_client)};
            $_->blocking(0) for $client, $server;
            @peer{ $client, $server } = ($server, $client);
            @unsent{ $client, $server } = ('', '');
            next;
        }
        my $other = $peer{$socket};
        my $count =
          @$writable
          ? syswrite($socket, $unsent{$socket})
          : sysread($socket, $unsent{$other}, 1 << 16);
        substr($unsent{$socket}, 0, $count, '') if $count && @$writable;
        if ($count && !@$writable && $filter{$socket}) { $filter{$socket}->() for $unsent{$other} }
        next if $count || !defined $count && $!{EAGAIN};
        close $_ for delete @peer{ $socket, $other };
    }
    return;
}

1;
