-- The life of a source: add, copy, stream, pause, resume, remove.
\i test/prelude.sql
\! mysql_sql "CREATE TABLE item (id INT PRIMARY KEY, name VARCHAR(20) NOT NULL, price DECIMAL(6,2))"
\! mysql_sql "INSERT INTO item VALUES (1, 'pen', 1.5), (2, 'ink', NULL)"

SELECT bool_and(ok) FROM mysql_cdc.check_source(:'dsn');
SELECT mysql_cdc.add_source('shop', :'dsn');
SELECT mysql_cdc.add_tables('shop');
CALL mysql_cdc.wait('shop');
SELECT * FROM shop.item ORDER BY id;

\! mysql_sql "INSERT INTO item VALUES (3, 'nib', 0.25); UPDATE item SET price = 4 WHERE id = 2"
\! mysql_sql "DELETE FROM item WHERE id = 1"
CALL mysql_cdc.wait('shop');
SELECT * FROM shop.item ORDER BY id;
SELECT target, state, copies, rows_copied, inserts, updates, deletes, conflicts FROM mysql_cdc.tables;

-- Changes wait for as long as the source is paused.
SELECT mysql_cdc.pause('shop');
\! mysql_sql "DELETE FROM item WHERE id = 2"
SELECT state, (SELECT count(*) FROM shop.item) FROM mysql_cdc.sources;
SELECT mysql_cdc.resume('shop');
CALL mysql_cdc.wait('shop');
SELECT state, (SELECT count(*) FROM shop.item) FROM mysql_cdc.sources;

-- The target outlives its source.
SELECT mysql_cdc.remove_source('shop');
SELECT count(*) FROM mysql_cdc.tables;
SELECT * FROM shop.item;
