
-- The triggers, views and functions that the log has created; see src/follow/ddl_objects.c.
CREATE TABLE logged_objects (
  source_id integer,
  source_database text,
  kind text CHECK (kind IN ('trigger', 'view', 'function')),
  name text,
  reached_by text NOT NULL, -- a trigger's table, or else the object's own name
  PRIMARY KEY (source_id, source_database, kind, name)
);

-- The objects that were taken not to exist when a statement logged as text was judged harmless.
CREATE TABLE absent_objects (
  source_id integer,
  source_database text,
  kind text CHECK (kind IN ('trigger', 'view', 'function')),
  reached_by text,
  PRIMARY KEY (source_id, source_database, kind, reached_by)
);

SELECT pg_catalog.pg_extension_config_dump('logged_objects', '');
SELECT pg_catalog.pg_extension_config_dump('absent_objects', '');
