# After a cut-over the targets do what MySQL did, or the report has named the column.
use v5.36;
use Harness qw(servers);
use Test::More;

my ($mysql, $pg) = servers();
$mysql->sql(q{GRANT SHOW VIEW, TRIGGER, EVENT ON *.* TO cdc@'%'});

subtest 'the rows of the report' => sub {
    my $replica = Replica->new($mysql, $pg, 'habits');
    my $flags = join ', ', map { "flag$_ BOOLEAN" } 1 .. 11;
    $replica->mysql->script(<<~"SQL");
        SET sql_mode = '';
        CREATE TABLE plain (id INT PRIMARY KEY, day DATE, small TINYINT, sorted ENUM('1', 'a', 'ab', 'b'));
        CREATE TABLE post (id BIGINT UNSIGNED AUTO_INCREMENT PRIMARY KEY, size ENUM('small', 'it''s big'),
          tags SET('a', 'b'), edited DATE, seen DATETIME NOT NULL DEFAULT 0, user INT, xmin INT, code INT(5) ZEROFILL,
          mask BIT(4), doc JSON, title VARCHAR(20), body TEXT, FULLTEXT KEY words (title, body));
        CREATE TABLE line (invoice INT, place INT AUTO_INCREMENT, PRIMARY KEY (invoice, place)) ENGINE = MyISAM;
        CREATE TABLE wide ($flags);
        INSERT INTO plain (id, day) VALUES (1, '2020-01-01');
        INSERT INTO post (size, tags, edited, seen, code, mask, doc, body) VALUES
          ('it''s big', 'b,a', 0, NOW(), 7, 5, '{"a": {"b": 3}}', 'Green tea'), ('small', '', NULL, NOW(), 8, 0, NULL, NULL);
        INSERT INTO line (invoice) VALUES (1), (1), (2);
        SQL
    $replica->add->wait->mysql->sql('ALTER TABLE line ADD price INT AFTER invoice');
    my %rows = map { ("$_->[0]: $_->[1]" => $_) } $replica->wait->pg->sql(<<~'SQL')->@*;
        SELECT kind, concat_ws('.', source_table, name), definition, advice
        FROM mysql_cdc.migration_report('habits') WHERE severity = 'changes' AND kind <> 'collation'
        SQL
    is_deeply(
        [ sort keys %rows ],
        [
            'bits: post.mask',
            'column order: line.price',
            'enum order: post.size',
            'explicit id: post.id',
            'fulltext index: post.words',
            'grouped counter: line.place',
            'infinity: post.edited',
            'infinity: post.seen',
            'json: post.doc',
            'name: post.user',
            'name: post.xmin',
            'set: post.tags',
            'truth value: 11 columns',
            'zerofill: post.code'
        ],
        'name each column to which they apply, and no other');
    is_deeply(
        [ split /,\s/, $rows{'truth value: 11 columns'}[2] ],
        [ sort map { "wide.flag$_" } 1 .. 11 ],
        'many columns share a row');

    $pg->sql(q{CALL mysql_cdc.cutover('habits', quiet => '0')});
    my %sql = map { ($_ => $rows{$_}[3] =~ s/.*: //sr) } keys %rows;
    my $first = sub ($query) { join ',', map { $_ // 'NULL' } $pg->sql($query)->[0]->@* };
    my $values = join ', ',
      @sql{ 'bits: post.mask', 'infinity: post.edited', 'json: post.doc', 'set: post.tags', 'zerofill: post.code' };
    is($first->("SELECT $values FROM habits.post WHERE id = 1"), '5,NULL,3,a,b,00007', 'their SQL reads values');
    is($first->("SELECT size FROM habits.post $sql{'enum order: post.size'}"), 'small', 'sorts labels');
    is($first->("SELECT count(*) FROM habits.wide $sql{'truth value: 11 columns'}"), 0, 'tests a flag');
    is($first->("$sql{'column order: line.price'} ORDER BY 1, 3"), '1,NULL,1', 'orders columns');
    $pg->sql("INSERT INTO habits.post (id) VALUES (50); $sql{'explicit id: post.id'}");
    is($first->('INSERT INTO habits.post DEFAULT VALUES RETURNING id'), 51, 'moves a counter');
    $pg->sql(<<~"SQL");
        CREATE FUNCTION numbered() RETURNS trigger LANGUAGE plpgsql
          AS 'BEGIN $sql{'grouped counter: line.place'}; RETURN NEW; END';
        CREATE TRIGGER numbered BEFORE INSERT ON habits.line FOR EACH ROW EXECUTE FUNCTION numbered()
        SQL
    is($first->('INSERT INTO habits.line (invoice) VALUES (2) RETURNING place'), 2, 'and counts in a group');
};

done_testing();
