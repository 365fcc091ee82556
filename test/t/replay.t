# Random changes, with cascades, minimal images and a crash: a table's events and its history each
# rebuild its mirror, and a filtered mirror is what its expressions make of that.
use v5.36;
use Harness qw(servers is_replicated);
use JSON::PP qw(decode_json);
use Test::More;

my $seed = $ENV{SEED} // 1;
srand $seed;
note "SEED=$seed";

my ($mysql, $pg) = servers();
my $plain = Replica->new($mysql, $pg, 'shop');
$plain->mysql->script(<<~'SQL');
    CREATE TABLE parent (id INT PRIMARY KEY, n INT NOT NULL, ref INT, word VARCHAR(9));
    CREATE TABLE child (id INT PRIMARY KEY, n INT NOT NULL, ref INT, word VARCHAR(9),
      FOREIGN KEY (ref) REFERENCES parent (id) ON DELETE CASCADE ON UPDATE CASCADE);
    CREATE TABLE leaf (id INT PRIMARY KEY, n INT NOT NULL, ref INT, word VARCHAR(9),
      FOREIGN KEY (ref) REFERENCES child (id) ON DELETE SET NULL ON UPDATE CASCADE);
    SQL
my @tables = qw(parent child leaf);

sub change_some ($count, $image) {
    my $script = "SET binlog_row_image = $image;\n";
    for (1 .. $count) {
        my $level = int rand @tables;
        my ($table, $id, $n) = ($tables[$level], int rand 30, int rand 10);
        my $ref = $level ? "(SELECT MIN(id) FROM $tables[$level - 1] WHERE id >= $id)" : 'NULL';
        my @statements = (
            ("INSERT IGNORE INTO $table VALUES ($id, $n, $ref, 'w$n')") x 4,
            "UPDATE $table SET n = $n WHERE id BETWEEN $id AND $id + 2",
            "UPDATE $table SET word = 'v$n', ref = $ref WHERE id = $id",
            "UPDATE IGNORE $table SET id = $id + 1 WHERE id = $id",
            "DELETE FROM $table WHERE id = $id");
        $script .= $statements[ rand @statements ] . ";\n";
    }
    $plain->mysql->script($script);
    return;
}

my %options = (
    history => { mode => 'history' },
    soft => { mode => 'soft_delete' },
    feed => { feed => 'true' },
    shaped => { row_filter => 'n >= 4', transforms => '{"word": "upper(word)"}' });
change_some(100, 'FULL');
my @replicas = map {
    Replica->new($mysql, $pg, $_, database => 'shop')->add(target_schema => $_, $options{$_}->%*)
} sort keys %options;
$plain->add;

sub replayed ($table) {
    my %rows;
    my $events = $pg->sql(<<~'SQL', $table);
        SELECT operation, key ->> 'id', value FROM mysql_cdc.changes WHERE source_table = ? ORDER BY id
        SQL
    for my $event (@$events) {
        my ($operation, $id, $value) = @$event;
        %rows = () if $operation eq 'truncate';
        delete $rows{$id} if $operation eq 'delete';
        $rows{$id} = [ decode_json($value)->@{qw(id n ref word)} ] if defined $id && defined $value;
    }
    return [ @rows{ sort { $a <=> $b } keys %rows } ];
}

sub rows_of ($from, $word = 'word') {
    return $pg->sql("SELECT id, n, ref, $word FROM $from ORDER BY id");
}

sub all_agree ($title) {
    is_replicated($plain, "$title: the mirror");
    $_->wait for @replicas;
    for my $table (@tables) {
        my $mirror = rows_of("shop.$table");
        my $latest = "(SELECT DISTINCT ON (id) * FROM history.$table ORDER BY id, _cdc_order DESC) t";
        is_deeply(replayed($table), $mirror, "$title: the events of $table");
        is_deeply(rows_of("$latest WHERE NOT _cdc_deleted"), $mirror, "$title: its history");
        is_deeply(rows_of("soft.$table WHERE NOT _cdc_deleted"), $mirror, "$title: its soft deletes");
        is_deeply(
            rows_of("shaped.$table"),
            rows_of("shop.$table WHERE n >= 4", 'upper(word)'),
            "$title: its filtered mirror");
    }
    return;
}

# A cascade that falls into a copy's window may cost a second copy. Nothing after that may.
change_some(200, 'FULL');
all_agree('copied under load');
my $copies = $pg->value('SELECT sum(copies) FROM mysql_cdc.tables');

change_some(200, 'FULL');
$pg->crash;
change_some(200, 'FULL');
$pg->start;
all_agree('whole images');
is($pg->value('SELECT sum(copies) FROM mysql_cdc.tables'), $copies, 'nothing was copied again');

change_some(200, 'MINIMAL');
all_agree('minimal images');
is($pg->value('SELECT sum(conflicts) FROM mysql_cdc.tables'), 0, 'there were no conflicts');

done_testing();
