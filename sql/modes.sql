-- Soft deletes, history and events, through cascades, TRUNCATE, DDL and new copies.
\i test/prelude.sql
\! mysql_sql "CREATE TABLE owner (id INT PRIMARY KEY, name VARCHAR(9)); INSERT INTO owner VALUES (1, 'ann'), (2, 'bob'), (3, 'cy')"
\! mysql_sql "CREATE TABLE pet (id INT PRIMARY KEY, owner INT, kind VARCHAR(9) NOT NULL, FOREIGN KEY (owner) REFERENCES owner (id) ON DELETE CASCADE ON UPDATE CASCADE); INSERT INTO pet VALUES (1, 1, 'cat'), (2, 2, 'eel'), (3, 3, 'dog')"
\! mysql_sql "CREATE TABLE toy (id INT PRIMARY KEY, pet INT, name VARCHAR(9), FOREIGN KEY (pet) REFERENCES pet (id) ON DELETE CASCADE); INSERT INTO toy VALUES (1, 1, 'ball'), (2, 2, 'reed'), (3, 3, 'bone')"
\! mysql_sql "CREATE TABLE note (id INT PRIMARY KEY, pet INT, body TEXT, FOREIGN KEY (pet) REFERENCES pet (id) ON DELETE SET NULL); INSERT INTO note VALUES (1, 2, 'slippery')"
\! mysql_sql "CREATE TABLE hit (page VARCHAR(9)); INSERT INTO hit VALUES ('/'), ('/')"
SELECT mysql_cdc.add_source('shop', :'dsn');
SELECT mysql_cdc.add_table('shop', 'owner', mode => 'soft_delete');
SELECT mysql_cdc.add_table('shop', 'pet', row_filter => $$kind <> 'eel'$$, system_columns => true);
SELECT mysql_cdc.add_table('shop', 'toy', mode => 'history');
SELECT mysql_cdc.add_table('shop', 'note', mode => 'none');
SELECT mysql_cdc.add_table('shop', 'hit', mode => 'history', feed => true);
CALL mysql_cdc.wait('shop');
\d shop.toy

-- A cascade passes through a row that the filter leaves out.
\! mysql_sql "UPDATE toy SET name = 'rope' WHERE id = 1; UPDATE toy SET name = 'yarn' WHERE id = 1; DELETE FROM owner WHERE id = 2; UPDATE owner SET id = 4 WHERE id = 3"
\! mysql_sql "UPDATE hit SET page = '/a' LIMIT 1; SET binlog_row_image = MINIMAL; UPDATE toy SET id = 5 WHERE id = 3; DELETE FROM owner WHERE id = 1; INSERT INTO owner VALUES (2, 'bea')"
-- The worker is killed on the way.
SELECT pg_terminate_backend(pid) AS killed FROM mysql_cdc.sources \gset
CALL mysql_cdc.wait('shop');
SELECT id, name, _cdc_operation, _cdc_deleted FROM shop.owner ORDER BY id;
SELECT id, owner, kind, _cdc_operation, _cdc_file IS NOT NULL AND _cdc_position > 0 AS placed,
       _cdc_timestamp > now() - interval '1 hour' AS timed
FROM shop.pet ORDER BY id;
SELECT id, pet, name, _cdc_operation, _cdc_deleted FROM shop.toy ORDER BY _cdc_order;
SELECT count(*) FROM shop.note;

