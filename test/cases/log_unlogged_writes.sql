-- what: Writes that were kept out of the log show when a later row event contradicts the target.
-- recopy: gained, lost, loose: Any of their rows may have been written without a trace.
CREATE TABLE gained (id INT PRIMARY KEY, v INT);
CREATE TABLE lost LIKE gained;
CREATE TABLE untouched LIKE gained;
CREATE TABLE loose (v INT);
INSERT INTO lost VALUES (1, 1), (2, 2), (3, 3);
-- stream
SET sql_log_bin = 0;
INSERT INTO gained VALUES (1, 1), (2, 2);
DELETE FROM lost WHERE id < 3;
INSERT INTO loose VALUES (1), (2);
SET sql_log_bin = 1;
UPDATE gained SET v = 5 WHERE id = 1;
INSERT INTO lost VALUES (1, 5);
DELETE FROM loose WHERE v = 1;
INSERT INTO untouched VALUES (1, 1);
