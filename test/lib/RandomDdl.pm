# RandomDdl: seeded random CREATE TABLE and ALTER TABLE statements.
#
#     my $ddl = RandomDdl->new(seed => 1, mariadb => 0, version => 80402);
#     $dbh->do($_) for $ddl->setup, $ddl->session, $ddl->create('t');
#     eval { $dbh->do($ddl->alter('t', $text_of_show_create_table)) };
#
# The statements are plausible rather than valid: the server refuses some, and the caller goes on.
# They are character strings, for a connection in utf8mb4.
package RandomDdl;

use v5.36;
use utf8;

my @COLUMN_NAMES = (qw(a b c d e f g h i j Mixed größe comment after 2nd), 'with space', 'q`t');
my @INDEX_NAMES  = qw(ix1 ix2 Ix3 ix4 a b c_2);
my @KEY_NAMES    = qw(fk1 fk2 Fk3 fk4);
my @CHARSETS     = (
    'CHARACTER SET latin1', 'CHARSET utf8', 'CHARACTER SET utf8mb4', 'CHARACTER SET ascii',
    'CHARACTER SET binary', 'CHARSET ucs2', 'CHARACTER SET utf8mb4 COLLATE utf8mb4_unicode_ci',
    'CHARACTER SET latin1 COLLATE latin1_bin');
my @STRINGS = (
    q{''}, q{'x'}, q{'it''s'}, q{'a\\\\b'}, q{'pad  '}, q{'é'}, q{'a' "b"}, q{N'n'}, q{_latin1'l'},
    q{'a\\0\\n'}, q{'5\\%'}, qw(7 -1.50 .5 007 TRUE 0x41 x'4142' b'1000001'));
my @NUMBERS = (qw(0 1 -1 +8 007 1.5 -2.5 .25 99.995 0.1 TRUE FALSE 1e1 0x10 b'11' '7' '-3.456' '1e1'), q{' 4'});
my @DATES   = (
    q{'2024-02-29'}, q{'2024-2-9 1:2:3'}, q{'2001-01-01 10:00:00.126'}, q{'1999/12/31'},
    q{'2030-01-01T05:06:07'}, q{'0000-00-00 00:00:00'}, q{'20200102'}, qw(20240229 20240229101112 0));

# Each family of types, with defaults that suit it.
my @FAMILIES = (
    [ [qw(INT INT INT INTEGER(5) BIGINT TINYINT TINYINT(1) BOOL SMALLINT MIDDLEINT INT8)], \@NUMBERS ],
    [ [ 'INT', 'INT UNSIGNED', 'INT(8) ZEROFILL', 'TINYINT(1) UNSIGNED', 'BIGINT SIGNED' ], \@NUMBERS ],
    [ [ 'DECIMAL', 'DEC(8,2)', 'NUMERIC(7)', 'FIXED(30,10) UNSIGNED', 'DECIMAL(3,3)' ],      \@NUMBERS ],
    [ [ 'FLOAT', 'FLOAT(30)', 'FLOAT(9,2)', 'REAL', 'DOUBLE PRECISION', 'DOUBLE(12,1)' ],    \@NUMBERS ],
    [ [qw(BIT BIT(7) BIT(64))],                       [qw(0 1 b'1' b'101' 0x41 'A' TRUE b'')] ],
    [ [qw(YEAR YEAR(4))],                             [qw(0 '0' '00' '0000' 69 70 2024 '1999')] ],
    [ [qw(DATE DATETIME DATETIME(2) DATETIME(6))],    \@DATES ],
    [ [qw(DATETIME TIMESTAMP TIMESTAMP)],             [ @DATES, qw(CURRENT_TIMESTAMP NOW() LOCALTIME LOCALTIMESTAMP) ] ],
    [ [qw(DATETIME(3) TIMESTAMP(3))],                 [ @DATES, qw(CURRENT_TIMESTAMP(3) NOW(3) NOW()) ] ],
    [ [qw(TIME TIME(2))],                             [qw('1:2:3' '-838:59:59' '10:30' 0 1234 '-0:0:0.126')] ],
    [ [qw(CHAR CHAR(6) VARCHAR(6) VARCHAR(40) VARCHAR(255) VARCHAR(1000))], \@STRINGS, 'text' ],
    [ [ 'VARCHAR(20)', 'CHARACTER VARYING(8)', 'VARCHAR(17000)' ],          \@STRINGS, 'text' ],
    [ [qw(TINYTEXT TEXT MEDIUMTEXT LONGTEXT LONG TEXT(70) TEXT(20000))],    \@STRINGS, 'text' ],
    [ [ 'NCHAR(5)', 'NATIONAL VARCHAR(9)', 'CHAR(4) BYTE', 'CHAR(7) ASCII' ],   \@STRINGS ],
    [ [ 'BINARY(4)', 'VARBINARY(9)', 'BLOB', 'BLOB(200)', 'LONG VARBINARY' ], \@STRINGS ],
    [ [ q{ENUM('a','B ','it''s')}, q{ENUM('2','0','-','é','a')} ], [qw('a' 'A' 'b' '-' '0' 'é' 1 2)], 'text' ],
    [ [ q{SET('a','B','c d')}, q{SET('b','a')} ], [ q{'b,a'}, q{'a,a'}, qw('' 'A' 3) ], 'text' ],
    [ [qw(JSON POINT GEOMETRY GEOMETRYCOLLECTION SERIAL)], ['NULL'] ],
);
my @MARIADB_FAMILIES = (
    [ ['UUID'],  [q{'123E4567E89B12D3A456426655440000'}] ],
    [ ['INET6'], [qw('::1' '2001:DB8:0:0:0:0:0:1')] ],
    [ [ 'VARCHAR(100) COMPRESSED', 'BLOB COMPRESSED', 'JSON' ], [q{'1'}] ],
);

