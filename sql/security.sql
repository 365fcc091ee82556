-- Who can do what.
\i test/prelude.sql
\! mysql_sql "CREATE TABLE item (id INT PRIMARY KEY, note TEXT); CREATE TABLE spare LIKE item; INSERT INTO item VALUES (1, 'private\0')"
CREATE ROLE nobody;
CREATE ROLE watcher;
CREATE ROLE manager;
CREATE ROLE rival;
SELECT mysql_cdc.grant_watcher('watcher'), mysql_cdc.grant_manager('manager'), mysql_cdc.grant_manager('rival');
CREATE TABLE not_theirs (id int, note text);
GRANT INSERT ON not_theirs TO manager;

-- An ordinary role has nothing, and a manager cannot write to the catalog.
SELECT proname FROM pg_proc
WHERE pronamespace = 'mysql_cdc'::regnamespace AND has_function_privilege('nobody', oid, 'EXECUTE');
SELECT relname FROM pg_class
WHERE relnamespace = 'mysql_cdc'::regnamespace
  AND (has_table_privilege('nobody', oid, 'SELECT, INSERT, UPDATE, DELETE')
       OR has_table_privilege('manager', oid, 'INSERT, UPDATE, DELETE'));
SET ROLE nobody;
TABLE mysql_cdc.sources;
SET ROLE watcher;
SELECT mysql_cdc.add_source('shop', :'dsn');

-- A manager brings a password, and names no file.
SET ROLE manager;
SELECT mysql_cdc.add_source('shop', replace(:'dsn', ':secret', ''));
SELECT mysql_cdc.check_source(:'dsn' || '?ssl-ca=ca.pem');
\getenv shell SOURCE_SHELL
SELECT mysql_cdc.add_source('shop', :'dsn' || '?socket=' || substring(:'shell' FROM '--socket=(\S+)'));
SELECT mysql_cdc.add_source('shop', :'dsn');

-- It writes only where it could anyway.
SELECT mysql_cdc.add_table('shop', 'item');
\set VERBOSITY sqlstate
SELECT mysql_cdc.add_table('shop', 'item', target_schema => 'public');
\set VERBOSITY default
SELECT mysql_cdc.add_table('shop', 'item', target => 'public.not_theirs');
RESET ROLE;
CREATE SCHEMA shop AUTHORIZATION manager;
SET ROLE manager;
SELECT mysql_cdc.add_table('shop', 'item');
CALL mysql_cdc.wait('shop');

-- It can neither run expressions as the owner of another's target, nor see its rows.
RESET ROLE;
\! mysql_sql "CREATE TABLE foreign_owned (id INT PRIMARY KEY)"
SELECT mysql_cdc.add_table('shop', 'foreign_owned');
CALL mysql_cdc.wait('shop');
INSERT INTO shop.foreign_owned VALUES (1);
SET ROLE manager;
SELECT mysql_cdc.alter_table('shop', 'foreign_owned', row_filter => 'true');
SELECT differences, sample FROM mysql_cdc.verify('shop', 'foreign_owned');
SELECT mysql_cdc.remove_table('shop', 'foreign_owned');

-- Nor can it touch the source of another, or pass its rights on.
SET ROLE rival;
SELECT mysql_cdc.pause('shop');
SELECT mysql_cdc.list_tables('shop');
SELECT mysql_cdc.alter_source('shop', :'dsn');
SELECT mysql_cdc.add_source('second', server => 'mysql_cdc_shop');
SET client_min_messages = error;
SELECT mysql_cdc.grant_manager('nobody');
RESET client_min_messages;
SELECT has_schema_privilege('nobody', 'mysql_cdc', 'USAGE');

-- Triggers and defaults run as the target's owner, with a safe search path and no way back.
SET ROLE manager;
CREATE FUNCTION shop.note_role() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  NEW.note := current_user || ' with ' || current_setting('search_path');
  BEGIN
    RESET ROLE;
  EXCEPTION WHEN insufficient_privilege THEN
    NEW.note := NEW.note || ', confined';
  END;
  RETURN NEW;
END $$;
CREATE TABLE shop.spare (id int PRIMARY KEY, note text, writer text DEFAULT current_user);
CREATE TRIGGER note_role BEFORE INSERT ON shop.spare FOR EACH ROW EXECUTE FUNCTION shop.note_role();
ALTER TABLE shop.spare ENABLE REPLICA TRIGGER note_role;
SELECT mysql_cdc.add_table('shop', 'spare', target => 'shop.spare');
CALL mysql_cdc.wait('shop');
\! mysql_sql "INSERT INTO spare VALUES (1, '')"
CALL mysql_cdc.wait('shop');
TABLE shop.spare;

-- Row-level security that binds the owner stops the table.
ALTER TABLE shop.spare ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;
\! mysql_sql "INSERT INTO spare VALUES (2, '')"
CALL mysql_cdc.wait('shop');
SELECT mysql_cdc.remove_table('shop', 'spare');

-- Row data shows only to those who may read all of the table.
ALTER TABLE shop.item ADD CONSTRAINT small CHECK (id < 5);
\! mysql_sql "INSERT INTO item VALUES (7, 'private')"
CALL mysql_cdc.wait('shop');
RESET ROLE;
CREATE VIEW leaks WITH (security_invoker) AS
SELECT (SELECT count(*) FROM mysql_cdc.altered_values) AS originals,
       EXISTS (SELECT FROM mysql_cdc.tables t WHERE t::text ~ 'private') AS in_tables,
       EXISTS (SELECT FROM mysql_cdc.events e WHERE e::text ~ 'private') AS in_events;
GRANT SELECT ON leaks TO watcher;
SET ROLE watcher;
TABLE leaks;
RESET ROLE;
GRANT SELECT ON shop.item TO watcher;
SET ROLE watcher;
TABLE leaks;
RESET ROLE;
ALTER TABLE shop.item ENABLE ROW LEVEL SECURITY;
SET ROLE watcher;
TABLE leaks;

-- The password is in the user mapping, and nowhere else.
SELECT usename, umoptions FROM pg_user_mappings;
RESET ROLE;
SELECT usename, umoptions FROM pg_user_mappings;
SELECT srvoptions::text ~ 'secret' AS in_server FROM pg_foreign_server;
SELECT relname FROM pg_class
WHERE CASE WHEN relnamespace = 'mysql_cdc'::regnamespace AND relkind IN ('r', 'v')
           THEN table_to_xml(oid, false, false, '')::text ~ 'secret' END;
SELECT count(*) FROM pg_stat_activity a WHERE pid <> pg_backend_pid() AND a::text ~ 'secret';
