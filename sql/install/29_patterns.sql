
CREATE OR REPLACE FUNCTION shown_options(options jsonb) RETURNS jsonb
  LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN options - '{edition,exclude_patterns,own_patterns,matched_columns}'::text[]
  || CASE WHEN options ? 'exclude_patterns'
          THEN jsonb_build_object('exclude_columns', coalesce(options -> 'exclude_columns', '[]')
                                                     || (options -> 'exclude_patterns'))
          ELSE '{}' END;
COMMENT ON FUNCTION shown_options IS 'internal: stored options as a caller would write them';

CREATE OR REPLACE VIEW patterns AS
SELECT s.name AS source, p.source_database, p.pattern, p.exclude, p.target_schema,
       shown_options(p.options) - '{lenient,absent_columns,shard}'::text[] AS options,
       p.owner::regrole
FROM table_patterns p
JOIN source_config s ON s.id = p.source_id;
COMMENT ON VIEW patterns IS 'each pattern that takes in tables when they are created';
COMMENT ON COLUMN patterns.source IS 'the name of the source';
COMMENT ON COLUMN patterns.source_database IS 'the database in MySQL, or a pattern for databases';
COMMENT ON COLUMN patterns.pattern IS 'for the names of tables, as for ILIKE';
COMMENT ON COLUMN patterns.exclude IS 'patterns for the tables that it leaves out';
COMMENT ON COLUMN patterns.target_schema IS 'for the targets; NULL if each database has its own';
COMMENT ON COLUMN patterns.options IS 'those that a matching table gets';
COMMENT ON COLUMN patterns.owner IS 'the role that added it, and that will own the targets';
