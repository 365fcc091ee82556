
ALTER TABLE table_progress ADD cascades_stalled_at bigint;
