ALTER TABLE table_config
  ADD altered_in_generation bigint NOT NULL DEFAULT 0;
