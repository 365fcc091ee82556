# Rendering: how each server prints a value of each type, and how both texts reduce to one.
#
# This restates the documented type mapping without any code of the extension. The two renderings
# of a type are alike where SQL makes that easy, and are equal only for equal values; the
# reductions, which are slow, are needed only for the rest. All strings here are bytes.
package Rendering;

use v5.36;
use Carp qw(croak);
use Exporter 'import';
use Socket qw(AF_INET AF_INET6 inet_pton);

our @EXPORT_OK = qw(renderings);

my $NUL_SIGN = "\xE2\x90\x80";
my $REPLACEMENT = "\xEF\xBF\xBD";

# The first two bytes of the UTF-8 sequences of three and four bytes.
my $TAIL = qr/[\x80-\xBF]/;
my $START_3 = qr/\xE0[\xA0-\xBF] | \xED[\x80-\x9F] | [\xE1-\xEC\xEE\xEF]$TAIL/x;
my $START_4 = qr/\xF0[\x90-\xBF] | \xF4[\x80-\x8F] | [\xF1-\xF3]$TAIL/x;
my $VALID = qr/[\xC2-\xDF]$TAIL | $START_3$TAIL | $START_4$TAIL$TAIL/x;

sub same ($text) { return $text }

sub storable_text ($text) {
    $text =~ s/($VALID) | $START_4$TAIL? | $START_3 | [\x80-\xFF]/$1 \/\/ $REPLACEMENT/gex;
    return $text =~ s/\0/$NUL_SIGN/gr;
}

