
ALTER TABLE table_progress
  ADD cascades_stalled_at bigint,
  ADD rows_misplaced boolean NOT NULL DEFAULT false;
