# verify finds what was changed behind the stream's back, and nothing else, and repairs it.
use v5.36;
use Harness qw(servers is_replicated background finish poll_until);
use Process qw(alive slurp);
use Test::More;
use Tools qw(root);

my ($mysql, $pg) = servers();

# "table differences repaired" of each table that has any.
sub verify ($replica, $repair = 0) {
    return join ', ', $pg->column(<<~'SQL', $replica->name, $repair);
        SELECT concat_ws(' ', source_table, differences, repaired)
        FROM mysql_cdc.verify(?, repair => ?) WHERE differences <> 0 ORDER BY 1
        SQL
}

sub sample ($table) {
    return join ', ', $pg->column(<<~'SQL', $table);
        SELECT concat_ws(' ', s->>'key', s->>'row', s->>'columns')
        FROM mysql_cdc.verify('shop', ?), jsonb_array_elements(sample) s ORDER BY 1
        SQL
}

sub write_forever () {
    my $session = $mysql->in('shop')->session;
    while (1) {
        my $id = 100 + int rand 5;
        $session->do($_)
          for "UPDATE item SET n = 1 - n WHERE id = $id", "REPLACE INTO tag VALUES ('hot', $id)",
          "INSERT INTO note VALUES ($id, 'hot')", "DELETE FROM note WHERE a = $id LIMIT 1",
          "INSERT INTO item VALUES (-$id, 0, '')", "DELETE FROM item WHERE id = -$id";
    }
    return;
}

my $shop = Replica->new($mysql, $pg, 'shop');
$shop->mysql->script(<<~'SQL');
    CREATE TABLE item (id INT PRIMARY KEY, n DECIMAL(6,2), s VARCHAR(9) CHARSET latin1);
    CREATE TABLE note (a INT, b TEXT);
    CREATE TABLE tag (name VARCHAR(9) PRIMARY KEY, n INT);
    INSERT INTO note VALUES (1, 'twice'), (1, 'twice'), (2, NULL), (3, 'x');
    INSERT INTO tag VALUES ('a', 1), ('b', 2);
    SQL
$shop->mysql->sql('INSERT INTO item VALUES ' . join ',', map { "($_, 1, 'x')" } 1 .. 2000);
$shop->add->wait;
is($pg->value(q{SELECT rows_compared FROM mysql_cdc.verify('shop', 'item')}), 2000, 'rows count');

my $writer = background(\&write_forever);
$shop->poll_table('item', 'updates > 20');
is(verify($shop), '', 'lag is no difference') for 1 .. 5;

$pg->sql($_)
  for 'UPDATE shop.item SET n = -n WHERE id = 1', 'DELETE FROM shop.item WHERE id = 2',
  'INSERT INTO shop.item VALUES (5000)', q{UPDATE shop.tag SET name = 'A' WHERE name = 'a'},
  'DELETE FROM shop.note WHERE a = 1', 'INSERT INTO shop.note VALUES (2, NULL)';
$shop->mysql->script(q{SET sql_log_bin = 0; UPDATE item SET s = NULL, n = 3 WHERE id = 3});
is(verify($shop), 'item 4 0, note 3 0, tag 2 0', 'differences are found under load');
is(
    sample('item'),
    '(id)=(1) changed ["n"], (id)=(2) missing, (id)=(3) changed ["n", "s"], (id)=(5000) extra',
    'the sample names keys and columns');
is(sample('note'), '(a, b)=(1, twice) missing, (a, b)=(2, null) extra', 'or whole rows');

my $version = 'SELECT xmin FROM shop.item WHERE id = 4';
my $before = $pg->value($version);
is(verify($shop, 1), 'item 4 4, note 3 3, tag 2 2', 'they are repaired under load');
is($pg->value($version), $before, 'other rows are left alone');
is(verify($shop), '', 'none is left');
ok(alive($writer), 'the writer met no error');
$mysql->stop_clients($writer);
is_replicated($shop, 'the stream went on');
is($pg->value('SELECT sum(conflicts) FROM mysql_cdc.tables'), 0, 'without conflicts');

subtest 'a change that MySQL has logged, but does not show yet' => sub {
    plan skip_all => 'only MySQL can delay a commit after it is logged' if $mysql->is_mariadb;
    $mysql->sql('SET GLOBAL binlog_group_commit_sync_delay = 300000');
    my $committer = background(sub { $mysql->in('shop')->session->do('UPDATE item SET n = 55 WHERE id = 5') });
    $pg->poll_until('SELECT n = 55 FROM shop.item WHERE id = 5');
    is(verify($shop, 1), '', 'is no difference, and is not repaired');
    finish($committer);
    $mysql->sql('SET GLOBAL binlog_group_commit_sync_delay = 0');
    is_replicated($shop, 'so the target keeps it');
};

