-- what: A table made under another default engine has no foreign keys, whatever its statement says.
-- recopy: c: It has another engine than its statement implies.
CREATE TABLE p (id INT PRIMARY KEY);
INSERT INTO p VALUES (1), (2);
-- stream
SET default_storage_engine = MyISAM;
CREATE TABLE c (id INT PRIMARY KEY, p INT, FOREIGN KEY (p) REFERENCES p (id) ON DELETE CASCADE);
INSERT INTO c VALUES (1, 1), (2, 2);
DELETE FROM p WHERE id = 1;
