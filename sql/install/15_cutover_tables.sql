-- How often rows changed with MySQL's foreign key checks off, which voids an earlier validation.
CREATE TABLE unchecked_changes (
  table_id integer PRIMARY KEY,
  count bigint NOT NULL
);
SELECT pg_catalog.pg_extension_config_dump('unchecked_changes', '');

-- The scans of prepare_cutover() that have found nothing; see src/migrate/gate.c.
CREATE TABLE cutover_proofs (
  source_id integer,
  subject text,
  digest bytea NOT NULL,
  PRIMARY KEY (source_id, subject)
);

-- The tables that remove_table() was called on, which a cut-over may leave behind.
CREATE TABLE removed_tables (
  source_id integer,
  source_database text,
  source_table text,
  PRIMARY KEY (source_id, source_database, source_table)
);
SELECT pg_catalog.pg_extension_config_dump('removed_tables', '');
