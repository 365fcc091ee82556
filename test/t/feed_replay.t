# Replaying a table's events rebuilds its mirror: for random types, and through copies made under
# load, cascades, TRUNCATE, resyncs and crashes. SEED picks the tables and the changes.
use v5.36;
use Harness qw(servers is_replicated);
use RandomValue qw(pick between random_type);
use Test::More;

my $seed = $ENV{SEED} // 1;
srand $seed;
my ($server, $pg) = servers();
my $replica = Replica->new($server, $pg, 'shop');
my $mysql = $replica->mysql;
my %server = (mariadb => $mysql->is_mariadb, version => $mysql->version, charsets => ['utf8mb4']);

my %keys = (
    parent => 'PRIMARY KEY (id)',
    child => 'PRIMARY KEY (id), FOREIGN KEY (ref) REFERENCES parent (id) '
      . 'ON DELETE CASCADE ON UPDATE SET NULL',
    pair => 'PRIMARY KEY (ref, id)',
    keyless => 'KEY (id)');
my @tables = qw(parent child pair keyless);
my %values;

for my $table (@tables) {
    my @columns = map { [ random_type(\%server, 0) ] } 1 .. 20;
    $values{$table} = [ map { $_->[1] } @columns ];
    my $list = join ', ', map { "c$_ $columns[$_][0] NULL" } keys @columns;
    $mysql->script("CREATE TABLE $table (id INT, ref INT, $list, $keys{$table})");
}

sub id () { return between(1, 20) }

sub change () {
    my $table = pick(@tables);
    my @values = map { rand() < 0.2 ? 'NULL' : $_->() } $values{$table}->@*;
    my $column = between(0, $#values);
    my $dice = rand;
    return "INSERT IGNORE INTO $table VALUES (" . join(', ', id(), id(), @values) . ')'
      if $dice < 0.5;
    return "UPDATE IGNORE $table SET c$column = $values[$column] WHERE id < " . id()
      if $dice < 0.75;
    return "UPDATE IGNORE $table SET id = " . id() . ' WHERE id = ' . id() if $dice < 0.87;
    return "DELETE FROM $table WHERE id = " . id() . ' LIMIT 1' if $dice < 0.99;
    return 'TRUNCATE ' . pick(qw(child pair keyless));
}

sub write_changes ($count) {
    my $image = pick(qw(FULL FULL MINIMAL));
    return $mysql->script(
        join ";\n",
        "SET sql_mode = 'ALLOW_INVALID_DATES', binlog_row_image = $image",
        map { change() } 1 .. $count);
}

# Replays in batches, each committed with its acknowledgement.
$pg->sql(<<~'SQL');
    SELECT mysql_cdc.add_consumer('replay');
    CREATE TABLE replayed (source_table text, key jsonb, value jsonb);
    CREATE FUNCTION replay() RETURNS integer LANGUAGE plpgsql AS $$
    DECLARE
      c mysql_cdc.changes;
      count integer := 0;
    BEGIN
      FOR c IN SELECT * FROM mysql_cdc.read_changes('replay', 97) LOOP
        IF c.operation = 'truncate' THEN
          DELETE FROM replayed WHERE source_table = c.source_table;
        ELSIF c.source_table <> 'keyless' OR c.operation IN ('update', 'delete') THEN
          DELETE FROM replayed WHERE ctid = (SELECT ctid FROM replayed
            WHERE source_table = c.source_table AND key::text = c.key::text LIMIT 1);
        END IF;
        IF c.operation IN ('snapshot', 'insert', 'update') THEN
          INSERT INTO replayed VALUES (c.source_table, c.key, c.value);
        END IF;
        count := count + 1;
      END LOOP;
      PERFORM mysql_cdc.acknowledge('replay', c.id);
      RETURN count;
    END $$
    SQL

sub is_rebuilt ($name) {
    is_replicated($replica, "$name (SEED=$seed)");
    1 while $pg->value('SELECT replay()');
    my $session = $pg->session;
    $session->do(q{SET timezone = 'UTC'});
    for my $table (@tables) {
        my ($replayed, $mirror) = map { $session->selectcol_arrayref("$_ ORDER BY 1") }
          "SELECT value::text FROM replayed WHERE source_table = '$table'",
          "SELECT to_jsonb(t)::text FROM shop.$table t";
        is_deeply($replayed, $mirror, "... and the events rebuild $table");
    }
    return;
}

write_changes(150);
$replica->add(feed => 1);
write_changes(150);
is_rebuilt('copied under load');

for my $fault (sub { $pg->crash; $pg->start }, sub { $replica->call('resync') }) {
    for (1 .. 3) {
        write_changes(60);
        $pg->value('SELECT replay()');
        $fault->();
    }
    write_changes(60);
    is_rebuilt('streamed through faults');
}
is($pg->value('SELECT count(*) FROM mysql_cdc.changes'), 0, 'every event has been pruned');

done_testing();
