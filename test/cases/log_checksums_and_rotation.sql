-- what: Turning checksums off and on starts a new file in another format, and flushing tables gives them new ids.
CREATE TABLE a (id INT PRIMARY KEY, v VARCHAR(9));
CREATE TABLE b (v VARCHAR(9), id BIGINT PRIMARY KEY);
-- stream
INSERT INTO a VALUES (1, 'one');
SET GLOBAL binlog_checksum = 'NONE';
INSERT INTO b VALUES ('two', 2);
ALTER TABLE a ADD w INT DEFAULT 3;
FLUSH TABLES;
FLUSH BINARY LOGS;
UPDATE a, b SET a.v = b.v, b.v = 'both';
SET GLOBAL binlog_checksum = 'CRC32';
FLUSH BINARY LOGS;
INSERT INTO a VALUES (2, 'three', 4);
