-- What the events of a table say, through copy, stream and DDL.
\i test/prelude.sql
\! mysql_sql "CREATE TABLE item (id BIGINT UNSIGNED PRIMARY KEY, Price DECIMAL(30,2), added TIMESTAMP NULL)"
\! mysql_sql "CREATE TABLE part (id INT PRIMARY KEY, item BIGINT UNSIGNED, FOREIGN KEY (item) REFERENCES item (id) ON DELETE CASCADE ON UPDATE CASCADE)"
\! mysql_sql "CREATE TABLE tally (word VARCHAR(9)); CREATE TABLE quiet (id INT PRIMARY KEY)"
\! mysql_sql "INSERT INTO item VALUES (18446744073709551615, 1234567890123456789012345678.90, FROM_UNIXTIME(1719835200))"

SELECT mysql_cdc.add_source('shop', :'dsn');
SELECT mysql_cdc.add_table('shop', t, feed => t <> 'quiet') FROM unnest('{item,part,tally,quiet}'::text[]) t;
SELECT mysql_cdc.add_consumer('test');
CREATE VIEW news AS
WITH batch AS MATERIALIZED (SELECT * FROM mysql_cdc.read_changes('test')),
     done AS MATERIALIZED (SELECT mysql_cdc.acknowledge('test', max(id)) FROM batch)
SELECT source_table, operation, key, value, old_value FROM batch, done ORDER BY source_table, id;
CALL mysql_cdc.wait('shop');
TABLE news;

-- Nothing is folded, and a changed key is a delete and an insert.
\! mysql_sql "INSERT INTO item (id) VALUES (1); INSERT INTO part VALUES (10, 1); INSERT INTO quiet VALUES (1)"
\! mysql_sql "BEGIN; UPDATE item SET price = 1 WHERE id = 1; UPDATE item SET price = 2 WHERE id = 1; COMMIT"
CALL mysql_cdc.wait('shop');
SELECT count(DISTINCT (commit_time, gtid, binlog_file, binlog_position)) AS transactions,
       bool_and(commit_time BETWEEN now() - interval '1 hour' AND now()) AS recent
FROM mysql_cdc.changes;
TABLE news;

-- Cascades are events too.
\! mysql_sql "UPDATE item SET id = 2 WHERE id = 1; DELETE FROM item WHERE id = 2"
CALL mysql_cdc.wait('shop');
TABLE news;

-- A table without a key is known by all of its columns.
\! mysql_sql "INSERT INTO tally VALUES ('a'), ('a'); UPDATE tally SET word = 'b' LIMIT 1; TRUNCATE tally"
\! mysql_sql "ALTER TABLE tally ADD n INT; INSERT INTO tally VALUES ('c', 3)"
CALL mysql_cdc.wait('shop');
TABLE news;

-- A resync tells only of the rows that differed.
INSERT INTO shop.tally VALUES ('stray', 0);
SELECT mysql_cdc.resync('shop', 'tally');
CALL mysql_cdc.wait('shop');
TABLE news;

-- Rows are whole even where the log has only parts of them.
\! mysql_sql "SET binlog_row_image = MINIMAL; UPDATE item SET price = 0"
CALL mysql_cdc.wait('shop');
SELECT mysql_cdc.debezium(c, types => '{"timestamp": "epoch_ms"}') - 'source' - 'ts_ms' FROM mysql_cdc.changes c;

-- The conversions serve as transforms.
\! mysql_sql "CREATE TABLE visit (id INT PRIMARY KEY, ms BIGINT, day CHAR(10), seen DATETIME)"
\! mysql_sql "INSERT INTO visit VALUES (1, 1719835200123, '01.07.2024', '2024-07-01 14:00')"
SELECT mysql_cdc.add_table('shop', 'visit', feed => true, transforms => $${
  "ms": "mysql_cdc.from_epoch(ms)",
  "day": "mysql_cdc.parse_time(day, 'DD.MM.YYYY')",
  "seen": "mysql_cdc.to_epoch(seen, 's', 'Europe/Berlin')"}$$);
CALL mysql_cdc.wait('shop');
SELECT value, temporal_fields FROM mysql_cdc.changes WHERE source_table = 'visit';
