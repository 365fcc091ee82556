# Shapes: the tables of the benchmark, and the work done on them.
#
# Rows are generated once. Those that the works insert wait in a table "pool" that is not
# replicated. Both sources run the same statements, so both sides get exactly the same changes.
package Shapes;

use v5.36;
use Lane;

# A column is [name, MySQL's type, the type that it maps to, a Postgres expression over n]. The
# first is the key, which "key" gives for an expression n. The column "number" has an index, and
# "text" and "changing" have none.
#<<<
my %SHAPES = (
    narrow => {
        rows     => 2_000_000,
        columns  => [
            [ 'id',  'INT',       'integer',      'n' ],
            [ 'k',   'INT',       'integer',      'hashint4(n) & 1048575' ],
            [ 'c',   'CHAR(120)', 'varchar(120)', 'repeat(md5(n::text), 3)' ],
            [ 'pad', 'CHAR(60)',  'varchar(60)',  'md5((-n)::text)' ],
        ],
        indexes  => ['k'],
        key      => sub ($n) { $n },
        up_to    => sub ($n) { "id <= $n" },
        number   => 'k',
        text     => 'c',
        changing => 'pad',
    },
    wide => {
        rows     => 2_000_000,
        columns  => [
            [ 'id',       'CHAR(32)',      'varchar(32)',   'md5(n::text)' ],
            [ 'customer', 'BIGINT',        'bigint',        'hashint4(n) & 65535' ],
            [ 'amount',   'DECIMAL(14,2)', 'numeric(14,2)', '(hashint4(-n) % 10000000) / 100.0' ],
            [ 'rate',     'DECIMAL(20,8)', 'numeric(20,8)', 'n / 7.0' ],
            [ 'weight',   'DOUBLE',        'float8',        'n / 8.0' ],
            [ 'due',      'DATE',          'date',          q{date '2020-01-01' + n % 3000} ],
            [ 'placed',   'DATETIME(6)',   'timestamp(6)',  q{timestamp '2020-01-01' + n * interval '1.000001 s'} ],
            [ 'name',     'VARCHAR(80)',   'varchar(80)',   q{U&'\017Dofie \5C71\7530 ' || left(md5((-n)::text), 10)} ],
            [ 'status',   'VARCHAR(20)',   'varchar(20)',   q{(ARRAY['open', 'paid', 'shipped'])[1 + n % 3]} ],
            [ 'notes',    'TEXT',          'text',          q{repeat(U&'gr\00FC\00DFe \043C\0438\0440 ', 3 + n % 10)} ],
            [ 'extra',    'JSON',          'jsonb',
                q{jsonb_build_object('n', n, 'gift', n % 2 = 0, 'tags', ARRAY['a', left(md5(n::text), 6)])} ],
        ],
        indexes  => [ 'customer, due', 'amount', 'placed', 'name' ],
        key      => sub ($n) { "md5(concat($n))" },
        up_to    => sub ($n) { "weight * 8 <= $n" },
        number   => 'amount',
        text     => 'notes',
        changing => 'status',
    },
);
#>>>

sub new ($class, $name, $scale) {
    my $rows = 4000 * (int($SHAPES{$name}{rows} * $scale / 4000) || 1);
    return bless { $SHAPES{$name}->%*, name => $name, rows => $rows }, $class;
}

sub name ($self) { return $self->{name} }
sub rows ($self) { return $self->{rows} }
sub new_rows ($self) { return $self->{rows} * 3 / 4 }
sub number_column ($self) { return $self->{number} }
sub text_column ($self) { return $self->{text} }

sub list ($self, $format) {
    return join ', ', map { $format->(@$_) } $self->{columns}->@*;
}

sub mysql_columns ($self) {
    return $self->list(sub ($name, $type, @) { "$name $type NOT NULL" });
}

sub pg_columns ($self) {
    return $self->list(sub ($name, $, $type, @) { "$name $type NOT NULL" });
}

sub pg_table ($self, $table, $partitions = 0) {
    return
        "CREATE TABLE $table ("
      . $self->pg_columns . ')'
      . ($partitions ? ' PARTITION BY HASH (id);' : ';')
      . join '', map {
        "CREATE TABLE ${table}_$_ PARTITION OF $table FOR VALUES WITH (MODULUS $partitions, REMAINDER $_);"
      } 0 .. $partitions - 1;
}

sub pg_indexes ($self, $table) {
    return join '', "ALTER TABLE $table ADD PRIMARY KEY (id);",
      map { "CREATE INDEX ON $table ($_);" } $self->{indexes}->@*;
}

sub from_pool ($self, $condition) {
    return 'INSERT INTO t SELECT ' . $self->list(sub ($name, @) { $name }) . " FROM pool WHERE $condition;";
}

