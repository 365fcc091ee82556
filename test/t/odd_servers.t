# Servers and accounts that are not quite what a source needs. A proxy stands in for other products.
use v5.36;
use Destination;
use Harness qw(servers is_replicated);
use Proxy;
use Test::More;

my ($mysql, $pg) =
  servers(mysql => { gtid => 0 }, pg => { settings => { wal_level => 'logical' } });

# A proxy that sends another statement in place of each that matches a pattern. Oracle's library
# puts two bytes before a statement, which say that it has no query attributes.
sub answering (%substitutes) {
    my $rewrite = sub {
        for my $pattern (keys %substitutes) {
            my ($command) = /\A...\0(\x03(?:\0\x01)?)$pattern/s or next;
            $_ = pack('V', length "$command$substitutes{$pattern}") . "$command$substitutes{$pattern}";
        }
    };
    return Proxy->new($mysql, to_server => $rewrite);
}

sub refusal ($text) {
    return "SIGNAL SQLSTATE 'HY000' SET MYSQL_ERRNO = 1105, MESSAGE_TEXT = '$text'";
}

sub failed_checks ($dsn) {
    return join "\n",
      $pg->column(
        q{SELECT concat_ws(': ', name, detail, fix) FROM mysql_cdc.check_source(?) WHERE NOT ok},
        $dsn);
}

