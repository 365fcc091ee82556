-- what: A change of character set that is kept out of the log shows only in the collations of the table map.
-- servers: mysql80 mysql84 mysql96
-- recopy: note: Its values were converted without a statement in the log.
CREATE TABLE note (id INT PRIMARY KEY, body TEXT CHARACTER SET latin1);
INSERT INTO note VALUES (1, 'crème');
-- stream
SET sql_log_bin = 0;
ALTER TABLE note MODIFY body TEXT CHARACTER SET utf8mb4;
SET sql_log_bin = 1;
INSERT INTO note VALUES (2, 'brûlée');
