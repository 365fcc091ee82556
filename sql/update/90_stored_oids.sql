
-- Several dropped tables are one and the same after a restore.
ALTER TABLE published_config DROP CONSTRAINT published_config_destination_id_relation_key;

/*
 * Gives every regclass and regrole column its new type.  Postgres refuses that for a column that a
 * view reads, and dropping the views would take users' own views along.  So each view is first
 * replaced by one that reads nothing, until its real definition follows below.
 */
DO $$
DECLARE
  statement text;
BEGIN
  FOR statement IN
    SELECT format('CREATE OR REPLACE VIEW %s AS SELECT %s', c.oid::regclass,
                  string_agg(format('NULL::%s %s AS %I', format_type(atttypid, atttypmod),
                                    'COLLATE ' || nullif(attcollation, 0)::regcollation, attname),
                             ', ' ORDER BY attnum))
    FROM pg_class c
    JOIN pg_attribute ON attrelid = c.oid AND attnum > 0
    JOIN pg_depend ON (classid, objid, deptype) = (c.tableoid, c.oid, 'e')
    WHERE relnamespace = 'mysql_cdc'::regnamespace AND relkind = 'v'
    GROUP BY c.oid
  LOOP
    EXECUTE statement;
  END LOOP;

  FOR statement IN
    SELECT format('ALTER TABLE %s ALTER %I TYPE stored_%s', c.oid::regclass, attname, atttypid::regtype)
    FROM pg_class c
    JOIN pg_attribute ON attrelid = c.oid AND atttypid IN ('regclass'::regtype, 'regrole'::regtype)
    JOIN pg_depend ON (classid, objid, deptype) = (c.tableoid, c.oid, 'e')
    WHERE relnamespace = 'mysql_cdc'::regnamespace AND relkind = 'r'
  LOOP
    EXECUTE statement;
  END LOOP;
END $$;
