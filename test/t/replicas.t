# The source is a replica, whose applier owns a transaction's GTID long before it is logged.
use v5.36;
use Faults qw(shop trade is_intact);
use Harness qw(servers is_replicated);
use Test::More;

my ($primary, $pg) = servers(mysql => { gtid => 1 });
plan skip_all => 'MariaDB shows no GTID before it is logged' if $primary->is_mariadb;
my $standby = $primary->new_replica;

# Commits a trade that the replica begins to apply, and cannot finish until the result disconnects.
sub hold_trade ($shop) {
    $standby->catch_up($primary);
    my $holder = $standby->in($shop->name)->session;
    $holder->do($_) for 'BEGIN', 'SELECT * FROM item WHERE id = 1 LOCK IN SHARE MODE';
    trade($shop);
    $standby->poll_until(q{SELECT @@global.gtid_owned <> ''});
    return $holder;
}

subtest 'a transaction that is being applied when the source is added' => sub {
    my $holder = hold_trade(shop($primary, $pg, 'added')->remove);
    my $replica = Replica->new($standby, $pg, 'added');
    $replica->add_source->add_table('journal', target_schema => 'late')->wait;
    $holder->disconnect;
    $standby->catch_up($primary);
    is_replicated($replica, 'reaches a table that was copied before it', tables => ['journal']);
};

subtest 'a successor that has only begun a transaction which we have applied' => sub {
    my $shop = shop($primary, $pg, 'moved');
    my $holder = hold_trade($shop);
    $shop->wait;
    my $moved = Replica->new($standby, $pg, 'moved');
    $moved->call('alter_source', [], dsn => $moved->mysql->dsn);
    like($moved->poll_source('last_error'), qr/lacks transactions/, 'is refused');
    $holder->disconnect;
    $standby->catch_up($primary);
    is_intact($moved->resume, 'until it has committed it');
};

done_testing();