subtest 'a repair that has yet to commit' => sub {
    my $session = $pg->session;
    $pg->sql('DELETE FROM shop.item WHERE id = 4');
    $session->do(q{BEGIN; SELECT mysql_cdc.verify('shop', 'item', repair => true)});
    $shop->mysql->sql("UPDATE $_ SET n = 77") for qw(item tag);
    ok($pg->poll_until(q{SELECT true FROM shop.tag WHERE n = 77}), 'holds no other table up');
    $session->do('COMMIT');
    is_replicated($shop, 'and its own table catches up');
};

subtest 'more differences than memory holds' => sub {
    $shop->mysql->script(<<~'SQL');
        SET sql_log_bin = 0;
        INSERT INTO item SELECT a.id * 10000 + b.id, 0, '' FROM item a, item b
        WHERE a.id BETWEEN 1 AND 10 AND b.id > 0
        SQL
    my $session = $pg->session;
    $session->do(q{SET work_mem = '64kB'; SET maintenance_work_mem = '1MB'});
    is($session->selectrow_array(q{SELECT repaired FROM mysql_cdc.verify('shop', 'item', true)}),
        20_000, 'all are repaired');
    is_replicated($shop, 'equal');
};

subtest 'beside schema changes' => sub {
    my $changer = background(
        sub {
            for my $n (1 .. 10) {
                $shop->mysql->script("ALTER TABLE tag ADD c$n INT DEFAULT $n; UPDATE tag SET n = $n");
            }
        });
    my $found = verify($shop);
    $found .= verify($shop) while alive($changer);
    is($found, '', 'no difference');
    is_replicated($shop, 'equal');
};

subtest 'progress and cancelling' => sub {
    my $blocker = $pg->session;
    $blocker->do('BEGIN; LOCK shop.tag');
    my $caller = background(sub { $pg->error(q{SELECT mysql_cdc.verify('shop', 'tag')}) });
    $pg->poll_until(<<~'SQL');
        SELECT pg_cancel_backend(pid) FROM mysql_cdc.verify_progress
        WHERE (source_table, phase, rows_estimated) = ('tag', 'comparing', 3)
        SQL
    ok($pg->poll_until('SELECT count(*) = 0 FROM mysql_cdc.verify_progress'), 'it ends');
    finish($caller);
    $blocker->do('ROLLBACK');
};

subtest 'it does not wait in vain' => sub {
    my $call = q{SELECT mysql_cdc.verify('shop')};
    like($pg->error("BEGIN ISOLATION LEVEL REPEATABLE READ; $call"), qr/READ COMMITTED/,
        'snapshot');
    like($pg->error(q{SELECT mysql_cdc.verify('shop', 'iten')}), qr/does not replicate/, 'name');
    $shop->pause->mysql->sql('DELETE FROM tag');
    like($pg->error($call), qr/is behind MySQL, and is paused/, 'paused');
    $shop->resume->wait;

    my $session = $pg->session;
    $session->do(q{BEGIN; SELECT mysql_cdc.resync('shop', 'tag')});
    ok(!eval { $session->do($call) } && $session->errstr =~ /waiting for this transaction/,
        'own lock');
    $session->do('ROLLBACK');
};
$shop->remove;

