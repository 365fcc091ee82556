
/*
 * Postgres installs into the schema mysql_cdc even if another role has made it.  A function or an
 * operator there that fits its arguments better than Postgres's own would be run by this script, as
 * a superuser, and built into the views.  So this check comes first, and trusts only pg_catalog.
 */
DO $$
DECLARE
  script_path text := pg_catalog.current_setting('search_path');
  culprits text;
BEGIN
  PERFORM pg_catalog.set_config('search_path', 'pg_catalog, pg_temp', true);

  SELECT nspowner::regrole INTO culprits FROM pg_namespace JOIN pg_roles r ON r.oid = nspowner
  WHERE nspname = 'mysql_cdc' AND NOT rolsuper;
  IF FOUND THEN
    RAISE insufficient_privilege USING
      MESSAGE = format('schema mysql_cdc belongs to role %s, which is not a superuser', culprits),
      HINT = 'Use ALTER SCHEMA mysql_cdc OWNER TO CURRENT_USER, and try again.';
  END IF;

  SELECT string_agg(pg_describe_object(classid, objid, 0), ', ' ORDER BY objid) INTO culprits
  FROM pg_depend d
  WHERE refclassid = 'pg_namespace'::regclass AND refobjid = 'mysql_cdc'::regnamespace
    AND deptype = 'n' AND classid <> 'pg_extension'::regclass
    AND NOT EXISTS (
      SELECT FROM pg_depend m JOIN pg_extension e ON e.oid = m.refobjid AND extname = 'mysql_cdc'
      WHERE (m.classid, m.objid, m.deptype) = (d.classid, d.objid, 'e'))
    AND NOT EXISTS (
      SELECT FROM pg_roles r
      WHERE rolsuper AND r.oid = CASE classid
        WHEN 'pg_class'::regclass THEN (SELECT relowner FROM pg_class WHERE oid = objid)
        WHEN 'pg_proc'::regclass THEN (SELECT proowner FROM pg_proc WHERE oid = objid) END);
  IF culprits IS NOT NULL THEN
    RAISE insufficient_privilege USING
      MESSAGE = 'schema mysql_cdc holds objects that are not the extension''s',
      DETAIL = format('They are: %s.', culprits),
      HINT = 'Move them away with ALTER ... SET SCHEMA, and try again.';
  END IF;

  -- Default privileges may have let others create such objects from now on.
  FOR culprits IN
    SELECT DISTINCT coalesce(nullif(grantee, 0)::regrole::text, 'PUBLIC')
    FROM pg_namespace, aclexplode(nspacl)
    WHERE nspname = 'mysql_cdc' AND privilege_type = 'CREATE' AND grantee <> nspowner
  LOOP
    EXECUTE format('REVOKE CREATE ON SCHEMA mysql_cdc FROM %s CASCADE', culprits);
  END LOOP;

  PERFORM set_config('search_path', script_path, true);
END $$;

