# Binlog files that the server has purged are fetched by restore_command, and never skipped.
use v5.36;
use Faults qw(shop trade is_intact);
use File::Copy qw(copy);
use Harness qw(servers is_replicated);
use Process qw(scratch_dir slurp spew);
use Test::More;

# A shell would split this name, and run a part of it.
my ($mysql, $pg) = servers(mysql => { options => ['--log-bin=bin log$(echo x)'] });
my $archive = scratch_dir('archive');
chmod 0755, $archive;

# Pauses, writes three files' worth, archives them and purges them.  Returns their paths.
sub fall_behind ($replica, $between = sub { $mysql->sql('FLUSH BINARY LOGS') }) {
    $replica->wait->pause->poll_source('pid IS NULL');
    my $first = $replica->source('binlog_file');
    for (1 .. 3) { trade($replica); $between->() }
    my @names = grep { $_ ge $first } map { $_->[0] } $mysql->binlogs;
    pop @names;
    for (@names) {
        copy($mysql->home . "/data/$_", "$archive/$_") or die "cannot archive $_: $!\n";
        chmod 0644, "$archive/$_";
    }
    $mysql->purge_binlogs;
    return map { "$archive/$_" } @names;
}

sub complains ($replica, $words) {
    $replica->resume->poll_source("last_error ~ '$words'");
    return pass("a file that is $words is told apart");
}

my $replica = shop($mysql, $pg, 'shop');
like($pg->error(q{SELECT mysql_cdc.alter_source('shop', restore_command => 'cp /a/%f')}),
    qr/both %f and %p/, 'a command that cannot work is refused');
$pg->sql(q{CREATE ROLE manager; SELECT mysql_cdc.grant_manager('manager')});
like(
    $pg->error(
        q{SET ROLE manager; SELECT mysql_cdc.add_source('own', ?);
          SELECT mysql_cdc.alter_source('own', restore_command => 'cp %f %p')},
        $replica->mysql->dsn),
    qr/pg_execute_server_program/,
    'setting one takes a privilege');

for my $name ('"%f"', q{'%f'}, '%f') {
    fall_behind($replica->call('alter_source', [], restore_command => "cp $archive/$name %p"));
    is_replicated(trade($replica->resume), "the archive leads back to the live log, by $name");
}

my @files = fall_behind($replica);
my $whole = slurp($files[-2]);
unlink $files[-2];
complains($replica, 'missing');
spew($files[-2], substr $whole, 0, -30);
chmod 0644, $files[-2];
complains($replica, 'partial');
spew($files[-2], substr($whole, 0, -200) . 'x' x 10 . substr $whole, -190);
complains($replica, 'checksum|corrupt|damaged|partial');
{
    my $other = MySQLServer->new(options => ['--server-id=77']);
    $other->sql('FLUSH BINARY LOGS');
    spew($files[-2], slurp($other->home . '/data/' . ($other->binlogs)[0][0]));
    $other->crash;
}
complains($replica, 'foreign');
spew($files[-2], $whole);
$pg->crash;
$pg->start;
is_replicated($replica->resume, 'the right file is taken up where the wrong ones left off');

fall_behind($replica, sub { $mysql->restart });
is_replicated($replica->resume, 'files that a shutdown ended are followed');

$replica->wait->pause->mysql->script('ALTER TABLE item ADD extra VARCHAR(9); CREATE TABLE late (n INT)');
$replica->mysql->script('INSERT INTO late VALUES (7); ALTER TABLE item DROP extra');
$replica->resume->wait;
fall_behind($replica, sub { $replica->mysql->script('UPDATE late SET n = n + 1; FLUSH BINARY LOGS') });
$mysql->stop;
$replica->resume;
ok($pg->poll_until('SELECT n = 10 FROM shop.late'), 'the archive is read while MySQL is down');
$mysql->start;
is_replicated($replica->resume, 'and the stream goes on when it is back');

fall_behind($replica);
$replica->call('alter_source', [], restore_command => 'sleep 1000; cp %f %p');
$pg->sql($_) for q{ALTER SYSTEM SET mysql_cdc.restore_timeout = '1 s'}, 'SELECT pg_reload_conf()';
$pg->poll_until(q{SELECT current_setting('mysql_cdc.restore_timeout') = '1s'});
ok($replica->resume->poll_source(q{last_error ~ 'within 1 s'}), 'a command that hangs is ended');
$replica->pause->poll_source('pid IS NULL');
$pg->sql($_) for 'ALTER SYSTEM RESET mysql_cdc.restore_timeout', 'SELECT pg_reload_conf()';
$pg->poll_until(q{SELECT current_setting('mysql_cdc.restore_timeout') <> '1s'});
$replica->resume;
$pg->poll_until(q{SELECT true FROM pg_stat_activity WHERE query LIKE 'restoring %'});
$replica->call('alter_source', [], restore_command => "cp $archive/%f %p");
is_replicated($replica, 'a command that hangs can be replaced');
is(join(' ', $replica->recopied), '', 'no table was ever copied again');
done_testing();
