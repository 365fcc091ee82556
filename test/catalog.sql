-- One line for each fact about the extension's objects, for comparing two databases.
WITH objects AS (
  SELECT classid, objid FROM pg_depend
  WHERE refclassid = 'pg_extension'::regclass AND deptype = 'e'
    AND refobjid = (SELECT oid FROM pg_extension WHERE extname = 'mysql_cdc')
), relations AS (
  SELECT *, oid::regclass AS name FROM pg_class
  WHERE oid IN (SELECT objid FROM objects WHERE classid = 'pg_class'::regclass)
), privileges (classid, objid, acl, default_acl) AS (
  SELECT tableoid, oid, relacl, acldefault(CASE relkind WHEN 'S' THEN 's' ELSE 'r' END::"char", relowner)
  FROM pg_class WHERE oid IN (SELECT oid FROM relations)
  UNION ALL
  SELECT tableoid, oid, proacl, acldefault('f', proowner) FROM pg_proc
  WHERE pronamespace = 'mysql_cdc'::regnamespace
  UNION ALL
  SELECT tableoid, oid, nspacl, acldefault('n', nspowner) FROM pg_namespace WHERE nspname = 'mysql_cdc'
  UNION ALL
  SELECT tableoid, oid, fdwacl, acldefault('F', fdwowner) FROM pg_foreign_data_wrapper
)
SELECT concat_ws(' ', 'member', pg_describe_object(classid, objid, 0),
                 obj_description(objid, classid::regclass::name))
FROM objects
UNION ALL
SELECT concat_ws(' ', 'relation', name, relkind, relpersistence, relreplident, relrowsecurity,
                 relforcerowsecurity, reloptions, relam, pg_get_viewdef(oid))
FROM relations
UNION ALL
SELECT concat_ws(' ', 'column', name, rank() OVER (PARTITION BY attrelid ORDER BY attnum), attname,
                 format_type(atttypid, atttypmod), attnotnull, attcollation::regcollation,
                 attstorage, attidentity, attgenerated, attacl, pg_get_expr(adbin, adrelid),
                 col_description(attrelid, attnum))
FROM relations r
JOIN pg_attribute ON attrelid = r.oid AND attnum > 0 AND NOT attisdropped
LEFT JOIN pg_attrdef ON adrelid = attrelid AND adnum = attnum
UNION ALL
SELECT concat_ws(' ', 'constraint', name, conname, pg_get_constraintdef(c.oid))
FROM relations r JOIN pg_constraint c ON conrelid = r.oid
UNION ALL
SELECT concat_ws(' ', pg_get_indexdef(indexrelid), indisreplident)
FROM relations r JOIN pg_index ON indrelid = r.oid
UNION ALL
SELECT concat_ws(' ', 'sequence', name, seqtypid::regtype, seqstart, seqincrement, seqmax, seqmin,
                 seqcache, seqcycle)
FROM relations r JOIN pg_sequence ON seqrelid = r.oid
UNION ALL
SELECT concat_ws(' ', pg_get_triggerdef(t.oid), tgenabled)
FROM relations r JOIN pg_trigger t ON tgrelid = r.oid
UNION ALL
SELECT concat_ws(' ', 'policy', p) FROM pg_policies p WHERE schemaname = 'mysql_cdc'
UNION ALL
SELECT concat_ws(' ', 'event trigger', evtname, evtevent, evtfoid::regproc, evtenabled, evttags)
FROM pg_event_trigger WHERE (tableoid, oid) IN (TABLE objects)
UNION ALL
SELECT pg_get_functiondef(oid) FROM pg_proc WHERE pronamespace = 'mysql_cdc'::regnamespace
UNION ALL
SELECT concat_ws(' ', 'wrapper', fdwname, fdwhandler::regproc, fdwvalidator::regproc, fdwoptions)
FROM pg_foreign_data_wrapper
UNION ALL
SELECT concat_ws(' ', 'dumped', relation::regclass, condition)
FROM pg_extension, unnest(extconfig, extcondition) AS dumped (relation, condition)
WHERE extname = 'mysql_cdc'
UNION ALL
SELECT concat_ws(' ', 'privilege on', pg_describe_object(classid, objid, 0), item)
FROM privileges, unnest(coalesce(acl, default_acl)) item
UNION ALL
-- pg_dump leaves these privileges out.
SELECT concat_ws(' ', 'initial privilege on', pg_describe_object(classid, objid, 0), item)
FROM privileges
LEFT JOIN pg_init_privs ON (classoid, objoid, objsubid) = (classid, objid, 0),
unnest(coalesce(initprivs, default_acl)) item
