-- Tables without a key, and keys that the user declares.
\i test/prelude.sql
\! mysql_sql "CREATE TABLE visit (page VARCHAR(9), day INT, hits INT); INSERT INTO visit VALUES ('a', 1, 1), ('a', 1, 1), ('b', NULL, 1)"
SELECT mysql_cdc.add_source('shop', :'dsn');

SELECT mysql_cdc.add_table('shop', 'visit', key => '{page,week}');
SELECT mysql_cdc.add_table('shop', 'visit', key => '{page,NULL}');

-- With no key, equal rows are counted.
SELECT mysql_cdc.add_table('shop', 'visit');
CALL mysql_cdc.wait('shop');
\! mysql_sql "INSERT INTO visit VALUES ('a', 1, 1); UPDATE visit SET hits = 2 WHERE page = 'a' LIMIT 1"
CALL mysql_cdc.wait('shop');
SELECT * FROM shop.visit ORDER BY 1, 2, 3;

-- A key that the copy finds repeated stops the table, and the old rows stay.
SELECT mysql_cdc.alter_table('shop', 'visit', key => '{page}');
CALL mysql_cdc.wait('shop');
SELECT count(*) FROM shop.visit;
\! mysql_sql "DELETE FROM visit WHERE page = 'a' AND hits = 1"
SELECT mysql_cdc.resync('shop', 'visit');
CALL mysql_cdc.wait('shop');

-- It goes with its column through a rename.
\! mysql_sql "ALTER TABLE visit CHANGE page path VARCHAR(9); UPDATE visit SET hits = 5, day = 2 WHERE path = 'b'"
CALL mysql_cdc.wait('shop');
SELECT options FROM mysql_cdc.tables;
SELECT * FROM shop.visit ORDER BY 1;

-- One that the stream finds repeated stops the table too, until it is given up.
\! mysql_sql "INSERT INTO visit VALUES ('b', 3, 3)"
CALL mysql_cdc.wait('shop');
SELECT mysql_cdc.alter_table('shop', 'visit', key => '{}');
CALL mysql_cdc.wait('shop');
SELECT * FROM shop.visit ORDER BY 1, 2;
