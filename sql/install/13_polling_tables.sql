-- The sources that are polled, and have no log.
CREATE TABLE poll_sources (
  source_id integer PRIMARY KEY,
  poll_interval interval NOT NULL
);

-- A place is MySQL's condition for the rows that come after it, by poll column and key.
CREATE TABLE poll_progress (
  table_id integer PRIMARY KEY,
  source_id integer NOT NULL,
  basis text, -- the copy and the poll column that the places are of
  place text, -- the next poll starts here,
  next_overlap text, -- the next overlap here,
  later_overlap text, -- and the one after that here
  overlapped_at timestamptz,
  compared_at timestamptz NOT NULL,
  comparison_seconds double precision NOT NULL
) WITH (fillfactor = 50);

SELECT pg_catalog.pg_extension_config_dump('poll_sources', '');
SELECT pg_catalog.pg_extension_config_dump('poll_progress', '');
