-- what: A generated column that the log omits may depend on the writer's time zone, on ZEROFILL, or on its inputs being columns.
-- servers: mariadb
CREATE TABLE zoned (id INT PRIMARY KEY, at TIMESTAMP NULL, h INT AS (HOUR(at)) STORED);
CREATE TABLE moved LIKE zoned;
CREATE TABLE padded (id INT PRIMARY KEY, n INT(6) ZEROFILL, label VARCHAR(9) AS (CONCAT('#', n)) STORED);
CREATE TABLE padded_moved LIKE padded;
CREATE TABLE nested (id INT PRIMARY KEY, doc JSON, docs JSON AS (JSON_ARRAY(doc)) STORED);
INSERT INTO nested (id) VALUES (1);
CREATE TABLE numbered (id INT PRIMARY KEY, e ENUM('5', '7'), n INT AS (CAST(e AS SIGNED)) STORED);
INSERT INTO numbered (id) VALUES (1);
INSERT INTO zoned (id) VALUES (1);
INSERT INTO moved (id) VALUES (1);
INSERT INTO padded (id) VALUES (1);
INSERT INTO padded_moved (id) VALUES (1);
-- stream
UPDATE zoned SET at = '2020-01-01 10:00';
UPDATE moved SET at = '2020-01-01 10:00';
UPDATE moved SET id = 2;
UPDATE padded SET n = 7;
UPDATE padded_moved SET n = 7;
UPDATE padded_moved SET id = 2;
UPDATE nested SET doc = '{}';
UPDATE nested SET id = 2;
UPDATE numbered SET e = '7';
UPDATE numbered SET id = 2;
