
-- Version 1.0 gave no replica identity to a target without a primary key.  Those that it made have
-- an index on a hash of the key, unless shards share them.
DO $$
DECLARE
  relation regclass;
BEGIN
  FOR relation IN
    SELECT DISTINCT t.target FROM table_config t JOIN pg_class c ON c.oid = t.target
    WHERE relkind = 'r' AND relreplident = 'd'
      AND NOT EXISTS (SELECT FROM pg_index WHERE indrelid = c.oid AND indisprimary)
      AND (t.options ->> 'source_column' IS NOT NULL
           OR naming <> 'adopted'
              AND EXISTS (SELECT FROM target_indexes WHERE table_id = t.id AND signature LIKE '1:%'))
  LOOP
    EXECUTE format('ALTER TABLE ONLY %s REPLICA IDENTITY FULL', relation);
  END LOOP;
END $$;
