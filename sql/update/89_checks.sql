
ALTER TABLE source_settings ADD check_not_before timestamptz;
ALTER TABLE table_progress ADD checked_at timestamptz NOT NULL DEFAULT now(), ADD verified_at timestamptz;
CREATE INDEX table_progress_turns ON table_progress (source_id, checked_at) WHERE state = 'streaming';
UPDATE table_progress SET checked_at = copied_at, verified_at = copied_at WHERE copied_at IS NOT NULL;
