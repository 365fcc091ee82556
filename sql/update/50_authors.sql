
ALTER TABLE table_patterns ADD author regrole;
ALTER TABLE table_config ADD author regrole, ADD former_columns jsonb;
