# RandomValue: random MySQL column types, each with a generator of SQL literals that favours edges.
#
# The literals are meant for a session with sql_mode = 'ALLOW_INVALID_DATES', which clamps and cuts
# what does not fit.
package RandomValue;

use v5.36;
use Encode qw(encode);
use Exporter 'import';

our @EXPORT_OK = qw(pick between random_type);

sub pick (@choices) { return $choices[ rand @choices ] }
sub between ($low, $high) { return $low + int rand $high - $low + 1 }

sub digits ($count) {
    return join '', map { pick(0, 0, 9, int rand 10) } 1 .. $count;
}

sub hex_bytes ($count) {
    return join '', map { sprintf '%02x', pick(0, 0x20, 0xFF, rand 256, rand 256) } 1 .. $count;
}

# ASCII, Latin, Greek, Cyrillic, Hebrew, Arabic, Thai, punctuation, kana, Han, Hangul, emoji.
my @SCRIPTS = (
    ([ 0x20, 0x7E ]) x 4,
    [ 1, 0x1F ],
    [ 0x80, 0x17F ],
    [ 0x391, 0x3A1 ],
    [ 0x410, 0x44F ],
    [ 0x5D0, 0x5EA ],
    [ 0x627, 0x63A ],
    [ 0xE01, 0xE2E ],
    [ 0x2010, 0x20AC ],
    [ 0x3041, 0x30F6 ],
    [ 0x4E00, 0x9FA5 ],
    [ 0xAC00, 0xD7A3 ],
    [ 0x1F600, 0x1F64F ]);

# A key gets no NUL and no impossible date: two such keys may become equal, which stops the table.
sub characters ($count, $for_key) {
    return join '',
      map { !$for_key && rand() < 0.02 ? "\0" : chr between(pick(@SCRIPTS)->@*) } 1 .. $count;
}

sub text_literal ($text, $charset = 'utf8mb4') {
    return sprintf q{CONVERT(_utf8mb4 x'%s' USING %s)}, unpack('H*', encode('UTF-8', $text)),
      $charset;
}

sub date ($for_key) {
    return pick(qw(0000-00-00 2020-00-00 2021-02-31 0000-01-01)) if !$for_key && rand() < 0.1;
    return sprintf '%04d-%02d-%02d', pick(1, 1582, 9999, between(1900, 2100)), between(1, 12),
      between(1, 28);
}

sub clock ($hours) {
    return sprintf '%02d:%02d:%02d.%s', pick(0, between(0, $hours)), between(0, 59),
      between(0, 58), digits(6);
}

sub double () {
    return pick(
        0, 16_777_215, '4.9e-324', '1.7976931348623157e308',
        sprintf '%.17e',
        (rand() - 0.5) * 10**between(-40, 40));
}

