# check_source names the tables that need one long snapshot.
use v5.36;
use Harness qw(servers);
use Test::More;

my ($mysql, $pg) = servers();
my $shop = Replica->new($mysql, $pg, 'shop')->mysql;

sub survey ($dsn = $shop->dsn) {
    return $pg->value(
        q{SELECT detail FROM mysql_cdc.check_source(?) WHERE name = 'usable_keys' AND ok}, $dsn);
}

$shop->script(<<~'SQL');
    CREATE TABLE Keyed (a INT, b VARCHAR(9), c INT UNIQUE, PRIMARY KEY (a, b));
    CREATE TABLE by_unique (a INT UNIQUE, b INT NOT NULL UNIQUE);
    CREATE TABLE in_memory (a INT NOT NULL UNIQUE) ENGINE = MEMORY;
    CREATE VIEW a_view AS SELECT a FROM Keyed;
    SQL
like(survey(), qr/^Every table has a usable key/, 'primary and unique keys are usable');

$shop->script(<<~'SQL');
    CREATE TABLE `bare ``é` (a INT NOT NULL, KEY (a));
    CREATE TABLE nullable (a INT NOT NULL, b INT, UNIQUE (a, b));
    CREATE TABLE prefixed (a INT NOT NULL UNIQUE, b TEXT, PRIMARY KEY (a, b(5)));
    SQL
my ($names) = survey() =~ /lack a usable key: (.*)\. Each needs one long snapshot.*primary key/;
like($names, qr/^`bare ``\W+`, `nullable`, `prefixed`$/a, 'the other tables are named');

if ($mysql->is_mariadb) {
    $shop->script('CREATE TABLE hashed (a TEXT NOT NULL UNIQUE)');
    like(survey(), qr/`hashed`/, 'a key over a hash is not usable');
    $shop->script('DROP TABLE hashed');
}

$shop->script(join '', map { "CREATE TABLE z$_ (a INT);" } 11 .. 30);
like(survey(), qr/`z27` and 3 more\./, 'the list is capped');
like(survey($shop->dsn =~ s{/shop}{}r), qr/Name a database/, 'a DSN may name no database');

done_testing();
