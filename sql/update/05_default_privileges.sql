
/*
 * Version 1.0 let ALTER DEFAULT PRIVILEGES hand out its routines.  Postgres recorded those grants as
 * the initial ones.  A role loses the ones that are a manager's, unless it has been made a manager.
 */
DO $$
DECLARE
  statement text;
BEGIN
  FOR statement IN
    SELECT format('REVOKE ALL ON ROUTINE %s FROM %s CASCADE', p.oid::regprocedure, r.oid::regrole)
    FROM pg_proc p
    JOIN pg_init_privs i ON i.classoid = p.tableoid AND i.objoid = p.oid
    CROSS JOIN aclexplode(i.initprivs) a
    JOIN pg_roles r ON r.oid = a.grantee AND r.oid <> p.proowner
    WHERE pronamespace = 'mysql_cdc'::regnamespace AND provolatile = 'v'
      AND proname NOT IN ('activity', 'add_consumer', 'remove_consumer', 'read_changes',
                          'acknowledge')
      AND NOT has_foreign_data_wrapper_privilege(r.oid, 'mysql_cdc', 'USAGE')
  LOOP
    EXECUTE statement;
  END LOOP;
END $$;
