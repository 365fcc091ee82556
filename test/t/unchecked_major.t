# On a version of Postgres that they were not checked against, the short cuts give way to plain paths.
use v5.36;
use Extension;
use Faults qw(series is_intact);
use Harness qw(servers);
use Test::More;

my ($mysql, $pg) = servers(pg => { settings => { log_min_messages => 'debug1' } });
Extension::stage_variant($pg->home . '/install', 'write/internals.h', '-DNEWEST_CHECKED_MAJOR=14');
$pg->restart;

my $replica = Replica->new($mysql, $pg, 'shop');
$replica->mysql->sql('CREATE TABLE t (id INT PRIMARY KEY, n INT, KEY (n))');
$replica->add->wait;

$replica->mysql->sql('INSERT INTO t SELECT i, CRC32(i) % 1000 FROM ' . series(60_000));
is_intact($replica, 'a large batch arrives');
ok($pg->log_text !~ /a parallel worker has indexed|storing rows in/, 'with no parallel workers');

$replica->mysql->sql('ALTER TABLE t MODIFY id BIGINT');
is_intact($replica, 'a large target is rewritten');
ok($pg->log_text =~ /rewriting table "t"/, 'by ALTER TABLE');
ok($pg->log_text !~ /swapped the storage/, 'with no swap of its storage');

$pg->sql('CREATE VIEW shop.v AS SELECT n FROM shop.t');
$replica->mysql->sql('ALTER TABLE t MODIFY n BIGINT');
like($replica->poll_table('t', q{CASE state WHEN 'error' THEN last_error END}),
    qr/In the way: view shop.v/, 'a view is not made again, and stops its table');

done_testing();
