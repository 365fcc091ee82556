-- The options on_drop and follow_ddl.
\i test/prelude.sql
\! mysql_sql "CREATE TABLE kept (id INT PRIMARY KEY); CREATE TABLE fleeting LIKE kept; CREATE TABLE fixed (id INT PRIMARY KEY, v INT)"
\! mysql_sql "INSERT INTO kept VALUES (1); INSERT INTO fixed VALUES (1, 1)"
CREATE TABLE fixed (id int PRIMARY KEY, v bigint);
SELECT mysql_cdc.add_source('shop', :'dsn');
SELECT mysql_cdc.add_table('shop', 'kept'), mysql_cdc.add_table('shop', 'fleeting', on_drop => 'drop'),
       mysql_cdc.add_table('shop', 'fixed', target => 'fixed', follow_ddl => false);
CALL mysql_cdc.wait('shop');

\! mysql_sql "DROP TABLE kept, fleeting"
CALL mysql_cdc.wait('shop');
SELECT source_table, target, state FROM mysql_cdc.tables ORDER BY 1;
SELECT *, to_regclass('shop.fleeting') AS fleeting FROM shop.kept;
SELECT mysql_cdc.resync('shop', 'kept');

-- When its name comes back, a dropped table is set aside.
\! mysql_sql "CREATE TABLE kept (code CHAR(1) PRIMARY KEY); INSERT INTO kept VALUES ('a')"
CALL mysql_cdc.wait('shop');
SELECT target, state FROM mysql_cdc.tables WHERE source_table = 'kept' ORDER BY state;
TABLE shop.kept;
TABLE shop.kept_dropped;

-- A target that does not follow DDL goes on for as long as its columns fit.
\! mysql_sql "ALTER TABLE fixed MODIFY v BIGINT, ADD INDEX (v); INSERT INTO fixed VALUES (2, 5000000000)"
CALL mysql_cdc.wait('shop');
\! mysql_sql "ALTER TABLE fixed ADD w INT DEFAULT 3; INSERT INTO fixed VALUES (3, 3, 4)"
CALL mysql_cdc.wait('shop');
\d fixed
ALTER TABLE fixed ADD w int;
SELECT mysql_cdc.resume('shop');
CALL mysql_cdc.wait('shop');
SELECT * FROM fixed ORDER BY id;