subtest 'other products are refused by name' => sub {
    for my $product (qw(TiDB Vitess)) {
        my @version = ('SELECT @@version' => "SELECT '5.7.0-$product-v7'");
        like(failed_checks(answering(@version)->dsn('')), qr/\Aversion: .*$product.*\z/, $product);
        like(
            failed_checks(answering(@version, 'SET NAMES' => refusal('unsupported'))->dsn('')),
            qr/$product refuses .* 1105: unsupported/,
            '... also if it refuses our settings');
    }
    my $engine =
      answering(q{SHOW.*'binlog_storage_engine'} => q{SELECT 'binlog_storage_engine', 'innodb'});
    like(failed_checks($engine->dsn('')), qr/InnoDB-based binlog/,
        q{MariaDB's InnoDB-based binlog});
};

subtest 'a server that refuses LOCK TABLES, as Percona XtraDB Cluster does' => sub {
    my $strict = answering('LOCK TABLES' => refusal('prohibited by pxc_strict_mode'));
    my $replica = Replica->new($mysql, $pg, 'strict');
    $replica->mysql->script('CREATE TABLE t (n INT) ENGINE = MyISAM; INSERT INTO t VALUES (1)');
    if ($mysql->is_mariadb) {
        $replica->call('add_source', [ $strict->dsn('strict') ])->add_tables;
        is_replicated($replica, 'is copied without the lock where that is possible');
    }
    else {
        like(
            failed_checks($strict->dsn('strict')),
            qr/lock_tables: .*1105: prohibited/,
            'is refused');
        $replica->add_source;
        $pg->sql("ALTER SERVER mysql_cdc_strict OPTIONS (SET port '@{[ $strict->port ]}')");
        $replica->add_tables->poll_table('t', q{state = 'error'});
        like(
            $replica->table('t', 'last_error'),
            qr/1105: prohibited/,
            'a copy stops with its error');
    }
    $replica->remove;
};

subtest 'SELECT on single columns' => sub {
    my $replica = Replica->new($mysql, $pg, 'hr');
    my $dsn = $replica->mysql->dsn =~ s{//cdc:}{//narrow:}r;
    $replica->mysql->script(<<~'SQL');
        CREATE TABLE staff (id INT PRIMARY KEY, ssn INT);
        CREATE TABLE office (id INT PRIMARY KEY);
        CREATE USER narrow@'%' IDENTIFIED BY 'secret';
        GRANT REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO narrow@'%';
        GRANT LOCK TABLES ON hr.* TO narrow@'%';
        GRANT SELECT (id) ON staff TO narrow@'%';
        SQL
    like(failed_checks($dsn), qr/^select: .*single columns/m, 'is not enough for a source');
    $mysql->sql(q{GRANT SELECT ON hr.office TO narrow@'%'});
    is(failed_checks($dsn), '', 'SELECT on a single table is');
    $replica->call('add_source', [$dsn]);
    like(
        $pg->error(q{SELECT mysql_cdc.add_table('hr', 'staff', exclude_columns => '{ssn}')}),
        qr/GRANT SELECT ON `hr`.`staff`/,
        'add_table names the grant that the other table needs');
    $replica->remove;
};

subtest 'values that are larger than the sort buffer' => sub {
    my $logged = Replica->new($mysql, $pg, 'logged');
    my $polled = Replica->new($mysql, $pg, 'polled', database => 'logged');
    my $insert = q{INSERT INTO t (doc) VALUES ('1'), (JSON_ARRAY(REPEAT('x', 3000000))), ('2')};
    $logged->mysql->script(<<~"SQL");
        CREATE TABLE t (id INT AUTO_INCREMENT PRIMARY KEY, doc JSON,
          seen TIMESTAMP NOT NULL DEFAULT CURRENT_TIMESTAMP) ENGINE = MyISAM;
        $insert;
        SQL
    is_replicated($logged->add, 'are copied');
    $polled->add_source(method => 'poll', poll_interval => '50 ms')
      ->add_tables(target_schema => 'polled', poll_column => 'seen')->wait;
    $logged->mysql->sql($insert);
    $polled->poll_table('t', q{inserts = 3 OR state = 'error'});
    is_replicated($polled, 'and polled');
    $_->remove for $logged, $polled;
};

subtest 'an idle polled source' => sub {
    my $replica = Replica->new($mysql, $pg, 'idle');
    $replica->mysql->script(<<~'SQL');
        CREATE TABLE dated (id INT PRIMARY KEY, version INT NOT NULL);
        CREATE TABLE plain (id INT);
        INSERT INTO plain VALUES (1);
        SQL
    $replica->add_source(method => 'poll', poll_interval => '20 ms')
      ->add_table('dated', poll_column => 'version')->add_table('plain')->wait;
    my ($ids, $visits) = (next_transaction_id(), visits());
    Process::poll_until('a hundred visits', sub { visits() >= $visits + 100 });

    # Autovacuum may take a few.
    cmp_ok(next_transaction_id() - $ids, '<', 10, 'takes no transaction ids');

    my $back = Destination->new($mysql, $pg, 'back', database => 'idle');
    $back->add->publish('idle.plain', 'copy => false')->wait;
    $replica->mysql->sql('INSERT INTO plain VALUES (2)');
    $replica->wait;
    $back->wait;
    is($replica->mysql->value('SELECT count(*) FROM plain'), 2, 'what it finds is not sent back');
    $back->call('remove_destination');
    $replica->remove;
};

sub next_transaction_id () { return $pg->value('SELECT pg_snapshot_xmax(pg_current_snapshot())') }
sub visits () { return $mysql->sql(q{SHOW GLOBAL STATUS LIKE 'Com_select'})->[0][1] }

subtest 'an encrypted log' => sub {
    plan skip_all => 'only MySQL 8.0 has both binlog_encryption and the keyring as a plugin'
      unless $mysql->flavor eq 'mysql80';
    $mysql->stop;
    $mysql->start(
        '--early-plugin-load=keyring_file.so',
        '--keyring-file-data=' . $mysql->home . '/keyring',
        '--binlog-encryption=ON');
    my $replica = Replica->new($mysql, $pg, 'sealed');
    $replica->mysql->sql('CREATE TABLE t (id INT PRIMARY KEY)');
    my $end = join ':', $mysql->sql('SHOW MASTER STATUS')->[0]->@[ 0, 1 ];
    $replica->add_source->add_table('t', copy => 'false', start_at => $end);
    $replica->mysql->sql('INSERT INTO t VALUES (1)');
    is_replicated($replica, 'can be started from at its end');
};

done_testing();
