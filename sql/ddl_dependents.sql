-- What a user has put on a target survives DDL, or stops that one table.
\i test/prelude.sql
\! mysql_sql "CREATE TABLE item (id INT PRIMARY KEY, name VARCHAR(9), price INT, old INT); CREATE TABLE other (id INT PRIMARY KEY)"
\! mysql_sql "INSERT INTO item VALUES (1, 'pen', 2, 0)"
SELECT mysql_cdc.add_source('shop', :'dsn');
SELECT mysql_cdc.add_tables('shop');
CALL mysql_cdc.wait('shop');
CREATE ROLE reader;
GRANT SELECT ON shop.item TO reader;
CREATE VIEW names AS SELECT id, name FROM shop.item;
CREATE INDEX own_index ON shop.item (lower(name));
ALTER TABLE shop.item ADD note text;
UPDATE shop.item SET note = 'mine';

-- Changes in place, one that needs a copy, and the swap of an online schema change.
\! mysql_sql "ALTER TABLE item CHANGE name title VARCHAR(9), ADD stock INT DEFAULT 1"
\! mysql_sql "ALTER TABLE item MODIFY price VARCHAR(5)"
CALL mysql_cdc.wait('shop');
\! mysql_sql "CREATE TABLE _new LIKE item; ALTER TABLE _new ADD size INT; INSERT INTO _new SELECT *, 7 FROM item"
\! mysql_sql "RENAME TABLE item TO _old, _new TO item; DROP TABLE _old"
CALL mysql_cdc.wait('shop');
\d shop.item
SELECT *, has_table_privilege('reader', 'shop.item', 'SELECT') AS granted FROM shop.item;
TABLE names;

-- A view on a column that is to go.
CREATE VIEW olds AS SELECT old FROM shop.item;
\! mysql_sql "ALTER TABLE item DROP old; UPDATE item SET stock = 2; INSERT INTO other VALUES (1)"
CALL mysql_cdc.wait('shop');
CALL poll_until('SELECT count(*) = 1 FROM shop.other');
DROP VIEW olds;
SELECT mysql_cdc.resume('shop');
CALL mysql_cdc.wait('shop');
TABLE shop.item;

-- A view on a column whose type is to change.
\! mysql_sql "ALTER TABLE item MODIFY title TEXT"
CALL mysql_cdc.wait('shop');
SELECT name, pg_typeof(name) FROM names;
DROP VIEW names;

-- A new column with the name of one of the user's.
\! mysql_sql "ALTER TABLE item ADD note INT DEFAULT 9"
CALL mysql_cdc.wait('shop');
TABLE shop.item;

-- A view keeps a target that was to be dropped with its table.
CREATE VIEW others AS TABLE shop.other;
SELECT mysql_cdc.alter_table('shop', 'other', on_drop => 'drop');
\! mysql_sql "DROP TABLE other"
CALL mysql_cdc.wait('shop');
SELECT state, split_part(last_error, E'\n', 2) AS detail FROM mysql_cdc.tables WHERE source_table = 'other';
TABLE others;

-- An index on a column that is to go.
\! mysql_sql "ALTER TABLE item DROP title"
CALL mysql_cdc.wait('shop');
SELECT message FROM mysql_cdc.events WHERE event = 'object';
