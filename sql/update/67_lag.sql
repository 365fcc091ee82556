
ALTER TABLE source_progress
  ADD replica_lag interval NOT NULL DEFAULT '0',
  ADD replica_stopped_at timestamptz,
  ADD replica_advice text;
ALTER TABLE table_progress ADD current_as_of timestamptz;
