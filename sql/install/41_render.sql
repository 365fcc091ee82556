-- Dates and times in other forms, for transforms and for events.

CREATE OR REPLACE FUNCTION format_time(value anyelement, format text DEFAULT 'iso', zone text DEFAULT 'UTC')
  RETURNS text AS 'MODULE_PATHNAME', 'mysql_cdc_format_time'
  LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION format_time IS 'a date or a time as ISO 8601, or by a format of to_char()';

CREATE OR REPLACE FUNCTION parse_time(value text, format text DEFAULT 'iso', zone text DEFAULT 'UTC')
  RETURNS timestamptz AS 'MODULE_PATHNAME', 'mysql_cdc_parse_time'
  LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION parse_time IS 'the reverse of format_time';

CREATE OR REPLACE FUNCTION to_epoch(value anyelement, unit text DEFAULT 'ms', zone text DEFAULT 'UTC')
  RETURNS bigint AS 'MODULE_PATHNAME', 'mysql_cdc_to_epoch'
  LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION to_epoch IS 'a date or a time as the s, ms or us since 1970';

CREATE OR REPLACE FUNCTION from_epoch(value bigint, unit text DEFAULT 'ms')
  RETURNS timestamptz AS 'MODULE_PATHNAME', 'mysql_cdc_from_epoch'
  LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION from_epoch IS 'the reverse of to_epoch';

CREATE OR REPLACE FUNCTION render_fields(document jsonb, temporal_fields jsonb, fields jsonb DEFAULT '{}',
                              types jsonb DEFAULT '{}', zone text DEFAULT 'UTC')
  RETURNS jsonb AS 'MODULE_PATHNAME', 'mysql_cdc_render_fields'
  LANGUAGE c IMMUTABLE PARALLEL SAFE;
COMMENT ON FUNCTION render_fields IS 'a key or a value with its dates and times in chosen formats';

CREATE OR REPLACE FUNCTION render(change changes, fields jsonb DEFAULT '{}', types jsonb DEFAULT '{}',
                       zone text DEFAULT 'UTC')
  RETURNS jsonb LANGUAGE sql STABLE PARALLEL SAFE
RETURN render_fields(to_jsonb(change)
                       - '{temporal_fields,json_nulls,server_id,thread_id,ordinal,description}'::text[],
                     '{"commit_time": "timestamp"}', fields, types, zone)
  || jsonb_build_object(
    'key', render_fields((change).key, (change).temporal_fields, fields, types, zone),
    'value', render_fields((change).value, (change).temporal_fields, fields, types, zone),
    'old_value', render_fields((change).old_value, (change).temporal_fields, fields, types, zone));
COMMENT ON FUNCTION render IS 'an event as one object, with its dates and times in chosen formats';

CREATE OR REPLACE FUNCTION debezium_message(change changes, has_formats boolean)
  RETURNS jsonb AS 'MODULE_PATHNAME', 'mysql_cdc_debezium_message'
  LANGUAGE c STABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION debezium_message IS 'internal: what debezium() gives with connect => true';

CREATE OR REPLACE FUNCTION debezium_key(change changes, connect boolean DEFAULT false)
  RETURNS json AS 'MODULE_PATHNAME', 'mysql_cdc_debezium_key' LANGUAGE c STABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION debezium_key IS 'the key of the message that debezium() gives for an event';

CREATE OR REPLACE FUNCTION debezium(change changes, fields jsonb DEFAULT '{}', types jsonb DEFAULT '{}',
                         zone text DEFAULT 'UTC', connect boolean DEFAULT false)
  RETURNS jsonb LANGUAGE sql STABLE PARALLEL SAFE
RETURN CASE WHEN connect
  THEN debezium_message(change, (fields <> '{}' OR types <> '{}' OR zone <> 'UTC') IS TRUE)
  ELSE jsonb_build_object(
    'source', jsonb_build_object(
      'connector', 'mysql', 'name', (change).source, 'db', (change).source_database,
      'table', (change).source_table, 'ts_ms', coalesce(to_epoch((change).commit_time), 0),
      'snapshot', ((change).operation = 'snapshot')::text, 'gtid', (change).gtid,
      'file', (change).binlog_file, 'pos', (change).binlog_position,
      'sequence', (change).id::text),
    'ts_ms', to_epoch(statement_timestamp()))
  || CASE (change).operation
    WHEN 'ddl' THEN jsonb_build_object('databaseName', (change).source_database,
                                       'ddl', (change).value -> 'statement')
    ELSE jsonb_build_object(
      'op', '{"snapshot": "r", "insert": "c", "update": "u", "delete": "d", "truncate": "t"}'::jsonb
            -> (change).operation,
      'before', render_fields((change).old_value, (change).temporal_fields, fields, types, zone),
      'after', render_fields((change).value, (change).temporal_fields, fields, types, zone)) END END;
COMMENT ON FUNCTION debezium IS
  'an event in the envelope that Debezium uses; with connect, just as Kafka Connect would write it';
