# Shapes: the tables of the benchmark, and the work done on them.
#
# Rows are generated once, into a table "pool" that is not replicated. Both sources then run the
# same SQL text, which takes its rows from there, so both sides get exactly the same changes.
package Shapes;

use v5.36;
use Digest::MD5 qw(md5_hex);
use Process qw(spew);

# A column is [name, MySQL's type, the type that it maps to, a Postgres expression over n]. The
# first is the key. "indexed" and "plain" are assignments to a column with and without an index.
#<<<
my %SHAPES = (
    narrow => {
        rows    => 200_000,
        columns => [
            [ 'id',  'INT',       'integer',      'n' ],
            [ 'k',   'INT',       'integer',      'hashint4(n) & 1048575' ],
            [ 'c',   'CHAR(120)', 'varchar(120)', 'repeat(md5(n::text), 3)' ],
            [ 'pad', 'CHAR(60)',  'varchar(60)',  'md5((-n)::text)' ],
        ],
        indexes => ['k'],
        key     => sub ($n) { $n },
        up_to   => sub ($n) { "id <= $n" },
        indexed => 'k = k + 1',
        plain   => sub ($n) { "pad = 'changed $n'" },
    },
    wide => {
        rows    => 80_000,
        columns => [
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
        indexes => [ 'customer, due', 'amount', 'placed', 'name' ],
        key     => sub ($n) { "'" . md5_hex($n) . "'" },
        up_to   => sub ($n) { "weight * 8 <= $n" },
        indexed => 'amount = amount + 1',
        plain   => sub ($n) { "status = 'changed $n'" },
    },
);
#>>>

sub names () {
    my @names = sort keys %SHAPES;
    return @names;
}

# The table starts with the first half of the pool.
sub new ($class, $name, $scale) {
    my $rows = 1000 * (int($SHAPES{$name}{rows} * $scale / 1000) || 1);
    return bless { $SHAPES{$name}->%*, name => $name, rows => $rows }, $class;
}

sub name ($self) { return $self->{name} }
sub rows ($self) { return $self->{rows} }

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

sub from_pool ($self, $low, $high) {
    return
        'INSERT INTO t SELECT '
      . $self->list(sub ($name, @) { $name })
      . " FROM pool WHERE n BETWEEN $low AND $high;\n";
}

# Creates the pool and the table "t" in both sources, and returns a binary COPY file of the latter.
sub load ($self, $mysql, $publisher) {
    my ($text, $binary) =
      ($mysql->home . "/$self->{name}.tsv", $publisher->home . "/$self->{name}.bin");
    my $generated =
      $self->list(sub ($name, $, $type, $expression) { "($expression)::$type AS $name" });
    $publisher->sql(
        "CREATE UNLOGGED TABLE pool AS SELECT n, $generated FROM generate_series(1, 2 * $self->{rows}) n"
    );
    $publisher->sql('ALTER TABLE pool ADD PRIMARY KEY (n); ANALYZE pool;'
          . $self->pg_table('t')
          . $self->from_pool(1, $self->{rows})
          . $self->pg_indexes('t'));
    spew($text, $publisher->tool(qw(psql -X -c), 'COPY pool TO STDOUT'));

    my $columns = $self->mysql_columns;
    $mysql->script(<<~"SQL");
        SET sql_log_bin = 0;
        CREATE TABLE pool (n INT PRIMARY KEY, $columns);
        LOAD DATA INFILE '$text' INTO TABLE pool CHARACTER SET utf8mb4;
        CREATE TABLE t ($columns, PRIMARY KEY (id));
        @{[ $self->from_pool(1, $self->{rows}) ]}
        ALTER TABLE t @{[ join ', ', map { "ADD KEY ($_)" } $self->{indexes}->@* ]};
        SQL

    # In key order, which is how MySQL hands the rows out.
    $publisher->sql("COPY (SELECT * FROM t ORDER BY id) TO '$binary' (FORMAT binary)");
    return $binary;
}

# Each kind of work returns its SQL and the number of rows that it changes.

sub work_inserts ($self) {
    my $rows = $self->{rows};
    return join('',
        map { $self->from_pool($rows + $_ * 1000 + 1, $rows + $_ * 1000 + 1000) }
          0 .. $rows / 1000 - 1),
      $rows;
}

# As sysbench's oltp_write_only: two updates, a delete and an insert.
sub work_oltp ($self) {
    my ($sql, $key) = ('', $self->{key});
    for my $number (1 .. $self->{rows} / 8) {
        my ($indexed, $plain, $replaced) = map { 1 + int rand $self->{rows} } 1 .. 3;
        $sql .=
            "BEGIN; UPDATE t SET $self->{indexed} WHERE id = "
          . $key->($indexed) . ';'
          . 'UPDATE t SET '
          . $self->{plain}->($number)
          . ' WHERE id = '
          . $key->($plain) . ';'
          . 'DELETE FROM t WHERE id = '
          . $key->($replaced) . ';'
          . $self->from_pool($replaced, $replaced)
          . "COMMIT;\n";
    }
    return $sql, $self->{rows} / 2;
}

sub work_update ($self) {
    my $half = $self->{rows} / 2;
    return "UPDATE t SET $self->{indexed} WHERE " . $self->{up_to}->($half) . ";\n", $half;
}

# Small transactions, each of ten of the thousand keys.
sub work_hot ($self) {
    my $sql = '';
    for my $number (1 .. $self->{rows} / 10) {
        my $first = int rand 100;
        $sql .=
            'UPDATE t SET '
          . $self->{plain}->(-$number)
          . ' WHERE id IN ('
          . join(', ', map { $self->{key}->(1 + $first + 100 * $_) } 0 .. 9) . ");\n";
    }
    return $sql, $self->{rows};
}

1;
