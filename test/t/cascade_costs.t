# A cascade takes bounded memory, and finds rows whose changes have yet to be written.
use v5.36;
use Bounds qw(peak_during);
use Faults qw(series is_intact);
use Harness qw(servers);
use Test::More;

my ($mysql, $pg) = servers(mysql => { options => ['--loose-innodb-native-foreign-keys'] });
my $CASCADE = 'ON DELETE CASCADE ON UPDATE CASCADE';

subtest 'a cascade to more rows than a worker may hold' => sub {
    my $replica = Replica->new($mysql, $pg, 'wide');
    $replica->mysql->script(<<~"SQL");
        CREATE TABLE top (id INT PRIMARY KEY);
        CREATE TABLE middle (top INT, n INT, PRIMARY KEY (top, n),
          FOREIGN KEY (top) REFERENCES top (id) $CASCADE);
        CREATE TABLE bottom (top INT, n INT, id INT, body MEDIUMTEXT, PRIMARY KEY (top, n, id),
          FOREIGN KEY (top, n) REFERENCES middle (top, n) $CASCADE) ROW_FORMAT = COMPRESSED;
        INSERT INTO top VALUES (1);
        INSERT INTO middle SELECT 1, i FROM @{[ series(300) ]};
        INSERT INTO bottom SELECT 1, GREATEST(i - 2700, 1), i, REPEAT('x', 80000) FROM @{[ series(3000) ]};
        SQL
    $replica->add->wait->pause->mysql->sql('UPDATE top SET id = 2');
    cmp_ok(peak_during($pg, 'stream', sub { $replica->resume->wait }), '<', 160, 'takes few MB');
    my $totals = 'SELECT COUNT(*), SUM(top), SUM(n), SUM(LENGTH(body)) FROM wide.bottom';
    is_deeply($pg->sql($totals), $mysql->sql($totals), 'and reaches every row');
    $replica->remove;
};

my $replica = Replica->new($mysql, $pg, 'hot');
$replica->mysql->script(<<~"SQL");
    CREATE TABLE parent (id INT PRIMARY KEY, name VARCHAR(9) NOT NULL, UNIQUE (id, name));
    CREATE TABLE child (id INT PRIMARY KEY, p INT, hits INT NOT NULL,
      FOREIGN KEY (p) REFERENCES parent (id) $CASCADE);
    CREATE TABLE named (id INT PRIMARY KEY, p INT, name VARCHAR(9), hits INT NOT NULL,
      FOREIGN KEY (p, name) REFERENCES parent (id, name) ON DELETE SET NULL ON UPDATE CASCADE);
    CREATE TABLE node (id INT PRIMARY KEY, a INT, b INT,
      FOREIGN KEY (a) REFERENCES node (id) ON DELETE CASCADE,
      FOREIGN KEY (b) REFERENCES node (id) ON DELETE CASCADE);
    INSERT INTO parent SELECT i - 1, 'name' FROM @{[ series(601) ]};
    INSERT INTO child VALUES (0, 0, 0);
    INSERT INTO child SELECT -i, i, 0 FROM @{[ series(600) ]};
    INSERT INTO named VALUES (0, 0, 'name', 0);
    SQL
$replica->add->wait;

# Each cascade meets a row that has just come, one that has just left, and one that it often meets.
sub round ($i) {
    return <<~"SQL";
        UPDATE child SET hits = hits + 1 WHERE id = 0;
        INSERT INTO child VALUES ($i, $i, 0);
        UPDATE child SET @{[ $i % 2 ? 'p = 0' : 'hits = 1' ]} WHERE id = -$i;
        UPDATE named SET name = 'NAME', hits = hits + 1;
        UPDATE named SET p = $i;
        @{[ $i % 3 ? '' : "UPDATE parent SET name = 'other' WHERE id = $i;" ]}
        DELETE FROM parent WHERE id = $i;
        SQL
}

# A worker reports its statistics when it exits.
sub versions () {
    $replica->pause;
    $pg->poll_until(q{SELECT count(*) = 0 FROM pg_stat_activity WHERE backend_type = 'mysql_cdc stream'});
    return $pg->value(q{SELECT n_tup_upd FROM pg_stat_user_tables WHERE relname = 'named'});
}

for my $case ([ FULL => 1 .. 300 ], [ MINIMAL => 301 .. 600 ]) {
    my ($image, @rounds) = @$case;
    my $before = versions();
    $replica->mysql->script(join '', "SET binlog_row_image = $image; BEGIN;", map({ round($_) } @rounds), 'COMMIT');
    is_intact($replica->resume, "cascades see the changes before them, in $image images");
    cmp_ok(versions() - $before, '<', 30, '... and a row that keeps changing is seldom written');
}

$replica->mysql->script(<<~"SQL");
    INSERT INTO node VALUES (1, NULL, NULL);
    INSERT INTO node SELECT i + 1, 1, IF(i % 2, NULL, i) FROM @{[ series(600) ]} ORDER BY i;
    DELETE FROM node WHERE id = 1;
    SQL
is_intact($replica->resume, 'a cascade may come to a row by two ways');
is($replica->table('node', 'deletes'), 601, '... and deletes it once');

# A trigger sees every version, so only a commit can cut their chain short.
$pg->sql(<<~'SQL');
    CREATE TABLE public.seen (transaction xid8 DEFAULT pg_current_xact_id());
    CREATE FUNCTION public.see() RETURNS trigger LANGUAGE plpgsql AS
      'BEGIN INSERT INTO public.seen DEFAULT VALUES; RETURN NULL; END';
    CREATE TRIGGER see AFTER UPDATE ON hot.child FOR EACH ROW EXECUTE FUNCTION public.see();
    ALTER TABLE hot.child ENABLE ALWAYS TRIGGER see;
    SQL
$replica->pause->mysql->script("UPDATE child SET hits = hits + 1 WHERE id = 0;\n" x 3000);
is_intact($replica->resume, 'a backlog for a table with a trigger');
cmp_ok($pg->value('SELECT count(*) FROM public.seen GROUP BY transaction ORDER BY 1 DESC'),
    '<=', 1024, '... is applied in short batches');
done_testing();
