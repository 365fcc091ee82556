-- The names that targets and their columns get.
\i test/prelude.sql
\! mysql_sql 'CREATE TABLE Orders (ID INT PRIMARY KEY, `select` INT, `a "b"` INT, xmin INT, Größe INT)'
\! mysql_sql 'CREATE TABLE orders (id INT PRIMARY KEY); CREATE TABLE `a.b` (id INT PRIMARY KEY)'
\! mysql_sql 'CREATE TABLE a_name_that_has_all_of_the_sixty_four_characters_that_mysql_lets (id INT PRIMARY KEY)'
\! mysql_sql 'CREATE DATABASE pg_shop; CREATE TABLE pg_shop.t (id INT PRIMARY KEY)'
SELECT mysql_cdc.add_source('shop', :'dsn');
SELECT mysql_cdc.add_table('shop', 'a.b');
SELECT mysql_cdc.add_tables('shop');
SELECT mysql_cdc.add_table('shop', '`pg_shop`.`t`');
CALL mysql_cdc.wait('shop');
SELECT source_table, target FROM mysql_cdc.tables ORDER BY source_table COLLATE "C";
SELECT source_column, target_column FROM mysql_cdc.columns WHERE source_table = 'Orders';

-- A table that appears later leaves one of the user's alone.
CREATE TABLE shop.notes AS SELECT 'mine' AS note;
\! mysql_sql 'CREATE TABLE notes (id INT PRIMARY KEY); RENAME TABLE `a.b` TO Renamed'
CALL mysql_cdc.wait('shop');
SELECT source_table, target FROM mysql_cdc.tables WHERE source_table IN ('notes', 'Renamed') ORDER BY 1;
SELECT * FROM shop.notes;

-- Names, defaults and comments stay text.
\! mysql_sql "CREATE TABLE \`'); DROP TABLE x; --\` (\`\$1%s\` VARCHAR(20) PRIMARY KEY DEFAULT '''); \\\\' COMMENT '''; --')"
\! mysql_sql "INSERT INTO \`'); DROP TABLE x; --\` VALUES ()"
CALL mysql_cdc.wait('shop');
\d shop."'); drop table x; --"
TABLE shop."'); drop table x; --";
