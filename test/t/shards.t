# Eight shards, on two sources, feed one table under load, through a migration and a crash.
use v5.36;
use Harness qw(servers);
use Test::More;

my ($mysql, $pg) = servers();
my @sources = map { Replica->new($mysql, $pg, $_) } qw(east west);
my %shards;    # what its rows say => its database
for my $number (0 .. 7) {
    my $source = $sources[ $number % 2 ];
    my $database = $mysql->create_database("part$number");
    $database->script(<<~'SQL');
        CREATE TABLE orders (id INT PRIMARY KEY, total INT NOT NULL, note VARCHAR(9));
        INSERT INTO orders VALUES (1, 1, 'a'), (2, 2, 'b');
        SQL
    $source->add_source if $number < 2;
    $source->call('add_tables', ["part$number.%"], target_schema => 'shop', source_column => 'shard');
    $shards{ $source->name . ".part$number" } = $database;
}
my @names = sort keys %shards;
my ($first, @others) = @shards{@names};

sub write_some ($round) {
    $_->script(<<~"SQL") for values %shards;
        INSERT INTO orders (id, total) VALUES (10 * $round, FLOOR(RAND() * 99)), (10 * $round + 1, 0);
        UPDATE orders SET total = total + 1;
        DELETE FROM orders WHERE id = 10 * $round - 9;
        SQL
    return;
}

# Each shard's rows are MySQL's in the columns that it has, and NULL in the others.
sub shards_are_equal ($title) {
    $_->wait for @sources;
    my @columns = $pg->column(<<~'SQL');
        SELECT attname FROM pg_attribute
        WHERE attrelid = 'shop.orders'::regclass AND attnum > 1 AND NOT attisdropped
        SQL
    my (%got, %wanted);
    for my $name (@names) {
        my %has = map { $_ => 1 } $shards{$name}->column('SHOW COLUMNS FROM orders');
        my $list = join ', ', map { $has{$_} ? $_ : 'NULL' } @columns;
        $wanted{$name} = $shards{$name}->sql("SELECT $list FROM orders ORDER BY id");
        $got{$name} = $pg->sql(
            'SELECT ' . join(', ', @columns) . ' FROM shop.orders WHERE shard = ? ORDER BY id', $name);
    }
    is_deeply(\%got, \%wanted, $title);
    return join ' ', sort @columns;
}

write_some(1);
shards_are_equal('the shards are copied while they are written to');

my $migration = 'ALTER TABLE orders ADD paid INT NOT NULL DEFAULT 5, CHANGE note memo VARCHAR(20)';
$first->sql($migration);
write_some(2);
is(shards_are_equal('one shard is ahead in a migration'), 'id memo note paid total', 'with both columns');

$_->sql($migration) for @others;
write_some(3);
$pg->crash;
write_some(4);
$pg->start;
is(shards_are_equal('the others follow'), 'id memo paid total', 'and the old column goes with the last');
is($pg->value('SELECT max(copies) FROM mysql_cdc.tables'), 1, 'without a new copy');

$first->sql('TRUNCATE orders');
$sources[1]->call('resync', ['part1.orders']);
shards_are_equal('TRUNCATE and a new copy touch only their own shard');

$others[0]->script(<<~'SQL');
    CREATE TABLE _orders_new LIKE orders;
    INSERT INTO _orders_new SELECT * FROM orders WHERE id > 1;
    RENAME TABLE orders TO _orders_old, _orders_new TO orders;
    DROP TABLE _orders_old;
    SQL
$others[1]->script(<<~'SQL');
    DROP TABLE orders;
    CREATE TABLE orders (id INT PRIMARY KEY, total INT NOT NULL);
    SQL
write_some(5);
shards_are_equal('so do a swap of names and a table that is made anew');

