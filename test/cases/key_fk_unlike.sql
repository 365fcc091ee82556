-- what: InnoDB cascades by stored bytes, also between columns in which they mean different things.
-- servers: mysql57 mysql80 mysql84 mariadb
-- recopy: labels, years, padded, trimmed: Each stores its key otherwise than the parent does.
CREATE TABLE p (id INT PRIMARY KEY, e ENUM('a', 'b', 'c') UNIQUE, y YEAR UNIQUE, c CHAR(5) UNIQUE,
  v VARCHAR(5) UNIQUE) CHARSET latin1;
CREATE TABLE labels (e ENUM('c', 'a', 'b'), FOREIGN KEY (e) REFERENCES p (e) ON DELETE CASCADE) CHARSET latin1;
CREATE TABLE years (y TINYINT UNSIGNED, FOREIGN KEY (y) REFERENCES p (y) ON DELETE CASCADE);
CREATE TABLE padded (c VARCHAR(9), FOREIGN KEY (c) REFERENCES p (c) ON UPDATE CASCADE) CHARSET latin1;
CREATE TABLE trimmed (v CHAR(5), FOREIGN KEY (v) REFERENCES p (v) ON UPDATE CASCADE) CHARSET latin1;
INSERT INTO p VALUES (1, 'a', 2001, NULL, NULL), (2, 'b', 2002, 'x', 'x');
INSERT INTO labels VALUES (1), (2);
INSERT INTO years VALUES (101), (102);
INSERT INTO padded VALUES ('x');
INSERT INTO trimmed VALUES ('x');
-- stream
DELETE FROM p WHERE id = 1;
UPDATE p SET c = 'y', v = 'y ';
