
ALTER TABLE table_config
  ADD has_cascades boolean,
  ADD parent_names text[];
CREATE INDEX table_config_by_name ON table_config (lower(source_table), source_id);
CREATE INDEX table_config_by_shard ON table_config (target, (options ->> 'shard'))
  WHERE options ->> 'shard' IS NOT NULL;
CREATE INDEX table_config_untidy ON table_config (source_id) WHERE untidy;
CREATE INDEX table_config_renamed ON table_config (source_id) WHERE former_table IS NOT NULL;
CREATE INDEX table_config_unoutlined ON table_config (source_id) WHERE has_cascades IS NULL;
CREATE INDEX table_progress_unconfirmed ON table_progress (source_id) WHERE keys_unconfirmed;
CREATE INDEX table_progress_in_trouble ON table_progress (source_id) WHERE last_error IS NOT NULL;
CREATE INDEX table_progress_conflicted ON table_progress (source_id) WHERE conflicts > 0;
CREATE INDEX table_progress_behind ON table_progress (source_id, redefine) WHERE position IS NOT NULL;
