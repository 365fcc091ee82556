# A source's server changes under a running worker: the address moves, or changes stop being logged.
use v5.36;
use Faults qw(shop trade is_intact count_events);
use Harness qw(servers is_replicated);
use Proxy;
use Test::More;

my ($old, $pg) = servers(mysql => { gtid => 1 });
my $new = $old->new_replica;

sub on ($mysql, $replica) { return Replica->new($mysql, $pg, $replica->name) }

subtest 'a table that a query has filled on the primary' => sub {
    my $primary = Replica->new($old, $pg, 'filled');
    $primary->mysql->script(
        q{CREATE TABLE person (id INT PRIMARY KEY, name TEXT); INSERT INTO person VALUES (1, 'secret')});
    $new->catch_up($old);
    my $replica = on($new, $primary)->add(exclude_columns => '{person.name}')->wait;

    # With GTIDs, MySQL refuses the query, so we send the two statements that it logs without them.
    $primary->mysql->script(
        $old->is_mariadb
        ? 'CREATE TABLE backup ENGINE = MyISAM SELECT * FROM person'
        : "CREATE TABLE `backup` (\n  `id` int,\n  `name` text\n); INSERT INTO backup SELECT * FROM person");
    $primary->mysql->script(q{CREATE TABLE pet (id INT, name TEXT); INSERT INTO pet VALUES (1, 'rex')});
    $new->catch_up($old);
    is($replica->wait->pg->contents('filled.backup'), '(1)', 'hides what any other table does');
    is($pg->contents('filled.pet'), '(1,rex)', 'unlike one that was written by hand');

    my $printed = "(\n  `id` int,\n  `name` text\n)";
    $primary->mysql->script("DROP TABLE pet; CREATE TABLE `pet` $printed; INSERT INTO pet VALUES (2, 'tom')");
    $new->catch_up($old);
    is($replica->wait->pg->contents('filled.pet'), '(2,tom)', 'or one that a dump has made again');
    $primary->mysql->script(<<~"SQL");
        CREATE TABLE `_pet_new` $printed; INSERT INTO _pet_new VALUES (3, 'ida');
        RENAME TABLE pet TO _pet_old, _pet_new TO pet; DROP TABLE _pet_old
        SQL
    $new->catch_up($old);
    is($replica->wait->pg->contents('filled.pet'), '(3,ida)', 'or the shadow of an online schema change');
    $replica->remove;
};

subtest 'the address leads to a promoted replica, while the old server lives on' => sub {
    my $proxy = Proxy->new($old);
    my %shops = map { $_ => shop($old, $pg, $_, dsn => $proxy->dsn($_)) } qw(waited left verified);
    $shops{polled} = Replica->new($old, $pg, 'polled');
    $shops{polled}->mysql->script(<<~'SQL');
        CREATE TABLE item (id INT PRIMARY KEY AUTO_INCREMENT, n INT NOT NULL);
        CREATE TABLE journal (n INT NOT NULL);
        SQL
    $shops{polled}->call('add_source', [ $proxy->dsn('polled') ], method => 'poll')
      ->add_tables->wait;
    $new->catch_up($old);
    $_->wait for values %shops;
    $new->promote;
    $proxy->redirect($new);
    $_ = trade(on($new, $_)) for values %shops;

    is_replicated($shops{polled}, 'wait has a polled source follow it');
    is_intact($shops{waited}, 'and one that reads the log');
    is($pg->value(q{SELECT count(*) FROM mysql_cdc.verify('verified') WHERE differences > 0}),
        0, 'so does verify');
    $pg->poll_until('SELECT count(*) = 2 FROM "left".journal');
    is(count_events($shops{left}, 'failover'), 1, 'a worker that is left alone notices by itself');
    $_->remove for values %shops;
};
$new->crash;

# The account has only the documented privileges, with which MariaDB does not show its channels.
subtest 'a replica that does not log what it applies' => sub {
    my $quiet = $old->new_replica(options => ['--skip-log-slave-updates']);
    my $unfit = q{SELECT string_agg(name, ' ') FROM mysql_cdc.check_source(?) WHERE NOT ok};
    my $primary = shop($old, $pg, 'quiet')->remove;
    $quiet->catch_up($old);
    is($pg->value($unfit, $quiet->dsn('quiet')), 'log_replica_updates', 'is refused');
    $quiet->script($quiet->replication_wording('STOP SLAVE'));
    is($pg->value($unfit, $quiet->dsn('quiet')), 'log_replica_updates', 'also while it is stopped');

    $quiet->stop;
    $quiet->start('--log-slave-updates');
    my $replica = on($quiet, $primary)->add(target_schema => 'read')->wait;
    $quiet->restart;
    trade($primary);
    $quiet->catch_up($old);
    $replica->poll_source(q{state = 'error'});
    like($replica->source('last_error'), qr/log_\w+_updates is OFF/, 'a worker refuses it too');

    $quiet->stop;
    $quiet->start('--log-slave-updates');
    $replica->poll_source(q{state <> 'error'});
    is_replicated($replica, 'once that is mended, the rows that were missed are copied');
    $replica->remove;
};

subtest 'a source that becomes such a replica' => sub {
    my $demoted = MySQLServer->new(gtid => 1, options => ['--skip-log-slave-updates']);
    my $replica = shop($demoted, $pg, 'demoted');
    $demoted->follow($old)->catch_up($old);
    like($pg->error(q{CALL mysql_cdc.wait('demoted', '60 s')}), qr/updates is OFF/, 'fails wait');
};

done_testing();
