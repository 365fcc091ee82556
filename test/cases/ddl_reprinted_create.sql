-- what: For CREATE TABLE ... SELECT the server logs a definition that it prints itself, inexactly and heedless of the session.
SET sql_mode = '';
CREATE TABLE faces (e ENUM('😀', 'a?'));
CREATE TABLE accents (`é` ENUM('é', 'b'));
CREATE TABLE slashes (e ENUM('a\\b', 'c'));
INSERT INTO faces VALUES (1), (2);
INSERT INTO accents VALUES (1);
INSERT INTO slashes VALUES (1);
-- stream
CREATE TABLE faces_too AS SELECT * FROM faces;
SET NAMES latin1;
CREATE TABLE accents_too AS SELECT * FROM accents;
SET sql_mode = 'ANSI,NO_BACKSLASH_ESCAPES';
CREATE TABLE slashes_too AS SELECT * FROM slashes;