$pg->sql('UPDATE shop.orders SET total = -1 WHERE id = 50');
is_deeply(
    $pg->sql(q{SELECT differences, repaired FROM mysql_cdc.verify('east', 'part0.orders', true)}),
    [ [ 1, 1 ] ],
    'verify sees one shard');
is($pg->value('SELECT count(*) FROM shop.orders WHERE total = -1'), 7, 'and repairs only that');
$pg->sql('SELECT mysql_cdc.verify(?, repair => true)', $_->name) for @sources;

my $contents = 'SELECT xmin, * FROM shop.orders ORDER BY shard, id';
my $before = $pg->sql($contents);
$sources[1]->call('remove_table', ['part7.orders']);
$others[-1]->sql('DELETE FROM orders WHERE id = 50');
$sources[1]->wait;
is_deeply($pg->sql($contents), $before, 'removing a shard changes no row');
$sources[1]->add_table('part7.orders', target => 'shop.orders', source_column => 'shard');
write_some(6);
shards_are_equal('and it takes its rows up again when it is added back');

subtest 'tables of one database, without a key' => sub {
    my $replica = Replica->new($mysql, $pg, 'logs')->add_source;
    my @options = (target => 'logs.log', source_column => 'origin');
    my $rows = sub {
        $replica->wait;
        return join ' ', $pg->column('SELECT t::text FROM logs.log t ORDER BY t');
    };
    for my $table (qw(a b)) {
        $replica->mysql->script("CREATE TABLE $table (n INT); INSERT INTO $table VALUES (1), (1)");
        $replica->add_table($table, @options);
    }
    $replica->wait->mysql->sql('DELETE FROM b LIMIT 1');
    is($rows->(), '(logs.logs.a,1) (logs.logs.a,1) (logs.logs.b,1)', 'equal rows are told apart');

    $replica->mysql->script('DROP TABLE b; CREATE TABLE b (n INT); INSERT INTO b VALUES (2)');
    is($rows->(), '(logs.logs.a,1) (logs.logs.a,1) (logs.logs.b,2)', 'one that is made anew rejoins');

    $replica->call('remove_table', [$_]) for qw(a b);
    $replica->mysql->sql('UPDATE b SET n = 3');
    $replica->add_table('b', @options);
    is($rows->(), '(logs.logs.a,1) (logs.logs.a,1) (logs.logs.b,3)', 'one that is added back has its name');
};

subtest 'values that move to a column with a deferrable constraint' => sub {
    my $replica = Replica->new($mysql, $pg, 'moving')->add_source;
    for my $table (qw(a b)) {
        $replica->mysql->script(
            "CREATE TABLE $table (id INT PRIMARY KEY, n_$table INT); INSERT INTO $table VALUES (1, 1)");
        $replica->add_table($table, target => 'moving.t', source_column => 'origin');
    }
    $replica->wait->pg->sql('ALTER TABLE moving.t ADD UNIQUE (n_a) DEFERRABLE');
    $replica->mysql->sql('ALTER TABLE b CHANGE n_b n_a INT');
    like($replica->poll_table('b', 'last_error'), qr/violates unique constraint/, 'stop the shard');
    is($pg->value('SELECT count(n_a) FROM moving.t'), 1, 'and stay out');
};

