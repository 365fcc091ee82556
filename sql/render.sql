-- Dates and times in other forms, and Debezium's envelope.
\i test/prelude.sql
SET search_path = mysql_cdc;

-- None of these settings has any effect.
SET timezone = 'Asia/Tokyo';
SET datestyle = 'German';
SET intervalstyle = 'iso_8601';

SELECT format, zone,
       format_time(timestamptz '2024-07-01 12:00:00.123456+00', format, zone) AS "timestamp",
       format_time(timestamp '2024-07-01 12:00:00.123456', format, zone) AS datetime,
       format_time(date '2024-07-01', format, zone) AS date
FROM unnest('{iso,epoch_s,epoch_ms,epoch_us,DD.MM.YYYY HH24:MI}'::text[]) format,
     unnest('{UTC,Europe/Berlin,-03:30}'::text[]) zone
ORDER BY format COLLATE "C", zone COLLATE "C";
SELECT format_time(t), format_time(t, 'HH24 "h" MI'), to_epoch(t) FROM (VALUES (interval '838:59:59')) v (t);

-- Epochs round down, and a zero date has none.
SELECT to_epoch(timestamp '1969-12-31 23:59:59.9995'), to_epoch(date '-infinity'),
       format_time(date '-infinity'), format_time(date '-infinity', 'YYYY');

SET datestyle = 'ISO';
SET timezone = 'UTC';
SELECT from_epoch(1719835200123), from_epoch(-1, 's'), parse_time('1719835200123456', 'epoch_us');
SELECT parse_time('2024-07-01T14:00:00', zone => 'Europe/Berlin'), parse_time('2024-07-01T14:00:00+02:00'),
       parse_time('01.07.2024 14:00', 'DD.MM.YYYY HH24:MI', '+02:00');

-- What is refused.
SELECT format_time(now(), zone => 'Europe/Berlyn');
SELECT format_time(now(), 'epoch_millis');
SELECT format_time(now(), 'ISO8601');
SELECT format_time(1);
SELECT to_epoch(now(), 'ns');
SELECT from_epoch(9223372036854775807);
SELECT parse_time('now');
SELECT parse_time('2024-02-31', zone => 'Asia/Tokyo');
SELECT timestamptz '2024-07-01 12:00';

CREATE TEMP VIEW sample AS
SELECT (7, 'shop', 'db', 'visit', 'update', '{"day": "2024-07-01"}',
        '{"day": "2024-07-01", "at": "2024-07-01T12:00:00+00:00", "n": 1.10, "note": "2024-07-01", "doc": {"at": [1]}}',
        '{"day": "2024-07-01", "at": null}', '2024-07-01 12:00:01+00', '0-1-9', 'binlog.000001', 400,
        '{"day": "date", "at": "timestamp"}', NULL, 1, NULL, 0, NULL)::changes AS c;

-- A field's own format comes before that of its type.
SELECT e.* FROM sample, jsonb_each(render(c, zone => 'Europe/Berlin')) e;
SELECT e.* FROM sample, jsonb_each(render(c, fields => '{"at": "HH24:MI OF"}',
                                          types => '{"timestamp": "epoch_us", "date": "epoch_ms"}')) e
WHERE key IN ('key', 'value', 'old_value', 'commit_time');
\set SHOW_CONTEXT never
SELECT render(c, types => '{"timestamptz": "epoch_ms"}') FROM sample;
SELECT render(c, fields => '{"at": 1}') FROM sample;
SELECT render(c, fields => '"iso"') FROM sample;

SELECT e.* FROM sample, jsonb_each(debezium(c, types => '{"timestamp": "epoch_ms"}') - 'ts_ms') e;
SELECT debezium(c) -> 'ts_ms' = to_jsonb(to_epoch(statement_timestamp())) FROM sample;
