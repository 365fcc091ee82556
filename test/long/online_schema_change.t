# The real pt-online-schema-change, from Debian's percona-toolkit, under write load.
use v5.36;
use Faults qw(series);
use Harness qw(servers is_replicated background finish);
use Process qw(poll_until run);
use Test::More;
use Tools qw(which);

my $tool = which(['pt-online-schema-change']) or plan skip_all => 'needs percona-toolkit';
my $rows = $ENV{ROWS} || 3000;
my ($mysql, $pg) = servers();
$pg->sql('CREATE ROLE reader');

# Version 3.2.1 ignores --port, so the port goes into the DSN, and is the library's default too.
my $port = $mysql->port;
local $ENV{MYSQL_TCP_PORT} = $port;

# The tool's triggers cause deadlocks, and drop_swap leaves a moment without the table.
sub write_forever ($database) {
    my $session = $database->session;
    for (my $new = $rows + 1 ; ; $new++) {    ## no critic (ProhibitCStyleForLoops)
        my ($changed, $moved, $deleted) = map { 1 + int rand $new } 1 .. 3;
        eval {
            $session->do($_)
              for 'BEGIN', "INSERT INTO invoice (id, cents) VALUES ($new, 0)",
              "INSERT INTO line (id, invoice, cents) VALUES ($new, $new, 0)",
              "UPDATE invoice SET cents = cents + 1 WHERE id = $changed",
              "UPDATE line SET cents = cents + 1 WHERE id = $changed",
              "UPDATE line SET id = -id WHERE id = $moved",
              "DELETE FROM invoice WHERE id = $deleted", 'COMMIT', 'DO SLEEP(0.01)';
            1;
        } or $session->do('ROLLBACK');
    }
    return;
}

sub await_writes ($database) {
    my $newest = 'SELECT max(id) FROM invoice';
    my $before = $database->value($newest);
    return poll_until('more writes', sub { $database->value($newest) > $before + 10 });
}

# Alters $table. $method is how the tool treats children, and $cascades whether line is one.
sub try_change ($replica, $adding, $table, $cascades, $method) {
    my ($database, $name) = ($replica->mysql, $replica->name);

    # The tool takes Debian's MariaDB for MySQL 8.
    plan skip_all => 'the tool allows drop_swap only on SOURCE=mysql57'
      if $method eq 'drop_swap' && $mysql->version >= 80_000;
    my $foreign_key =
      $cascades ? ', FOREIGN KEY (invoice) REFERENCES invoice (id) ON DELETE CASCADE' : '';
    $database->script(<<~"SQL");
        CREATE TABLE invoice (id INT PRIMARY KEY, cents INT NOT NULL, legacy VARCHAR(9));
        CREATE TABLE line (id INT PRIMARY KEY, invoice INT, cents INT NOT NULL, legacy VARCHAR(9)
          $foreign_key);
        INSERT INTO invoice SELECT i, i, 'old' FROM @{[ series($rows) ]};
        INSERT INTO line SELECT id, id, cents, legacy FROM invoice;
        SQL
    my @tables = $cascades || $adding eq 'add_tables' ? qw(invoice line) : $table;
    $replica->add_source;
    if ($adding eq 'add_tables') { $replica->add_tables }
    else { $replica->add_table($_) for @tables }
    $replica->wait;
    $pg->sql(<<~"SQL");
        CREATE VIEW $name.total AS SELECT sum(cents) FROM $name.$table;
        GRANT SELECT ON $name.$table TO reader;
        SQL

    my $writer = background(sub { write_forever($database) });
    await_writes($database);
    my $output = run(
        [
            $tool,
            qw(--no-version-check --recursion-method=none --execute --chunk-size=100),
            q{--alter=DROP legacy, ADD currency CHAR(3) NOT NULL DEFAULT 'XTS' AFTER id},
            $method ? ("--alter-foreign-keys-method=$method") : (),
            "h=127.0.0.1,P=$port,u=root,D=$name,t=$table"
        ]);
    like($output, qr/^Successfully altered/m, 'the tool succeeds');
    await_writes($database);
    finish($writer);

    # Without a pattern, a child may stop until the stream has seen its new foreign key.
    $replica->poll_table($_, q{state <> 'error'}) for @tables;
    is_replicated($replica, 'the replica is equal', tables => \@tables);
    is($replica->targets->{$table}, "$name.$table", 'the target keeps its name');
    is($pg->value("TABLE $name.total"),
        $database->value("SELECT sum(cents) FROM $table"), '... its view');
    ok($pg->value(q{SELECT has_table_privilege('reader', ?, 'SELECT')}, "$name.$table"),
        '... and its grant');
    is(join(' ', sort keys $replica->targets->%*), "@tables", 'no other table is replicated');
    note($_) for $pg->column(<<~'SQL', $name);
        SELECT format('%s was copied again: %s', source_table, message) FROM mysql_cdc.events
        WHERE source = ? AND event = 'recopy' ORDER BY id
        SQL
    note('tables: ',
        $pg->value(q{SELECT string_agg(tablename, ' ') FROM pg_tables WHERE schemaname = ?}, $name));
    return;
}

my $number = 0;
for my $adding (qw(add_tables add_table)) {
    for my $case (
        [ 'a table alone', 'invoice', 0, '' ],
        [ 'a parent, by rebuild_constraints', 'invoice', 1, 'rebuild_constraints' ],
        [ 'a parent, by drop_swap', 'invoice', 1, 'drop_swap' ],
        [ 'a child', 'line', 1, '' ])
    {
        my ($title, @details) = @$case;
        my $replica = Replica->new($mysql, $pg, 'shop' . ++$number);
        subtest("$adding: $title", \&try_change, $replica, $adding, @details);
        $replica->remove;
    }
}
done_testing();
