# DDL on a target that a long reader holds must keep neither other readers nor other tables waiting.
use v5.36;
use Faults qw(shop);
use Harness qw(servers is_replicated);
use Test::More;

my ($mysql, $pg) = servers();
my $replica = shop($mysql, $pg, 'shop');

# Runs $statements in MySQL while item has a reader, and goes on once $condition holds of it.
sub beside_reader ($statements, $condition) {
    my $reader = $pg->session;
    $reader->do('BEGIN; SELECT FROM shop.item');
    my $rows = $pg->value('SELECT count(*) FROM shop.journal');
    $replica->mysql->script("$statements; INSERT INTO journal VALUES (1)");
    $pg->poll_until($condition);
    ok($pg->poll_until("SELECT count(*) > $rows FROM shop.journal"), 'other tables go on');
    is($pg->error(q{SET lock_timeout = '5 s'; SELECT FROM shop.item}), '', 'so do other readers');
    $reader->do('COMMIT');
    is_replicated($replica, 'and the table follows once it can');
    return;
}

my $locked_out = q{SELECT count(*) FROM mysql_cdc.tables WHERE last_error ~ 'lock timeout'};
my $queued = q{SELECT count(*) FROM pg_locks WHERE relation = 'shop.item'::regclass AND NOT granted};

subtest 'a change in place' => sub {
    beside_reader('ALTER TABLE item ADD extra INT DEFAULT 3; UPDATE item SET extra = 4 WHERE id = 1',
        $locked_out);
    is($replica->table('item', 'copies'), 1, 'with no copy');
};

subtest 'a change that needs a copy' => sub {
    beside_reader('ALTER TABLE item MODIFY extra CHAR(3)', $queued);
};

subtest 'a swap with a shadow table' => sub {
    beside_reader(<<~'SQL', $queued);
        CREATE TABLE _item_new LIKE item;
        ALTER TABLE _item_new DROP extra;
        INSERT INTO _item_new SELECT id, n, note FROM item;
        RENAME TABLE item TO _item_old, _item_new TO item;
        DROP TABLE _item_old
        SQL
};

subtest 'a rename' => sub {
    beside_reader('RENAME TABLE item TO article; UPDATE article SET n = 9', $queued);
    ok($pg->poll_until(q{SELECT to_regclass('shop.article')}), 'also by name');
};

done_testing();
