ALTER TABLE source_servers
  ADD log_has_gaps boolean NOT NULL DEFAULT false,
  ADD replica_position text;

