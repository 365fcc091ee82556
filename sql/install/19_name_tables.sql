
-- The names that renamed tables have left lately; see src/source/succession.c.
CREATE TABLE vacated_names (
  source_id integer,
  source_database text,
  source_table text,
  table_id integer NOT NULL UNIQUE,
  vacated_at bigint NOT NULL, -- Unix time, by the log
  superseded boolean NOT NULL, -- its rows went to another target, and it counts as dropped
  had_views boolean NOT NULL,
  PRIMARY KEY (source_id, source_database, source_table)
);
CREATE INDEX ON vacated_names (source_id, vacated_at);

SELECT pg_catalog.pg_extension_config_dump('vacated_names', '');