# Creates the table "t" and the pool in both sources, and returns a binary COPY file of the former.
# Beside the new rows, the pool has every eighth row of the table.
sub load ($self, $mysql, $publisher) {
    my ($rows, $files) = ($self->{rows}, $publisher->home . "/$self->{name}");
    my $generated =
      $self->list(sub ($name, $, $type, $expression) { "($expression)::$type AS $name" });
    my $columns = $self->mysql_columns;
    my $load_table = sub {

        # In key order, which is how MySQL hands the rows out.
        $publisher->sql($self->pg_table('t')
              . "INSERT INTO t SELECT $generated FROM generate_series(1, $rows) n;"
              . $self->pg_indexes('t')
              . "COPY (SELECT * FROM t ORDER BY id) TO '$files.bin' (FORMAT binary);"
              . "COPY (SELECT * FROM t ORDER BY id) TO '$files-t.tsv'");
        $mysql->script(<<~"SQL");
            SET sql_log_bin = 0;
            CREATE TABLE t ($columns, PRIMARY KEY (id));
            LOAD DATA INFILE '$files-t.tsv' INTO TABLE t CHARACTER SET utf8mb4;
            ALTER TABLE t @{[ join ', ', map { "ADD KEY ($_)" } $self->{indexes}->@* ]};
            SQL
    };
    my $load_pool = sub {
        $publisher->sql(<<~"SQL");
            CREATE UNLOGGED TABLE pool AS SELECT n, $generated
            FROM generate_series(1, $rows + @{[ $self->new_rows ]}) n WHERE n > $rows OR n % 8 = 0;
            ALTER TABLE pool ADD PRIMARY KEY (n);
            ANALYZE pool;
            COPY pool TO '$files-pool.tsv'
            SQL
        $mysql->script(<<~"SQL");
            SET sql_log_bin = 0;
            CREATE TABLE pool (n INT PRIMARY KEY, $columns);
            LOAD DATA INFILE '$files-pool.tsv' INTO TABLE pool CHARACTER SET utf8mb4;
            SQL
    };
    Lane::for_each(sub ($code) { $code->() }, $load_table, $load_pool);
    unlink "$files-t.tsv", "$files-pool.tsv";
    return "$files.bin";
}

# A script for each side that commits $statements for i = 1 to $count. A loop in the server writes
# them several times as fast as a client can send them.
sub transactions ($count, $statements) {
    return {
        anchor => "DO \$\$ BEGIN FOR i IN 1 .. $count LOOP $statements COMMIT; END LOOP; END \$\$;",
        cdc => <<~"SQL" };
        SET sql_log_bin = 0;
        DROP PROCEDURE IF EXISTS backlog;
        DELIMITER //
        CREATE PROCEDURE backlog() BEGIN
          DECLARE i BIGINT DEFAULT 1;
          WHILE i <= $count DO START TRANSACTION; $statements COMMIT; SET i = i + 1; END WHILE;
        END //
        DELIMITER ;
        SET sql_log_bin = 1;
        CALL backlog();
        SQL
}

# An expression over i whose values are scattered over 0 to $count - 1, and alike in both servers.
sub scattered ($seed, $count) {
    return sprintf '(%d * i %% 4294967291 * i %% 4294967291 %% %d)', 2_654_435_761 + 387_420_489 * $seed,
      $count;
}

# Each kind of work returns its SQL and the number of rows that it changes.

sub work_inserts ($self) {
    my $end = "$self->{rows} + 1000 * i";
    return transactions($self->new_rows / 1000, $self->from_pool("n BETWEEN $end - 999 AND $end")),
      $self->new_rows;
}

# As sysbench's oltp_write_only: two updates, a delete and an insert.
sub work_oltp ($self) {
    my ($rows, $key, $number) = @$self{qw(rows key number)};
    my ($indexed, $plain) = map { $key->('1 + ' . scattered($_, $rows)) } 1, 2;
    my $replaced = '8 + 8 * ' . scattered(3, $rows / 8);
    return transactions($rows / 16, <<~"SQL"), $rows / 4;
        UPDATE t SET $number = $number + 1 WHERE id = $indexed;
        UPDATE t SET $self->{changing} = concat('changed ', i) WHERE id = $plain;
        DELETE FROM t WHERE id = @{[ $key->($replaced) ]};
        @{[ $self->from_pool("n = $replaced") ]}
        SQL
}

sub work_update ($self) {
    my ($half, $number) = ($self->{rows} / 2, $self->{number});
    return "UPDATE t SET $number = $number + 1 WHERE " . $self->{up_to}->($half) . ';', $half;
}

# Small transactions, each of ten of the thousand keys.
sub work_hot ($self) {
    my $keys = join ', ', map { $self->{key}->('i % 100 + ' . (1 + 100 * $_)) } 0 .. 9;
    return transactions($self->{rows} / 5,
        "UPDATE t SET $self->{changing} = concat('hot ', i) WHERE id IN ($keys);"),
      2 * $self->{rows};
}

1;
