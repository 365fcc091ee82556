-- what: The connection's character set and PAD_CHAR_TO_FULL_LENGTH change the values that an ALTER leaves.
-- recopy: narrowed: Its default passes through the connection's character set.
-- recopy: padded: Its values may keep their padding.
CREATE TABLE narrowed (id INT PRIMARY KEY);
CREATE TABLE padded (id INT PRIMARY KEY, v CHAR(5));
INSERT INTO narrowed VALUES (1);
INSERT INTO padded VALUES (1, 'a');
-- stream
SET character_set_connection = latin1;
ALTER TABLE narrowed ADD v VARCHAR(5) DEFAULT 'éд';
SET sql_mode = 'PAD_CHAR_TO_FULL_LENGTH';
ALTER TABLE padded MODIFY v VARCHAR(9);
