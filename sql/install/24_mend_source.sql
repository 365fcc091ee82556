
/*
 * Version 1.0 left faults in what it stored.  They are mended here, and not in the update script,
 * because a dump of 1.0 that is restored into this version never passes through that script.  Its
 * sources come up paused, so resume() calls this too.
 */
CREATE OR REPLACE FUNCTION mend_source(source integer) RETURNS void LANGUAGE plpgsql
  SET search_path = pg_catalog, pg_temp AS $$
DECLARE
  relation regclass;
BEGIN
  UPDATE mysql_cdc.source_settings SET needs_mending = false WHERE source_id = source AND needs_mending;
  IF NOT FOUND THEN
    RETURN;
  END IF;

  -- It gave no replica identity to a target without a primary key.  The targets that it made have
  -- an index on a hash of the key, unless shards share them.
  FOR relation IN
    SELECT DISTINCT t.target FROM mysql_cdc.table_config t JOIN pg_class c ON c.oid = t.target
    WHERE t.source_id = source AND relkind = 'r' AND relreplident = 'd'
      AND NOT EXISTS (SELECT FROM pg_index WHERE indrelid = c.oid AND indisprimary)
      AND (t.options ->> 'source_column' IS NOT NULL
           OR naming <> 'adopted'
              AND EXISTS (SELECT FROM mysql_cdc.target_indexes
                          WHERE table_id = t.id AND signature LIKE '1:%'))
  LOOP
    EXECUTE format('ALTER TABLE ONLY %s REPLICA IDENTITY FULL', relation);
  END LOOP;

  -- It may have misread foreign keys, so the server is to confirm those of every table.
  UPDATE mysql_cdc.table_progress SET keys_unconfirmed = true
  WHERE source_id = source AND (state = 'streaming' OR position IS NOT NULL)
    AND NOT EXISTS (SELECT FROM mysql_cdc.poll_sources WHERE source_id = source);
END $$;
COMMENT ON FUNCTION mend_source IS 'internal: mends what an older version has stored for a source';
