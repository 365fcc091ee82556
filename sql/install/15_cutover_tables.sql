-- How often rows changed with MySQL's foreign key checks off, which voids an earlier validation.
CREATE TABLE unchecked_changes (
  table_id integer PRIMARY KEY,
  count bigint NOT NULL
);
SELECT pg_catalog.pg_extension_config_dump('unchecked_changes', '');
