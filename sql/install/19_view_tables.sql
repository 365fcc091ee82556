
-- The materialized views to refresh once a table's rows are right; see src/target/dependents.c.
CREATE TABLE emptied_views (
  table_id integer,
  view stored_regclass NOT NULL,
  place integer, -- a view comes after those that it reads
  PRIMARY KEY (table_id, place)
);

SELECT pg_catalog.pg_extension_config_dump('emptied_views', '');
