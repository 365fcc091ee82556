-- what: Where two foreign keys share a column and disagree, the child ends up as MySQL has it.
-- servers: mariadb mysql57 mysql80 mysql84
-- recopy: low1, low2: Their keys are reached through different tables, in an unknown order.
-- recopy: deletes_first, clears_first, updated (mysql57): That version does not take keys in the order of their names.
CREATE TABLE p (id INT PRIMARY KEY);
CREATE TABLE deletes_first (id INT PRIMARY KEY, p INT,
  CONSTRAINT a1 FOREIGN KEY (p) REFERENCES p (id) ON DELETE CASCADE,
  CONSTRAINT a2 FOREIGN KEY (p) REFERENCES p (id) ON DELETE SET NULL);
CREATE TABLE clears_first (id INT PRIMARY KEY, p INT,
  CONSTRAINT b1 FOREIGN KEY (p) REFERENCES p (id) ON DELETE SET NULL,
  CONSTRAINT b2 FOREIGN KEY (p) REFERENCES p (id) ON DELETE CASCADE);
CREATE TABLE q (id INT PRIMARY KEY);
CREATE TABLE updated (id INT PRIMARY KEY, q INT,
  CONSTRAINT c1 FOREIGN KEY (q) REFERENCES q (id) ON UPDATE SET NULL,
  CONSTRAINT c2 FOREIGN KEY (q) REFERENCES q (id) ON UPDATE CASCADE);
-- Two ways lead from r to each low table, and the keys' names order them differently.
CREATE TABLE r (id INT PRIMARY KEY);
CREATE TABLE mid (id INT PRIMARY KEY, CONSTRAINT e FOREIGN KEY (id) REFERENCES r (id) ON DELETE CASCADE);
CREATE TABLE low1 (id INT PRIMARY KEY, r INT,
  CONSTRAINT d1 FOREIGN KEY (r) REFERENCES r (id) ON DELETE SET NULL,
  CONSTRAINT d2 FOREIGN KEY (r) REFERENCES mid (id) ON DELETE CASCADE);
CREATE TABLE low2 (id INT PRIMARY KEY, r INT,
  CONSTRAINT f1 FOREIGN KEY (r) REFERENCES r (id) ON DELETE SET NULL,
  CONSTRAINT f2 FOREIGN KEY (r) REFERENCES mid (id) ON DELETE CASCADE);
INSERT INTO p VALUES (1), (2);
INSERT INTO q VALUES (1), (2);
INSERT INTO r VALUES (1), (2);
INSERT INTO mid VALUES (1), (2);
INSERT INTO deletes_first VALUES (1, 1), (2, 2);
INSERT INTO clears_first VALUES (1, 1), (2, 2);
INSERT INTO updated VALUES (1, 1), (2, 2);
INSERT INTO low1 VALUES (1, 1), (2, 2);
INSERT INTO low2 VALUES (1, 1), (2, 2);
-- stream
DELETE FROM p WHERE id = 1;
UPDATE q SET id = 3 WHERE id = 1;
DELETE FROM r WHERE id = 1;
