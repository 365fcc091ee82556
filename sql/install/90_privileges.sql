CREATE OR REPLACE FUNCTION grant_watcher(role regrole) RETURNS void LANGUAGE plpgsql
  SET search_path = pg_catalog, pg_temp AS $$
DECLARE
  object text;
BEGIN
  EXECUTE format('GRANT USAGE ON SCHEMA mysql_cdc TO %s', role);
  FOR object IN
    SELECT 'SELECT ON ' || oid::regclass FROM pg_class
    WHERE relnamespace = 'mysql_cdc'::regnamespace AND relkind = 'v'
    UNION ALL
    -- What the views call, and the pure functions that indexes and transforms may use.
    SELECT 'EXECUTE ON FUNCTION ' || oid::regprocedure FROM pg_proc
    WHERE pronamespace = 'mysql_cdc'::regnamespace AND prokind = 'f'
      AND (provolatile <> 'v' AND NOT prosecdef OR EXISTS (
        SELECT FROM pg_depend WHERE classid = 'pg_rewrite'::regclass
          AND refclassid = 'pg_proc'::regclass AND refobjid = pg_proc.oid
          AND objid IN (SELECT r.oid FROM pg_rewrite r JOIN pg_class v ON v.oid = r.ev_class
                        WHERE v.relnamespace = pronamespace)))
  LOOP
    EXECUTE format('GRANT %s TO %s', object, role);
  END LOOP;
END $$;
COMMENT ON FUNCTION grant_watcher IS 'lets a role read the views';

CREATE OR REPLACE FUNCTION grant_manager(role regrole) RETURNS void LANGUAGE plpgsql
  SET search_path = pg_catalog, pg_temp AS $$
BEGIN
  PERFORM mysql_cdc.grant_watcher(role);
  EXECUTE format('GRANT EXECUTE ON ALL ROUTINES IN SCHEMA mysql_cdc TO %s', role);
  EXECUTE format('GRANT USAGE ON FOREIGN DATA WRAPPER mysql_cdc TO %s', role);
END $$;
COMMENT ON FUNCTION grant_manager IS 'lets a role add sources, and manage those that it owns';

REVOKE ALL ON ALL ROUTINES IN SCHEMA mysql_cdc FROM PUBLIC;
