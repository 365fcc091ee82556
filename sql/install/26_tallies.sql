
CREATE OR REPLACE FUNCTION tally_tables() RETURNS trigger LANGUAGE plpgsql
  SET search_path = pg_catalog, pg_temp AS $$
DECLARE
  source integer := coalesce(NEW.source_id, OLD.source_id);
BEGIN
  INSERT INTO mysql_cdc.table_tallies AS t
  SELECT source, coalesce(NEW.table_id, OLD.table_id) % 64,
         coalesce(sum(sign) FILTER (WHERE state <> 'dropped'), 0),
         coalesce(sum(sign) FILTER (WHERE state = 'copied'), 0)
  FROM (VALUES (NEW.state, 1), (OLD.state, -1)) AS versions (state, sign)
  ON CONFLICT (source_id, part)
    DO UPDATE SET tables = t.tables + excluded.tables, copied = t.copied + excluded.copied;
  IF TG_OP = 'DELETE' THEN
    DELETE FROM mysql_cdc.table_tallies
    WHERE source_id = source AND part = OLD.table_id % 64 AND tables = 0;
  END IF;
  RETURN NULL;
END $$;
COMMENT ON FUNCTION tally_tables IS 'internal: the trigger that counts the tables of each source';

CREATE OR REPLACE TRIGGER tally AFTER INSERT OR DELETE ON table_progress
  FOR EACH ROW EXECUTE FUNCTION tally_tables();
CREATE OR REPLACE TRIGGER tally_state AFTER UPDATE OF state ON table_progress
  FOR EACH ROW WHEN (OLD.state <> NEW.state AND ARRAY[OLD.state, NEW.state] && '{dropped,copied}')
  EXECUTE FUNCTION tally_tables();
ALTER TABLE table_progress ENABLE ALWAYS TRIGGER tally, ENABLE ALWAYS TRIGGER tally_state;