# An exact number, as its significant digits and an exponent.
sub decimal ($text) {
    my ($sign, $whole, $fraction, $exponent) = $text =~ /^(-?)(\d*)\.?(\d*)(?:e([-+]?\d+))?$/i
      or return "not a number: $text";
    my ($digits, $zeros) = "$whole$fraction" =~ /^0*(\d*?)(0*)$/;
    return '0' if $digits eq '';
    return "$sign${digits}e" . (($exponent // 0) + length($zeros) - length $fraction);
}

# Not every server prints the sign of zero.
sub float ($text) { return $text == 0 ? '0' : sprintf '%.17g', $text }

sub bits ($text) { return $text =~ s/^0+(?=.)//r }

sub mysql_moment ($text) {
    my ($year, $month, $day) = $text =~ /^(\d+)-(\d+)-(\d+)/;
    my $leap = $year % 4 == 0 && ($year % 100 != 0 || $year % 400 == 0);
    my $days = (0, 31, $leap ? 29 : 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31)[$month];
    return '-infinity' if $day < 1 || $day > $days;
    return $year == 0 ? ($text =~ s/^0000/0001/r) . ' BC' : $text;
}

sub mysql_seconds ($text) {
    my ($sign, $hours, $minutes, $seconds, $fraction) = $text =~ /^(-?)(\d+):(\d+):(\d+)(.*)/;
    return decimal($sign . ($hours * 3600 + $minutes * 60 + $seconds) . $fraction);
}

sub mysql_set ($text) {
    my @members = split /,/, $text, -1;
    return @members . ':' . storable_text($text);
}

# MySQL stores an SRID and then WKB; EWKB flags the SRID in the type word.
sub ewkb ($text) {
    my $hex = $text =~ s/^stored //r;
    return '' if $hex eq '';    # a NOT NULL column that was given no value
    my ($srid, $order, $type, $rest) = unpack 'V C V a*', pack 'H*', $hex;
    return $srid
      ? unpack 'H*', pack 'C V V a*', $order, $type | 0x2000_0000, $srid, $rest
      : substr $hex, 8;
}

sub mysql_vector ($hex) {
    return join ',', map { float($_) } unpack 'f<*', pack 'H*', $hex;
}

sub pg_vector ($text) {
    return join ',', map { float($_) } split /,/, $text;
}
sub address ($text) { return unpack 'H*', inet_pton($text =~ /:/ ? AF_INET6 : AF_INET, $text) }

sub json_string ($quoted) {
    state %escapes = (b => "\b", f => "\f", n => "\n", r => "\r", t => "\t");
    my $text = substr $quoted, 1, -1;
    utf8::decode($text);
    $text =~ s{\\u(\w{4})|\\(.)}{defined $1 ? chr hex $1 : $escapes{$2} // $2}ge;
    $text =~
      s{([\x{D800}-\x{DBFF}])([\x{DC00}-\x{DFFF}])}{chr(0x10000 + (ord($1) - 0xD800) * 0x400 + ord($2) - 0xDC00)}ge;
    utf8::encode($text);
    return '"' . ($text =~ s/\0/$NUL_SIGN/gr =~ s/(["\\])/\\$1/gr) . '"';
}

# A document with its keys sorted and its strings and numbers in one spelling. No module will do:
# those that keep all digits of a number are far too slow.
sub json ($text) {
    my @open = ([]);
    while ($text =~ /\G[\s,:]*([\[\]{}"]|[^\s,:\]}]+)/gc) {
        my ($token, $start) = ($1, $-[1]);
        if ($token eq '[' || $token eq '{') {
            push @open, [];
            next;
        }
        if ($token eq ']') {
            $token = '[' . join(',', (pop @open)->@*) . ']';
        }
        elsif ($token eq '}') {
            my %members = (pop @open)->@*;
            $token = '{' . join(',', map { "$_:$members{$_}" } sort keys %members) . '}';
        }
        elsif ($token eq '"') {
            1 while $text =~ /\G[^"\\]*+\\./gcs;
            $text =~ /\G[^"]*"/gc or croak "unterminated string in JSON: $text";
            $token = json_string(substr $text, $start, pos($text) - $start);
        }
        elsif ($token =~ /^[-\d]/) {
            $token = decimal($token);
        }
        push $open[-1]->@*, $token;
    }
    return join ' ', $open[0]->@*;
}

my $UTF8 = 'CONVERT({} USING utf8mb4)';
my $HEX = 'LOWER(HEX({}))';
# A cast to text would cut the longest doubles short.
my $DOUBLE = q{NULLIF(TRIM(']' FROM TRIM('[' FROM JSON_ARRAY({} + 0e0))), 'null')};

my $CLOCK =
  q{IF(LOCATE('.', {}), TRIM(TRAILING '.' FROM TRIM(TRAILING '0' FROM {})), CAST({} AS CHAR))};
my $PG_PLAIN = [ '{}', \&same ];
my $PG_HEX = [ q{encode({}::bytea, 'hex')}, \&same ];

# MySQL types, the Postgres types that they may become, and each side's [expression, reduction].
#<<<
my @MAPPING = (
    [ '(?:tiny|small|medium|big)?int|year', 'int[248]|numeric', [ '{} + 0', \&same ], $PG_PLAIN ],
    [ 'decimal', 'numeric', [ '{}', \&decimal ], [ '{}', \&decimal ] ],
    [ 'float|double', 'float[48]', [ $DOUBLE, \&float ], [ '{}::float8', \&float ] ],
    [ 'bit', 'bool', [ '{} + 0', \&same ], [ '{}::int', \&same ] ],
    [ 'bit', 'bit', [ 'BIN({} + 0)', \&bits ], [ '{}', \&bits ] ],
    [ 'date', 'date', [ '{}', \&mysql_moment ], $PG_PLAIN ],
    [ 'datetime', 'timestamp', [ $CLOCK, \&mysql_moment ], $PG_PLAIN ],
    [ 'timestamp', 'timestamptz', [ $CLOCK, \&mysql_moment ], [ q{{} AT TIME ZONE 'UTC'}, \&same ] ],
    [ 'time', 'interval', [ '{}', \&mysql_seconds ], [ 'extract(epoch FROM {})', \&decimal ] ],
    [ '.*char|.*text|enum', 'varchar|text|citext', [ $UTF8, \&storable_text ], $PG_PLAIN ],
    [ 'set', '_text', [ $UTF8, \&mysql_set ], [ q{cardinality({}) || ':' || array_to_string({}, ',')}, \&same ] ],
    [ 'json|longtext', 'jsonb', [ $UTF8, sub ($text) { json(storable_text($text)) } ], [ '{}', \&json ] ],
    [ '.*binary|.*blob', 'bytea', [ $HEX, \&same ], $PG_HEX ],
    [ 'geom.*|.*point|.*linestring|.*polygon', 'bytea|geometry', [ "CONCAT('stored ', $HEX)", \&ewkb ], $PG_HEX ],
    [ 'vector', '_float4', [ $HEX, \&mysql_vector ], [ q{array_to_string({}::float8[], ',')}, \&pg_vector ] ],
    [ 'uuid', 'uuid', [ $UTF8, \&same ], $PG_PLAIN ],
    [ 'inet[46]', 'inet', [ $UTF8, \&address ], [ 'host({})', \&address ] ],
);
#>>>

# MySQL's and Postgres's [expression over {}, reduction]; nothing if the types do not correspond.
sub renderings ($mysql_type, $pg_type) {
    for my $entry (@MAPPING) {
        my ($mysql_types, $pg_types, @pair) = @$entry;
        return @pair if $mysql_type =~ /^(?:$mysql_types)$/ && $pg_type =~ /^(?:$pg_types)$/;
    }
    return;
}

1;
