
DROP FUNCTION migration_report;

CREATE TABLE cutover_proofs (
  source_id integer,
  subject text,
  digest bytea NOT NULL,
  PRIMARY KEY (source_id, subject)
);

CREATE TABLE removed_tables (
  source_id integer,
  source_database text,
  source_table text,
  PRIMARY KEY (source_id, source_database, source_table)
);
SELECT pg_catalog.pg_extension_config_dump('removed_tables', '');
