# What an application needs to find its tables: their letter case, their owner and its search_path.
use v5.36;
use Harness qw(servers is_replicated);
use Test::More;

my ($mysql, $pg) = servers(pg => { settings => { wal_level => 'logical' } });

sub columns_of ($table) {
    return join ' ', $pg->column(<<~'SQL', $table);
        SELECT attname FROM pg_attribute WHERE attrelid = ?::regclass AND attnum > 0
          AND NOT attisdropped AND attname !~ '^_cdc' ORDER BY attnum
        SQL
}

# The relations, functions, types and collations of a schema that a role does not own.
sub not_owned ($schema, $role) {
    return join ' ', $pg->column(<<~'SQL', $schema, $role);
        SELECT name FROM (
          SELECT relname, relnamespace, relowner FROM pg_class
          UNION SELECT proname, pronamespace, proowner FROM pg_proc
          UNION SELECT typname, typnamespace, typowner FROM pg_type WHERE typelem = 0
          UNION SELECT collname, collnamespace, collowner FROM pg_collation
          UNION SELECT nspname, oid, nspowner FROM pg_namespace) o (name, schema, owner)
        WHERE schema = ?::regnamespace AND owner <> ?::regrole ORDER BY 1
        SQL
}

sub cut_over ($source, $arguments) {
    return "CALL mysql_cdc.cutover('$source', quiet => '0', $arguments)";
}

my $orm = Replica->new($mysql, $pg, 'orm');
$mysql->sql(q{GRANT ALL ON orm.* TO cdc@'%'});

subtest 'names keep their case' => sub {
    $orm->mysql->script(<<~'SQL');
        CREATE TABLE User (Id INT AUTO_INCREMENT PRIMARY KEY, eMail VARCHAR(40) NOT NULL, oldName INT,
          isAdmin TINYINT, passWord TEXT, UNIQUE KEY User_eMail_key (eMail),
          updatedAt TIMESTAMP NOT NULL DEFAULT CURRENT_TIMESTAMP ON UPDATE CURRENT_TIMESTAMP);
        CREATE TABLE Late (Id INT PRIMARY KEY, someValue INT);
        INSERT INTO User (eMail, oldName, isAdmin) VALUES ('a', 1, 1);
        INSERT INTO Late VALUES (1, 2);
        SQL
    $orm->add_source;
    like($pg->error(q{SELECT mysql_cdc.add_tables('orm', names => 'upper')}),
        qr/"lower", "keep"/, 'another word is refused');
    $orm->add_table('Late', history_target => 'orm_past.late')->add_table(
        'User',
        names => 'Keep',
        feed => 1,
        history_target => 'orm_past.%',
        exclude_columns => '{password}',
        rename => '{"OLDNAME": "newName"}',
        types => '{"isadmin": "boolean"}');
    $pg->sql(q{SELECT mysql_cdc.add_consumer('reader')});
    $orm->add_tables(names => 'keep')->wait;
    is(columns_of($_), 'Id eMail newName isAdmin updatedAt', "in $_") for 'orm."User"', 'orm_past."User"';
    is(columns_of('orm.late'), 'id somevalue', 'but only on request');

    $orm->call('alter_table', ['Late'], names => 'keep')->wait;
    is(columns_of($_), 'Id someValue', "alter_table renames in $_") for 'orm."Late"', 'orm_past.late';

    $orm->mysql->script(<<~'SQL');
        CREATE TABLE post (Id BIGINT UNSIGNED AUTO_INCREMENT PRIMARY KEY, userId INT NOT NULL, title INT,
          KEY Post_userId_idx (userId), CONSTRAINT Post_userId_fkey FOREIGN KEY (userId) REFERENCES User (id));
        INSERT INTO post (userId) VALUES (1);
        RENAME TABLE post TO Post;
        ALTER TABLE Post CHANGE title Title INT, ADD viewCount INT, ALTER USERID SET DEFAULT 1;
        ALTER TABLE Post MODIFY VIEWCOUNT BIGINT;
        ALTER TABLE User CHANGE eMail EMail VARCHAR(40) NOT NULL;
        ALTER TABLE Late DROP someValue;
        ALTER TABLE Late ADD SomeValue INT;
        INSERT INTO User (EMail) VALUES ('b');
        SQL
    is_replicated($orm, 'DDL is followed', tables => [qw(Post Late)]);
    is(columns_of('orm."Post"'), join(' ', $orm->mysql->column('SHOW COLUMNS FROM Post')),
        'a later table is spelled as in MySQL');
    is(columns_of($_), 'Id EMail newName isAdmin updatedAt', "a change of case reaches $_")
      for 'orm."User"', 'orm_past."User"';
    is(columns_of('orm_past.late'), 'Id someValue_dropped SomeValue', 'a dropped column gives way');
    is($pg->value(q{SELECT string_agg("EMail", '' ORDER BY "Id") FROM mysql_cdc.as_of(NULL::orm_past."User", 'infinity')}),
        'ab', 'as_of reads the history');
    is($pg->value(q{SELECT max(value ->> 'EMail') FROM mysql_cdc.read_changes('reader')}), 'b', 'events');
    is($pg->value(q{SELECT sum(differences) FROM mysql_cdc.verify('orm')}), 0, 'verify');
};

