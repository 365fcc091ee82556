-- what: Tables move between databases, and take their character set from the database as it was then.
CREATE TABLE stays (id INT PRIMARY KEY);
INSERT INTO stays VALUES (1);
-- stream
ALTER DATABASE CHARACTER SET latin1;
CREATE TABLE west (id INT PRIMARY KEY, v TEXT);
INSERT INTO west VALUES (1, 'é€');
ALTER DATABASE CHARACTER SET cp1251;
CREATE TABLE east (id INT PRIMARY KEY, v TEXT);
INSERT INTO east VALUES (1, 'да');
CREATE DATABASE IF NOT EXISTS elsewhere;
CREATE TABLE elsewhere.stays (id INT PRIMARY KEY, v INT);
INSERT INTO elsewhere.stays VALUES (5, 5);
ALTER TABLE elsewhere.stays ADD w INT;
CREATE TABLE alike LIKE elsewhere.stays;
INSERT INTO alike VALUES (1, 1, 1);
RENAME TABLE elsewhere.stays TO arrived;
INSERT INTO arrived VALUES (6, 6, 6);
ALTER TABLE west RENAME elsewhere.west;
INSERT INTO elsewhere.west VALUES (2, 'ü');
RENAME TABLE elsewhere.west TO west;
RENAME TABLE east TO elsewhere.east;
DROP DATABASE elsewhere;
