-- what: A tagged GTID comes in an event of its own kind, among untagged ones.
-- servers: mysql84 mysql96
CREATE TABLE t (v INT);
SET gtid_next = 'AUTOMATIC:before';
INSERT INTO t VALUES (1);
-- stream
SET gtid_next = 'AUTOMATIC:batch_1';
INSERT INTO t VALUES (2);
ALTER TABLE t ADD w INT;
SET binlog_transaction_compression = ON;
INSERT INTO t VALUES (3, 3);
SET gtid_next = 'AUTOMATIC';
INSERT INTO t VALUES (4, 4);
