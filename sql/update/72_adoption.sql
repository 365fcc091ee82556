
-- These have gained arguments.
DROP FUNCTION IF EXISTS add_table, add_tables, alter_table;