sub json ($depth) {
    my $string = sub {
        '"' . characters(between(0, 8), 0) =~ s/(["\\\x00-\x1F])/sprintf '\\u%04x', ord $1/ger . '"';
    };
    my @items =
      $depth && rand() < 0.7
      ? map { json($depth - 1) } 1 .. between(0, 4)
      : return pick(
        qw(null true false -32769 65536 18446744073709551615 -9223372036854775808 1.5e-7 0.1),
        between(-9, 9),
        $string->());
    my $key = 0;
    return
      rand() < 0.5
      ? '[' . join(',', @items) . ']'
      : '{' . join(',', map { '"k' . $key++ . qq{":$_} } @items) . '}';
}

sub points ($count) {
    return join ', ', map { rand(90) . ' ' . -rand 90 } 1 .. $count;
}

sub labels ($count) {
    return join ', ', map { "'" . pick('v', 'it\'\'s ', '0', 'Z-') . "$_'" } 1 .. $count;
}

# Each takes the server's description and whether the column is part of a key, and returns the
# type and its generator.
my %KEY_TYPES = (
    integer => sub (@) {
        return pick(qw(TINYINT SMALLINT MEDIUMINT INT BIGINT)) . pick('', ' UNSIGNED', ' ZEROFILL'),
          sub { pick('', '-') . pick(digits(between(1, 4)), digits(between(1, 20))) };
    },
    decimal => sub (@) {
        my $precision = between(1, 65);
        my $scale = between(0, $precision < 30 ? $precision : 30);
        return "DECIMAL($precision, $scale)", sub {
            "'"
              . pick('', '-') . '0'
              . digits(between(0, $precision - $scale)) . '.'
              . digits($scale) . "0'";
        };
    },
    float => sub (@) { return pick('FLOAT', 'DOUBLE', 'FLOAT(9, 3)'), \&double },
    bit => sub (@) {
        return 'BIT(' . pick(1, 64, between(2, 63)) . ')', sub { '0x' . hex_bytes(between(1, 8)) }
    },
    year => sub (@) {
        return 'YEAR', sub { pick(0, between(1901, 2155)) }
    },
    date => sub ($, $for_key) {
        return 'DATE', sub { "'" . date($for_key) . "'" }
    },
    time => sub (@) {
        return 'TIME(' . between(0, 6) . ')', sub { "'" . pick('', '-') . clock(838) . "'" }
    },
    datetime => sub ($, $for_key) {
        return 'DATETIME(' . between(0, 6) . ')',
          sub { "'" . date($for_key) . ' ' . clock(23) . "'" };
    },
    timestamp => sub (@) {
        return 'TIMESTAMP(' . between(0, 6) . ')',
          sub { 'FROM_UNIXTIME(' . between(1, 2**31 - 2) . '.' . digits(6) . ')' };
    },
    char => sub ($server, $for_key) {
        my ($charset, $length) = (pick($server->{charsets}->@*), between(1, $for_key ? 40 : 255));
        return pick(qw(CHAR VARCHAR)) . "($length) CHARACTER SET $charset" . pick('', ' BINARY'),
          sub { text_literal(characters(between(0, $length), $for_key) . pick('', ' '), $charset) };
    },
    binary => sub (@) {
        my $length = between(1, 40);
        return pick(qw(BINARY VARBINARY)) . "($length)",
          sub { "x'" . hex_bytes(between(0, $length)) . "'" };
    },
    enum => sub (@) {
        my $count = pick(2, 5, 300);
        return 'ENUM(' . labels($count) . ')', sub { between(0, $count) };
    },
    set => sub (@) {
        return 'SET(' . labels(pick(1, 9, 33, 64)) . ')',
          sub { '0x' . hex_bytes(between(1, 8)) . ' + 0' }
    },);

my %OTHER_TYPES = (
    text => sub ($server, $) {
        my $charset = pick($server->{charsets}->@*);
        return pick(qw(TINYTEXT TEXT MEDIUMTEXT LONGTEXT)) . " CHARACTER SET $charset",
          sub { text_literal(characters(pick(0, 5, 60), 0) x pick(1, 1, 50), $charset) };
    },
    blob => sub (@) {
        return pick(qw(TINYBLOB BLOB MEDIUMBLOB LONGBLOB)),
          sub { "REPEAT(x'" . hex_bytes(between(0, 20)) . "', " . pick(1, 4000) . ')' };
    },
    json => sub (@) {
        return 'JSON', sub { text_literal(json(3)) }
    },
    geometry => sub (@) {
        return 'GEOMETRY', sub {
            "ST_GeomFromText('"
              . pick('POINT(' . points(1), 'LINESTRING(' . points(3)) . ")', "
              . pick(0, 3857) . ')';
        };
    },);

my %MARIADB_TYPES = (
    inet6 => sub (@) {
        return 'INET6', sub { "x'" . hex_bytes(16) . "'" }
    },
    uuid => sub (@) {
        return 'UUID', sub {
            sprintf q{'%s-%s-4%.3s-8%.3s-%s'}, map { hex_bytes($_) } 4, 2, 2, 2, 6;
        }
    },
    compressed => sub (@) {
        return 'TEXT COMPRESSED', sub { text_literal(characters(9, 0) x pick(0, 1, 99)) }
    },);

my %VECTOR_TYPES = (
    vector => sub (@) {
        return 'VECTOR(3)', sub {
            "TO_VECTOR('[" . join(',', map { rand() - 0.5 } 1 .. 3) . "]')";
        }
    });

# Returns a type and its generator. $server has charsets (an array), mariadb and version.
sub random_type ($server, $for_key) {
    my %types = %KEY_TYPES;
    if (!$for_key) {
        %types = (%types, %OTHER_TYPES);
        %types = (%types, %MARIADB_TYPES) if $server->{mariadb} && $server->{version} >= 100_700;
        %types = (%types, %VECTOR_TYPES) if !$server->{mariadb} && $server->{version} >= 90_000;
    }
    return $types{ pick(sort(keys %types), 'char') }->($server, $for_key);
}

1;
