
CREATE OR REPLACE FUNCTION as_of_query(history regtype, moment timestamptz) RETURNS text
  AS 'MODULE_PATHNAME', 'mysql_cdc_as_of_query' LANGUAGE c STABLE STRICT;
COMMENT ON FUNCTION as_of_query IS 'internal: the query that as_of() runs';

CREATE OR REPLACE FUNCTION as_of(history anyelement, moment timestamptz) RETURNS SETOF anyelement
  LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
  IF moment IS NOT NULL THEN
    RETURN QUERY EXECUTE mysql_cdc.as_of_query(pg_typeof(history), moment) USING moment;
  END IF;
END $$;
COMMENT ON FUNCTION as_of IS
  'gives a table as it was at a moment, from its history: as_of(NULL::audit.orders, moment)';
