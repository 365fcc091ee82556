-- what: MariaDB 11.8 may log an update without the stored generated column that it changes.
-- servers: mariadb
-- recopy: allowed
CREATE TABLE line (id INT PRIMARY KEY, invoice INT, qty INT, price INT, total INT AS (qty * price) STORED, KEY (invoice));
INSERT INTO line (id, invoice, qty, price) VALUES (1, 1, 1, 10), (2, 1, 2, 10);
-- stream
UPDATE line SET qty = qty + 1 WHERE invoice = 1;