subtest 'shaped tables' => sub {
    my $replica = Replica->new($mysql, $pg, 'shaped');
    my %options = (
        masked => {
            exclude_columns => '{secret}',
            row_filter => 'id < 4',
            rename => '{"n": "m"}',
            types => '{"day": "text"}',
            transforms => '{"twice": "n * 2"}'
        },
        rekeyed => { transforms => '{"id": "id + 100"}' },
        soft => { mode => 'soft_delete' },
        past => { mode => 'history' },
        bag => { mode => 'history' },
        once => { stream => 'false' },
        nothing => { mode => 'none', feed => 'true' });
    $replica->add_source;
    for my $table (sort keys %options) {
        my $key = $table eq 'bag' ? '' : 'PRIMARY KEY';
        $replica->mysql->script(<<~"SQL");
            SET sql_mode = '';
            CREATE TABLE $table (id INT $key, n INT, secret TEXT, day DATE DEFAULT '2020-00-01');
            INSERT INTO $table (id, n) VALUES (1, 1), (2, 2), (3, 3), (4, 4);
            SQL
        $replica->add_table($table, $options{$table}->%*);
    }
    my @streamed = grep { $_ ne 'once' } sort keys %options;
    $replica->wait->mysql->script(join '',
        map { "DELETE FROM $_ WHERE id = 1; UPDATE $_ SET n = 9 WHERE id = 2;" } @streamed);
    is(verify($replica), '', 'filters, transforms and past rows are no differences');

    $replica->mysql->script(
        join '',
        'SET sql_log_bin = 0;',
        map { "DELETE FROM $_ WHERE id = 2; UPDATE $_ SET n = 7 WHERE id > 2;" } keys %options);
    is(
        verify($replica, 1),
        'bag 5 5, masked 2 2, once 3 3, past 3 3, rekeyed 3 3, soft 3 3',
        'real ones are repaired');
    is(verify($replica), '', 'none is left');
    is($pg->value('SELECT count(*) FROM shaped.soft WHERE _cdc_deleted'), 2, 'in the mode\'s way');
    $replica->remove;
};

subtest 'a target of wider types, and a caller with settings of its own' => sub {
    my $replica = Replica->new($mysql, $pg, 'wide');
    $replica->mysql->script(<<~'SQL');
        CREATE TABLE t (id INT PRIMARY KEY, s VARCHAR(2) DEFAULT 'ab', d DECIMAL(4,2) DEFAULT 1.5,
          at DATETIME DEFAULT '2020-01-01', b VARBINARY(2) DEFAULT 'ab');
        INSERT INTO t (id) VALUES (1), (2), (3), (4), (5);
        SQL
    $pg->sql('CREATE TABLE t (id int, s text, d numeric(9,4), at timestamp, b text)');
    $replica->add_source->add_table('t', target => 'public.t', transforms => '{"b": "b::text"}');
    is($replica->wait->pg->value(q{SET bytea_output = escape; SELECT differences FROM mysql_cdc.verify('wide')}),
        0, 'neither is a difference');
    $pg->sql(<<~'SQL');
        UPDATE t SET s = 'abc' WHERE id = 1; UPDATE t SET at = at + '0.1 s' WHERE id = 2;
        UPDATE t SET d = 1.501 WHERE id = 3; UPDATE t SET d = 1000 WHERE id = 4;
        SQL
    is(verify($replica, 1), 't 4 4', 'values that MySQL could not hold are');
    is(verify($replica), '', 'none is left');
    $replica->remove;
};

# MySQL's own texts must lead to the values that the copy and the stream have written.
my $number = 0;
for my $path (map { glob root() . "/test/cases/$_.sql" } qw(value_* key_lossy* key_coll*)) {
    my $text = slurp($path);
    my ($servers) = $text =~ /^-- servers: (.*)/m;
    next
      if $servers && !grep { $_ eq $mysql->family || $_ eq $mysql->flavor } split /[ ,]+/, $servers;
    next if $path =~ /large_rows/;

    my $replica = Replica->new($mysql, $pg, 'case' . ++$number);
    my ($copied, $streamed) = split /^-- stream\n/m, $text, 2;
    $replica->mysql->script($copied);
    $replica->add->wait->mysql->script($streamed);
    is(verify($replica), '', "no difference in $path")
      or diag $pg->column('SELECT sample FROM mysql_cdc.verify(?)', $replica->name);
    $pg->sql("DELETE FROM $_") for values $replica->targets->%*;
    verify($replica, 1);
    is_replicated($replica, 'and every row can be repaired');
    $replica->remove;
}

subtest 'a table that was altered without a trace in the log' => sub {
    my $altered = Replica->new($mysql, $pg, 'altered');
    $altered->mysql->script('CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t VALUES (1)');
    $altered->add->wait;
    for my $change ('ADD m INT DEFAULT 7', 'DROP PRIMARY KEY') {
        $altered->mysql->script("SET sql_log_bin = 0; ALTER TABLE t $change");
        like($pg->error(q{SELECT mysql_cdc.verify('altered')}), qr/definition in MySQL.*resync/s, "does not pass after $change");
        $altered->call('resync', ['t'])->wait;
        is($pg->value(q{SELECT differences FROM mysql_cdc.verify('altered')}), 0, '... until it has been mended');
    }
};

done_testing();
