-- Options that choose columns and rows and compute values, through the copy, the stream and DDL.
\i test/prelude.sql
\! mysql_sql "CREATE TABLE person (id BINARY(16) PRIMARY KEY, Name VARCHAR(20) NOT NULL, age INT, ssn VARCHAR(11), active TINYINT(1), born DATE, KEY (Name), KEY (ssn))"
\! mysql_sql "SET sql_mode = ''; INSERT INTO person VALUES ('aaaaaaaaaaaaaaaa', 'ann', 30, 'secret-1', 1, '0000-00-00'), ('bbbbbbbbbbbbbbbb', 'bob', 12, 'secret-2', 0, '2010-01-02'), ('cccccccccccccccc', 'cy', 40, 'secret-3', 2, '1980-00-00')"
\! mysql_sql "CREATE TABLE tag (id INT PRIMARY KEY, word VARCHAR(9), note TEXT); INSERT INTO tag VALUES (1, 'Red', 'n'), (2, 'Blue', 'n')"
\! mysql_sql "CREATE TABLE visit (page VARCHAR(9), address VARCHAR(15)); INSERT INTO visit VALUES ('/', 'secret-4'), ('/', 'secret-5')"
SELECT mysql_cdc.add_source('shop', :'dsn');

-- What is wrong with an option is said at the call.
SELECT mysql_cdc.add_table('shop', 'person', exclude_columns => '{snn}');
SELECT mysql_cdc.add_tables('shop', exclude_columns => '{snn}');
SELECT mysql_cdc.add_table('shop', 'person', exclude_columns => '{id}');
SELECT mysql_cdc.add_table('shop', 'person', rename => '{"age": "name"}');
SELECT mysql_cdc.add_table('shop', 'person', transforms => '{"ssn": null}');
SELECT mysql_cdc.add_table('shop', 'person', transforms => '{"name": "uper(name)"}');
SELECT mysql_cdc.add_table('shop', 'person', transforms => '{"name": "(SELECT 1)"}');
SELECT mysql_cdc.add_table('shop', 'person', transforms => '{"seen": "now()"}');
SELECT mysql_cdc.add_table('shop', 'person', row_filter => 'age >');
SELECT mysql_cdc.add_table('shop', 'person', row_filter => 'true FROM pg_class');
SELECT mysql_cdc.add_table('shop', 'person', row_filter => 'age + 1');
SELECT mysql_cdc.add_table('shop', 'person', row_filter => 'years > 1');
SELECT mysql_cdc.add_table('shop', 'person', types => '{"age": "uuid"}');
SELECT mysql_cdc.add_table('shop', 'person', zero_dates => 'never');
SELECT mysql_cdc.add_table('shop', 'person', mode => 'archive');
SELECT mysql_cdc.add_table('shop', 'visit', mode => 'soft_delete');

SELECT mysql_cdc.add_table('shop', 'person', exclude_columns => '{ssn}', rename => '{"born": "birthday"}',
  types => '{"tinyint(1)": "boolean", "binary(16)": "uuid"}', zero_dates => 'null',
  transforms => '{"name": "upper(name)", "decade": "age / 10"}', row_filter => 'age >= 18');
SELECT mysql_cdc.add_table('shop', 'tag', columns => '{id}', transforms => '{"slug": "lower(word)"}',
  key => '{slug}');
SELECT mysql_cdc.add_table('shop', 'visit', transforms => '{"address": "length(address)"}');
CALL mysql_cdc.wait('shop');
\d shop.person
SELECT source_column, target_column, target_type FROM mysql_cdc.columns WHERE source_table = 'tag';
SELECT * FROM shop.person ORDER BY id;
SELECT * FROM shop.tag ORDER BY id;

-- Rows move into and out of the filter, and from one key to another.
\! mysql_sql "UPDATE person SET age = 18 WHERE name = 'bob'; UPDATE person SET age = 17 WHERE name = 'cy'; UPDATE person SET name = 'anne' WHERE age = 30"
\! mysql_sql "UPDATE tag SET word = 'Green' WHERE id = 1; DELETE FROM tag WHERE id = 2; DELETE FROM visit LIMIT 1; INSERT INTO visit VALUES ('/a', 'secret')"
-- The worker is killed on the way.
SELECT pg_terminate_backend(pid) AS killed FROM mysql_cdc.sources \gset
CALL mysql_cdc.wait('shop');
SELECT * FROM shop.person ORDER BY id;
SELECT * FROM shop.tag ORDER BY id;
SELECT * FROM shop.visit ORDER BY page;

-- A minimal image is completed from the target.
\! mysql_sql "SET binlog_row_image = MINIMAL; UPDATE person SET age = 51 WHERE name = 'anne'; UPDATE person SET active = 0 WHERE name = 'cy'; UPDATE person SET age = 3 WHERE name = 'bob'"
CALL mysql_cdc.wait('shop');
SELECT * FROM shop.person ORDER BY id;

