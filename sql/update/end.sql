
SELECT mend_source(id) FROM source_config;

/*
 * Gives roles their privileges on the new functions and views, from the notes of
 * 06_save_grants.sql.
 */
CREATE TEMP TABLE mysql_cdc_script_grants AS
SELECT classid, objid, grantee FROM pg_temp.mysql_cdc_grants
EXCEPT SELECT classid, objid, grantee FROM pg_temp.mysql_cdc_old_grants;

DO $$
DECLARE
  statement text;
BEGIN
  FOR statement IN
    -- The script has taken two kinds of grant away: those on routines to PUBLIC, and those on
    -- objects that it had to drop and create again.
    SELECT format('GRANT %s ON %s %s TO %s %s', privilege_type, kind,
                  (pg_identify_object(classid, new.objid, 0)).identity,
                  coalesce(nullif(grantee, 0)::regrole::text, 'PUBLIC'),
                  CASE WHEN is_grantable THEN 'WITH GRANT OPTION' END)
    FROM pg_temp.mysql_cdc_old_grants old
    JOIN pg_temp.mysql_cdc_objects new USING (classid, name)
    WHERE new.objid = old.objid AND kind = 'ROUTINE' AND grantee = 0
       OR (classid, old.objid) NOT IN (SELECT classid, objid FROM pg_temp.mysql_cdc_objects)
    UNION ALL
    -- The view tables has come to call these functions.
    SELECT format('GRANT EXECUTE ON FUNCTION mysql_cdc.activity, mysql_cdc.live_counts,'
                  ' mysql_cdc.polled_lag TO %s',
                  coalesce(nullif(grantee, 0)::regrole::text, 'PUBLIC'))
    FROM pg_temp.mysql_cdc_old_grants WHERE name = 'tables' AND privilege_type = 'SELECT'
    UNION ALL
    SELECT format('SELECT mysql_cdc.%I(%L)', granter, role) FROM pg_temp.mysql_cdc_old_roles
  LOOP
    EXECUTE statement;
  END LOOP;
END $$;

/*
 * After any GRANT or REVOKE in an extension's script, Postgres records all privileges on that
 * object as its initial ones, and pg_dump leaves those out.  The users' grants would be missing
 * from every later dump, so they must leave that record, for which there is no command.  From
 * Postgres 17 on, pg_shdepend lists the roles of the record too.
 */
WITH users_grants AS (
  SELECT classid, objid, grantee FROM pg_temp.mysql_cdc_grants
  EXCEPT TABLE pg_temp.mysql_cdc_script_grants
), dependencies AS (
  DELETE FROM pg_shdepend
  WHERE dbid = (SELECT oid FROM pg_database WHERE datname = current_database())
    AND (classid, objid, refobjid) IN (TABLE users_grants) AND objsubid = 0 AND deptype = 'i'
)
UPDATE pg_init_privs
SET initprivs = ARRAY(SELECT item FROM unnest(initprivs) item
                      WHERE NOT EXISTS (SELECT FROM aclexplode(ARRAY[item])
                                        WHERE (classoid, objoid, grantee) IN (TABLE users_grants)))
WHERE (classoid, objoid) IN (SELECT classid, objid FROM users_grants) AND objsubid = 0;

DROP TABLE pg_temp.mysql_cdc_old_grants, pg_temp.mysql_cdc_old_roles, pg_temp.mysql_cdc_script_grants;
DROP VIEW pg_temp.mysql_cdc_grants, pg_temp.mysql_cdc_objects;
