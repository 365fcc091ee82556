-- what: MariaDB compresses single events, DDL included.
-- servers: mariadb
CREATE TABLE t (id INT PRIMARY KEY, body TEXT);
-- stream
SET GLOBAL log_bin_compress = ON, GLOBAL log_bin_compress_min_len = 10;
INSERT INTO t SELECT seq, REPEAT(seq, 500) FROM seq_1_to_300;
ALTER TABLE t ADD note VARCHAR(40) DEFAULT 'added by a compressed statement';
UPDATE t SET id = id + 1000, body = CONCAT(body, 'x') WHERE id % 3 = 0;
DELETE FROM t WHERE id % 7 = 0;
SET GLOBAL log_bin_compress = DEFAULT, GLOBAL log_bin_compress_min_len = DEFAULT;
