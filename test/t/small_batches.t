# What a running worker remembers from one batch to the next, and batches that have many tables.
use v5.36;
use Faults qw(is_intact);
use Harness qw(servers);
use Test::More;

my ($mysql, $pg) = servers(mysql => { options => ['--loose-innodb-native-foreign-keys'] });
$pg->sql(<<~'SQL');
    CREATE TABLE public.seen (number serial, name name);
    CREATE FUNCTION public.see() RETURNS trigger LANGUAGE plpgsql AS
      'BEGIN INSERT INTO public.seen (name) VALUES (TG_TABLE_NAME); RETURN NULL; END'
    SQL

sub watch ($table) {
    $pg->sql("CREATE TRIGGER see AFTER INSERT ON $table FOR EACH ROW EXECUTE FUNCTION public.see();"
          . " ALTER TABLE $table ENABLE ALWAYS TRIGGER see");
    return;
}

subtest 'a target and the catalog change under a running worker' => sub {
    my $replica = Replica->new($mysql, $pg, 'live');
    my $id = 0;
    my $insert = sub ($count) {
        for (1 .. $count) {
            $replica->mysql->sql('INSERT INTO t VALUES (?, 1, 2)', ++$id);
            $replica->wait;
        }
    };
    my $last = sub ($columns) { $pg->value("SELECT $columns FROM live.t WHERE id = $id") };
    my $is_saved = sub ($name) {
        is($pg->value('SELECT binlog_position FROM mysql_cdc.source_progress'),
            ($mysql->binlogs)[-1][1], $name);
    };
    $replica->mysql->script('CREATE TABLE t (id INT PRIMARY KEY, a INT, b INT)');
    $replica->add->wait;

    $insert->(2);
    $pg->sql('ALTER TABLE live.t RENAME a TO c; ALTER TABLE live.t RENAME b TO a; ALTER TABLE live.t RENAME c TO b');
    $insert->(2);
    is($last->('10 * a + b'), 12, 'values follow columns that have traded names');
    $pg->sql('ALTER TABLE live.t ADD mine int DEFAULT 7');
    $insert->(1);
    is($last->('mine'), 7, 'a new column gets its default');
    $pg->sql('ALTER TABLE live.t DROP mine');
    $insert->(2);
    watch('live.t');
    $insert->(1);
    is($pg->value('SELECT count(*) FROM public.seen'), 1, 'a new trigger fires');

    my $snapshot = $pg->session;
    $snapshot->do('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1');
    $insert->(1) while $pg->value(q{SELECT ctid < '(1,0)' FROM mysql_cdc.source_progress});
    $snapshot->do('COMMIT');
    $insert->(1);
    $is_saved->('the position is saved when old versions have filled its page');
    for my $sql ('UPDATE mysql_cdc.source_progress SET state = state', 'VACUUM FULL mysql_cdc.source_progress') {
        $pg->sql($sql);
        $insert->(1);
        $is_saved->("... and after $sql");
    }
    $insert->(1);
    is($pg->value('SET enable_seqscan = off; SELECT count(*) FROM mysql_cdc.source_progress WHERE source_id > 0'),
        1, '... where its index finds it');
    $replica->remove;
};

subtest 'a backlog over many tables' => sub {
    my $replica = Replica->new($mysql, $pg, 'many');
    my @children = map { "child$_" } 1 .. 12;
    my $script = <<~"SQL";
        CREATE TABLE parent (id INT PRIMARY KEY, code VARCHAR(9) NOT NULL UNIQUE);
        CREATE TABLE a (id INT PRIMARY KEY);
        CREATE TABLE b (id INT PRIMARY KEY);
        SQL
    while (my ($i, $child) = each @children) {
        my ($type, $column) = $i % 3 ? qw(INT id) : qw(VARCHAR(9) code);
        my $action = $i % 2 ? 'SET NULL' : 'CASCADE';
        $script .= "CREATE TABLE $child (id INT PRIMARY KEY, p $type, n INT, FOREIGN KEY (p)"
          . " REFERENCES parent ($column) ON DELETE $action ON UPDATE CASCADE);\n";
    }
    $replica->mysql->script($script);
    $replica->add->wait->pause;
    $pg->sql('TRUNCATE public.seen');
    watch("many.$_") for qw(a b);

    # An index that lacks some rows must not be the one that finds the children.
    $pg->sql('DROP INDEX ' . $pg->value(<<~'SQL') . '; CREATE INDEX ON many.child2 (p) WHERE n < 0');
        SELECT indexrelid::regclass FROM pg_index WHERE indrelid = 'many.child2'::regclass AND NOT indisprimary
        SQL

    # Few keys, so that each is deleted by a cascade and then used again.
    srand 1;
    my $change = sub () {
        my ($child, $id, $p, $other) = ($children[ rand @children ], map { int rand $_ } 20, 8, 8);
        my @statements = (
            ("INSERT IGNORE INTO $child (id, p, n) VALUES ($id, '$p', 0)") x 8,
            ("INSERT IGNORE INTO parent VALUES ($p, '$p')") x 2,
            "UPDATE IGNORE $child SET p = '$p', n = n + 1 WHERE id < $id",
            "DELETE FROM $child WHERE id = $id",
            "UPDATE IGNORE parent SET id = $other, code = '$other' WHERE id = $p",
            "DELETE FROM parent WHERE id = $p");
        return $statements[ rand @statements ] . ";\n";
    };
    my $changes = sub ($count) { join '', map { $change->() } 1 .. $count };
    $replica->mysql->script(
        join '',
        'BEGIN;', $changes->(500),
        (map { "INSERT INTO a VALUES ($_); INSERT INTO b VALUES ($_);" } 1 .. 3), 'COMMIT;',
        "XA START 'x';", $changes->(200), "XA END 'x'; XA PREPARE 'x'; XA COMMIT 'x';",
        $changes->(300), 'ALTER TABLE child1 ADD extra INT;', $changes->(300));
    is_intact($replica->resume, 'each table takes its rows and cascades in the order of the log');
    is($pg->value(q{SELECT string_agg(name, '' ORDER BY number) FROM public.seen}),
        'ababab', '... and triggers see that order across tables');
};

done_testing();
