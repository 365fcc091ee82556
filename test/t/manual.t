# The README's example works, the reference names all that the extension defines, and no link is broken.
# The library exports only the symbols that Postgres needs. pages.t runs the examples of the guides.
use v5.36;
use Extension;
use Harness qw(servers);
use Process qw(run slurp);
use Test::More;
use Tools qw(root);

my ($mysql, $pg) = servers(pg => { extension => 'staged' });
my $replica = Replica->new($mysql, $pg, 'shop');
$replica->mysql->script('CREATE TABLE orders (id INT PRIMARY KEY); INSERT INTO orders VALUES (7)');

my ($example) = slurp(root() . '/README.md') =~ /```sql\n(CREATE EXTENSION.*?)```/s;
my $dsn = $replica->mysql->dsn;
$example =~ s/mysql:[^']+/$dsn/;
my @results = map { $pg->sql($_) } split /;\n/, $example;
is(scalar @results, 5, 'the README has five statements');
is_deeply($results[-1], [ [7] ], 'and they replicate a database');

my $objects = <<~'SQL';
    SELECT proname, obj_description(oid, 'pg_proc'), proargnames FROM pg_proc
    WHERE pronamespace = 'mysql_cdc'::regnamespace
    UNION ALL
    SELECT relname, obj_description(oid, 'pg_class'), NULL FROM pg_class
    WHERE relnamespace = 'mysql_cdc'::regnamespace AND relkind = 'v'
    UNION ALL
    SELECT name, short_desc, NULL FROM pg_settings WHERE name LIKE 'mysql\_cdc.%'
    SQL
my $reference = slurp(root() . '/docs/reference.md');
is(join(' ', grep { $reference !~ /`\Q$_\E\b/ } $pg->column($objects)),
    '', 'the reference names every function, view and setting');
is(join(' ', map { $_->[0] } grep { !$_->[1] } $pg->sql($objects)->@*), '', 'each has a comment');
is(join(' ', $pg->column(<<~'SQL')), '', 'and so has each column of a view');
    SELECT relname || '.' || attname FROM pg_class c JOIN pg_attribute ON attrelid = c.oid
    WHERE relnamespace = 'mysql_cdc'::regnamespace AND relkind = 'v'
      AND col_description(c.oid, attnum) IS NULL
    SQL

# The anchors that GitHub gives to the headings of a page.
sub anchors ($path) {
    return map { lc(s/[^\w -]//gr =~ tr/ /-/r) } slurp($path) =~ /^#+ (.*)/gm;
}

sub is_broken ($page, $link) {
    my ($file, $anchor) = split /#/, $link;
    my $path = $file eq '' ? $page : $page =~ s{[^/]+$}{$file}r;
    return !-e $path || (defined $anchor && !grep { $_ eq $anchor } anchors($path));
}

my @broken;
for my $page (glob root() . '/{,docs/,test/}*.md') {
    push @broken, map { "$page: $_" } grep { is_broken($page, $_) } slurp($page) =~ /\]\((?!https?:)([^)]+)\)/g;
}
is_deeply(\@broken, [], 'every link leads to a file and a heading that exist');
my $readme = slurp(root() . '/README.md');
is(join(' ', grep { $readme !~ /\(\Q$_\E[#)]/ } map { s{.*/(?=docs/)}{}r } glob root() . '/docs/*.md'),
    '', 'the README links to every page');

my @needed = (
    'Pg_magic_func',
    (map { slurp($_) =~ /^PGDLLEXPORT \w+ (\w+)/mg } glob root() . '/src/{,*/}*.c'),
    map { ($_, "pg_finfo_$_") } $pg->column(q{SELECT DISTINCT prosrc FROM pg_proc WHERE probin ~ 'mysql_cdc'}));
my $symbols = run([ qw(nm -D --defined-only), Extension::build_directory() . '/mysql_cdc.so' ]);
is_deeply([ sort $symbols =~ /(\S+)$/mg ], [ sort @needed ], 'the library exports just what Postgres looks up');
done_testing();
