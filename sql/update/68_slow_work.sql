
ALTER TABLE table_config
  ADD revision bigint NOT NULL DEFAULT 0;
ALTER TABLE table_progress
  ADD slow_work text NOT NULL DEFAULT 'none',
  ADD donor integer,
  ADD setbacks integer NOT NULL DEFAULT 0,
  ADD CONSTRAINT slow_work_is_behind CHECK (slow_work = 'none' OR place = 'behind');
CREATE INDEX table_progress_slow_work ON table_progress (source_id) WHERE slow_work <> 'none';
