-- what: Cascades follow their tables when parents and children trade names.
CREATE TABLE a (id INT PRIMARY KEY);
CREATE TABLE b (id INT PRIMARY KEY, up INT, FOREIGN KEY (up) REFERENCES a (id) ON DELETE CASCADE);
CREATE TABLE c (id INT PRIMARY KEY, up INT, own INT,
                FOREIGN KEY (up) REFERENCES b (id) ON DELETE CASCADE,
                FOREIGN KEY (own) REFERENCES c (id) ON DELETE SET NULL);
INSERT INTO a VALUES (1), (2), (3), (4), (5), (6);
INSERT INTO b VALUES (1, 6), (2, 5), (3, 4), (4, 3), (5, 2), (6, 1);
INSERT INTO c VALUES (1, 2, NULL), (2, 3, 1), (3, 4, 2), (4, 5, 3), (5, 6, 4), (6, 1, 5);
-- stream
RENAME TABLE a TO tmp, b TO a, tmp TO b;
DELETE FROM a WHERE id = 1;
DELETE FROM b WHERE id = 2;
RENAME TABLE a TO tmp, b TO a, c TO b, tmp TO c;
DELETE FROM a WHERE id = 4;
DELETE FROM b WHERE id = 1;
