-- what: A connection may log its changes as text, also through a trigger or a function.
-- recopy: t, audit: The log has none of the rows that the UPDATE and its trigger wrote.
CREATE TABLE t (id INT PRIMARY KEY, v INT);
CREATE TABLE audit (id INT);
CREATE TRIGGER tr AFTER UPDATE ON t FOR EACH ROW INSERT INTO audit VALUES (NEW.id);
INSERT INTO t VALUES (1, 1), (2, 2);
-- stream
SET binlog_format = STATEMENT;
SET @v = 7;
UPDATE t SET v = @v WHERE id = 1;
CREATE TABLE made AS SELECT * FROM t;
SET binlog_format = ROW;
INSERT INTO t VALUES (3, 3);
