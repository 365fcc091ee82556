# With PostGIS, spatial columns are geometry; one that was made before it stays bytea.
use v5.36;
use Harness qw(servers is_replicated);
use Test::More;

my ($mysql, $pg) = servers();
plan skip_all => 'PostGIS is not installed'
  unless $pg->value(q{SELECT 1 FROM pg_available_extensions WHERE name = 'postgis'});

my $replica = Replica->new($mysql, $pg, 'atlas');
my @SHAPES = (
    'POINT(1.5 2)',
    'POLYGON((0 0, 4 0, 4 4, 0 0), (2 1, 3 1, 3 2, 2 1))',
    'GEOMETRYCOLLECTION(POINT(1 1), MULTILINESTRING((0 0, 1 1)))');

sub insert_shapes ($table, $srid) {
    $replica->mysql->sql("INSERT INTO $table (g) VALUES (ST_GeomFromText(?, $srid))", $_)
      for @SHAPES;
    return;
}

$replica->mysql->script('CREATE TABLE early (id SERIAL, g GEOMETRY)');
$replica->add_source->add_table('early')->wait;
$pg->sql('CREATE SCHEMA gis; CREATE EXTENSION postgis SCHEMA gis');

$replica->mysql->script(
    'CREATE TABLE keyed LIKE early; CREATE TABLE loose (g GEOMETRY NOT NULL, SPATIAL KEY (g))');
insert_shapes($_, 0) for qw(early keyed loose);
is_replicated($replica->add_tables, 'copied');

insert_shapes($_, 3857) for qw(early keyed);
insert_shapes('loose', 0);
$replica->mysql->script(<<~'SQL');
    ALTER TABLE keyed ADD p POINT;
    UPDATE keyed SET p = ST_GeomFromText('POINT(10 20)', 4326);
    UPDATE loose SET g = POINT(7, 7) LIMIT 1;
    DELETE FROM loose LIMIT 2;
    SQL
is_replicated($replica, 'streamed');
is_replicated($replica->call('resync'), 'copied again');
is_deeply(
    [
        $pg->column(
            q{SELECT target_type FROM mysql_cdc.columns WHERE source_column = 'g' ORDER BY source_table}
        )
    ],
    [qw(bytea gis.geometry gis.geometry)],
    'only the columns made since are geometry');

done_testing();
