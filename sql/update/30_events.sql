
ALTER TABLE feed_subjects ADD last_readers name[];

-- Version 1.0 left out of the index the events that it wrote during a REINDEX CONCURRENTLY.
REINDEX TABLE feed_events;
