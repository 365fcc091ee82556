
/*
 * Version 1.0 did not record who wrote an expression, so its rows have no author, also when they
 * come from a dump.  The author was the owner, unless the expression was inherited.  That is taken
 * to be so if an earlier table has the same one, and its owner lacks this owner's privileges.
 */
CREATE OR REPLACE FUNCTION presumed_author(source integer, heir_id integer, heir_owner regrole,
                                           heir_options jsonb)
  RETURNS regrole LANGUAGE sql STABLE
BEGIN ATOMIC
  SELECT CASE count(DISTINCT owner) WHEN 0 THEN heir_owner::oid WHEN 1 THEN min(owner::oid)
                                    ELSE 0::oid END::regrole
  FROM table_config
  WHERE source_id = source AND (id >= heir_id) IS NOT TRUE
    AND NOT pg_has_role(owner::oid, heir_owner::oid, 'USAGE')
    AND (strpos(heir_options ->> 'row_filter', nullif(options ->> 'row_filter', '')) > 0
         OR EXISTS (SELECT * FROM jsonb_each(heir_options -> 'transforms')
                    INTERSECT SELECT * FROM jsonb_each(options -> 'transforms')));
END;
COMMENT ON FUNCTION presumed_author IS 'internal: who wrote expressions that version 1.0 stored';

UPDATE table_config SET author = presumed_author(source_id, id, owner, options)
WHERE author IS NULL;
UPDATE table_patterns SET author = presumed_author(source_id, NULL, owner, options)
WHERE author IS NULL;

