
-- What runs now is at home here.  The launcher fills in the cluster after the update.
ALTER TABLE source_running ADD database oid, ADD cluster text;
ALTER TABLE destination_running ADD database oid, ADD cluster text;
UPDATE source_running SET database = oid FROM pg_database WHERE datname = current_database();
UPDATE destination_running SET database = oid FROM pg_database WHERE datname = current_database();
ALTER TABLE source_running ALTER database SET NOT NULL;
ALTER TABLE destination_running ALTER database SET NOT NULL;
