COMMENT ON COLUMN sources.source IS 'the name of the source';
COMMENT ON COLUMN sources.state IS 'streaming, paused, retrying or error';
COMMENT ON COLUMN sources.pid IS 'of its stream worker, if one is running';
COMMENT ON COLUMN sources.binlog_file IS 'the file of the binary log that it has reached';
COMMENT ON COLUMN sources.binlog_position IS 'the offset in that file';
COMMENT ON COLUMN sources.gtid_set IS 'the transactions applied, as of the last saved position';
COMMENT ON COLUMN sources.lag IS 'the age of the state that its worst table shows';
COMMENT ON COLUMN sources.lag_bytes IS 'how much of the log is still to be read';
COMMENT ON COLUMN sources.last_error IS 'why it is retrying or has failed';
COMMENT ON COLUMN sources.server IS 'the foreign server that holds its address';
COMMENT ON COLUMN sources.owner IS 'the role that added it';

COMMENT ON COLUMN tables.source IS 'the name of the source';
COMMENT ON COLUMN tables.source_database IS 'the database in MySQL';
COMMENT ON COLUMN tables.source_table IS 'the table in MySQL';
COMMENT ON COLUMN tables.target IS 'the table in Postgres';
COMMENT ON COLUMN tables.state IS 'pending, copying, catching_up, streaming, copied, error or dropped';
COMMENT ON COLUMN tables.copies IS 'how many loads and mends of all its rows have been completed';
COMMENT ON COLUMN tables.rows_copied IS 'read from MySQL by the load or mend under way, or else by the last one';
COMMENT ON COLUMN tables.rows_estimated IS 'by MySQL, when the table was added';
COMMENT ON COLUMN tables.inserts IS 'rows inserted by the stream';
COMMENT ON COLUMN tables.updates IS 'rows updated by the stream';
COMMENT ON COLUMN tables.deletes IS 'rows deleted by the stream';
COMMENT ON COLUMN tables.conflicts IS
  'rows that were missing or already there, against what the log implied';
COMMENT ON COLUMN tables.last_error IS
  'why it has failed or is behind; only readers of the target see row data';
COMMENT ON COLUMN tables.options IS 'those that it was given';
COMMENT ON COLUMN tables.lag IS 'the age of the state that its target shows; NULL until it has one';
COMMENT ON COLUMN tables.verified_at IS
  'when all of its rows were last loaded, mended, or compared in the background';
COMMENT ON COLUMN tables.differences IS 'how many of its rows are known to differ from MySQL''s';

COMMENT ON COLUMN columns.source IS 'the name of the source';
COMMENT ON COLUMN columns.source_database IS 'the database in MySQL';
COMMENT ON COLUMN columns.source_table IS 'the table in MySQL';
COMMENT ON COLUMN columns.source_column IS 'the column in MySQL';
COMMENT ON COLUMN columns.source_type IS 'its type in MySQL';
COMMENT ON COLUMN columns.target_column IS 'the column in Postgres';
COMMENT ON COLUMN columns.target_type IS 'its type in Postgres';

COMMENT ON COLUMN events.id IS 'rises with each event';
COMMENT ON COLUMN events.at IS 'when it happened';
COMMENT ON COLUMN events.source IS 'the name of the source or destination';
COMMENT ON COLUMN events.source_database IS 'the database in MySQL, if it concerns a table';
COMMENT ON COLUMN events.source_table IS 'the table in MySQL';
COMMENT ON COLUMN events.event IS 'its kind, such as ddl, copy, recopy, conflict or error';
COMMENT ON COLUMN events.message IS 'what happened';
COMMENT ON COLUMN events.detail IS
  'more, which may hold row data; shown only to readers of the target';

COMMENT ON COLUMN altered_values.source IS 'the name of the source';
COMMENT ON COLUMN altered_values.source_database IS 'the database in MySQL';
COMMENT ON COLUMN altered_values.source_table IS 'the table in MySQL';
COMMENT ON COLUMN altered_values.key IS 'of the row';
COMMENT ON COLUMN altered_values.source_column IS 'the column in MySQL';
COMMENT ON COLUMN altered_values.reason IS 'why Postgres cannot hold the value';
COMMENT ON COLUMN altered_values.original IS 'what MySQL has';
COMMENT ON COLUMN altered_values.at IS 'when it was last replicated';
