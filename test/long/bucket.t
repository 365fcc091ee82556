# An archive in an S3 bucket, through rclone and its own server.  Both come from conda-forge.
use v5.36;
use Faults qw(shop trade is_intact);
use Harness qw(servers);
use Process qw(poll_until run scratch_dir spawn spew);
use Test::More;
use Tools qw(conda_prefix);

my ($mysql, $pg) = servers();
my $rclone = conda_prefix('rclone') . '/bin/rclone';
my $store = scratch_dir('bucket');
my $port = Server::free_port();
mkdir "$store/logs";
spew("$store/rclone.conf", <<~"CONF");
    [archive]
    type = s3
    provider = Other
    endpoint = http://127.0.0.1:$port
    access_key_id = reader
    secret_access_key = readersecret
    CONF
run([ qw(chmod -R a+rX), $store ]);
spawn([ $rclone, qw(serve s3 --auth-key), 'reader,readersecret', '--addr', "127.0.0.1:$port", $store ],
    log => "$store/log");
my @client = ($rclone, '--config', "$store/rclone.conf");
poll_until('the bucket', sub { eval { run([ @client, qw(lsd archive:) ]) } });

my $replica = shop($mysql, $pg, 'shop')->pause;
for (1 .. 3) { trade($replica); $mysql->sql('FLUSH BINARY LOGS') }
run([ @client, 'copyto', $mysql->home . "/data/$_->[0]", "archive:logs/$_->[0]" ])
  for $mysql->binlogs;
$mysql->purge_binlogs;

$replica->call('alter_source', [], restore_command => "@client copyto archive:logs/%f %p");
is_intact(trade($replica->resume), 'the bucket leads back to the live log');
done_testing();
