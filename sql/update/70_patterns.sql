
ALTER TABLE table_patterns ADD many_databases boolean NOT NULL DEFAULT false;
