# MySQL 9.6 logs cascades, except those that it applies for a primary which does not.
use v5.36;
use Faults qw(count_events);
use Harness qw(servers is_replicated);
use Test::More;

# With this option, the primary logs as an older one does.
my ($primary, $pg) =
  servers(mysql => { gtid => 1, options => ['--loose-innodb-native-foreign-keys'] });
plan skip_all => 'this server never logs cascades'
  if $primary->is_mariadb || $primary->version < 90_600;
my $standby = $primary->new_replica;

my $FAMILY = <<~'SQL';
    CREATE TABLE p (id INT PRIMARY KEY);
    CREATE TABLE c (id INT PRIMARY KEY, p INT,
                    FOREIGN KEY (p) REFERENCES p (id) ON DELETE CASCADE ON UPDATE CASCADE);
    INSERT INTO p VALUES (1), (2), (3), (4), (5);
    INSERT INTO c SELECT id, id FROM p;
    SQL

sub on_primary ($name, $script) {
    $primary->in($name)->script($script);
    return $standby->catch_up($primary);
}

sub family ($name) {
    $primary->create_database($name);
    on_primary($name, $FAMILY);
    return Replica->new($standby, $pg, $name)->add_source;
}

subtest "the server's own changes" => sub {
    my $replica = Replica->new($standby, $pg, 'own');
    $replica->mysql->script($FAMILY);
    $replica->add_source->add_table('c')->wait->mysql->script(<<~'SQL');
        CREATE TABLE flat (id INT) ENGINE = MyISAM;
        INSERT INTO flat VALUES (1);
        UPDATE flat SET id = 0;
        REPLACE INTO p VALUES (1);
        DELETE p FROM p, flat WHERE p.id = 2;
        SET foreign_key_checks = 0;
        DELETE FROM p WHERE id = 3;
        SQL
    is_replicated($replica, 'reach a child without its parent', tables => ['c']);
    is(count_events($replica, 'recopy'), 0, 'and without a copy');
    $replica->remove;
};

subtest "the primary's changes" => sub {
    my $replica = family('both')->add_tables->wait;
    on_primary('both', 'DELETE FROM p WHERE id = 1');
    is_replicated($replica, 'reach the child');
    $replica->pause->resume;
    on_primary('both', 'DELETE FROM p WHERE id = 2; UPDATE p SET id = 30 WHERE id = 3');
    $replica->mysql->sql('UPDATE p SET id = 40 WHERE id = 4');
    is_replicated($replica, "and go on doing so, beside the server's own");
    is(count_events($replica, 'recopy'), 1, 'at the cost of one copy');
    $replica->remove;
};

subtest 'a child without its parent' => sub {
    my $replica = family('alone')->add_table('c')->wait;
    on_primary('alone', 'DELETE FROM p WHERE id = 1');
    like($replica->poll_table('c', 'last_error'), qr/cannot be replicated without alone.p/, 'stops');
    is_replicated($replica->add_table('p')->resume, 'until the parent is added');
};

done_testing();
