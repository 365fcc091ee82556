# Families: tables that each stress one family of types, the lack of a key, or cascades.
package Families;

use v5.36;
use List::Util qw(pairkeys pairvalues);

# Each column's type, and a MySQL expression over n.
#<<<
my %COLUMNS = (
    integer  => [ 'TINYINT' => 'n % 100', 'INT UNSIGNED' => 'n * 7', 'BIGINT' => '-n * 1000003', 'BIGINT UNSIGNED' => '~n' ],
    decimal  => [ 'DECIMAL(10,2)' => 'n / 4', 'DECIMAL(20,4)' => '-n * 1000.0625', 'DECIMAL(65,30)' => 'n * 1234567890123.123456789012345' ],
    float    => [ 'FLOAT' => 'n / 3e0', 'DOUBLE' => 'SQRT(n)', 'DOUBLE' => '1e200 / n' ],
    temporal => [ 'DATE' => 'FROM_DAYS(730000 + n % 9999)', 'DATETIME(6)' => 'FROM_UNIXTIME(n * 1000.000001)',
                  'TIMESTAMP(3) NULL' => 'FROM_UNIXTIME(n * 999.001)', 'TIME' => 'SEC_TO_TIME(n % 86400)' ],
    text     => [ 'CHAR(64)' => 'SHA2(n, 256)', 'TEXT' => q{REPEAT(_utf8mb4 x'C5BE6F66696520E5B1B1', 1 + n % 20)} ],
    charset  => [ 'VARCHAR(200) CHARSET latin1' => q{REPEAT(_latin1 x'6772FCDF6580', 1 + n % 20)},
                  'VARCHAR(200) CHARSET gbk' => q{REPEAT(_gbk x'C9BDCCEF20', 1 + n % 20)} ],
    binary   => [ 'BINARY(32)' => 'UNHEX(SHA2(n, 256))', 'BLOB' => 'REPEAT(UNHEX(SHA2(n, 256)), 1 + n % 10)', 'BIT(20)' => 'n % 999999' ],
    enum     => [ q{ENUM('open', 'paid', 'shipped')} => '1 + n % 3', q{SET('a', 'b', 'c', 'd')} => 'n % 16' ],
    json     => [ 'JSON' => q{JSON_OBJECT('n', n, 'share', n / 4e0, 'tags', JSON_ARRAY('a', LEFT(SHA2(n, 256), 8), NULL))} ],
    spatial  => [ 'POINT' => 'POINT(n, -n)', 'LINESTRING' => 'LINESTRING(POINT(0, n), POINT(n, 0), POINT(1, 1))' ],
    keyless  => [ 'INT' => 'n DIV 2', 'VARCHAR(64)' => 'SHA2(n DIV 2, 256)' ],
);
#>>>

sub names () {
    my @names = sort { $a cmp $b } keys(%COLUMNS), 'cascade';
    return @names;
}

# The tables' names and their DDL.
sub schema ($name) {
    return [qw(parent child)], <<~'SQL' if $name eq 'cascade';
        CREATE TABLE parent (id INT PRIMARY KEY);
        CREATE TABLE child (id INT PRIMARY KEY, parent INT,
                            FOREIGN KEY (parent) REFERENCES parent (id) ON DELETE CASCADE ON UPDATE CASCADE);
        SQL
    my @types = pairkeys $COLUMNS{$name}->@*;
    my $columns = join ', ', ($name eq 'keyless' ? 'id INT' : 'id INT PRIMARY KEY'),
      map { "c$_ $types[$_]" } keys @types;
    return ['t'], "CREATE TABLE t ($columns);\n";
}

# Two backlogs over the numbers $low to $high: one that adds rows, and one that updates half of
# them and deletes the rest. Each is [SQL, rows changed]; apart, they cannot cancel out.
sub backlogs ($name, $low, $high) {
    my $numbers = "FROM numbers.numbers WHERE n BETWEEN $low AND $high";
    my $rows = $high - $low + 1;
    my $middle = $low + $rows / 2;
    if ($name eq 'cascade') {
        return [
            "INSERT INTO parent SELECT n $numbers AND n % 4 = 0; INSERT INTO child SELECT n, n - n % 4 $numbers;",
            $rows * 1.25
          ],
          [
            "UPDATE parent SET id = -id WHERE id >= $middle; DELETE FROM parent WHERE id >= $low;",
            $rows * 1.25
          ];
    }
    my $values = join ', ', ($name eq 'keyless' ? 'n - n % 2' : 'n'),
      pairvalues $COLUMNS{$name}->@*;
    return [ "INSERT INTO t SELECT $values $numbers;", $rows ],
      [
        "UPDATE t SET c0 = NULL WHERE id >= $middle; DELETE FROM t WHERE id >= $low AND id < $middle;",
        $rows
      ];
}

1;
