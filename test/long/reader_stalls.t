# How long a reader of a large target waits at worst, and another table, for each kind of schema change.
use v5.36;
use Faults qw(series);
use Harness qw(servers);
use List::Util qw(max);
use POSIX qw(WNOHANG _exit);
use Test::More;
use Time::HiRes qw(sleep time);

my $rows = $ENV{ROWS} || 1_000_000;
my ($mysql, $pg) = servers();
my $replica = Replica->new($mysql, $pg, 'shop');
$replica->mysql->script(<<~"SQL");
    CREATE TABLE item (id INT PRIMARY KEY, a INT NOT NULL, b INT, c INT, note VARCHAR(40), KEY (a));
    CREATE TABLE beat (n INT PRIMARY KEY);
    INSERT INTO item SELECT i, i, i, i % 1000, md5(i) FROM @{[ series($rows) ]}
    SQL
$replica->add->wait;

sub catch_up () {
    $replica->resume->wait(600);
    return $pg->poll_until('SELECT NOT bool_or(lacks_indexes) FROM mysql_cdc.table_progress');
}

# Reads one row after another until the source has caught up, and keeps sending rows to "beat".
# Returns the longest time for a read, and for such a row.  The first row only follows the backlog.
sub longest_waits () {
    state $beat = 0;
    my ($reader, $writer) = ($pg->session, $replica->mysql->session);
    my $waiter = fork // die "cannot fork: $!\n";
    _exit(eval { catch_up() } ? 0 : 1) if $waiter == 0;
    my ($longest_read, $longest_lag, $sent_at) = (0, 0);
    $writer->do('INSERT INTO beat VALUES (?)', undef, ++$beat);
    while (waitpid($waiter, WNOHANG) == 0) {
        my $started = time;
        $reader->do('SELECT FROM shop.item LIMIT 1');
        $longest_read = max($longest_read, time - $started);
        $longest_lag = max($longest_lag, time - $sent_at) if $sent_at;
        if ($reader->selectrow_array("SELECT 1 FROM shop.beat WHERE n = $beat")) {
            $writer->do('INSERT INTO beat VALUES (?)', undef, ++$beat);
            $sent_at = time;
        }
        sleep 0.005;
    }
    is($?, 0, 'the change is followed');
    return ($longest_read, $longest_lag);
}

for my $change (
    'ALTER TABLE item ADD d INT DEFAULT 3, ADD e INT NOT NULL',
    'ALTER TABLE item ADD f TIMESTAMP NOT NULL DEFAULT CURRENT_TIMESTAMP',
    'ALTER TABLE item DROP e, DROP f, CHANGE d e INT DEFAULT 3',
    'ALTER TABLE item ADD g INT; UPDATE item SET g = 1 WHERE id % 4 = 0',
    'ALTER TABLE item ADD KEY k (c)',
    'ALTER TABLE item DROP KEY k, ADD KEY k (c, b)',
    'ALTER TABLE item ADD h INT, ADD KEY (h), DROP KEY k',
    'ALTER TABLE item MODIFY b INT NOT NULL',
    'ALTER TABLE item MODIFY id BIGINT',
    'ALTER TABLE item MODIFY c SMALLINT',
    'ALTER TABLE item ADD i INT AS (c + 1) STORED',
    'ALTER TABLE item DROP PRIMARY KEY, ADD PRIMARY KEY (b, id), DROP i',
    'CREATE TABLE _item_gho LIKE item; ALTER TABLE _item_gho ADD j INT NOT NULL DEFAULT 1;'
    . ' INSERT INTO _item_gho SELECT *, 1 FROM item;'
    . ' RENAME TABLE item TO _item_del, _item_gho TO item; DROP TABLE _item_del',
  )
{
    $replica->pause->mysql->script($change);
    my $started = time;
    my ($read, $lag) = longest_waits();
    diag sprintf 'read %4.0f ms, lag %4.0f ms, of %5.1f s: %.60s', 1000 * $read, 1000 * $lag,
      time - $started, $change;
    cmp_ok($read, '<', 0.5, 'no reader waits for long');
    cmp_ok($lag, '<', 1, 'nor does the other table');
}

done_testing();
