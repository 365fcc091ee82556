-- what: Cascades through a diamond, a tree, a keyless child, REPLACE, a multi-table DELETE and keys that only a collation makes equal.
-- servers: mysql57 mysql80 mysql84 mariadb
CREATE TABLE top (id INT PRIMARY KEY, code VARCHAR(9) NOT NULL UNIQUE);
CREATE TABLE lft (id INT PRIMARY KEY, top INT, FOREIGN KEY (top) REFERENCES top (id) ON DELETE CASCADE ON UPDATE CASCADE);
CREATE TABLE rgt (code VARCHAR(9), n INT, PRIMARY KEY (code, n), FOREIGN KEY (code) REFERENCES top (code) ON DELETE CASCADE ON UPDATE CASCADE);
CREATE TABLE low (l INT, code VARCHAR(9), n INT, FOREIGN KEY (l) REFERENCES lft (id) ON DELETE SET NULL,
  FOREIGN KEY (code, n) REFERENCES rgt (code, n) ON DELETE CASCADE ON UPDATE CASCADE);
CREATE TABLE tree (id INT PRIMARY KEY, up INT, FOREIGN KEY (up) REFERENCES tree (id) ON DELETE CASCADE);
CREATE TABLE chain (id INT PRIMARY KEY, up INT, FOREIGN KEY (up) REFERENCES chain (id) ON DELETE SET NULL);
CREATE TABLE fixed (id INT PRIMARY KEY, filled CHAR(3) UNIQUE, short CHAR(3) CHARSET latin1 UNIQUE, e ENUM('a', 'b') UNIQUE);
CREATE TABLE wider (filled VARCHAR(9), short VARCHAR(9) CHARSET latin1, e ENUM('a', 'b', 'c'),
  FOREIGN KEY (filled) REFERENCES fixed (filled) ON DELETE SET NULL ON UPDATE CASCADE,
  FOREIGN KEY (short) REFERENCES fixed (short) ON DELETE SET NULL,
  FOREIGN KEY (e) REFERENCES fixed (e) ON DELETE SET NULL ON UPDATE CASCADE);
INSERT INTO fixed VALUES (1, 'one', 'a', 'a'), (2, 'two', 'b', 'b');
INSERT INTO wider VALUES ('one', 'a  ', 'a'), ('two', 'b', 'b');
INSERT INTO top VALUES (1, 'a'), (2, 'b'), (3, 'c'), (4, 'd'), (5, 'e');
INSERT INTO lft SELECT id, id FROM top;
INSERT INTO rgt VALUES ('A', 1), ('á', 2), ('b', 1), ('C', 1), ('d', 1), ('É', 1);
INSERT INTO low VALUES (1, 'a', 1), (1, 'a', 1), (1, 'b', 1), (2, 'A', 2), (3, 'c', 1), (4, NULL, 1), (5, 'e', 1);
INSERT INTO tree VALUES (1, NULL), (2, 1), (3, 2), (4, 3), (5, NULL), (6, 5), (7, 7);
INSERT INTO chain SELECT * FROM tree ORDER BY id;
-- stream
BEGIN;
UPDATE top SET code = 'z', id = 9 WHERE id = 1;
UPDATE top SET code = 'B' WHERE id = 2;
DELETE FROM top WHERE id = 9;
REPLACE INTO top VALUES (3, 'c');
INSERT INTO top VALUES (5, 'x') ON DUPLICATE KEY UPDATE code = 'y';
COMMIT;
DELETE top, lft FROM top JOIN lft ON lft.top = top.id WHERE top.id = 4;
DELETE FROM tree WHERE id IN (1, 3, 7);
SET binlog_row_image = MINIMAL;
DELETE FROM chain WHERE id IN (1, 2, 7);
DELETE FROM top WHERE code = 'y';
DELETE FROM fixed WHERE id = 1;
UPDATE fixed SET filled = 'new', e = 'a';
