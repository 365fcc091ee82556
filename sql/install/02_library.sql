-- Installing new files does not replace the library that a running server has loaded.  Every
-- version has the first of these settings, and every version after 1.0 the second.
DO $$
BEGIN
  IF EXISTS (SELECT FROM pg_catalog.pg_settings WHERE name = 'mysql_cdc.max_copy_workers')
     AND pg_catalog.current_setting('mysql_cdc.version', true) IS DISTINCT FROM '1.1' THEN
    RAISE object_not_in_prerequisite_state USING
      MESSAGE = 'the server still runs another version of the mysql_cdc library',
      HINT = 'Restart the server, and try again.';
  END IF;
END $$;

