
INSERT INTO table_tallies
SELECT source_id, table_id % 64, count(*), count(*) FILTER (WHERE state = 'copied')
FROM table_progress WHERE state <> 'dropped' GROUP BY 1, 2;
