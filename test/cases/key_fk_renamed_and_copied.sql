-- what: A server may stop cascading from a table that one ALTER TABLE both renames and copies.
-- recopy: child, grandchild, trunk (mariadb mysql57 mysql80 mysql84): The log does not say whether a cascade was carried out.
CREATE TABLE parent (id INT PRIMARY KEY);
CREATE TABLE child (id INT PRIMARY KEY, FOREIGN KEY (id) REFERENCES parent (id) ON DELETE CASCADE);
CREATE TABLE grandchild (id INT PRIMARY KEY, FOREIGN KEY (id) REFERENCES child (id) ON DELETE CASCADE);
CREATE TABLE tree (id INT PRIMARY KEY, up INT, FOREIGN KEY (up) REFERENCES tree (id) ON DELETE CASCADE);
INSERT INTO parent VALUES (1), (2);
INSERT INTO child VALUES (1), (2);
INSERT INTO grandchild VALUES (1), (2);
INSERT INTO tree VALUES (1, NULL), (2, 1), (3, NULL);
-- stream
ALTER TABLE parent RENAME TO elder, ALGORITHM = COPY;
DELETE FROM elder WHERE id = 1;
ALTER TABLE tree RENAME TO trunk, ALGORITHM = COPY;
DELETE FROM trunk WHERE id = 1;
