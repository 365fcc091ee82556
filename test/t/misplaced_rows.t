# EXCHANGE PARTITION ... WITHOUT VALIDATION can leave a row in a partition that it does not fit.
use v5.36;
use Harness qw(servers is_replicated);
use Test::More;

my ($mysql, $pg) = servers();
plan skip_all => 'MariaDB has WITHOUT VALIDATION since 11.4'
  if $mysql->is_mariadb && $mysql->version < 110_400;

my $replica = Replica->new($mysql, $pg, 'shop');
$replica->mysql->script(<<~'SQL');
    CREATE TABLE t (id INT, yr INT, PRIMARY KEY (id, yr));
    CREATE TABLE staging LIKE t;
    ALTER TABLE t PARTITION BY RANGE (yr)
      (PARTITION lo VALUES LESS THAN (10), PARTITION hi VALUES LESS THAN (20));
    INSERT INTO t VALUES (1, 15);
    INSERT INTO staging VALUES (2, 5), (3, 15);
    SQL
$replica->add->wait->mysql->script(
    'ALTER TABLE t EXCHANGE PARTITION lo WITH TABLE staging WITHOUT VALIDATION');
is_replicated($replica, 'the exchange is mended');
$replica->pause->poll_source('pid IS NULL');
$replica->mysql->script('ALTER TABLE t DROP PARTITION lo');
is_replicated($replica->resume, 'a misplaced row goes with the partition that held it');

done_testing();
