
-- Workers write as logical replication does, so an ordinary trigger sleeps through their changes.

CREATE OR REPLACE FUNCTION note_idle_triggers(relation oid, only_trigger oid DEFAULT NULL)
  RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
  names text;
  commands text;
BEGIN
  SELECT string_agg(format('%I on %s', tgname, tgrelid::regclass), ', ' ORDER BY tgrelid, tgname),
         string_agg(format('ALTER TABLE %s ENABLE ALWAYS TRIGGER %I;', tgrelid::regclass, tgname),
                    ' ' ORDER BY tgrelid, tgname)
  INTO names, commands
  FROM pg_trigger t
  WHERE tgrelid = ANY (relation || ARRAY(SELECT relid::oid FROM pg_partition_tree(relation)))
    AND tgenabled = 'O' AND NOT tgisinternal AND oid = coalesce(only_trigger, oid)
    AND NOT EXISTS (SELECT FROM pg_trigger WHERE oid = t.tgparentid AND tgenabled = 'O');
  IF names IS NOT NULL THEN
    RAISE NOTICE 'changes from MySQL will not fire trigger %', names
      USING HINT = format('If they should, run: %s', commands);
  END IF;
END $$;
COMMENT ON FUNCTION note_idle_triggers IS
  'internal: gives notice of the triggers on a target that replicated changes will not fire';

CREATE OR REPLACE FUNCTION note_new_trigger() RETURNS event_trigger LANGUAGE plpgsql
  SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
  PERFORM mysql_cdc.note_idle_triggers(tgrelid, t.oid)
  FROM pg_event_trigger_ddl_commands() JOIN pg_trigger t ON t.tableoid = classid AND t.oid = objid
  WHERE NOT in_extension AND EXISTS (
    SELECT FROM mysql_cdc.table_config
    WHERE target = ANY (tgrelid || ARRAY(SELECT relid::oid FROM pg_partition_ancestors(tgrelid))));
END $$;
COMMENT ON FUNCTION note_new_trigger IS 'internal: the event trigger that does so for a new one';

DROP EVENT TRIGGER IF EXISTS mysql_cdc_new_trigger;
CREATE EVENT TRIGGER mysql_cdc_new_trigger ON ddl_command_end WHEN TAG IN ('CREATE TRIGGER')
  EXECUTE FUNCTION note_new_trigger();
