-- what: Minimal and NOBLOB images of tables with virtual columns, clock defaults and no key.
CREATE TABLE t (id INT PRIMARY KEY, a INT, v INT AS (a + 1) VIRTUAL, s INT AS (a * 2) STORED, b TEXT, n INT AS (LENGTH(b)) VIRTUAL,
  made DATETIME(3) DEFAULT CURRENT_TIMESTAMP(3), changed TIMESTAMP(6) NULL ON UPDATE CURRENT_TIMESTAMP(6));
CREATE TABLE loose (a INT, b TEXT, v INT AS (a + 1) VIRTUAL);
INSERT INTO t (id, a, b) VALUES (1, 1, 'x'), (2, 2, 'y');
INSERT INTO loose (a, b) VALUES (1, 'x'), (1, 'y'), (1, 'y');
-- stream
SET binlog_row_image = MINIMAL;
UPDATE t SET a = 5 WHERE id = 1;
UPDATE loose SET a = 2 WHERE b = 'y' LIMIT 1;
SET binlog_row_image = NOBLOB;
UPDATE t SET b = 'longer' WHERE id = 2;
UPDATE t SET id = 9 WHERE id = 1;
DELETE FROM loose WHERE b = 'x';
SET binlog_row_image = MINIMAL;
INSERT INTO t (id, a) VALUES (3, 3);