subtest 'twins, swaps and shards' => sub {
    my $replica = Replica->new($mysql, $pg, 'twins');
    $replica->mysql->script(<<~'SQL');
        CREATE TABLE Item (Id INT PRIMARY KEY);
        CREATE TABLE item (id INT PRIMARY KEY);
        CREATE TABLE log_1 (Id INT PRIMARY KEY, userId INT);
        CREATE TABLE log_2 (ID INT PRIMARY KEY, userid INT);
        INSERT INTO log_1 VALUES (1, 1);
        INSERT INTO log_2 VALUES (1, 2);
        SQL
    $replica->add_source->add_table('item', names => 'keep')->add_table('Item', names => 'keep');
    $replica->add_table($_, names => 'keep', target => 'twins.log', source_column => 'Shard') for qw(log_1 log_2);
    $replica->wait->mysql->script(<<~'SQL');
        CREATE TABLE _Item_new LIKE Item;
        ALTER TABLE _Item_new ADD newColumn INT;
        INSERT INTO _Item_new VALUES (1, 2);
        RENAME TABLE Item TO _Item_old, _Item_new TO Item;
        DROP TABLE _Item_old;
        ALTER TABLE log_1 CHANGE userId USERID INT;
        INSERT INTO log_1 VALUES (2, 4);
        SQL
    is_replicated($replica, 'names that differ by case alone stay apart', tables => [qw(Item item)]);
    is(columns_of('twins."Item"'), 'Id newColumn', 'a swap keeps the option');
    is(columns_of('twins.log'), 'Shard Id userId', 'shards share the first spelling');
    is($pg->value('SELECT sum("userId") FROM twins.log'), 7, 'and all write to it');
    like($pg->error(q{SELECT mysql_cdc.alter_table('twins', 'log_1', names => 'lower')}),
        qr/shared by shards/, 'no shard can change it');
    $replica->call('alter_table', ['Item'], names => 'lower')->wait;
    is_replicated($replica, 'a name that is taken gets a suffix', tables => [qw(Item item)]);
    like($replica->table('Item', 'target'), qr/^twins\.item_/, 'once it is folded');
    $replica->remove;
};

subtest 'the owner gets what is the source\'s' => sub {
    $orm->mysql->sql('CREATE VIEW PostCount AS SELECT userId, COUNT(*) AS postCount FROM Post GROUP BY userId');
    $orm->wait;
    $pg->sql(<<~'SQL');
        CREATE ROLE "App" LOGIN;
        CREATE ROLE analyst;
        ALTER ROLE "App" SET search_path = "My, own", public;
        CREATE TABLE orm.notes (id int);
        CREATE VIEW orm.plain AS SELECT "Id" FROM orm."Post";
        CREATE VIEW orm.mixed AS SELECT id FROM orm.plain, orm.notes;
        CREATE VIEW orm.theirs AS TABLE orm.plain;
        ALTER VIEW orm.theirs OWNER TO analyst;
        CREATE FUNCTION orm.shared() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NEW; END';
        CREATE TRIGGER shared AFTER DELETE ON orm.notes EXECUTE FUNCTION orm.shared();
        CREATE TRIGGER shared AFTER DELETE ON orm."Post" EXECUTE FUNCTION orm.shared();
        SQL
    like($pg->error(cut_over('orm', q{owner => 'App', dry_run => true})),
        qr/role "app" does not exist.*double quotes/s, 'a dry run checks the role');
    $pg->sql(cut_over('orm', q{owner => '"App"', way_back => ?}), $orm->mysql->dsn);
    is(not_owned('orm', '"App"'), 'mixed notes shared theirs', 'and nothing of others');
    is(not_owned('orm_past', '"App"'), '', 'histories too');

    my $app = $pg->session('App');
    is($app->selectrow_array('SHOW search_path'), 'orm, "My, own", public', 'search_path');
    $app->do($_)
      for q{INSERT INTO "User" ("EMail", "isAdmin") VALUES ('c', true) ON CONFLICT ON CONSTRAINT "User_eMail_key" DO NOTHING},
      'INSERT INTO "Post" ("userId", "Title") VALUES (3, 7)';
    is($app->selectrow_array('SELECT "postCount" FROM "PostCount" WHERE "userId" = 3'), 1, 'a view');
    $pg->sql(q{CALL mysql_cdc.wait('orm')});
    is($orm->mysql->value('SELECT EMail FROM User JOIN Post ON userId = User.Id WHERE Title = 7'),
        'c', 'its writes go back to MySQL');
    is($app->do($_), '0E0', $_)
      for 'ALTER TABLE "Post" DROP CONSTRAINT "Post_userId_fkey"', 'DROP INDEX "Post_userId_idx"';
    $pg->sql(q{SELECT mysql_cdc.remove_destination('orm')});
};

