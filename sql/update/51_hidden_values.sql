
-- Version 1.0 left the values of a newly excluded column in the kept events.
WITH omitted AS (
  SELECT s.id AS subject,
         ARRAY(SELECT lower(name) FROM unnest(source_columns) WITH ORDINALITY c (name, place)
               WHERE place - 1 <> ALL (column_origins)
               UNION SELECT lower(jsonb_array_elements_text(target_options -> 'exclude_columns'))
               EXCEPT SELECT unnest(target_columns)) AS fields
  FROM feed_subjects s JOIN table_config t ON t.id = s.table_id
)
UPDATE feed_events SET key = key - fields, value = value - fields, old_value = old_value - fields
FROM omitted
WHERE feed_events.subject = omitted.subject AND operation <> 'ddl'
  AND (key ?| fields OR value ?| fields OR old_value ?| fields);

-- It also let pg_read_all_data read the tables that it keeps beside the targets.
UPDATE pg_class c SET relrowsecurity = true FROM table_progress
WHERE c.oid IN (link_table, copy_into) AND relname ^@ format('mysql_cdc_staging_%s_', table_id);
