
ALTER TABLE published_config
  ADD options jsonb NOT NULL DEFAULT '{}',
  ADD author stored_regrole,
  ADD goes_back boolean NOT NULL DEFAULT false;

ALTER TABLE destination_progress ADD server_identity text;

-- These have gained arguments.
DROP ROUTINE prepare_cutover, cutover, publish_table;
