-- Listing, adding, copying again and removing tables.
-- Source option: --loose-innodb-native-foreign-keys
\i test/prelude.sql
\! mysql_sql "CREATE TABLE orders (id INT PRIMARY KEY, state VARCHAR(9) NOT NULL DEFAULT 'new' COMMENT 'it''s', KEY by_state (state))"
\! mysql_sql "CREATE TABLE line (o INT, n INT, PRIMARY KEY (o, n), CONSTRAINT of_order FOREIGN KEY (o) REFERENCES orders (id) ON DELETE CASCADE)"
\! mysql_sql "CREATE TABLE log_old (v INT); CREATE VIEW recent AS SELECT 1; INSERT INTO orders (id) VALUES (1)"
\! mysql_sql "CREATE DATABASE other; CREATE TABLE other.orders (code CHAR(2) NOT NULL UNIQUE, a INT, KEY (a), KEY (a, code))"
SELECT mysql_cdc.add_source('shop', :'dsn');
SELECT source_table, engine, key, replicated FROM mysql_cdc.list_tables('shop');
SELECT source_table, key FROM mysql_cdc.list_tables('shop', 'other');

SELECT mysql_cdc.add_table('shop', 'ordres');
SELECT mysql_cdc.add_table('shop', 'recent');
SELECT mysql_cdc.add_table('shop', 'othre.orders');
SELECT mysql_cdc.add_table('shop', 'orders', on_drop => 'cascade');
SELECT mysql_cdc.add_table('shop', 'orders', target => 'a.b.c');
SELECT mysql_cdc.add_table('shop', 'line');

SELECT mysql_cdc.add_table('shop', 'orders');
SELECT mysql_cdc.add_table('shop', 'orders');
SELECT mysql_cdc.add_table('shop', 'other.orders', target_schema => 'mirror');
SELECT mysql_cdc.add_tables('shop', exclude => '{log%}');
CALL mysql_cdc.wait('shop');
\d shop.orders
SELECT oid::regclass, reloptions FROM pg_class WHERE relname = 'orders' ORDER BY oid;
SELECT col_description('shop.orders'::regclass, 2);

-- The pattern takes in later tables too, with no copy.
\! mysql_sql "CREATE TABLE later (id INT PRIMARY KEY); CREATE TABLE log_new (v INT); INSERT INTO later VALUES (1)"
CALL mysql_cdc.wait('shop');
SELECT source_database, source_table, target, state, copies FROM mysql_cdc.tables ORDER BY 1, 2;

-- Copying again undoes what was done to the target.
UPDATE shop.orders SET state = 'tampered';
INSERT INTO shop.orders VALUES (2);
SELECT mysql_cdc.resync('shop', 'log_old');
SELECT mysql_cdc.resync('shop', 'orders');
CALL mysql_cdc.wait('shop');
SELECT * FROM shop.orders;

SELECT mysql_cdc.alter_table('shop', 'later', on_drop => 'drop');
SELECT options FROM mysql_cdc.tables WHERE source_table = 'later';

-- A removed table keeps its target, which is then never taken over unasked.
SELECT mysql_cdc.remove_table('shop', 'orders');
SELECT mysql_cdc.remove_table('shop', 'later');
\! mysql_sql "INSERT INTO later VALUES (2)"
CALL mysql_cdc.wait('shop');
SELECT * FROM shop.later;
SELECT mysql_cdc.add_table('shop', 'later');
