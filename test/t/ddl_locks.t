# DDL on a target keeps its readers waiting neither behind a long reader nor for its own slow work.
use v5.36;
use Destination;
use Faults qw(series shop install_gates close_gates open_gates);
use Harness qw(servers is_replicated);
use Test::More;

my ($mysql, $pg) =
  servers(pg => { settings => { log_min_messages => 'debug1', wal_level => 'logical' } });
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

# Just large enough to count as such, with a value out of line and one of each thing of the user's.
my $large = Replica->new($mysql, $pg, 'large');
$large->mysql->script(<<~"SQL");
    CREATE TABLE t (id INT PRIMARY KEY, gone INT, n INT, pad MEDIUMTEXT, KEY (n));
    INSERT INTO t SELECT i, i, i, repeat('x', IF(i = 1, 500000, 1500)) FROM @{[ series(1000) ]}
    SQL
$large->add->wait;
install_gates($pg);
$pg->sql(<<~'SQL');
    ALTER TABLE large.t ADD CHECK (id <> 1 OR public.pass_gate('large')),
      ADD mine text COLLATE "C" DEFAULT 'new', ADD "N" int DEFAULT -1;
    UPDATE large.t SET mine = 'old' WHERE id = 1;
    CREATE UNIQUE INDEX own_index ON large.t (mine COLLATE "default", (id + 1)) WHERE id < 9;
    CREATE VIEW own_view AS SELECT mine, length(pad) FROM large.t;
    CREATE FUNCTION gate_index() RETURNS event_trigger LANGUAGE plpgsql
      AS $$ BEGIN PERFORM public.pass_gate('index'); END $$;
    CREATE EVENT TRIGGER gate_index ON ddl_command_end WHEN TAG IN ('CREATE INDEX')
      EXECUTE FUNCTION gate_index();
    ALTER EVENT TRIGGER gate_index ENABLE REPLICA
    SQL

# Runs $statements in MySQL, and reads the target while a worker's slow work is held at a gate.
sub read_during ($gate, $statements) {
    close_gates($pg, $gate);
    $large->mysql->script($statements);
    $pg->poll_until(q{SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'PgSleep'});
    is($pg->value(q{SET lock_timeout = '60 s'; SELECT length FROM own_view WHERE mine = 'old'}),
        500_000, 'a reader gets through');
    return;
}

# How many times the large target has been given new storage since the last call. A swap that
# outlasts the stream worker's allowance is rolled back and done again, and counts once.
sub new_swaps () {
    state $seen = 0;
    my $before = $seen;
    my $transactions = join ',', $pg->log_text =~ /swapped the storage of large\.t in transaction (\d+)/g;
    $seen = $pg->value(
        "SELECT count(*) FROM unnest('{$transactions}'::xid8[]) x WHERE pg_xact_status(x) = 'committed'");
    return $seen - $before;
}

sub is_followed ($swaps = 1) {
    open_gates($pg);
    is_replicated($large, 'and the table follows', extra_columns => 1);
    is(new_swaps(), $swaps, $swaps ? 'in new storage' : 'in place');
    return;
}

subtest 'a rewrite, with a reader in the way of its end' => sub {
    my $earlier = $pg->session;
    $earlier->do('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1');
    read_during('large', 'ALTER TABLE t MODIFY id BIGINT, DROP gone, ADD k INT NOT NULL DEFAULT 3');
    my $reader = $pg->session;
    $reader->do('BEGIN; SELECT FROM large.t');
    open_gates($pg);
    $pg->poll_until($queued =~ s/shop.item/large.t/r);
    $reader->do('COMMIT');
    is_followed();
    is($earlier->selectrow_array('SELECT count(*) FROM large.t'), 1000, 'also for an old snapshot');
};

subtest 'a new key' => sub {
    read_during('large', 'ALTER TABLE t DROP PRIMARY KEY, ADD PRIMARY KEY (id, k)');
    is_followed();
};

subtest 'a copy into changed columns' => sub {
    read_during('large', 'ALTER TABLE t MODIFY n SMALLINT; UPDATE t SET id = 0 WHERE id = 2');
    is_followed();
    is($pg->value('SELECT mine FROM large.t WHERE id = 0'), 'new', 'a new row gets the default');
    is($pg->value('SELECT max("N") FROM large.t'), -1, 'a column of a like name keeps its values');
};

subtest 'the rows of a shadow table' => sub {
    read_during('large', <<~'SQL');
        CREATE TABLE _t_gho LIKE t;
        ALTER TABLE _t_gho ADD j INT NOT NULL;
        INSERT INTO _t_gho SELECT *, id FROM t;
        RENAME TABLE t TO _t_del, _t_gho TO t;
        DROP TABLE _t_del
        SQL
    is_followed();
};

subtest 'an index on a new column, and a crash before it is there' => sub {
    read_during('index', 'ALTER TABLE t ADD h INT, ADD KEY (h), MODIFY n SMALLINT NOT NULL');
    like($pg->log_text, qr/constraints on column "t.n" are sufficient/, 'NOT NULL took no scan');
    $pg->crash;
    $pg->start;
    is_followed(0);
    ok($pg->value(q{SELECT to_regclass('large.t_h_idx')}), 'with its index');
};

subtest 'a target whose trigger is to hear of each change' => sub {
    $pg->sql(<<~'SQL');
        CREATE TABLE heard (id bigint);
        CREATE FUNCTION hear() RETURNS trigger LANGUAGE plpgsql
          AS 'BEGIN INSERT INTO public.heard VALUES (OLD.id); RETURN NULL; END';
        CREATE TRIGGER hear AFTER DELETE ON large.t FOR EACH ROW EXECUTE FUNCTION hear();
        ALTER TABLE large.t ENABLE REPLICA TRIGGER hear
        SQL
    $large->mysql->script(<<~'SQL');
        CREATE TABLE _t_gho LIKE t;
        INSERT INTO _t_gho SELECT * FROM t WHERE id <> 7;
        ALTER TABLE _t_gho DROP j;
        RENAME TABLE t TO _t_del, _t_gho TO t;
        DROP TABLE _t_del
        SQL
    $large->wait;
    is($pg->contents('heard'), '(7)', 'is merged');
};

subtest 'a target that a destination may have to hear of' => sub {
    my $file = q{SELECT pg_relation_filenode('large.t')};
    my $before = $pg->value($file);
    $pg->sql('DROP TRIGGER hear ON large.t');
    Destination->new($mysql, $pg, 'back')->add;
    $large->mysql->script('ALTER TABLE t MODIFY h MEDIUMINT');
    $large->wait;
    is($pg->value($file), $before, 'is merged');
};

unlike($pg->log_text, qr/could not rebuild/, 'nothing had to be done in place');

done_testing();
