
ALTER TABLE table_progress ADD keys_unconfirmed boolean NOT NULL DEFAULT false;

ALTER TABLE source_settings ADD omits_cascades boolean NOT NULL DEFAULT false;
