-- what: A rollback is logged along with its rows when the transaction also has a statement that cannot be undone.
-- servers: mysql57 mysql80 mariadb
CREATE TABLE ledger (id INT PRIMARY KEY);
INSERT INTO ledger VALUES (1);
-- stream
CREATE TEMPORARY TABLE first (n INT);
CREATE TEMPORARY TABLE second (n INT);
BEGIN;
INSERT INTO ledger VALUES (2);
SAVEPOINT s;
INSERT INTO ledger VALUES (3);
DROP TEMPORARY TABLE first;
INSERT INTO ledger VALUES (4);
ROLLBACK TO s;
INSERT INTO ledger VALUES (5);
COMMIT;
BEGIN;
INSERT INTO ledger VALUES (6);
DROP TEMPORARY TABLE second;
ROLLBACK;
