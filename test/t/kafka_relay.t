# contrib/kafka_relay delivers keys and tombstones to librdkafka's mock cluster, at least once.
use v5.36;
use Faults qw(series);
use Harness qw(servers finish poll_until);
use JSON::PP qw(decode_json);
use POSIX qw(O_RDWR mkfifo);
use Process qw(run spawn slurp);
use Test::More;
use Tools qw(root);

my ($mysql, $pg) = servers();
my $replica = Replica->new($mysql, $pg, 'shop');
$replica->mysql->script(<<~'SQL');
    CREATE TABLE item (id INT PRIMARY KEY, name TEXT);
    CREATE TABLE `odd name` (id INT PRIMARY KEY);
    INSERT INTO item VALUES (1, 'tab\tand\nline \\ ü');
    SQL
$replica->add(feed => 1)->wait;
$pg->sql(q{SELECT mysql_cdc.add_consumer('kafka')});
$replica->mysql->script(<<~'SQL');
    UPDATE item SET name = 'pen';
    INSERT INTO `odd name` VALUES (5);
    DELETE FROM item;
    ALTER TABLE item ADD n INT;
    SQL
$replica->wait;

my $program = root() . '/contrib/kafka_relay';
my $closed_port = '127.0.0.1:' . Server::free_port();

sub relay ($broker) {
    local $ENV{DRAIN} = 1;
    my @options = ('-b', $broker, qw(-X message.timeout.ms=5000));
    return eval { run([ $program, $pg->conninfo, 'kafka', @options ]); '' } // $@;
}

sub backlog () { return $pg->value('SELECT backlog FROM mysql_cdc.consumers') }

like(relay($closed_port), qr/Connection refused/, 'the relay fails while Kafka is down');
is(backlog(), 5, '... and acknowledges nothing');

# The mock lives in a client, on loopback, and takes the place of the broker that is named. That
# client is a producer whose input never ends; a consumer would exit for want of its topic.
my ($log, $input) = map { $mysql->home . "/kafka.$_" } qw(log input);
mkfifo($input, oct 600) or die "cannot create $input: $!\n";
sysopen my $silence, $input, O_RDWR or die "cannot open $input: $!\n";
my $mock = spawn(
    [ qw(kcat -P -t idle -X test.mock.num.brokers=1 -b), $closed_port ],
    log => $log,
    stdin => $input);
my $broker =
  poll_until('the mock', sub { -e $log && (slurp($log) =~ /replaced with (127\.0\.0\.1:\d+)/)[0] });

is(relay($broker), '', 'it succeeds once Kafka is up');
is(backlog(), 0, '... and acknowledges everything');

# The key, and the value or nothing for a tombstone.
sub messages ($topic) {
    my $lines = run([ qw(kcat -C -e -q -f), '%k\t%S\t%s\n', '-b', $broker, '-t', $topic ]);
    return map { /(.*)\t(.*)\t(.*)/ && [ $1, $2 < 0 ? () : decode_json($3) ] } split /\n/, $lines;
}

my $name = "tab\tand\nline \\ \N{U+FC}";
is_deeply(
    [
        map { [ $_->[0], $_->[1] ? $_->[1]->@{qw(op before after)} : 'tombstone' ] }
          messages('shop.shop.item')
    ],
    [
        [ '{"id": 1}', 'r', undef, { id => 1, name => $name } ],
        [ '{"id": 1}', 'u', { id => 1, name => $name }, { id => 1, name => 'pen' } ],
        [ '{"id": 1}', 'd', { id => 1, name => 'pen' }, undef ],
        [ '{"id": 1}', 'tombstone' ]
    ],
    'a row arrives in order, and ends in a tombstone');
is_deeply([ map { $_->[0] } messages('shop.shop.odd_name') ],
    ['{"id": 5}'], 'each table has a topic');
is_deeply(
    [ map { $_->[1]{ddl} } messages('shop') ],
    ['ALTER TABLE item ADD n INT'],
    'DDL has one too');

# For each partition of a topic, the operations in their order.
sub operations ($topic) {
    my %operations;
    for (split /\n/, run([ qw(kcat -C -e -q -f), '%p\t%s\n', '-b', $broker, '-t', $topic ])) {
        my ($partition, $value) = split /\t/;
        $operations{$partition} .= decode_json($value)->{op};
    }
    return map { $operations{$_} } sort keys %operations;
}

sub fill_and_truncate ($table) {
    my $fill = "INSERT INTO $table SELECT i FROM " . series(40);
    $replica->mysql->script(
        "CREATE TABLE $table (id INT PRIMARY KEY); $fill; TRUNCATE $table; $fill");
    $replica->wait;
    return relay($broker) || join ' ', operations("shop.shop.$table");
}

is(fill_and_truncate('single'), 'c' x 40 . 't' . 'c' x 40,
    'a truncation is in order with all rows');
{
    local $ENV{SPREAD} = 1;
    like(
        fill_and_truncate('spread'),
        qr/^(c+)t\1(?: (c+)t\2){3}$/,
        'or with those of each partition');
}

subtest 'a relay that keeps running' => sub {
    local $ENV{CONNECT} = 1;
    my $relay =
      spawn([ $program, $pg->conninfo . ' application_name=relay', 'kafka', '-b', $broker ],
        log => $mysql->home . '/relay.log');
    my $idle_since = <<~'SQL';
        SELECT query_start FROM pg_stat_activity
        WHERE application_name = 'relay' AND state_change < now() - interval '1.5 s' AND state = 'idle'
        SQL
    ok($pg->poll_until($idle_since), 'sends no query while it waits');
    $replica->mysql->script(
        'CREATE TABLE late (Id INT PRIMARY KEY); INSERT INTO late VALUES (1); DELETE FROM late');
    $replica->wait;
    ok(poll_until('the relay', sub { backlog() == 0 }, 30), 'is woken by the next event');
    is_deeply(
        [
            map { [ decode_json($_->[0])->{payload}, $_->[1]{payload}{op} ] }
              messages('shop.shop.late')
        ],
        [ map { [ { Id => 1 }, $_ ] } 'c', 'd', undef ],
        'and can send the form of Kafka Connect');
    finish($relay);
};
finish($mock, 'KILL');

done_testing();
