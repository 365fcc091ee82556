# What a user has put into or onto a target survives new copies, or stops the table.
use v5.36;
use Harness qw(servers is_replicated poll_until);
use Test::More;

my ($mysql, $pg) = servers();

subtest 'values in a column of their own' => sub {
    my $replica = Replica->new($mysql, $pg, 'noted');
    $replica->mysql->script(<<~'SQL');
        CREATE TABLE item (id INT PRIMARY KEY); INSERT INTO item VALUES (1);
        CREATE TABLE hit (n INT); INSERT INTO hit VALUES (1);
        SQL
    $replica->add->wait;
    $pg->sql("ALTER TABLE noted.$_ ADD note text; UPDATE noted.$_ SET note = 'mine'") for qw(item hit);
    $replica->mysql->sql('ALTER TABLE item MODIFY id BIGINT UNSIGNED');
    $replica->wait;
    is($pg->contents('noted.item'), '(1,mine)', 'outlast a change of the key\'s type');

    $replica->mysql->script('SET sql_log_bin = 0; INSERT INTO hit VALUES (2)');
    $replica->call('resync', ['hit'])->wait;
    is($pg->contents('noted.hit'), '(1,mine) (2,)', 'and a resync of a table without a key');

    $replica->mysql->sql('ALTER TABLE hit ADD id INT AUTO_INCREMENT PRIMARY KEY');
    $replica->poll_table('hit', q{last_error ~ 'erase.*"note"'});
    is($pg->contents('noted.hit'), '(1,mine) (2,)', 'stop a copy that cannot pair the rows');
    $pg->sql('UPDATE noted.hit SET note = NULL');
    is_replicated($replica->resume, 'which goes on once they are saved', extra_columns => 1);
    is($replica->table('hit', 'copies'), 3, 'and counts once');
    $replica->remove;
};

subtest 'values in a column of their own, when a table with a shorter key takes the name' => sub {
    my $replica = Replica->new($mysql, $pg, 'rekeyed');
    $replica->mysql->script(<<~'SQL');
        CREATE TABLE t (a INT, b INT, PRIMARY KEY (a, b)); INSERT INTO t VALUES (1, 1), (1, 2), (2, 1);
        CREATE TABLE next_t (a INT PRIMARY KEY, b INT NOT NULL); INSERT INTO next_t VALUES (1, 2), (2, 1);
        SQL
    $replica->add->wait;
    $pg->sql(q{ALTER TABLE rekeyed.t ADD note text; UPDATE rekeyed.t SET note = 'mine'});
    $replica->mysql->sql('RENAME TABLE t TO former, next_t TO t');
    poll_until('a table to stop or lose the values', sub { $pg->value(<<~'SQL') });
        SELECT EXISTS (SELECT FROM mysql_cdc.tables WHERE last_error ~ 'erase.*"note"')
            OR (SELECT count(note) < 3 FROM rekeyed.t)
        SQL
    is($pg->contents('rekeyed.t'), '(1,1,mine) (1,2,mine) (2,1,mine)', 'stop the table');
    $pg->sql('UPDATE rekeyed.t SET note = NULL');
    is_replicated($replica->resume, 'which goes on once they are saved', extra_columns => 1);
    $replica->remove;
};

subtest 'the constraints of an adopted target' => sub {
    my $replica = Replica->new($mysql, $pg, 'adopted');
    $replica->mysql->script(<<~'SQL');
        CREATE TABLE t (id INT PRIMARY KEY, n INT NOT NULL DEFAULT 5, m INT NOT NULL DEFAULT 6);
        INSERT INTO t (id) VALUES (1);
        SQL
    $pg->sql('CREATE TABLE t (id int PRIMARY KEY, n int NOT NULL DEFAULT 7, m int NOT NULL DEFAULT 6)');
    $replica->add_source->add_table('t', target => 'public.t')->wait;

    # Only MySQL knows the values of an ENUM that was a number.
    for my $change (
        'n INT UNSIGNED NOT NULL',
        q{m CHAR(2) NOT NULL DEFAULT '6'},
        q{id ENUM('one')}, 'id VARCHAR(9)')
    {
        $replica->mysql->sql("ALTER TABLE t MODIFY $change");
        is_replicated($replica, $change);
    }
    $replica->remove;
    is($pg->value(q{INSERT INTO t (id) VALUES ('x') RETURNING t::text}), '(x,7,6)', 'defaults');
    like($pg->error("UPDATE t SET $_ = NULL"), qr/not-null/, "NOT NULL of $_") for qw(id n m);
};

subtest 'a view, when the table is dropped just before its successor is renamed' => sub {
    my $replica = Replica->new($mysql, $pg, 'swapped');
    $replica->mysql->script('CREATE TABLE item (id INT PRIMARY KEY); INSERT INTO item VALUES (1)');
    $replica->add->wait;
    $pg->sql('CREATE VIEW items AS TABLE swapped.item');
    $replica->mysql->script(<<~'SQL');
        CREATE TABLE _item_new LIKE item; ALTER TABLE _item_new ADD n INT;
        INSERT INTO _item_new SELECT id, 0 FROM item;
        DROP TABLE item; RENAME TABLE _item_new TO item; INSERT INTO item VALUES (2, 0);
        SQL
    is_replicated($replica, 'the rows');
    is($pg->contents('items'), '(1) (2)', 'the view');
    $replica->remove;
};

subtest 'a trigger that skips changes' => sub {
    my $replica = Replica->new($mysql, $pg, 'skipped');
    $replica->mysql->script('CREATE TABLE t (id INT PRIMARY KEY, n INT); INSERT INTO t VALUES (1, 0), (2, 0)');
    $replica->add->wait;
    $pg->sql(<<~'SQL');
        CREATE FUNCTION skip() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END';
        CREATE TRIGGER skip BEFORE UPDATE OR DELETE ON skipped.t FOR EACH ROW EXECUTE FUNCTION skip();
        ALTER TABLE skipped.t ENABLE ALWAYS TRIGGER skip
        SQL
    $replica->mysql->script('UPDATE t SET n = 1; DELETE FROM t WHERE id = 2; INSERT INTO t VALUES (3, 3)');
    is($replica->wait->table('t', 'conflicts'), 0, 'is no conflict');
    is($pg->contents('skipped.t'), '(1,0) (2,0) (3,3)', 'and has its way');
    $replica->remove;
};

subtest 'a table that was only copied' => sub {
    my $replica = Replica->new($mysql, $pg, 'once');
    $replica->mysql->script('CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t VALUES (1)');
    $replica->add(stream => 0)->wait;
    is($pg->value(q{SELECT status FROM mysql_cdc.status}), 'ok', 'is healthy');
    $pg->sql('INSERT INTO once.t VALUES (2)');
    $replica->pause->poll_source('pid IS NULL');
    $mysql->sql('FLUSH BINARY LOGS');
    $mysql->purge_binlogs;
    $replica->resume->wait;
    is($pg->contents('once.t'), '(1) (2)', 'and is left alone when the log is lost');
    $replica->remove;
};

done_testing();
