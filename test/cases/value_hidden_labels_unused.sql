-- what: MySQL cannot be made to tell a label with a four-byte character until some row has it.
-- recopy: mood (mysql): Its labels can be asked for only once a row has them.
SET sql_mode = '';
CREATE TABLE mood (id INT PRIMARY KEY, face ENUM('😀', '😎', 'why?') NOT NULL, tags SET('', '😀', 'a', '😎'));
-- stream
INSERT INTO mood VALUES (1, 2, 11), (2, 3, 4);
SET sql_mode = '', binlog_row_image = MINIMAL;
INSERT INTO mood (id) VALUES (3);
