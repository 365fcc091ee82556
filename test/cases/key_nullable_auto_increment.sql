-- what: MySQL lets an AUTO_INCREMENT column be nullable, and then its unique index is no key.
-- servers: mysql57 mysql80 mysql84 mysql96
CREATE TABLE copied (id INT AUTO_INCREMENT NULL UNIQUE, v INT);
INSERT INTO copied (v) VALUES (1), (2), (3);
UPDATE copied SET id = NULL WHERE v < 3;
-- stream
CREATE TABLE streamed (id SERIAL NULL, v INT);
INSERT INTO streamed (v) VALUES (1), (2), (3);
UPDATE streamed SET id = NULL WHERE v < 3;
DELETE FROM copied WHERE v = 1;
DELETE FROM streamed WHERE v = 1;
