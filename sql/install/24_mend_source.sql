
/*
 * Version 1.0 left faults in what it stored.  They are mended here, and not in the update script,
 * because a dump of 1.0 that is restored into this version never passes through that script.  Its
 * sources come up paused, so resume() calls this too.
 */
CREATE OR REPLACE FUNCTION mend_source(mended_id integer) RETURNS void LANGUAGE plpgsql
  SET search_path = pg_catalog, pg_temp AS $$
DECLARE
  relation regclass;
  date_order jsonb;
BEGIN
  UPDATE mysql_cdc.source_settings SET needs_mending = false WHERE source_id = mended_id AND needs_mending;
  IF NOT FOUND THEN
    RETURN;
  END IF;

  -- 1.0 gave no replica identity to a target without a primary key.  The targets that it made have
  -- an index on a hash of the key, unless shards share them.
  FOR relation IN
    SELECT DISTINCT t.target FROM mysql_cdc.table_config t JOIN pg_class c ON c.oid = t.target
    WHERE t.source_id = mended_id AND relkind = 'r' AND relreplident = 'd'
      AND NOT EXISTS (SELECT FROM pg_index WHERE indrelid = c.oid AND indisprimary)
      AND (t.options ->> 'source_column' IS NOT NULL
           OR naming <> 'adopted'
              AND EXISTS (SELECT FROM mysql_cdc.target_indexes
                          WHERE table_id = t.id AND signature LIKE '1:%'))
  LOOP
    EXECUTE format('ALTER TABLE ONLY %s REPLICA IDENTITY FULL', relation);
  END LOOP;

  -- 1.0 converted between times with and without a zone in UTC, which now has to be said.
  UPDATE mysql_cdc.table_config
  SET options = options || '{"time_zone": "UTC"}',
      target_options = target_options || '{"time_zone": "UTC"}'
  WHERE source_id = mended_id AND options ? 'types' AND NOT options ? 'time_zone';
  UPDATE mysql_cdc.table_patterns SET options = options || '{"time_zone": "UTC"}'
  WHERE source_id = mended_id AND options ? 'types' AND NOT options ? 'time_zone';

  -- 1.0 read a text such as 01/02/2024 in the order of its workers' DateStyle, and its tables keep
  -- that order.  This session may have another DateStyle, so we work out the one that a worker starts
  -- with.  A worker logs in as the bootstrap superuser, whose OID is 10.
  SELECT CASE WHEN style ~* 'ymd' THEN '{"date_order": "YMD"}'
              WHEN style !~* 'mdy|noneuro|\mus\M' THEN '{"date_order": "DMY"}' END
  INTO date_order
  FROM (SELECT reset_val, 0 FROM pg_settings WHERE name = 'DateStyle'
        UNION ALL
        SELECT setting, 1 FROM pg_file_settings WHERE name ILIKE 'DateStyle' AND applied
        UNION ALL
        SELECT split_part(item, '=', 2), 2 + (setdatabase <> 0)::int + 2 * (setrole <> 0)::int
        FROM pg_db_role_setting, unnest(setconfig) item
        WHERE item ILIKE 'DateStyle=%' AND setrole IN (0, 10)
          AND setdatabase IN (0, (SELECT oid FROM pg_database WHERE datname = current_database()))
       ) styles (style, precedence)
  WHERE style ~* 'dmy|mdy|ymd|euro|german|\mus\M'
  ORDER BY precedence DESC LIMIT 1;
  IF date_order IS NOT NULL THEN
    UPDATE mysql_cdc.table_config
    SET options = options || date_order, target_options = target_options || date_order
    WHERE source_id = mended_id AND options ?| '{types, transforms, row_filter, zero_dates}';
    UPDATE mysql_cdc.table_patterns SET options = options || date_order
    WHERE source_id = mended_id AND options ?| '{types, transforms, row_filter, zero_dates}';
  END IF;

  -- 1.0 made a SET into the text '{a,b}', and not 'a,b'.  A table that it was copying gets mended.
  UPDATE mysql_cdc.table_progress SET state = 'pending'
  WHERE source_id = mended_id AND task IS NULL AND state IN ('streaming', 'catching_up')
    AND EXISTS (
      SELECT FROM mysql_cdc.table_config t, unnest(column_origins, target_columns) c (source_place, name)
      JOIN pg_attribute ON attname = name::name JOIN pg_type y ON y.oid = atttypid
      WHERE t.id = table_id AND attrelid = t.target AND options ? 'types'
        AND source_types[source_place + 1] ^@ 'set(' AND typcategory = 'S');

  -- 1.0 may have misread foreign keys, so the server is to confirm those of every table.
  UPDATE mysql_cdc.table_progress SET keys_unconfirmed = true
  WHERE source_id = mended_id AND (state = 'streaming' OR position IS NOT NULL)
    AND NOT EXISTS (SELECT FROM mysql_cdc.poll_sources WHERE source_id = mended_id);

  -- 1.0 left the values of a newly excluded column in the kept events.
  WITH omitted AS (
    SELECT s.id AS subject,
           ARRAY(SELECT lower(name) FROM unnest(source_columns) WITH ORDINALITY c (name, place)
                 WHERE place - 1 <> ALL (column_origins)
                 UNION SELECT lower(jsonb_array_elements_text(target_options -> 'exclude_columns'))
                 EXCEPT SELECT unnest(target_columns)) AS fields
    FROM mysql_cdc.feed_subjects s JOIN mysql_cdc.table_config t ON t.id = s.table_id
    WHERE t.source_id = mended_id
  )
  UPDATE mysql_cdc.feed_events e
  SET key = key - fields, value = value - fields, old_value = old_value - fields
  FROM omitted
  WHERE e.subject = omitted.subject AND operation <> 'ddl'
    AND (key ?| fields OR value ?| fields OR old_value ?| fields);

  -- 1.0 let pg_read_all_data read the tables that it kept beside the targets.
  FOR relation IN
    SELECT c.oid FROM mysql_cdc.table_progress JOIN pg_class c ON c.oid IN (link_table, copy_into)
    WHERE source_id = mended_id AND relname ^@ format('mysql_cdc_staging_%s_', table_id)
  LOOP
    EXECUTE format('ALTER TABLE %s ENABLE ROW LEVEL SECURITY', relation);
  END LOOP;
END $$;
COMMENT ON FUNCTION mend_source IS 'internal: mends what an older version has stored for a source';
