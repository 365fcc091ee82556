-- what: SHOW CREATE TABLE prints '?' for four-byte characters and invalid bytes in labels and defaults, and rounds FLOAT defaults.
SET sql_mode = '';
CREATE TABLE mood (
  id INT PRIMARY KEY,
  face ENUM('plain', '😀', '😎', '?', 'why?') NOT NULL DEFAULT '😎',
  wide ENUM('a', '😀', '😎') COLLATE utf16_bin,
  tags SET('a', '😀', 'b?', '😎') DEFAULT 'a,😎',
  raw ENUM('😀', '😎', 'é') CHARACTER SET binary NOT NULL DEFAULT '😎',
  greeting VARCHAR(5) NOT NULL DEFAULT 'é😀?',
  magic VARBINARY(4) DEFAULT x'FF00FE',
  big FLOAT NOT NULL DEFAULT 16777215,
  fine FLOAT DEFAULT 1.2345678
) COLLATE utf8mb4_bin;
INSERT INTO mood (id, face, wide, tags, raw) VALUES (1, 2, 2, 15, 1), (2, 3, 3, 0, 2), (3, 4, 1, 2, 3), (4, 5, NULL, 4, 1);
-- stream
INSERT INTO mood (id, face, wide, tags, raw) VALUES (11, 2, 2, 15, 1), (12, 3, 3, 8, 2), (13, 4, 1, 2, 3), (14, 5, NULL, 4, 1);
SET binlog_row_image = MINIMAL;
INSERT INTO mood (id) VALUES (15);
ALTER TABLE mood MODIFY face ENUM('plain', '😀', '😎', '?', 'why?', 'new') NOT NULL DEFAULT '😎';
UPDATE mood SET face = 'new' WHERE id = 1;
