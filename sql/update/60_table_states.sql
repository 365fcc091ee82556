
ALTER TABLE table_progress
  ADD task text,
  ADD place text NOT NULL DEFAULT 'nowhere',
  ADD redefine text NOT NULL DEFAULT 'nothing',
  ADD described_at bigint[],
  ADD first_fill boolean NOT NULL DEFAULT false,
  ADD is_copy boolean NOT NULL DEFAULT false,
  ADD wants_comparison boolean NOT NULL DEFAULT false,
  ADD wants_all_rows boolean NOT NULL DEFAULT false,
  ADD reading boolean NOT NULL DEFAULT false,
  ADD whole boolean NOT NULL DEFAULT false,
  ADD secondhand boolean NOT NULL DEFAULT false,
  ADD doubts_children boolean NOT NULL DEFAULT false,
  ADD has_originals boolean NOT NULL DEFAULT false,
  ADD read_up_to bigint[],
  ADD CONSTRAINT known_state
    CHECK (state IN ('pending', 'copying', 'catching_up', 'streaming', 'copied', 'error', 'dropped')),
  ADD CONSTRAINT known_place
    CHECK (place IN ('nowhere', 'behind', 'main')),
  ADD CONSTRAINT position_is_behind
    CHECK (position IS NULL OR place = 'behind' OR task IS NULL),
  ADD CONSTRAINT known_task
    CHECK (task IN ('none', 'load', 'mend')),
  ADD CONSTRAINT known_redefinition
    CHECK (redefine IN ('nothing', 'options', 'lost')),
  ADD CONSTRAINT main_stream_is_sound
    CHECK (place <> 'main' OR redefine = 'nothing' AND state NOT IN ('error', 'dropped')),
  ADD CONSTRAINT work_needs_task
    CHECK (task <> 'none'
           OR NOT (reading OR wants_comparison OR wants_all_rows OR redefine <> 'nothing')),
  ADD CONSTRAINT task_shows
    CHECK (task = 'none' OR task IS NULL OR state IN ('pending', 'copying', 'error'));
DROP INDEX table_progress_source_id_state_copy_group_idx;
CREATE INDEX ON table_progress (source_id, state) WHERE state <> 'streaming';
