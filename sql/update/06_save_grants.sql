
/*
 * Notes what roles have been granted, while the old functions and views are still in place.
 * end.sql reads these notes.
 */
CREATE TEMP VIEW mysql_cdc_objects (classid, objid, kind, name, acl) AS
SELECT tableoid, oid, 'TABLE', relname, relacl FROM pg_class
WHERE relnamespace = 'mysql_cdc'::regnamespace AND relkind = 'v'
UNION ALL
SELECT tableoid, oid, 'ROUTINE', proname, coalesce(proacl, acldefault('f', proowner)) FROM pg_proc
WHERE pronamespace = 'mysql_cdc'::regnamespace
UNION ALL
SELECT tableoid, oid, 'SCHEMA', nspname, nspacl FROM pg_namespace WHERE nspname = 'mysql_cdc'
UNION ALL
SELECT tableoid, oid, 'FOREIGN DATA WRAPPER', fdwname, fdwacl FROM pg_foreign_data_wrapper
WHERE fdwname = 'mysql_cdc';

CREATE TEMP VIEW mysql_cdc_grants AS
SELECT classid, objid, name, grantee, privilege_type, is_grantable
FROM pg_temp.mysql_cdc_objects, aclexplode(acl) WHERE grantee <> grantor;

CREATE TEMP TABLE mysql_cdc_old_grants AS TABLE pg_temp.mysql_cdc_grants;
CREATE TEMP TABLE mysql_cdc_old_roles (role regrole, granter text);

/*
 * Nothing records who was given to grant_watcher() and its siblings.  A role counts as a watcher
 * if calling the old grant_watcher() would give it nothing new.  A role that was granted only some
 * of those privileges, or had one revoked, therefore gains none from the update.
 */
DO $$
DECLARE
  role regrole;
  granter text;
  has_all boolean;
BEGIN
  FOR role IN SELECT DISTINCT grantee FROM pg_temp.mysql_cdc_old_grants WHERE grantee <> 0 LOOP
    FOREACH granter IN ARRAY '{grant_watcher, grant_consumer, grant_manager}'::text[] LOOP
      BEGIN
        EXECUTE format('SELECT mysql_cdc.%I($1)', granter) USING role;
        has_all := NOT EXISTS (TABLE pg_temp.mysql_cdc_grants
                               EXCEPT TABLE pg_temp.mysql_cdc_old_grants);
        RAISE transaction_rollback;
      EXCEPTION WHEN transaction_rollback THEN
        INSERT INTO pg_temp.mysql_cdc_old_roles SELECT role, granter WHERE has_all;
      END;
    END LOOP;
  END LOOP;
END $$;
