-- what: MySQL can give a new table an invisible key that its statement does not mention.
-- servers: mysql80 mysql84 mysql96
-- recopy: t: Its key is in no statement.
CREATE TABLE seed (v INT);
INSERT INTO seed VALUES (1), (1);
-- stream
SET sql_generate_invisible_primary_key = ON;
CREATE TABLE t (v INT);
CREATE TABLE selected AS SELECT * FROM seed;
CREATE TABLE alike LIKE seed;
CREATE TABLE again LIKE t;
INSERT INTO t VALUES (1), (1);
INSERT INTO alike VALUES (1), (1);
INSERT INTO again VALUES (1), (1);
DELETE FROM t LIMIT 1;
ALTER TABLE t ADD w BIGINT UNSIGNED FIRST, ADD INDEX ((v + 1));
INSERT INTO t VALUES (2, 2);
ALTER TABLE t ALTER my_row_id SET VISIBLE;
