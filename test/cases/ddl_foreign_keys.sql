-- what: Cascades follow the foreign keys that were in force at each event, through renames of tables and columns.
CREATE TABLE p (id INT PRIMARY KEY);
CREATE TABLE c (id INT PRIMARY KEY, p INT);
INSERT INTO p VALUES (1), (2), (3), (4), (5), (6);
INSERT INTO c SELECT id, id FROM p;
-- stream
DELETE FROM p WHERE id = 1;
DELETE FROM c WHERE id = 1;
ALTER TABLE c ADD FOREIGN KEY (p) REFERENCES p (id) ON DELETE CASCADE ON UPDATE CASCADE;
DELETE FROM p WHERE id = 2;
RENAME TABLE p TO parent, c TO child;
UPDATE parent SET id = 33 WHERE id = 3;
ALTER TABLE parent CHANGE id pk INT NOT NULL;
UPDATE parent SET pk = 44 WHERE pk = 4;
ALTER TABLE child DROP FOREIGN KEY child_ibfk_1;
ALTER TABLE child ADD CONSTRAINT nulling FOREIGN KEY (p) REFERENCES parent (pk) ON DELETE SET NULL;
DELETE FROM parent WHERE pk = 5;
SET foreign_key_checks = 0;
CREATE TABLE early (id INT PRIMARY KEY, l INT, FOREIGN KEY (l) REFERENCES late (id) ON DELETE CASCADE);
CREATE TABLE late (id INT PRIMARY KEY);
SET foreign_key_checks = 1;
INSERT INTO late VALUES (1), (2);
INSERT INTO early VALUES (1, 1), (2, 2);
DELETE FROM late WHERE id = 1;
