-- what: SET NULL changes a column that a virtual one is computed from, and logs neither.
CREATE TABLE p (id INT PRIMARY KEY, v INT);
CREATE TABLE c (id INT PRIMARY KEY, p INT, g INT AS (p + 1) VIRTUAL, FOREIGN KEY (p) REFERENCES p (id) ON DELETE SET NULL);
INSERT INTO p VALUES (1,1),(2,2),(3,3);
INSERT INTO c (id,p) VALUES (1,1),(2,2),(3,3);
-- stream
REPLACE INTO p VALUES (1,5);
DELETE FROM p WHERE id = 2;
