
-- Marks the given tables, or with NULL all of our own; src/catalog/unpublished.c says why.
-- Postgres still wants a replica identity of those that a publication takes in.
CREATE OR REPLACE FUNCTION hide_from_subscribers(tables oid[]) RETURNS void LANGUAGE plpgsql
  SET search_path = pg_catalog, pg_temp AS $$
BEGIN
  IF tables IS NULL THEN
    tables := ARRAY(
      SELECT objid FROM pg_depend
      WHERE (classid, refclassid, deptype) = ('pg_class'::regclass, 'pg_extension'::regclass, 'e')
        AND refobjid = (SELECT oid FROM pg_extension WHERE extname = 'mysql_cdc')
      UNION ALL
      SELECT relation FROM mysql_cdc.table_progress, unnest(ARRAY[link_table, copy_into]::oid[]) relation
      WHERE coalesce(link_table, copy_into) IS NOT NULL
        AND (SELECT relname FROM pg_class WHERE oid = relation) ^@ format('mysql_cdc_staging_%s_', table_id));
  END IF;
  UPDATE pg_class c SET relrewrite = oid, relreplident = CASE
    WHEN relkind = 't' OR EXISTS (SELECT FROM pg_index WHERE indrelid = c.oid AND indisprimary)
    THEN relreplident ELSE 'f' END
  WHERE relrewrite = 0 AND oid = ANY (ARRAY(
    SELECT unnest(ARRAY[oid, reltoastrelid]) FROM pg_class WHERE oid = ANY (tables) AND relkind = 'r'));
END $$;
COMMENT ON FUNCTION hide_from_subscribers IS
  'internal: keeps the extension''s own tables out of logical replication';

SELECT hide_from_subscribers(NULL);