-- The past outlives a dropped column, TRUNCATE and a new copy.
\! mysql_sql "ALTER TABLE toy DROP name, ADD size INT DEFAULT 7; TRUNCATE toy; TRUNCATE hit; INSERT INTO toy VALUES (6, 3, 1), (7, 3, 1), (8, 3, 1)"
CALL mysql_cdc.wait('shop');
SELECT source_table, copies, conflicts FROM mysql_cdc.tables ORDER BY 1;
\! mysql_sql "SET sql_log_bin = 0; DELETE FROM toy WHERE id = 6; UPDATE toy SET size = 2 WHERE id = 7; DELETE FROM owner WHERE id = 2"
SELECT mysql_cdc.resync('shop');
CALL mysql_cdc.wait('shop');
SELECT id, name, size, _cdc_operation, _cdc_deleted FROM shop.toy ORDER BY _cdc_order OFFSET 8;
SELECT id, name, _cdc_operation, _cdc_deleted FROM shop.owner ORDER BY id;
SELECT page, _cdc_operation, _cdc_deleted FROM shop.hit ORDER BY _cdc_deleted, page, _cdc_order;
SELECT source_table, operation, key, value, old_value FROM mysql_cdc.changes ORDER BY source_table, id;
SELECT DISTINCT source_table FROM mysql_cdc.events WHERE event = 'gap' ORDER BY 1;

-- But not a rule that hides it.
SELECT mysql_cdc.alter_table('shop', 'owner', mode => 'mirror');
SELECT mysql_cdc.alter_table('shop', 'owner', transforms => '{"name": "left(name, 1)"}');
CALL mysql_cdc.wait('shop');
SELECT id, name, _cdc_deleted FROM shop.owner ORDER BY id;

-- Only streaming, from now or from a place in the log, and only copying.
\! mysql_sql "CREATE TABLE a (id INT PRIMARY KEY); CREATE TABLE b LIKE a; CREATE TABLE c LIKE a; CREATE TABLE d LIKE a; INSERT INTO b VALUES (1); INSERT INTO d VALUES (1); INSERT INTO hit VALUES ('/')"
CALL mysql_cdc.wait('shop');
SELECT binlog_file || ':' || binlog_position AS place, binlog_file || ':5' AS no_place,
       coalesce(nullif(gtid_set, ''), binlog_file || ':' || binlog_position) AS gtids
FROM mysql_cdc.sources \gset
\! mysql_sql "INSERT INTO a VALUES (2); INSERT INTO b VALUES (2); INSERT INTO c VALUES (2); INSERT INTO d VALUES (2)"
\set VERBOSITY sqlstate
SELECT mysql_cdc.add_table('shop', 'b', copy => false, start_at => :'no_place');
\set VERBOSITY default
SELECT mysql_cdc.add_table('shop', 'a', copy => false);
SELECT mysql_cdc.add_table('shop', 'b', copy => false, start_at => :'place');
SELECT mysql_cdc.add_table('shop', 'c', stream => false);
SELECT mysql_cdc.add_table('shop', 'd', copy => false, start_at => :'gtids');
CALL mysql_cdc.wait('shop');
\! mysql_sql "INSERT INTO a VALUES (3); INSERT INTO b VALUES (3); INSERT INTO c VALUES (3)"
CALL mysql_cdc.wait('shop');
SELECT ARRAY(TABLE shop.a ORDER BY 1) AS a, ARRAY(TABLE shop.b ORDER BY 1) AS b,
       ARRAY(TABLE shop.c ORDER BY 1) AS c, ARRAY(TABLE shop.d ORDER BY 1) AS d;
SELECT source_table, state, copies FROM mysql_cdc.tables WHERE length(source_table) = 1 ORDER BY 1;

-- Those keep to their options through DDL and a killed worker.
\! mysql_sql "ALTER TABLE a ADD n INT DEFAULT 5; ALTER TABLE b ADD n INT DEFAULT 5; ALTER TABLE c ADD n INT DEFAULT 5; INSERT INTO a VALUES (4, 6); INSERT INTO b VALUES (4, 6); INSERT INTO c VALUES (4, 6)"
SELECT pg_terminate_backend(pid) AS killed FROM mysql_cdc.sources \gset
CALL mysql_cdc.wait('shop');
SELECT ARRAY(SELECT a FROM shop.a ORDER BY 1) AS a, ARRAY(SELECT b FROM shop.b ORDER BY 1) AS b,
       ARRAY(SELECT c FROM shop.c ORDER BY 1) AS c;
