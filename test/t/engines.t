# A table's foreign keys count only if the server gave it InnoDB, whatever the text of its DDL says.
use v5.36;
use Faults qw(count_events);
use Harness qw(servers is_replicated);
use Test::More;

my ($mysql, $pg) = servers(mysql => { options => ['--loose-innodb-native-foreign-keys'] });
my $KEY = 'FOREIGN KEY (p) REFERENCES p (id) ON DELETE CASCADE';
my $number = 0;

# Runs DDL that leaves a table c, a delete that may cascade to it, and then any further DDL.
sub is_followed ($name, $ddl, $later = '') {
    for my $timing (qw(live lagging)) {
        my $replica = Replica->new($mysql, $pg, 'engine' . ++$number);
        $replica->mysql->script(
            'CREATE TABLE p (id INT PRIMARY KEY); INSERT INTO p VALUES (1), (2)');
        $replica->add->wait;
        $replica->pause if $timing eq 'lagging';
        $replica->mysql->script("$ddl; INSERT INTO c VALUES (1, 1), (2, 2)");
        $replica->wait if $timing eq 'live';
        $replica->mysql->script("DELETE FROM p WHERE id = 1; $later");
        is_replicated($replica->resume, "$name, $timing");
        $replica->remove;
    }
    return;
}

my $BY_DEFAULT = 'SET default_storage_engine = MyISAM; CREATE TABLE c (id INT PRIMARY KEY, p INT';
is_followed('a key added to a table of the default engine', "$BY_DEFAULT); ALTER TABLE c ADD $KEY");
is_followed('... which is then renamed', "$BY_DEFAULT, $KEY)", 'RENAME TABLE c TO d');
is_followed('... which is then converted', "$BY_DEFAULT, $KEY)", 'ALTER TABLE c ENGINE = InnoDB');

$mysql->stop;
$mysql->start('--sql-mode=',
    $mysql->is_mariadb ? '--enforce-storage-engine=InnoDB' : '--disabled-storage-engines=MyISAM');

# MySQL 5.7 refuses a disabled engine, and so never puts another in its place.
if ($mysql->is_mariadb || $mysql->version >= 80_000) {
    my $NAMED = 'CREATE TABLE c (id INT PRIMARY KEY, p INT';
    is_followed('an engine that the server replaces', "$NAMED, $KEY) ENGINE = MyISAM");
    is_followed('... and a key added later', "$NAMED) ENGINE = MyISAM; ALTER TABLE c ADD $KEY");
}

subtest 'keys that the server has changed since are not taken for misread' => sub {
    my $replica = Replica->new($mysql, $pg, 'ahead');
    $replica->add->wait->pause->mysql->script(<<~"SQL");
        CREATE TABLE p (id INT PRIMARY KEY);
        CREATE TABLE c (id INT PRIMARY KEY, p INT, CONSTRAINT k $KEY);
        INSERT INTO p VALUES (1), (2);
        INSERT INTO c VALUES (1, 1), (2, 2);
        DELETE FROM p WHERE id = 1;
        ALTER TABLE c DROP FOREIGN KEY k;
        DELETE FROM p WHERE id = 2;
        SQL
    is_replicated($replica->resume, 'the child is right');
    is(count_events($replica, 'recopy'), 0, 'without a copy');
};

subtest 'nor are those that it keeps changing while they are compared' => sub {
    my $replica = Replica->new($mysql, $pg, 'racing');
    $replica->mysql->script(<<~"SQL");
        CREATE TABLE p (id INT PRIMARY KEY);
        CREATE TABLE c (id INT PRIMARY KEY, p INT, CONSTRAINT k $KEY);
        SQL
    $replica->add->wait;
    $replica->mysql->script(<<~"SQL") for 1 .. 40;
        ALTER TABLE p CHANGE id pk INT NOT NULL;
        ALTER TABLE c DROP FOREIGN KEY k;
        ALTER TABLE p CHANGE pk id INT NOT NULL;
        ALTER TABLE c ADD CONSTRAINT k $KEY;
        SQL
    is(count_events($replica->wait, 'recopy'), 0, 'nothing is copied again');
};

done_testing();
