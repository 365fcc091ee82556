REVOKE ALL ON ALL ROUTINES IN SCHEMA mysql_cdc FROM PUBLIC;

-- Whoever writes to a table evaluates its indexes, so this pure function stays open to them.
GRANT EXECUTE ON FUNCTION collation_key TO PUBLIC;

CREATE FUNCTION grant_watcher(role regrole) RETURNS void LANGUAGE plpgsql
  SET search_path = pg_catalog, pg_temp AS $$
BEGIN
  EXECUTE format('GRANT USAGE ON SCHEMA mysql_cdc TO %s', role);
  EXECUTE format('GRANT EXECUTE ON FUNCTION mysql_cdc.activity TO %s', role);
  EXECUTE format('GRANT SELECT ON mysql_cdc.sources, mysql_cdc.tables, mysql_cdc.columns,
                  mysql_cdc.events, mysql_cdc.altered_values, mysql_cdc.status TO %s', role);
END $$;
COMMENT ON FUNCTION grant_watcher IS 'lets a role read the views';

CREATE FUNCTION grant_manager(role regrole) RETURNS void LANGUAGE plpgsql
  SET search_path = pg_catalog, pg_temp AS $$
BEGIN
  PERFORM mysql_cdc.grant_watcher(role);
  EXECUTE format('GRANT EXECUTE ON ALL ROUTINES IN SCHEMA mysql_cdc TO %s', role);
  EXECUTE format('GRANT USAGE ON FOREIGN DATA WRAPPER mysql_cdc TO %s', role);
END $$;
COMMENT ON FUNCTION grant_manager IS 'lets a role add sources, and manage those that it owns';

REVOKE ALL ON FUNCTION grant_watcher, grant_manager FROM PUBLIC;
