-- what: A temporary table may hide a replicated one of the same name, and DDL on it must be left alone.
CREATE TABLE t (id INT PRIMARY KEY, v INT);
INSERT INTO t VALUES (1, 1);
-- stream
CREATE TEMPORARY TABLE t (x INT);
ALTER TABLE t ADD y INT;
INSERT INTO t VALUES (7, 7);
TRUNCATE t;
DROP TABLE t;
INSERT INTO t VALUES (2, 2);
CREATE TEMPORARY TABLE pattern (id INT PRIMARY KEY, w INT);
CREATE TABLE made LIKE pattern;
INSERT INTO made VALUES (1, 1);