-- Rules follow their columns, and apply to new ones.
\! mysql_sql "ALTER TABLE person CHANGE ssn tax_id VARCHAR(11), CHANGE age years INT, ADD vip TINYINT(1) NOT NULL DEFAULT 1"
\! mysql_sql "UPDATE person SET years = 60, tax_id = 'secret-6' WHERE name = 'cy'"
CALL mysql_cdc.wait('shop');
SELECT * FROM shop.person ORDER BY id;
SELECT options -> 'exclude_columns' AS excluded, options ->> 'row_filter' AS filter FROM mysql_cdc.tables
WHERE source_table = 'person';
SELECT source_table, copies, conflicts FROM mysql_cdc.tables ORDER BY 1;

-- Changing a rule copies the table again.
SELECT mysql_cdc.alter_table('shop', 'person', row_filter => '', types => '{"born": "text"}', zero_dates => '');
CALL mysql_cdc.wait('shop');
SELECT name, active, birthday FROM shop.person ORDER BY id;

-- A table that stands in for another hides what that one does.
SELECT mysql_cdc.add_tables('shop');
\! mysql_sql "SET sql_mode = ''; CREATE TABLE _person_new LIKE person; ALTER TABLE _person_new ADD city TEXT; INSERT INTO _person_new SELECT *, 'Oslo' FROM person"
CALL mysql_cdc.wait('shop');
SELECT count(*), count(*) FILTER (WHERE p::text LIKE '%secret%') AS leaks FROM shop._person_new p;
\! mysql_sql "RENAME TABLE person TO person_old, _person_new TO person"
CALL mysql_cdc.wait('shop');
SELECT name, city FROM shop.person ORDER BY id;

-- Neither a prepared transaction nor a statement that is logged as text leaves a hidden value.
\! mysql_sql "XA START 'x'; UPDATE person SET tax_id = 'secret-7', city = 'Rome'; XA END 'x'; XA PREPARE 'x'"
CALL mysql_cdc.wait('shop');
SELECT count(*) FROM mysql_cdc.prepared_transactions WHERE position('secret' IN event) > 0;
\! mysql_sql "XA COMMIT 'x'; SET binlog_format = STATEMENT; UPDATE person SET tax_id = 'secret-8'"
CALL mysql_cdc.wait('shop');
SELECT DISTINCT city FROM shop.person;

-- Where a rule may have lost its column, the table stops until the rule is given again.
\! mysql_sql "CREATE TABLE other (id BINARY(16) PRIMARY KEY, name TEXT, years INT, born DATE, national_id TEXT); INSERT INTO other SELECT id, name, years, NULL, 'x' FROM person; RENAME TABLE person TO gone, other TO person"
CALL poll_until($$SELECT state = 'error' FROM mysql_cdc.tables WHERE source_table = 'person'$$);
SELECT split_part(last_error, E'\n', 2) FROM mysql_cdc.tables WHERE source_table = 'person';
SELECT mysql_cdc.alter_table('shop', 'person', exclude_columns => '{national_id}');
CALL mysql_cdc.wait('shop');
SELECT name, years, decade FROM shop.person ORDER BY id;

-- Nor does a hidden column get out under the name of a wanted one, or through a generated one.
\! mysql_sql "UPDATE tag SET note = 'secret-9'"
SELECT mysql_cdc.alter_table('shop', 'tag', columns => '{id,word}', transforms => '{}', key => '{}');
CALL mysql_cdc.wait('shop');
\! mysql_sql "ALTER TABLE tag DROP word, CHANGE note word TEXT; ALTER TABLE person ADD copy TEXT AS (national_id)"
CALL poll_until($$SELECT state = 'error' FROM mysql_cdc.tables WHERE source_table = 'person'$$);
SELECT split_part(last_error, E'\n', 1) FROM mysql_cdc.tables WHERE source_table = 'person';
SELECT * FROM shop.tag;

-- An expression that fails does not quote what it was given.
SELECT mysql_cdc.alter_table('shop', 'visit', transforms => '{"address": "address::integer"}');
CALL poll_until($$SELECT state = 'error' FROM mysql_cdc.tables WHERE source_table = 'visit'$$);
SELECT split_part(last_error, E'\n', 1) FROM mysql_cdc.tables WHERE source_table = 'visit';
SELECT oid::regclass AS leaks FROM pg_class
WHERE relkind = 'r' AND relnamespace IN ('shop'::regnamespace, 'mysql_cdc'::regnamespace)
  AND query_to_xml(format('SELECT t::text FROM %s t', oid::regclass), true, false, '')::text LIKE '%secret%';
