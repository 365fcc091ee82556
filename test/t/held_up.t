# A call that waits for a table says what holds it up, and raises if waiting is of no use.
use v5.36;
use DBD::Pg qw(:async);
use Faults qw(install_gates gate_suspects close_gates open_gates await_held);
use Harness qw(servers is_replicated poll_until);
use Test::More;

my ($mysql, $pg) = servers(mysql => { options => ['--loose-innodb-native-foreign-keys'] });
my $replica = Replica->new($mysql, $pg, 'map');
$replica->mysql->script(<<~'SQL');
    CREATE TABLE city (id INT PRIMARY KEY);
    CREATE TABLE block (id INT PRIMARY KEY, up INT, FOREIGN KEY (up) REFERENCES city (id) ON UPDATE CASCADE);
    CREATE TABLE address (id INT PRIMARY KEY, up INT, FOREIGN KEY (up) REFERENCES block (id) ON DELETE CASCADE);
    CREATE TABLE apart (id INT PRIMARY KEY, up INT);
    INSERT INTO apart VALUES (1, NULL);
    SQL
$replica->add->wait;

sub limited_session () {
    my $session = $pg->session;
    $session->do('SET statement_timeout = ' . 1000 * Process::patience());
    return $session;
}

sub error_of ($statement, $session = limited_session()) {
    return eval { $session->do($statement); '' } // $@;
}

subtest 'behind a cascade parent that has failed' => sub {
    $pg->sql('ALTER TABLE map.city ADD CONSTRAINT refusal CHECK (id <> 1)');
    $replica->mysql->sql('INSERT INTO city VALUES (1)');
    $replica->poll_table('city', q{state = 'error'});
    like(
        error_of(q{SELECT FROM mysql_cdc.verify('map', 'address')}),
        qr/cannot verify table map.address, because map.city has failed/,
        'verify names it, even two tables away');
    is(error_of(q{SELECT FROM mysql_cdc.verify('map', 'apart')}), '', 'but checks other tables');
    like(error_of("CALL mysql_cdc.$_('map')"), qr/map.city has failed/, "$_ names it")
      for qw(wait prepare_cutover cutover);

    $replica->mysql->sql(<<~'SQL');
        ALTER TABLE apart ADD g INT AS (id + 1) STORED, ADD FOREIGN KEY (up) REFERENCES city (id) ON DELETE CASCADE
        SQL
    $replica->poll_table('apart', q{state = 'pending'});
    like(
        error_of(q{SELECT FROM mysql_cdc.verify('map', 'apart')}),
        qr/map.city has failed/,
        'verify names it for a table that has only just become its child');
    $pg->sql('ALTER TABLE map.city DROP CONSTRAINT refusal');
    is_replicated($replica->resume, 'all catch up once it is mended');
};

# The table "address" cannot get on while $reader has it.
sub waits_for_reader ($reader) {
    $replica->poll_table('address', q{last_error ~ 'lock timeout'});

    my $said = '';
    local $SIG{__WARN__} = sub ($notice) { $said .= $notice };
    my $verifier = limited_session();
    $verifier->{PrintWarn} = 1;
    $verifier->do(q{SET mysql_cdc.progress_interval = '1ms'});
    $verifier->do(q{SELECT FROM mysql_cdc.verify('map', 'address')}, { pg_async => PG_ASYNC });
    poll_until('a notice', sub { $verifier->pg_ready || $said });
    like($said, qr/waiting for table map.address to catch up/, 'verify says that it waits');

    like(
        error_of(q{SELECT FROM mysql_cdc.verify('map', 'address')}, $reader),
        qr/waiting for this transaction/,
        'and raises in that reader');
    $reader->disconnect;
    ok($verifier->pg_result, 'the other call then ends');
    return is_replicated($replica, 'and the table has its column');
}

sub reader_of_address () {
    my $reader = limited_session();
    $reader->do($_) for 'BEGIN', 'LOCK map.address IN ACCESS SHARE MODE';
    return $reader;
}

subtest 'behind a reader that keeps a column from being added' => sub {
    my $reader = reader_of_address();
    $replica->mysql->sql('ALTER TABLE address ADD g INT AS (id + 1) STORED');
    waits_for_reader($reader);
};

subtest 'behind a reader that keeps a mended column from being shown' => sub {
    install_gates($pg);
    gate_suspects($pg);
    close_gates($pg, 'map suspects');
    $replica->mysql->script(<<~'SQL');
        INSERT INTO address (id) VALUES (1);
        ALTER TABLE address ADD h INT AS (id + 2) STORED;
        SQL
    await_held($replica, 'copy');
    my $reader = reader_of_address();
    open_gates($pg);
    waits_for_reader($reader);
};

subtest 'behind a lock in MySQL, where only a query can tell a default' => sub {
    my $exact = Replica->new($mysql, $pg, 'exact');
    $exact->mysql->script(<<~'SQL');
        CREATE TABLE other (id INT PRIMARY KEY);
        CREATE TABLE t (id INT PRIMARY KEY, f FLOAT DEFAULT 1.2345678);
        CREATE TABLE uncopied LIKE t;
        SQL
    $exact->add_source->add_table('other')->wait->pause->add_table('t');
    my $locker = $exact->mysql->session;
    $locker->do('LOCK TABLES t WRITE, uncopied WRITE');
    ok($exact->resume->poll_table('t', q{last_error ~ 'error 1205'}), 'the table says so');
    $exact->mysql->sql('INSERT INTO other VALUES (1)');
    ok($pg->poll_until('SELECT count(*) FROM exact.other'), 'and the others go on');

    $mysql->sql('SET GLOBAL lock_wait_timeout = 1');
    like(error_of(q{SELECT mysql_cdc.add_table('exact', 'uncopied', copy => false)}),
        qr/error 1205/, 'no table is added with a rounded default');
    $mysql->sql('SET GLOBAL lock_wait_timeout = DEFAULT');
    $locker->disconnect;
    $exact->resume->mysql->script('SET binlog_row_image = MINIMAL; INSERT INTO t (id) VALUES (1)');
    is_replicated($exact, 'the table goes on afterwards', tables => ['t']);
};

done_testing();
