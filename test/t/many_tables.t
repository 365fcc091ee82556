# The work for a transaction, a statement or a call does not depend on the number of tables, and
# nothing needs to lock them all. test/long/many_tables.t has the full size.
use v5.36;
use Extension;
use Faults qw(workers);
use Growth qw(for_each);
use Harness qw(servers poll_until);
use Test::More;

my $MANY = 460;

# The lock table has room for about 500 locks. Without autovacuum, nothing renews a plan that was
# made while the catalog was small.
my ($mysql, $pg) = servers(
    mysql => { options => ['--innodb-file-per-table=0'] },
    pg => {
        settings => {
            autovacuum => 'off',
            max_locks_per_transaction => 10,
            max_connections => 20,
            Extension::pg_major() >= 18 ? (autovacuum_worker_slots => 3) : ()
        }
    });
my $replica = Replica->new($mysql, $pg, 'app');

sub add_children ($first, $last) {
    $replica->mysql->script(for_each($last, <<~'SQL', $first));
        CREATE TABLE t# (id INT PRIMARY KEY, n INT, org INT,
                         FOREIGN KEY (org) REFERENCES org (id) ON DELETE CASCADE);
        INSERT INTO t# VALUES (1, 1, 1), (2, 1, 2)
        SQL
    return;
}

# A process reports its counts at the latest when it ends.
sub rows_read_so_far () {
    $replica->pause;
    poll_until('the workers to end',
        sub { !workers($pg, 'stream') && !workers($pg, 'copy') && !$pg->other_sessions });
    return $pg->value(<<~'SQL');
        SELECT sum(seq_tup_read + coalesce(idx_tup_fetch, 0)) FROM pg_stat_all_tables
        WHERE schemaname = 'mysql_cdc' OR relname = 'pg_class'
        SQL
}

# The rows of the catalogs that are read to follow a script, from the worker's start to its end.
# A last row tells that it has arrived. While wait() waits, it reads every table's counts for each
# progress notice, so its share would depend on the speed of the machine.
sub rows_read_to_follow ($script) {
    state $mark = 100;
    my $before = rows_read_so_far();
    $replica->mysql->script($script);
    $replica->mysql->sql('INSERT INTO org VALUES (?)', ++$mark);
    $replica->resume;
    $pg->poll_until('SELECT count(*) FROM app.org WHERE id = ?', $mark);
    $replica->wait;
    return rows_read_so_far() - $before;
}

# The rows of our catalog that a query reads.
sub rows_read_by ($query) {
    my $session = $pg->session;
    $session->begin_work;
    $session->do($query);
    my ($count) = $session->selectrow_array(<<~'SQL');
        SELECT sum(seq_tup_read + coalesce(idx_tup_fetch, 0)) FROM pg_stat_xact_all_tables
        WHERE schemaname = 'mysql_cdc'
        SQL
    $session->rollback;
    return $count;
}

my $ROUNDS = 40;

sub measure () {
    return {
        statements => rows_read_to_follow(for_each($ROUNDS, <<~'SQL')),
            ALTER TABLE t1 ADD extra INT; UPDATE t1 SET extra = #; ALTER TABLE t1 DROP extra;
            CREATE TABLE made (id INT PRIMARY KEY); INSERT INTO made VALUES (#); DROP TABLE made
            SQL
        status => rows_read_by('SELECT * FROM mysql_cdc.status'),
        add_tables => rows_read_by(q{SELECT mysql_cdc.add_tables('app', 'other.%')}),
    };
}

sub sum_of_n () {
    my $session = $pg->session;
    my $sum = 0;
    $sum += $session->selectrow_array("SELECT sum(n) FROM app.t$_") for 1 .. $MANY;
    return $sum;
}

$mysql->create_database('other')->sql('CREATE TABLE t (id INT PRIMARY KEY)');
$replica->mysql->script('CREATE TABLE org (id INT PRIMARY KEY); INSERT INTO org VALUES (1), (2)');
add_children(1, 2);
$replica->add(on_drop => 'drop')->wait;
my $among_few = measure();
add_children(3, $MANY);
$replica->resume->wait;
my $among_many = measure();

# A worker does read all the tables a few times as it starts, but must not for each statement.
cmp_ok($among_many->{statements} - $among_few->{statements},
    '<', $MANY * $ROUNDS, 'statements and transactions read no more of the catalog among many tables');
cmp_ok($among_many->{$_} - $among_few->{$_}, '<', $MANY / 4, "nor does $_")
  for qw(status add_tables);

# From here on the worker drops the tables' records at every chance.
Extension::stage_variant($pg->home . '/install', 'source/watch.h', '-DMAX_RECORD_BYTES=0');
$pg->restart;

my $too_many = q{SELECT count(*) FROM mysql_cdc.events WHERE message ~ 'max_locks_per_transaction'};
$replica->mysql->script('BEGIN;' . for_each($MANY, 'UPDATE t# SET n = n + 1') . 'COMMIT');
$replica->resume->wait;
is(sum_of_n(), 4 * $MANY, 'a transaction on more tables than can be locked arrives');
ok($pg->value($too_many), 'in parts, as an event tells');

$replica->mysql->sql('DELETE FROM org WHERE id = 2');
$replica->wait;
is(sum_of_n(), 2 * $MANY, 'and so does a cascade to all of them');
is($pg->value(q{SELECT count(*) FROM mysql_cdc.events WHERE event IN ('recopy', 'conflict')}),
    0, 'with no mend');

$mysql->sql('DROP DATABASE app');
$pg->poll_until(q{SELECT count(*) = 0 FROM pg_tables WHERE schemaname = 'app'});
unlike($pg->log_text, qr/out of shared memory/, 'they are dropped, and the lock table was never full');

# Now add_tables creates only its first target.
Extension::stage_variant($pg->home . '/install', 'api/overlap.h', '-DMAX_NEW_TARGET_BYTES=0');
$pg->restart;

my $late = Replica->new($mysql, $pg, 'late');
$late->mysql->script(for_each(3, <<~'SQL') . 'ALTER TABLE t3 ADD secret INT DEFAULT 7');
    CREATE TABLE t# (id INT PRIMARY KEY); INSERT INTO t# VALUES (#)
    SQL
$late->add_source->pause;
like($pg->error(q{SELECT mysql_cdc.add_tables('late', exclude_columns => '{secrte}')}),
    qr/has a column "secrte"/, 'add_tables checks the tables whose targets it leaves to the worker');
$late->add_tables(exclude_columns => '{secret}');
is($pg->value(q{SELECT count(target) FROM mysql_cdc.tables WHERE source = 'late'}), 1, 'it does leave them');
$late->resume->wait;
is($pg->contents('late.t3'), '(3)', 'and the worker creates and fills them');

done_testing();
