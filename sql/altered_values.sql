-- Values that Postgres cannot hold, by the copy and by the stream.
\i test/prelude.sql
\! mysql_sql "CREATE TABLE odd (id INT PRIMARY KEY, day DATE, note TEXT, raw ENUM(x'FF41', x'FE42') CHARACTER SET binary)"
\! mysql_sql "SET sql_mode = 'ALLOW_INVALID_DATES'; INSERT INTO odd VALUES (1, '0000-00-00', 'a\0b', 1), (2, '2023-02-31', '', 2)"
SELECT mysql_cdc.add_source('shop', :'dsn');
SELECT mysql_cdc.add_tables('shop');
CALL mysql_cdc.wait('shop');
\! mysql_sql "SET sql_mode = ''; INSERT INTO odd VALUES (3, '1987-00-00', '\0', 1)"
CALL mysql_cdc.wait('shop');
SELECT * FROM shop.odd ORDER BY id;
SELECT key, source_column, reason, encode(original, 'escape') FROM mysql_cdc.altered_values ORDER BY 1, 2;

-- The originals are kept until the table is emptied or copied again.
\! mysql_sql "TRUNCATE odd"
CALL mysql_cdc.wait('shop');
SELECT count(*) FROM mysql_cdc.altered_values;

-- Two keys that become equal are never merged.
\! mysql_sql "CREATE TABLE days (day DATE PRIMARY KEY, n INT); SET sql_mode = ''; INSERT INTO days VALUES ('1987-00-00', 1)"
CALL mysql_cdc.wait('shop');
\! mysql_sql "SET sql_mode = ''; INSERT INTO days VALUES ('1988-00-00', 2)"
CALL mysql_cdc.wait('shop');
SELECT * FROM shop.days;
SELECT mysql_cdc.alter_table('shop', 'days', key => '{day,n}');
CALL mysql_cdc.wait('shop');
SELECT * FROM shop.days ORDER BY n;
