
-- Every table of the schema is closed to other roles; src/api/guard.c says why.

CREATE OR REPLACE FUNCTION guard_read() RETURNS boolean
  AS 'MODULE_PATHNAME', 'mysql_cdc_guard_read' LANGUAGE c IMMUTABLE;
COMMENT ON FUNCTION guard_read IS 'internal: the policy that keeps readers out of the catalog';

CREATE OR REPLACE FUNCTION guard_write() RETURNS trigger
  AS 'MODULE_PATHNAME', 'mysql_cdc_guard_write' LANGUAGE c;
COMMENT ON FUNCTION guard_write IS 'internal: the trigger that keeps writers out of the catalog';

REVOKE ALL ON FUNCTION guard_read, guard_write FROM PUBLIC;

DO $$
DECLARE
  extension oid := (SELECT oid FROM pg_extension WHERE extname = 'mysql_cdc');
  -- This script has just written the extension's row, as it has those of the new members.
  script xid := (SELECT xmin FROM pg_extension WHERE oid = extension);
  relation regclass;
  statement text;
BEGIN
  FOR relation IN
    SELECT c.oid FROM pg_class c JOIN pg_depend ON classid = c.tableoid AND objid = c.oid
    WHERE refobjid = extension AND deptype = 'e' AND relkind IN ('r', 'p')
  LOOP
    EXECUTE format('ALTER TABLE %s ENABLE ROW LEVEL SECURITY', relation);
    IF NOT EXISTS (SELECT FROM pg_policy WHERE polrelid = relation AND polname = 'guard') THEN
      EXECUTE format('CREATE POLICY guard ON %s USING (guard_read())', relation);
    END IF;
    EXECUTE format('CREATE OR REPLACE TRIGGER guard BEFORE INSERT OR UPDATE OR DELETE OR TRUNCATE
                    ON %s EXECUTE FUNCTION guard_write()', relation);
    -- Workers run users' triggers and expressions under session_replication_role = replica.
    EXECUTE format('ALTER TABLE %s ENABLE ALWAYS TRIGGER guard', relation);
  END LOOP;

  -- Takes back what ALTER DEFAULT PRIVILEGES gave.  Older views and routines keep their grants.
  FOR statement IN
    SELECT DISTINCT format('REVOKE ALL ON %s FROM %s CASCADE', object,
                           coalesce(nullif(grantee, 0)::regrole::text, 'PUBLIC'))
    FROM pg_depend d,
         LATERAL (SELECT oid::regclass::text, relowner, relacl FROM pg_class
                  WHERE tableoid = classid AND oid = objid AND (relkind <> 'v' OR d.xmin = script)
                  UNION ALL
                  SELECT 'ROUTINE ' || oid::regprocedure, proowner, proacl FROM pg_proc
                  WHERE tableoid = classid AND oid = objid AND d.xmin = script
                 ) member (object, owner, privileges),
         aclexplode(privileges)
    WHERE refobjid = extension AND deptype = 'e' AND grantee <> owner
  LOOP
    EXECUTE statement;
  END LOOP;
END $$;

-- Without this, such a role would be told only that it may not call the function.
GRANT EXECUTE ON FUNCTION guard_read TO pg_read_all_data;
