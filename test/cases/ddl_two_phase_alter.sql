-- what: MariaDB can log an ALTER at its start and again at its end, even one that fails.
-- servers: mariadb
CREATE TABLE t (id INT PRIMARY KEY, v INT);
INSERT INTO t VALUES (1, 1), (2, 1);
-- stream
SET binlog_alter_two_phase = ON;
ALTER TABLE t ADD w INT DEFAULT 5;
INSERT INTO t VALUES (3, 3, 3);
DELIMITER //
BEGIN NOT ATOMIC
  DECLARE CONTINUE HANDLER FOR SQLEXCEPTION BEGIN END;
  ALTER TABLE t DROP w, ADD UNIQUE (v);
END//
DELIMITER ;
INSERT INTO t VALUES (4, 4, 4);
