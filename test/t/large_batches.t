# The short cuts that only a large batch takes: indexing beside the inserts, and walking the key.
use v5.36;
use Faults qw(series is_intact);
use Harness qw(servers is_replicated);
use Process qw(cores);
use Test::More;

my ($mysql, $pg) = servers(pg => { settings => { log_min_messages => 'debug1' } });
my $replica = Replica->new($mysql, $pg, 'shop');
$replica->mysql->script(<<~"SQL");
    CREATE TABLE numbered (id INT PRIMARY KEY, n INT, note MEDIUMTEXT, KEY (n));
    CREATE TABLE named (id VARCHAR(32) PRIMARY KEY, n INT);
    CREATE TABLE numbers (i INT PRIMARY KEY) SELECT i FROM @{[ series(60_000) ]};
    SQL
$replica->add->wait;

$replica->mysql->script(<<~'SQL');
    INSERT INTO numbered SELECT i, CRC32(i) % 1000, CASE i % 5000
      WHEN 0 THEN CONCAT('a', CHAR(0)) WHEN 1 THEN REPEAT(LEFT(SHA2(i, 256), 32), 20000) END FROM numbers;
    INSERT INTO named SELECT IF(i % 2, LEFT(SHA2(i, 256), 32), UPPER(LEFT(SHA2(i, 256), 32))), i FROM numbers;
    SQL
is_intact($replica, 'inserts, with values that are toasted or altered');
is($pg->value('SELECT count(*) FROM mysql_cdc.altered_values'), 12, 'each of which is recorded');
SKIP: {
    skip 'one core gets no parallel workers', 2 if cores() == 1;
    ok($pg->log_text =~ /storing rows in "numbered" while/, 'rows were stored beside the indexing');
    ok($pg->log_text =~ /a parallel worker has indexed [1-9]/, 'in which parallel workers shared');
}

for my $rows ('TRUE', 'CRC32(id) % 2', 'CRC32(id) % 50', 'CRC32(id) % 50 = 0') {
    $replica->mysql->script("UPDATE $_ SET n = n + 1 WHERE $rows") for qw(numbered named);
    $replica->mysql->script("DELETE FROM $_ WHERE $rows ORDER BY id LIMIT 500") for qw(numbered named);
    is_intact($replica, "updates and deletes where $rows");
}

# An EXCEPTION block starts a subtransaction, which parallel mode forbids before PostgreSQL 17. The
# batch would then be written again through SQL, which shows in the function's own context.
$pg->sql(<<~'SQL');
    CREATE FUNCTION careful_hash(n int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS $$
      DECLARE callers text;
      BEGIN
        GET DIAGNOSTICS callers = PG_CONTEXT;
        IF callers ~ 'SQL statement' THEN RAISE WARNING 'hashed through SQL'; END IF;
        RETURN n;
      EXCEPTION WHEN division_by_zero THEN RETURN 0;
      END $$;
    CREATE OPERATOR CLASS careful_ops FOR TYPE int USING hash AS OPERATOR 1 =, FUNCTION 1 careful_hash(int);
    CREATE INDEX careful ON shop.named USING hash (n careful_ops)
    SQL
$replica->mysql->script('UPDATE named SET n = n + 1');
$replica->wait;
unlike($pg->log_text, qr/WARNING: +hashed through SQL/, 'a user\'s index is filled outside parallel mode');
$pg->sql('DROP INDEX shop.careful');

$pg->sql('DELETE FROM shop.numbered WHERE id IN (30001, 30002, 60000)');
my $missing = $replica->mysql->value('SELECT COUNT(*) FROM numbered WHERE id IN (30001, 30002, 60000)');
$replica->mysql->script('UPDATE numbered SET n = n + 1');
is_replicated($replica, 'a range with rows that the target lacks');
is($replica->table('numbered', 'conflicts'), $missing, '... which are counted');

$pg->sql('INSERT INTO shop.numbered VALUES (100010, 0)');
$replica->mysql->script('INSERT INTO numbered SELECT i + 100000, i, NULL FROM numbers');
is_replicated($replica, 'inserts over a row that the target has already');
is($replica->table('numbered', 'conflicts'), $missing + 1, '... which is counted too');

$replica->mysql->script('ALTER TABLE numbers ADD code INT, ADD n INT; UPDATE numbers SET code = i');
$replica->wait;
$pg->sql('CREATE UNIQUE INDEX code ON shop.numbers (code); CREATE INDEX ON shop.numbers (n)');
$replica->mysql->script('UPDATE numbers SET n = 1, code = IF(i = 1, 2, code)');
ok($replica->poll_table('numbers', q{last_error ~ 'unique constraint "code"'}),
    'a value that an updated row keeps is still not free for another');

done_testing();
