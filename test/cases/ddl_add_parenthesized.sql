-- what: Empty JSON documents and literals in parentheses are defaults that need no copy.
-- servers: mysql80 mysql84 mysql96 mariadb
CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t VALUES (1);
-- stream
ALTER TABLE t ADD j JSON DEFAULT ('{}'), ADD x TEXT DEFAULT ('abc'), ADD n INT DEFAULT (5), ADD k JSON NOT NULL DEFAULT (JSON_ARRAY());
INSERT INTO t (id) VALUES (2);
