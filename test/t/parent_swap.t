# A parent is swapped as pt-online-schema-change does it, with no pattern to take in the old table.
use v5.36;
use Harness qw(servers is_replicated);
use Test::More;

my ($mysql, $pg) = servers();
plan skip_all => 'the log has the cascades' if !$mysql->is_mariadb && $mysql->version >= 90_600;

my $replica = Replica->new($mysql, $pg, 'shop');
$replica->mysql->script(<<~'SQL');
    CREATE TABLE invoice (id INT PRIMARY KEY);
    CREATE TABLE line (id INT PRIMARY KEY, invoice INT,
      CONSTRAINT of_invoice FOREIGN KEY (invoice) REFERENCES invoice (id) ON DELETE CASCADE);
    INSERT INTO invoice VALUES (1), (2), (3);
    INSERT INTO line SELECT id, id FROM invoice;
    SQL
$replica->add_source->add_table('invoice')->add_table('line')->wait;

# MySQL sends a statement before it commits it, and this leaves time to be misled by that.
$mysql->sql('SET GLOBAL binlog_group_commit_sync_delay = 100000') unless $mysql->is_mariadb;
$replica->mysql->script(<<~'SQL');
    CREATE TABLE _invoice_new (id INT PRIMARY KEY, n INT);
    INSERT INTO _invoice_new SELECT id, 0 FROM invoice;
    RENAME TABLE invoice TO _invoice_old, _invoice_new TO invoice;
    SQL
$replica->poll_table('line', q{state = 'error'});
like($replica->table('line', 'last_error'),
    qr/_invoice_old/, 'the child stops while it refers to the old table');

$replica->mysql->script(<<~'SQL');
    ALTER TABLE line DROP FOREIGN KEY of_invoice,
      ADD CONSTRAINT _of_invoice FOREIGN KEY (invoice) REFERENCES invoice (id) ON DELETE CASCADE;
    DROP TABLE _invoice_old;
    SQL
$replica->poll_table('line', q{state = 'streaming'});
$replica->mysql->sql('DELETE FROM invoice WHERE id = 2');
is_replicated($replica, '... and goes on by itself once it refers to the new one');
done_testing();
