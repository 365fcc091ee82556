
-- Version 1.0 may have misread foreign keys, so the server is to confirm those of every table.
ALTER TABLE table_progress ADD keys_unconfirmed boolean NOT NULL DEFAULT false;
UPDATE table_progress p SET keys_unconfirmed = true
WHERE (state = 'streaming' OR position IS NOT NULL)
  AND NOT EXISTS (SELECT FROM poll_sources s WHERE s.source_id = p.source_id);

ALTER TABLE source_settings ADD omits_cascades boolean NOT NULL DEFAULT false;
