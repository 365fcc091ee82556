# A mend is not held up by another table's load, during which a million keys change.
use v5.36;
use Faults qw(series install_gates gate_suspects close_gates open_gates await_held);
use Harness qw(servers);
use Test::More;

# At this rate the load lasts longer than the test.
my ($mysql, $pg) = servers(pg => { settings => { 'mysql_cdc.max_copy_rate' => '10kB' } });
install_gates($pg);
my $replica = Replica->new($mysql, $pg, 'beside');
$replica->mysql->script(<<~"SQL");
    CREATE TABLE t (id INT PRIMARY KEY, a INT, b INT) ENGINE = MyISAM;
    CREATE TABLE large (id INT PRIMARY KEY, note VARCHAR(1000)) ENGINE = MyISAM;
    INSERT INTO large SELECT -i, REPEAT('x', 1000) FROM @{[ series(6000) ]};
    INSERT INTO t VALUES (1, 1, 1);
    SQL
$replica->add_source->add_table('t', exclude_columns => '{a}', transforms => '{"total": "a + b"}')->wait;
$pg->sql(<<~'SQL');
    CREATE SEQUENCE public.retries;
    ALTER TABLE mysql_cdc.suspect_rows ADD CHECK (kind <> 'retried keys' OR nextval('public.retries') > 0)
    SQL
gate_suspects($pg);

# Only for so large a table are that many keys listed.
$replica->pause->add_table('large');
$pg->sql('UPDATE mysql_cdc.table_progress SET rows_estimated = 1e9');
$replica->resume->poll_table('large', 'rows_copied > 0');
$replica->mysql->sql("INSERT INTO large (id) SELECT i FROM @{[ series(1_000_000) ]}");
$pg->poll_until('SELECT sum(value_count) = 1000000 FROM mysql_cdc.suspect_rows');

# Outside InnoDB, all that the stream has yet to apply lies between the marks of a read.
close_gates($pg, 'beside suspects');
$replica->mysql->script('SET binlog_row_image = MINIMAL; UPDATE t SET b = 10');
await_held($replica, 'stream');
$replica->mysql->sql('INSERT INTO t VALUES (2, 2, 2)');
open_gates($pg);
$pg->poll_until('SELECT total = 11 FROM beside.t WHERE id = 1');
ok(!$pg->value('SELECT is_called FROM retries'), 'the mend does not read a row again because another has changed');

done_testing();
