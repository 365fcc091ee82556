\set ECHO none
-- Each pg_regress script begins with "\i test/prelude.sql". It has servers of its own: the extension
-- is created, :'dsn' names an empty MySQL database "shop" on :port, and "\! mysql_sql" writes to it.
\getenv dsn SOURCE_DSN
\getenv port SOURCE_PORT
\pset null '(null)'
SET datestyle = 'ISO';
SET intervalstyle = 'postgres';
SET timezone = 'UTC';
SET statement_timeout = '2min';
SET mysql_cdc.progress_interval = 0;

-- Waits for a query to return true, for states that mysql_cdc.wait() does not wait for.
CREATE PROCEDURE poll_until(query text) LANGUAGE plpgsql AS $$
DECLARE
  holds boolean;
BEGIN
  LOOP
    EXECUTE query INTO holds;
    EXIT WHEN holds;
    COMMIT;
    PERFORM pg_sleep(0.02);
  END LOOP;
END
$$;
\set ECHO all
