# Several sources in several databases run at once, and come back by themselves after a restart.
use v5.36;
use Harness qw(servers is_replicated);
use Test::More;

my ($mysql, $pg) = servers();
my $other_mysql = MySQLServer->new;
my $other_pg = $pg->create_database('other');

# Two sources share a name, and two read the same MySQL database.
my @replicas = (
    Replica->new($mysql, $pg, 'north'),
    Replica->new($other_mysql, $pg, 'south'),
    Replica->new($other_mysql, $other_pg, 'north'),
    Replica->new($mysql, $other_pg, 'mirror', database => 'north'));
$_->mysql->sql('CREATE TABLE IF NOT EXISTS entry (id INT AUTO_INCREMENT PRIMARY KEY, note TEXT)')
  for @replicas;
$_->add(target_schema => $_->name) for @replicas;

sub write_all ($note) {
    $_->mysql->sql('INSERT INTO entry (note) VALUES (?)', $_->name . " $note") for @replicas;
    return;
}

sub await_workers ($count) {
    return $pg->poll_until(
        q{SELECT count(*) = ? FROM pg_stat_activity WHERE backend_type = 'mysql_cdc stream'},
        $count);
}

sub all_replicated ($when) {
    is_replicated($_, $_->name . ' in ' . $_->pg->database . " $when") for @replicas;
    return;
}

write_all('at first');
all_replicated('at first');

for my $ending (qw(stop crash)) {
    $pg->$ending;
    write_all("during a $ending");
    $pg->start;
    await_workers(scalar @replicas);    # before any call could wake them
    all_replicated("after a $ending");
}

my $paused = $replicas[0]->pause;
$pg->restart;
write_all('during a pause');
is_replicated($replicas[-1], 'a pause does not hold up another reader of the same database');
is($paused->source('state'), 'paused', 'a pause lasts through a restart');
$paused->resume;

$other_mysql->restart;
write_all('after a restart of MySQL');
all_replicated('after a restart of MySQL');
is(join(' ', map { $_->recopied } @replicas), '', 'nothing was copied again');

done_testing();
