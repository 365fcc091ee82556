CREATE TABLE source_settings (
  source_id integer PRIMARY KEY,
  restore_command text,
  stop_at text,
  omits_cascades boolean NOT NULL DEFAULT false, -- its log was seen to, whatever the server says
  needs_mending boolean NOT NULL DEFAULT true, -- rows of version 1.0 get this default; see mend_source
  check_not_before timestamptz -- see src/worker/check_worker.c
);

-- What a server was like when last seen, so that its archive can be read while it is down.
CREATE TABLE source_servers (
  source_id integer PRIMARY KEY,
  mariadb boolean NOT NULL,
  version integer NOT NULL,
  server_id bigint NOT NULL,
  identity text NOT NULL,
  has_gtids boolean NOT NULL,
  logs_cascades boolean NOT NULL,
  explicit_defaults boolean NOT NULL,
  lower_case_names integer NOT NULL,
  collations text[] NOT NULL,
  log_has_gaps boolean NOT NULL DEFAULT false,
  replica_position text -- MariaDB's gtid_slave_pos, if it does not log what it applies
);

SELECT pg_catalog.pg_extension_config_dump('source_settings', '');
SELECT pg_catalog.pg_extension_config_dump('source_servers', '');