for my $mode (qw(soft_delete history)) {
    subtest "a dropped column comes back, in mode $mode" => sub {
        my $replica = Replica->new($mysql, $pg, "back_$mode")->add_source;
        my $target = "back_$mode.t";
        my $rows = sub ($columns, $from = $target) {
            return $replica->wait->pg->contents("(SELECT right(origin, 1), $columns FROM $from)");
        };
        for my $table (qw(a b)) {
            $replica->mysql->script(
                "CREATE TABLE $table (id INT PRIMARY KEY, x INT); INSERT INTO $table VALUES (1, 7)");
            $replica->add_table($table, target => $target, source_column => 'origin', mode => $mode);
        }
        $replica->wait->mysql->script('ALTER TABLE a DROP x; ALTER TABLE a ADD x INT');
        is($rows->('x'), '(a,) (b,7)', 'without its old values');
        $replica->mysql->sql('ALTER TABLE b DROP x, ADD x INT DEFAULT 0');
        is($rows->('x, x_dropped'), '(a,,7) (b,0,7)', 'which the shards keep in one column');
        $replica->mysql->script('ALTER TABLE b ADD y INT DEFAULT 1, DROP x; ALTER TABLE b CHANGE y x INT');
        is($rows->('x, x_dropped, x_dropped2'), '(a,,7,) (b,1,7,0)', 'also after a rename');
        if ($mode eq 'history') {
            my $present = "mysql_cdc.as_of(NULL::$target, 'infinity')";
            is($rows->('x, x_dropped', $present), '(a,,) (b,1,)', 'as_of knows them as dropped');
        }
        $replica->remove;
    };
}

$first->sql('ALTER TABLE orders MODIFY memo DATE');
$sources[0]->poll_table('orders', q{bool_or(state = 'error')});
like(
    $sources[0]->table('orders', 'max(last_error)'),
    qr/"memo" is date, and the target's is character varying/,
    'a conflict is named');

$mysql->create_database('odd')->sql('CREATE TABLE orders (code INT PRIMARY KEY)');
like(
    $pg->error(
        q{SELECT mysql_cdc.add_table('west', 'odd.orders', 'shop.orders', source_column => 'shard')}),
    qr/key \(shard, code\), and that one has mode mirror and key \(shard, id\)/,
    'and so is another key');

subtest 'changes that reach every shard' => sub {
    my $replica = Replica->new($mysql, $pg, 'every');
    my $on_each = sub ($sql) { $replica->mysql->script($sql =~ s/SHARD/$_/gr) for qw(a b) };
    my $add = sub { $replica->add_table($_, target => 'every.t', source_column => 'origin') for qw(a b) };
    $on_each->('CREATE TABLE SHARD (id INT PRIMARY KEY, d DECIMAL(6, 2), n INT)');
    $replica->add_source;
    $add->();
    $replica->wait->mysql->script(<<~'SQL');
        INSERT INTO a VALUES (1, 9999.99, 2147483647);
        ALTER TABLE b MODIFY d DECIMAL(6, 4), MODIFY n DECIMAL(3, 1);
        INSERT INTO b VALUES (1, 0.0001, 0.5);
        SQL
    my $rows = sub { $replica->wait->pg->contents('(SELECT d, n FROM every.t)') };
    my $numbers = '(0.0001,0.5) (9999.9900,2147483647.0)';
    is($rows->(), $numbers, 'numbers get a type that holds those of all shards');

    $on_each->('ALTER TABLE SHARD DROP PRIMARY KEY, ADD PRIMARY KEY (id, n)');
    $replica->poll_table($_, q{last_error ~ 'conflicts with shard'}) for qw(a b);
    like($pg->log_text, qr/HINT: .*remove them all/, 'a new key stops them, and the hint has the remedy');
    $replica->call('remove_table', [$_]) for qw(a b);
    $pg->sql('ALTER TABLE every.t RENAME TO old');
    $add->();
    is($rows->(), $numbers, 'which works');
    $replica->remove;
};

subtest 'a column that the user adds ahead of MySQL' => sub {
    my $replica = Replica->new($mysql, $pg, 'ahead');
    $replica->mysql->script('CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t VALUES (1)');
    $replica->add_source->add_table('t', source_column => 'origin', mode => 'soft_delete', follow_ddl => 0)->wait;
    $_->sql('ALTER TABLE ahead.t ADD x int NOT NULL DEFAULT 0') for $pg, $mysql;
    $replica->mysql->sql('INSERT INTO t VALUES (2, 5)');
    is($replica->wait->pg->contents('(SELECT id, x FROM ahead.t)'), '(1,0) (2,5)', 'is taken over');
    $replica->remove;
};

done_testing();
