-- Replicating into a table that the user made.
\i test/prelude.sql
\! mysql_sql "CREATE TABLE item (id INT PRIMARY KEY, name VARCHAR(20), price DECIMAL(6,2))"
\! mysql_sql "CREATE TABLE twin LIKE item; INSERT INTO item VALUES (1, 'pen', 1.5), (12, 'ink', 2)"
SELECT mysql_cdc.add_source('shop', :'dsn');

-- A refusal names all the columns at fault.
CREATE TABLE mine (id bigint, name text GENERATED ALWAYS AS ('') STORED, seen date NOT NULL);
SELECT mysql_cdc.add_table('shop', 'item', target => 'mine');
ALTER TABLE mine ALTER name DROP EXPRESSION, ADD price numeric;
ALTER TABLE mine ALTER seen SET DEFAULT '2000-01-01', SET UNLOGGED;
SELECT mysql_cdc.add_table('shop', 'item', target => 'mine');
ALTER TABLE mine SET LOGGED;
CREATE VIEW window_on_mine AS SELECT id FROM mine;
SELECT mysql_cdc.add_table('shop', 'item', target => 'window_on_mine');

-- Its rows become MySQL's, and its own columns stay with those that match.
INSERT INTO mine (id, name, seen) VALUES (1, 'stale', '1999-09-09'), (7, 'stray', '1999-09-09');
SELECT mysql_cdc.add_table('shop', 'item', target => 'mine');
SELECT mysql_cdc.add_table('shop', 'twin', target => 'mine');
CALL mysql_cdc.wait('shop');
\! mysql_sql "UPDATE item SET price = 3; INSERT INTO item VALUES (2, 'nib', NULL)"
CALL mysql_cdc.wait('shop');
SELECT * FROM mine ORDER BY id;

-- It follows DDL, and keeps its wider types.
\! mysql_sql "ALTER TABLE item MODIFY name VARCHAR(40), ADD stock INT NOT NULL DEFAULT 4"
CALL mysql_cdc.wait('shop');
SELECT source_column, source_type, target_type FROM mysql_cdc.columns;
SELECT id, stock FROM mine ORDER BY id;

-- A partitioned target, and a row that moves between its partitions.
CREATE TABLE parts (id int PRIMARY KEY, name text, price numeric) PARTITION BY RANGE (id);
CREATE TABLE low PARTITION OF parts FOR VALUES FROM (0) TO (10);
CREATE TABLE high PARTITION OF parts DEFAULT;
SELECT mysql_cdc.add_table('shop', 'twin', target => 'parts');
CALL mysql_cdc.wait('shop');
\! mysql_sql "INSERT INTO twin VALUES (1, 'a', 1), (2, 'b', 2); UPDATE twin SET id = 20 WHERE id = 2"
CALL mysql_cdc.wait('shop');
SELECT tableoid::regclass, * FROM parts ORDER BY id;
