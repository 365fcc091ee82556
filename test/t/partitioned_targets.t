# A target of the user's that is partitioned, by its key or by another column, in any layout.
use v5.36;
use Harness qw(servers is_replicated);
use Test::More;

my ($mysql, $pg) = servers();
my $replica = Replica->new($mysql, $pg, 'shop');
my @tables = qw(hashed nested dated keyless bounded);
$replica->mysql->script(<<~"SQL") for @tables;
    CREATE TABLE $_ (id INT NOT NULL, name VARCHAR(9) NOT NULL, n INT, note TEXT
                     @{[ $_ eq 'keyless' ? '' : ', PRIMARY KEY (id, name)' ]})
    SQL
$pg->sql(<<~'SQL');
    CREATE TABLE model (id int NOT NULL, name text NOT NULL, n int, note text);

    CREATE TABLE hashed (LIKE model, mine text, PRIMARY KEY (id, name)) PARTITION BY HASH (name, id);
    CREATE TABLE hashed_0 PARTITION OF hashed FOR VALUES WITH (MODULUS 2, REMAINDER 0);
    CREATE TABLE hashed_1 PARTITION OF hashed (UNIQUE (id, note) DEFERRABLE)
      FOR VALUES WITH (MODULUS 2, REMAINDER 1);

    CREATE TABLE nested (LIKE model, mine int DEFAULT 7) PARTITION BY RANGE ((id / 10));
    CREATE TABLE nested_rest PARTITION OF nested DEFAULT;
    CREATE TABLE nested_low (gone int, note text, n int, mine int, name text NOT NULL, id int NOT NULL)
      PARTITION BY LIST (name);
    ALTER TABLE nested_low DROP gone;
    CREATE TABLE nested_a PARTITION OF nested_low FOR VALUES IN ('a');
    CREATE TABLE nested_b PARTITION OF nested_low DEFAULT;
    ALTER TABLE nested ATTACH PARTITION nested_low FOR VALUES FROM (0) TO (5);

    CREATE TABLE dated (LIKE model, mine text) PARTITION BY RANGE (id);
    CREATE TABLE dated_all PARTITION OF dated DEFAULT PARTITION BY RANGE (n);
    CREATE TABLE dated_low PARTITION OF dated_all FOR VALUES FROM (0) TO (50);
    CREATE TABLE dated_rest PARTITION OF dated_all DEFAULT;

    CREATE TABLE keyless (LIKE model) PARTITION BY LIST ((n % 2));
    CREATE TABLE keyless_even PARTITION OF keyless FOR VALUES IN (0, NULL);
    CREATE TABLE keyless_odd PARTITION OF keyless DEFAULT;

    CREATE TABLE bounded (LIKE model, PRIMARY KEY (id, name)) PARTITION BY RANGE (id);
    CREATE TABLE bounded_low PARTITION OF bounded (CHECK (n < 1000)) FOR VALUES FROM (0) TO (1000)
    SQL

sub change_all ($statements) {
    $replica->mysql->script(join ';', map { $statements =~ s/\bt\b/$_/gr } @tables);
    return;
}

sub rows_between ($low, $high) {
    return join ', ', map { "($_, '" . qw(a b c) [ $_ % 3 ] . "', $_, 'row $_')" } $low .. $high;
}

sub is_exact ($name) {
    is_replicated($replica, $name, extra_columns => 1);
    is($pg->error(<<~'SQL'), '', 'and each row is within the bounds of its partition');
        DO $$ DECLARE part regclass; strays bigint; BEGIN
          FOR part IN SELECT oid FROM pg_class WHERE relispartition AND relkind = 'r' LOOP
            EXECUTE format('SELECT count(*) FROM %s WHERE NOT (%s)', part,
                           coalesce(pg_get_partition_constraintdef(part), 'true')) INTO strays;
            ASSERT strays = 0, part::text;
          END LOOP;
        END $$
        SQL
    return;
}

change_all('INSERT INTO t VALUES ' . rows_between(1, 100));
$replica->add_source;
$replica->add_table($_, target => "public.$_") for @tables;
is_exact('the first copy');

$pg->sql("UPDATE $_ SET mine = 'kept' WHERE id = 49") for qw(hashed dated);
change_all('INSERT INTO t VALUES ' . rows_between(101, 200));
is($replica->wait->pg->value('SELECT count(*) FROM nested WHERE mine = 7'),
    200, 'a default of the target holds in every partition');
$pg->sql('ALTER TABLE nested ALTER mine DROP DEFAULT');

for my $image (qw(FULL MINIMAL)) {
    $replica->pause;
    change_all(<<~"SQL");
        SET binlog_row_image = $image;
        UPDATE t SET n = n + 3;
        UPDATE t SET n = NULL WHERE id % 17 = 0;
        UPDATE t SET note = CONCAT(note, '.') WHERE id % 2 = 0;
        UPDATE t SET id = id + 201, name = 'a' WHERE id % 11 = 0;
        DELETE FROM t WHERE id % 13 = 0;
        INSERT INTO t VALUES (13, 'b', 60, 'again'), (26, 'c', 2, 'again')
        SQL
    $replica->resume;
    is_exact("rows change and move, in $image images");
}
is($pg->value("SELECT mine FROM $_ WHERE id = 49"), 'kept', "a column of the user's is kept in $_")
  for qw(hashed dated);
is_deeply([ $replica->recopied ], [], 'no table needed a mend');

$replica->mysql->sql(q{INSERT INTO bounded VALUES (1000, 'a', 1, '')});
ok($replica->poll_table('bounded', q{state = 'error' AND last_error ~ 'no partition'}),
    'a row without a partition stops its table');
$pg->sql('CREATE TABLE bounded_high PARTITION OF bounded DEFAULT');
$replica->resume;
is_exact('until it has one');

$replica->mysql->sql('UPDATE bounded SET n = 1000 WHERE id = 1');
ok($replica->poll_table('bounded', q{state = 'error' AND last_error ~ 'check constraint'}),
    'the constraints of a partition are checked');
done_testing();
