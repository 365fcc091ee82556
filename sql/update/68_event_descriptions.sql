
ALTER TABLE feed_subjects ADD description jsonb;
ALTER TABLE feed_events ADD json_nulls jsonb, ADD server_id bigint, ADD thread_id bigint, ADD ordinal bigint;
DROP FUNCTION feed_between;

-- debezium() gets another argument.  A user's view that calls the old function keeps that one.
DO $$
BEGIN
  DROP FUNCTION mysql_cdc.debezium;
EXCEPTION WHEN dependent_objects_still_exist THEN
  ALTER FUNCTION mysql_cdc.debezium RENAME TO debezium_1_0;
  ALTER EXTENSION mysql_cdc DROP FUNCTION mysql_cdc.debezium_1_0;
END $$;
