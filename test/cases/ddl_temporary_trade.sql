-- what: MariaDB logs temporary tables that trade names just like the tables that they hide.
-- servers: mariadb
-- recopy: a, b, narrow, wide: The log does not say whether the real tables traded names.
CREATE TABLE a (id INT PRIMARY KEY);
CREATE TABLE b LIKE a;
CREATE TABLE narrow LIKE a;
CREATE TABLE wide (id INT PRIMARY KEY, v INT);
INSERT INTO a VALUES (1);
INSERT INTO b VALUES (2);
INSERT INTO narrow VALUES (3);
INSERT INTO wide VALUES (4, 4);
-- stream
CREATE TEMPORARY TABLE a (x INT);
CREATE TEMPORARY TABLE b (x INT);
RENAME TABLE a TO spare, b TO a, spare TO b;
CREATE TEMPORARY TABLE narrow (x INT);
CREATE TEMPORARY TABLE wide (x INT);
RENAME TABLE narrow TO spare, wide TO narrow, spare TO wide;
DROP TEMPORARY TABLE a, b, narrow, wide;
INSERT INTO a VALUES (5);
