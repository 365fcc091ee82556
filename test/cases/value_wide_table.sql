-- what: A keyless table with 900 columns still gets its index.
SET group_concat_max_len = 1000000;
CREATE TABLE n (i INT); INSERT INTO n VALUES (0),(1),(2),(3),(4),(5),(6),(7),(8),(9);
SELECT CONCAT('CREATE TABLE w (', GROUP_CONCAT('c', a.i, b.i, c.i, ' BIGINT DEFAULT 7'), ')') INTO @q FROM n a, n b, n c WHERE a.i<9;
PREPARE s FROM @q; EXECUTE s;
INSERT INTO w () VALUES (),();
-- stream
INSERT INTO w () VALUES ();
UPDATE w SET c123=1 LIMIT 1;
DELETE FROM w LIMIT 1;
