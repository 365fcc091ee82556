# A source comes to lead to another server: a replica that has everything, or one that has not.
use v5.36;
use Faults qw(shop trade is_intact count_events);
use Harness qw(servers is_replicated);
use Proxy;
use Test::More;

my ($primary, $pg) = servers(mysql => { gtid => 1 });
my ($heir, $laggard) = map { $primary->new_replica } 1, 2;
my $proxy = Proxy->new($primary);

# The same source, to be compared with another server.
sub on ($mysql, $replica) {
    return Replica->new($mysql, $pg, $replica->name);
}

sub move ($replica, $mysql) {
    my $moved = on($mysql, $replica);
    return $moved->call('alter_source', [], dsn => $moved->mysql->dsn);
}

sub is_refused ($replica, $mysql, $reason) {
    move($replica, $mysql)->poll_source(q{state = 'error'});
    like($replica->source('last_error'), $reason, 'the source fails, and says why');
    like($pg->error('CALL mysql_cdc.wait(?, ?)', $replica->name, '5 s'), $reason, 'so does wait');
    is(join("\n", $replica->differences), '', 'the targets are untouched');
    is(count_events($replica, 'recopy'), 0, 'no copy is planned');
    return;
}

# A server that never replicated from another, with a shop of that name and a longer log.
sub stranger ($name, %options) {
    my $replica = Replica->new(MySQLServer->new(%options), $pg, $name);
    $replica->mysql->script(<<~'SQL');
        CREATE TABLE item (id INT PRIMARY KEY AUTO_INCREMENT, n INT NOT NULL, note TEXT);
        CREATE TABLE journal (n INT NOT NULL);
        SQL
    trade($replica) for 1 .. 100;
    return $replica->mysql;
}

my $altered = shop($primary, $pg, 'altered');
my $routed = shop($primary, $pg, 'routed', dsn => $proxy->dsn('routed'));
my $ahead = shop($primary, $pg, 'ahead');

subtest 'a server that lacks applied transactions' => sub {
    $laggard->catch_up($primary);
    $laggard->promote;
    trade($ahead)->wait;
    is_refused($ahead, $laggard, qr/lacks transactions/);
    is_intact(trade(move($ahead, $primary)), 'alter_source leads back to the good one');
};

subtest 'one that has since logged more of its own' => sub {
    trade(on($laggard, $ahead)) for 1 .. 20;
    is_refused($ahead, $laggard, qr/lacks transactions/);
    my $restarted = on($laggard, $ahead)->call('resync');
    is_replicated(trade($restarted), 'resync starts over from it');
    $restarted->remove;
};

subtest 'a read-only replica as the source' => sub {
    $heir->catch_up($primary);
    my $reader = Replica->new($heir, $pg, 'reader', database => 'altered');
    is_intact($reader->add(target_schema => 'reader'), 'is copied');
    trade($altered)->mysql->sql('ALTER TABLE item ADD extra INT DEFAULT 7');
    trade($altered);
    $heir->catch_up($primary);
    is_intact($reader, 'and followed');
    $reader->remove;
};

subtest 'a stop at a position in the old log' => sub {
    my $stopping = shop($primary, $pg, 'stopping');
    $stopping->call('pause', [], at => 'binlog.000900:4');
    $heir->catch_up($primary);
    my $moved = move($stopping, $heir);
    my $outcome = sub { $pg->error(q{CALL mysql_cdc.wait('stopping')}) };
    my $refusal = qr/stop at "binlog.000900:4".*HINT: .*mysql_cdc.pause/s;
    like($outcome->(), $refusal, 'fails the source on another server');
    is(count_events($moved, 'failover'), 0, 'before it has moved');
    $moved->call('resync');
    like($outcome->(), $refusal, 'also when it starts over there');
    $moved->call('pause', [], at => $pg->value(q{SELECT (now() + '1 hour')::text}))->resume;
    is_replicated($moved, 'a time holds on any server');
    $moved->remove;
};

subtest 'a promoted replica' => sub {
    $heir->sql('FLUSH BINARY LOGS');    # so that no place means the same on both
    trade($_)->wait for $altered, $routed;

    # The old primary's last transactions have to come from its heir.
    $altered->pause;
    $proxy->cut;
    trade($_) for $altered, $routed;
    $heir->catch_up($primary);
    $primary->crash;
    $heir->promote;
    ($altered, $routed) = map { trade(on($heir, $_)) } $altered, $routed;

    is_intact(move($altered, $heir)->resume, 'is followed after alter_source');
    $proxy->lead_to($heir);
    is_intact($routed, 'and behind the same address');
    is(count_events($_, 'failover'), 1, 'the failover is recorded') for $altered, $routed;
    $pg->restart;
    is_intact(trade($_), 'the new position holds through a restart') for $altered, $routed;
    $_->remove for $altered, $routed;
};
$_->crash for $heir, $laggard;

if ($primary->is_mariadb) {

    # The id is all that tells MariaDB servers apart, and is often left at its default.
    subtest 'an unrelated server with the same id' => sub {
        my @options = (options => ['--server-id=1']);
        my $twin = move(shop(MySQLServer->new(@options), $pg, 'twin'), stranger('twin', @options));
        $twin->poll_source(<<~'SQL');
            state = 'error' OR EXISTS (SELECT FROM mysql_cdc.events WHERE source = 'twin' AND event = 'recopy')
            SQL
        is($twin->table('journal', 'inserts'), 0, 'is not read from the old offset');
        is_replicated($twin->call('resync'), 'and can be started over from');
    };
}
else {
    subtest 'another server, without GTIDs' => sub {
        my $first = MySQLServer->new(gtid => 0);
        my ($plain, $second) = (shop($first, $pg, 'plain'), stranger('plain', gtid => 0));
        is_refused($plain, $second, qr/another server/);
        is_intact(trade(move($plain, $first)), 'alter_source leads back to the first');
        is_refused($plain, $second, qr/another server/);
        is_replicated(trade(on($second, $plain)->call('resync')), 'resync starts over');
    };
}

done_testing();
