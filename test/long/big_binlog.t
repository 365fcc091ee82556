# One transaction takes a binlog file past MEGABYTES, by default beyond what 32 bits can address.
# It needs twice that much disk.
use v5.36;
use Faults qw(series shop trade is_intact install_gates gate_row close_gates open_gates await_held);
use Harness qw(servers);
use Test::More;

my $MEGABYTES = $ENV{MEGABYTES} // 4200;

my ($mysql, $pg) = servers();
install_gates($pg);
my %shops = map { $_ => shop($mysql, $pg, $_) } qw(live restarted behind);
$pg->sql(gate_row('restarted.item', 1));
close_gates($pg, 'restarted');
$pg->sql('ALTER TABLE behind.item ADD CONSTRAINT refuse CHECK (n = 0)');
trade($shops{behind})->poll_table('item', q{state = 'error'});

# An update logs each row twice, while InnoDB leaves its large value alone.
my $session = $mysql->create_database('ballast')->session;
$session->do($_)
  for 'CREATE TABLE t (id INT PRIMARY KEY, n INT NOT NULL, body LONGBLOB)',
  q{INSERT INTO t SELECT i, 0, REPEAT('x', 1 << 20) FROM } . series(25), 'BEGIN',
  (map { "INSERT INTO $_.journal VALUES (-1)" } keys %shops),
  ('UPDATE t SET n = n + 1') x (1 + $MEGABYTES / 50),
  (map { "INSERT INTO $_.journal VALUES (-2)" } keys %shops), 'COMMIT';
my ($file) = grep { $_->[1] > $MEGABYTES * 2**20 } $mysql->binlogs;
ok($file, "a binlog file has more than $MEGABYTES MB");

is_intact(trade($shops{live})->wait(3600), 'a stream reads through it');

my $restarted = $shops{restarted};
$pg->poll_until('SELECT count(*) = 3 FROM restarted.journal');
await_held(trade($restarted), 'stream');
$restarted->pause->poll_source('pid IS NULL');
ok($restarted->source("binlog_file > '$file->[0]' OR binlog_position > $MEGABYTES * 2 ^ 20"),
    'a position at its end is stored whole: '
      . $restarted->source(q{binlog_file || ':' || binlog_position}));
open_gates($pg);
is_intact($restarted->resume->wait(3600), 'and a worker starts from there');

$pg->sql('ALTER TABLE behind.item DROP CONSTRAINT refuse');
is_intact(trade($shops{behind})->resume->wait(3600), 'a table catches up through it');

done_testing();