subtest 'a caller who is no superuser' => sub {
    my $replica = Replica->new($mysql, $pg, 'lent');
    $replica->mysql->script('CREATE TABLE t (id INT AUTO_INCREMENT PRIMARY KEY, mood INT); INSERT INTO t VALUES (5, 1)');
    $pg->sql(<<~'SQL');
        CREATE ROLE mover LOGIN;
        CREATE ROLE web LOGIN;
        CREATE SCHEMA common;
        GRANT ALL ON SCHEMA common TO mover;
        SELECT mysql_cdc.grant_manager('mover');
        SET ROLE mover;
        CREATE DOMAIN common.level AS int;
        CREATE SEQUENCE common.ids;
        CREATE TABLE common.t (id int PRIMARY KEY DEFAULT nextval('common.ids'), mood common.level)
          PARTITION BY HASH (id);
        CREATE TABLE common.part PARTITION OF common.t FOR VALUES WITH (MODULUS 1, REMAINDER 0);
        CREATE FUNCTION common.unrelated() RETURNS int RETURN 1;
        SQL
    my $mover = $pg->session('mover');
    $mover->do(q{SELECT mysql_cdc.add_source('lent', ?)}, undef, $replica->mysql->dsn);
    $mover->do(q{SELECT mysql_cdc.add_table('lent', 't', target => 'common.t')});
    $replica->wait;

    my @grants;
    for my $dry_run (qw(true false)) {
        my $error = eval { $mover->do(cut_over('lent', "owner => 'web', dry_run => $dry_run")) } // $@;
        @grants = $error =~ /GRANT [^;]*/g;
        is("@grants",
            'GRANT web TO mover GRANT CREATE ON SCHEMA common TO web GRANT USAGE ON SCHEMA common TO web',
            "all that is lacking is named, with dry_run => $dry_run");
    }
    $pg->sql($_) for @grants;
    $mover->do(cut_over('lent', q{owner => 'web'}));
    is(not_owned('common', 'web'), 'common unrelated', 'a shared schema keeps its other objects');
    is($pg->session('web')->selectrow_array('INSERT INTO t (mood) VALUES (2) RETURNING id'),
        6, 'the application finds its table');
};

subtest 'the script of a dry run' => sub {
    my $replica = Replica->new($mysql, $pg, 'scripted');
    $replica->mysql->script(<<~'SQL');
        CREATE TABLE `o'dd $$ t` (id BIGINT UNSIGNED AUTO_INCREMENT PRIMARY KEY, word VARCHAR(9) UNIQUE,
          changed TIMESTAMP NOT NULL DEFAULT CURRENT_TIMESTAMP ON UPDATE CURRENT_TIMESTAMP)
        SQL
    $replica->add->wait;
    $pg->session->do($pg->value(cut_over('scripted', q{owner => 'web', dry_run => true})));
    is(not_owned('scripted', 'web'), '', 'hands over what it has itself created');
    is($pg->session('web')->selectrow_array('SHOW search_path'),
        'scripted, common, "$user", public', 'and adds to the path');
};

done_testing();
