# Memory and idleness, at sizes that suit every run. test/long has the full sizes.
use v5.36;
use Bounds qw(private_megabytes check_bulk_memory check_idle);
use Faults qw(shop trade);
use Harness qw(servers);
use Test::More;

my ($mysql, $pg) = servers(pg => { settings => { autovacuum => 'off' } });

subtest 'an idle source' => sub {
    my $replica = trade(shop($mysql, $pg, 'idle'))->wait;
    check_idle($pg, 3);
    ok($replica->poll_source(q{lag < '1 s'}), 'yet it is known to be current');
    $replica->remove;
};

subtest 'a large row' => sub {
    my $megabytes = 48;
    my $replica = Replica->new($mysql, $pg, 'large');
    $replica->mysql->sql('CREATE TABLE t (id INT PRIMARY KEY, body LONGBLOB)');
    my $before = private_megabytes($replica->add->wait->source('pid'));
    $replica->mysql->sql("INSERT INTO t VALUES (1, REPEAT(SHA2('', 256), $megabytes << 14))");
    my $multiple = (private_megabytes($replica->wait->source('pid')) - $before) / $megabytes;
    ok($multiple > 0 && $multiple < 6, sprintf 'adds %.1f times its size', $multiple);
    is(
        $pg->value(q{SELECT encode(sha256(body), 'hex') FROM large.t}),
        $mysql->value('SELECT SHA2(body, 256) FROM large.t'),
        'and arrives');
    $replica->remove;
};

subtest 'more data than a worker may hold' => \&check_bulk_memory, $mysql, $pg, 180_000, 1600;

done_testing();
