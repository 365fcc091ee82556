
ALTER TABLE source_settings ADD needs_mending boolean NOT NULL DEFAULT true;
