-- what: DDL on a temporary table may be logged, and looks just like DDL on the table that it hides.
-- recopy: t, u, w: A statement may have been about the real table.
CREATE TABLE t (id INT PRIMARY KEY, v INT);
CREATE TABLE u LIKE t;
CREATE TABLE w LIKE t;
INSERT INTO t VALUES (1, 1);
INSERT INTO u VALUES (1, 1);
INSERT INTO w VALUES (1, 1);
-- stream
SET binlog_format = STATEMENT;
CREATE TEMPORARY TABLE t (x INT);
TRUNCATE t;
CREATE TEMPORARY TABLE u (id INT, v INT);
ALTER TABLE u CHANGE v renamed INT;
CREATE TEMPORARY TABLE w (x INT);
ALTER TABLE w RENAME TO scratch;
DROP TEMPORARY TABLE t, u, scratch;
SET binlog_format = ROW;
INSERT INTO w VALUES (2, 2);