# Options: seed, mariadb, and version (80402 for 8.4.2).
sub new ($class, %options) {
    my $self = bless { %options, state => $options{seed} % 2_147_483_646 + 1 }, $class;
    $self->below(2) for 1 .. 3;
    $self->{explicit_defaults} = $self->chance(70);
    return $self;
}

# A generator of its own, so that the caller's use of rand() does not change the statements.
sub below ($self, $limit) {
    $self->{state} = $self->{state} * 48_271 % 2_147_483_647;
    return $self->{state} % $limit;
}

sub pick ($self, @choices) { return @choices ? $choices[ $self->below(scalar @choices) ] : 'absent' }
sub chance ($self, $percent) { return $self->below(100) < $percent }
sub maybe ($self, $percent, @choices) { return $self->chance($percent) ? $self->pick(@choices) : () }
sub is_modern ($self) { return $self->{mariadb} || $self->{version} >= 80_000 }
sub condition ($self, $words) { return $self->{mariadb} ? $self->maybe(20, $words) : () }

sub quote ($self, $name) {
    $name =~ tr/a-z/A-Z/ if $self->chance(5);
    return $name         if $name =~ /^\w+$/ && $self->chance(50);
    return '`' . ($name =~ s/`/``/gr) . '`';
}

# Makes the table that foreign keys refer to.
sub setup ($self) {
    return 'CREATE TABLE parent (id INT PRIMARY KEY, n INT NOT NULL, UNIQUE (id, n))';
}

# Changes the settings that bear on DDL.  One stays, since once it changes an ALTER may give an old
# TIMESTAMP column a default, and the log does not tell.
sub session ($self) {
    return sprintf q{SET sql_mode = '%s', explicit_defaults_for_timestamp = %d, time_zone = '%s'},
      $self->pick('', '', 'STRICT_ALL_TABLES', 'REAL_AS_FLOAT', 'NO_BACKSLASH_ESCAPES', 'ANSI_QUOTES'),
      $self->{explicit_defaults}, $self->pick('+00:00', '+09:00');
}

sub column_type ($self) {
    my ($types, $defaults, $is_text) =
      $self->pick(@FAMILIES, $self->{mariadb} ? @MARIADB_FAMILIES : ())->@*;
    my $type = $self->chance(20) ? ($defaults = \@NUMBERS, $is_text = 0, 'INT')[-1] : $self->pick(@$types);
    my @words = ($type, $is_text ? $self->maybe(35, @CHARSETS, 'BINARY', 'COLLATE utf8mb4_bin') : ());

    if ($self->chance(4) && $self->{columns}->@*) {
        return join ' ', @words, 'AS (' . $self->old_column . ' + 1)', $self->maybe(70, qw(VIRTUAL STORED));
    }
    my $default = $self->pick(@$defaults);
    $default = $self->pick("($default)", '(1 + 2)') if $self->is_modern && $self->chance(6);
    
    # MariaDB would fill such a column with '', which is no document.
    my @required = $self->{mariadb} && $type eq 'JSON' ? () : ('NOT NULL') x 2;
    return join ' ', @words, $self->maybe(55, @required, 'NULL'),
      $self->maybe(45, "DEFAULT $default"),
      $type =~ /^(?:DATETIME|TIMESTAMP)(.*)/ ? $self->maybe(20, "ON UPDATE CURRENT_TIMESTAMP$1") : (),
      $type =~ /INT/ ? $self->maybe(3, 'AUTO_INCREMENT UNIQUE') : (),
      $self->is_modern ? $self->maybe(3, 'INVISIBLE') : (),
      $self->maybe(10, 'UNIQUE', 'UNIQUE KEY', 'PRIMARY KEY'),
      $self->maybe(8, q{COMMENT 'é, ''x'' /* y */'}, q{COMMENT ''}),
      $type eq 'INT' ? $self->maybe(5, 'REFERENCES parent (id) ON DELETE CASCADE') : ();
}

sub old_column ($self) { return $self->quote($self->pick($self->{columns}->@*)) }

sub new_name ($self) {
    my %taken = map { lc $_ => 1 } $self->chance(90) ? $self->{columns}->@* : ();
    return $self->pick(grep { !$taken{ lc $_ } } @COLUMN_NAMES);
}

sub new_column ($self) {
    my $name       = $self->new_name;
    my $definition = $self->quote($name) . ' ' . $self->column_type;
    push $self->{columns}->@*,  $name;
    push $self->{integers}->@*, $name if $definition =~ / INT(?! UNS|\S)/;
    return $definition;
}

sub key_parts ($self) {
    my @parts = map { join ' ', $self->old_column, $self->maybe(12, '(4)', '(6)'), $self->maybe(8, 'DESC') }
      0 .. $self->pick(0, 0, 1, 2);
    push @parts, '(' . $self->old_column . ' + 1)' if !$self->{mariadb} && $self->is_modern && $self->chance(3);
    return '(' . join(', ', @parts) . ')';
}

sub key ($self) {
    my $name = $self->pick(@INDEX_NAMES);
    my $kind = $self->pick(
        qw(KEY INDEX KEY UNIQUE), 'UNIQUE KEY', 'PRIMARY KEY', 'CONSTRAINT UNIQUE',
        "CONSTRAINT $name UNIQUE", $self->maybe(10, 'FULLTEXT', 'SPATIAL KEY'));
    return join ' ', $kind, $self->condition('IF NOT EXISTS'), $self->maybe(40, @INDEX_NAMES),
      $self->key_parts, $self->maybe(8, 'USING BTREE', 'USING HASH', q{COMMENT 'k'});
}

sub foreign_key ($self) {
    my @columns = map { $self->quote($self->pick($self->{integers}->@*)) } 0 .. $self->chance(20);
    my @actions = ('CASCADE', 'SET NULL', 'RESTRICT', 'NO ACTION');
    return join ' ', $self->maybe(50, 'CONSTRAINT', map { "CONSTRAINT $_" } @KEY_NAMES), 'FOREIGN KEY',
      $self->maybe(20, @INDEX_NAMES), '(' . join(', ', @columns) . ')',
      'REFERENCES parent', @columns > 1 ? '(id, n)' : '(ID)',
      map { $self->maybe(40, "ON $_ " . $self->pick(@actions)) } qw(DELETE UPDATE);
}

sub constraint ($self) {
    return $self->foreign_key if $self->{integers}->@* && $self->chance(35);
    return $self->chance(4) ? 'CHECK (1 < (2))' : $self->key;
}

sub option ($self) {
    return $self->pick(
        'ENGINE=InnoDB', 'ENGINE InnoDB', 'ENGINE = MyISAM', q{COMMENT 'about'}, q{COMMENT=''},
        'ROW_FORMAT=DYNAMIC AUTO_INCREMENT=5', 'COLLATE utf8mb4_bin', 'DEFAULT ' . $self->pick(@CHARSETS));
}

sub create ($self, $table) {
    @$self{qw(columns integers)} = ([], []);
    my @elements = map { $self->new_column } 0 .. $self->below(5);
    push @elements, $self->constraint for 1 .. $self->below(3);
    return join ' ', "CREATE TABLE $table (", join(', ', @elements), ')', $self->maybe(40, $self->option);
}

sub position ($self) { return $self->maybe(30, 'FIRST', map { 'AFTER ' . $self->old_column } 1, 2) }

# The servers keep the bytes of labels, and where those are then no text, contradict themselves.
sub conversion ($self) {
    my $charset = $self->pick(@CHARSETS);
    my $garbles = $charset =~ /ucs2/ ? qr/ set\(/ : $charset =~ /ascii/ ? qr/ enum\(\S*[^ -~]/ : undef;
    return $garbles && $self->{definition} =~ $garbles ? 'FORCE' : "CONVERT TO $charset";
}

sub action ($self) {
    my ($one, $other) = ($self->old_column, $self->old_column);
    my @if_exists = $self->condition('IF EXISTS');
    my $add       = sub {
        my @position = $self->position;
        ('ADD', $self->maybe(50, 'COLUMN'), $self->condition('IF NOT EXISTS'), $self->new_column, @position);
    };
    my $action = $self->pick(
        ($add) x 4,
        (sub { ('ADD', $self->constraint) }) x 5,
        (sub { ('DROP', $self->maybe(50, 'COLUMN'), @if_exists, $one) }) x 2,
        (sub { ('MODIFY', @if_exists, $one, $self->column_type, $self->position) }) x 3,
        sub { ('ADD (', $self->new_column, ',', $self->new_column, ')') },
        sub { ('CHANGE', @if_exists, $one, $self->quote($self->new_name), $self->column_type, $self->position) },
        sub { ("CHANGE $one $other", $self->column_type, ", CHANGE $other $one", $self->column_type) },
        sub { ("DROP $one, ADD $one", $self->column_type) },
        sub { ("RENAME COLUMN $one TO", $self->pick($self->quote($self->new_name), "$other, RENAME COLUMN $other TO $one")) },
        sub { ("ALTER $one", $self->pick('DROP DEFAULT', map { "SET DEFAULT $_" } qw(1 '2' NULL))) },
        sub { ('DROP INDEX', @if_exists, $self->quote($self->pick($self->{indexes}->@*))) },
        sub { ('DROP', $self->pick('FOREIGN KEY', 'CONSTRAINT'), @if_exists, $self->quote($self->pick($self->{keys}->@*))) },
        sub { ('RENAME INDEX', $self->quote($self->pick($self->{indexes}->@*)), 'TO', $self->pick(@INDEX_NAMES)) },
        sub { $self->pick('DROP PRIMARY KEY', 'FORCE', 'ALGORITHM=COPY', 'DROP CONSTRAINT ' . $self->pick(@INDEX_NAMES)) },
        sub { $self->chance(50) ? $self->option : $self->conversion },
    );
    return join ' ', $action->();
}

# A statement that changes the table, which SHOW CREATE TABLE prints as $definition.
sub alter ($self, $table, $definition) {
    my $name  = qr/`((?:[^`]|``)+)`/;
    my $names = sub ($pattern) { [ map { s/``/`/gr } $definition =~ /$pattern/g ] };
    $self->{definition} = $definition;
    $self->{columns}  = $names->(qr/^  $name/m);
    $self->{integers} = $names->(qr/^  $name int(?:\(\d+\))?(?![( ]\d| unsigned)/m);
    $self->{indexes}  = $names->(qr/^  [A-Z ]*KEY $name/m);
    $self->{keys}     = $names->(qr/^  CONSTRAINT $name/m);

    return join ' ', 'CREATE', $self->maybe(40, 'UNIQUE'), 'INDEX', $self->pick(@INDEX_NAMES), "ON $table", $self->key_parts
      if $self->chance(4);
    return join ' ', 'DROP INDEX', $self->quote($self->pick($self->{indexes}->@*)), "ON $table" if $self->chance(2);
    return join ' ', 'ALTER', $self->maybe(5, '/* a, b */', "-- c\n"), "TABLE $table",
      $self->maybe(3, '/*!50100 FORCE, */', '/*!99999 DROP a, */'),
      join ', ', map { $self->action } 0 .. $self->pick(0, 0, 0, 1, 1, 2);
}

1;
