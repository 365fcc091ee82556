-- what: MariaDB 11.8 logs updates and deletes without their generated columns, whatever their types and uses.
-- servers: mariadb
CREATE TABLE line (id INT PRIMARY KEY, `order` INT, qty INT UNSIGNED, price DECIMAL(6,3),
  total DECIMAL(9,2) AS (qty * price) STORED, third INT AS (total / 3) VIRTUAL, next INT AS (`order` + 1) STORED);
INSERT INTO line (id, `order`, qty, price) VALUES (1, 1, 1, 1.255), (2, 1, 2, 10), (3, 2, 1, NULL), (4, 2, 4, 4);
CREATE TABLE kinds (id INT PRIMARY KEY, name VARCHAR(20) CHARSET latin1, code CHAR(5), wide VARCHAR(9) CHARSET utf16,
  bytes BINARY(4), doc JSON, size ENUM('2', '1', 'é'), tags SET('a', 'b'), f FLOAT, bits BIT(9), day DATE, end TIME(2),
  moment DATETIME(3), y YEAR, spot POINT, address INET6, packed TEXT COMPRESSED,
  loud VARCHAR(40) CHARSET latin1 AS (UPPER(name)) STORED, same BOOL AS (name = 'ABC ') STORED,
  joined TEXT AS (CONCAT_WS('|', RTRIM(code), HEX(wide), HEX(bytes), size, size + 0, tags, tags + 0, bits + 0, y, packed)) STORED,
  part TEXT AS (JSON_EXTRACT(doc, '$.a')) STORED, z DECIMAL(4,2) AS (JSON_VALUE(doc, '$.a.z')) VIRTUAL,
  twice DOUBLE AS (f * 2) STORED, small FLOAT AS (f / 3) STORED, grade ENUM('low', 'high') AS (IF(f <= 1, 'low', 'high')) STORED,
  due DATE AS (day + INTERVAL 1 DAY) STORED, since DATE AS (CAST(moment AS DATE)) STORED,
  late TIME(3) AS (CASE WHEN HOUR(end) >= 12 THEN end END) STORED, x DOUBLE AS (ST_X(spot)) STORED,
  host INET6 AS (address) STORED, flags BIT(9) AS (bits | 1) STORED, digest BINARY(16) AS (UNHEX(MD5(name))) STORED,
  broad VARCHAR(9) CHARSET utf16 AS (REVERSE(wide)) STORED, again SET('b', 'a') AS (CONCAT(tags)) STORED, born YEAR AS (y) STORED,
  place POINT AS (POINT(f, 1)) STORED);
INSERT INTO kinds (id) VALUES (1), (2), (3);
CREATE TABLE loose (a INT, b INT AS (a * 2) STORED);
INSERT INTO loose (a) VALUES (1), (1), (2), (3);
CREATE TABLE parent (id INT PRIMARY KEY, a INT, code INT AS (a + 100) STORED, UNIQUE (code));
CREATE TABLE child (id INT PRIMARY KEY, code INT, FOREIGN KEY (code) REFERENCES parent (code) ON DELETE CASCADE);
INSERT INTO parent (id, a) VALUES (1, 1), (2, 2);
INSERT INTO child VALUES (1, 101), (2, 102);
-- stream
UPDATE line SET qty = qty + 1, `order` = `order` + 5;
UPDATE line SET id = 9 WHERE id = 1;
UPDATE line SET id = 8, price = 7 WHERE id = 2;
DELETE FROM line WHERE id = 4;
UPDATE kinds SET name = 'é\\''c', code = 'ab', wide = '😀', bytes = 0x0100, doc = '{"a": {"z":1.50, "b":2}}', size = '1', tags = 'b',
  f = 1.1, bits = 256, day = '2024-02-29', end = '838:00:00.25', moment = '2020-01-01 23:59:59.999', y = 0,
  spot = POINT(1.5, 2), address = '::1', packed = REPEAT('p', 300);
UPDATE kinds SET name = 'abc', moment = '0000-00-00', f = 16777215, size = 'é' WHERE id = 2;
-- With their keys changed, these rows keep what was computed for them, which no row in MySQL could confirm.
UPDATE kinds SET id = id + 10 WHERE id <= 2;
UPDATE loose SET a = 5 WHERE a = 1 LIMIT 1;
DELETE FROM loose WHERE a = 2;
DELETE FROM parent WHERE id = 1;
SET binlog_row_image = MINIMAL;
UPDATE line SET price = 3.333;
UPDATE line SET qty = 6;
SET binlog_row_image = FULL;
ALTER TABLE line ADD note INT, RENAME COLUMN qty TO quantity;
UPDATE line SET quantity = 7 WHERE id = 9;
RENAME TABLE line TO renamed;
