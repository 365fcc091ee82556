# Statements logged as text that reach another database through an object which the server does not
# show: it has been dropped since, the account may not see it, or the server is down.
use v5.36;
use File::Copy qw(copy);
use Harness qw(servers is_replicated);
use Process qw(scratch_dir);
use Test::More;

my ($mysql, $pg) = servers();
my $far = Replica->new($mysql, $pg, 'far');
my $near = $mysql->create_database('near');

my $BUMP = 'UPDATE far.t SET n = n + 1';
$near->script(<<~"SQL");
    CREATE TABLE far.t (id INT PRIMARY KEY, n INT);
    CREATE TABLE far.one (id INT PRIMARY KEY);
    INSERT INTO far.t VALUES (1, 0);
    INSERT INTO far.one VALUES (1);
    CREATE TABLE plain (n INT); CREATE TABLE a LIKE plain; CREATE TABLE b LIKE plain;
    CREATE TRIGGER early AFTER INSERT ON a FOR EACH ROW $BUMP;
    CREATE VIEW door AS SELECT * FROM far.t;
    CREATE VIEW gate AS SELECT * FROM far.t;
    CREATE VIEW unused AS SELECT 1 AS n;
    DELIMITER //
    CREATE FUNCTION bump() RETURNS INT DETERMINISTIC BEGIN $BUMP; RETURN 0; END//
    SQL
$far->add->wait;

# Gives how many more copies the statements cause, if they are read only after all have run.
sub copies_for ($statements) {
    my $before = $far->table('t', 'copies');

    # Else the pauses between copies would grow.
    $pg->sql('UPDATE mysql_cdc.table_progress SET recent_copies = 0');
    $far->pause;
    $near->script("SET binlog_format = STATEMENT; $statements");
    is_replicated($far->resume, $statements);
    return $far->table('t', 'copies') - $before;
}

# Reading far.one keeps MySQL's list of opened databases from giving the detour away.
copies_for('INSERT INTO a SELECT id FROM far.one; DROP TRIGGER early');
copies_for('UPDATE door SET n = n + (SELECT id FROM far.one); DROP VIEW door');
copies_for('INSERT INTO plain SELECT bump() FROM far.one; DROP FUNCTION bump');

is(copies_for("CREATE TRIGGER late AFTER INSERT ON b FOR EACH ROW $BUMP; RENAME TABLE b TO c"),
    0, 'a new trigger alone causes no copy');
copies_for('INSERT INTO c SELECT id FROM far.one');
is(copies_for('INSERT INTO plain VALUES (1); DROP VIEW unused; DROP TRIGGER late; INSERT INTO c VALUES (1)'),
    0, 'nor do objects that no statement can have used');

my $archive = scratch_dir('archive');
chmod 0755, $archive;
$far->call('alter_source', [], restore_command => "cp $archive/%f %p");
$far->wait->pause->poll_source('pid IS NULL');
$near->script(<<~'SQL');
    SET binlog_format = STATEMENT;
    UPDATE gate SET n = n + (SELECT id FROM far.one);
    SET binlog_format = ROW;
    INSERT INTO far.one VALUES (2);
    FLUSH BINARY LOGS;
    SQL
for my $name (map { $_->[0] } $mysql->binlogs) {
    copy($mysql->home . "/data/$name", "$archive/$name") or die "cannot archive $name: $!\n";
    chmod 0644, "$archive/$name";
}
unlink "$archive/" . ($mysql->binlogs)[-1][0];
$mysql->stop;
$pg->sql('UPDATE mysql_cdc.table_progress SET recent_copies = 0');
$far->resume;
$pg->poll_until('SELECT true FROM far.one WHERE id = 2');
$mysql->start;
is_replicated($far->resume, 'a statement that is read from an archive while the server is down');

done_testing();
