-- Adding, changing and removing sources.
\i test/prelude.sql
\! mysql_sql "CREATE TABLE item (id INT PRIMARY KEY); INSERT INTO item VALUES (1)"

SELECT mysql_cdc.add_source('shop');
SELECT mysql_cdc.add_source(:'dsn');
SELECT mysql_cdc.add_source('', :'dsn');
SELECT mysql_cdc.add_source('shop', server => 'absent');

-- A source that was rolled back never was.
BEGIN;
SELECT mysql_cdc.add_source('shop', :'dsn');
SELECT mysql_cdc.add_tables('shop');
CALL mysql_cdc.wait('shop');
ROLLBACK;
SELECT (SELECT count(*) FROM mysql_cdc.sources) AS sources,
       (SELECT count(*) FROM pg_foreign_server) AS servers, to_regnamespace('shop') AS schema;

SELECT mysql_cdc.add_source('shop', :'dsn');
SELECT mysql_cdc.add_source('shop', :'dsn');
SELECT mysql_cdc.add_tables('shpo');
SELECT mysql_cdc.pause('warehouse');
SELECT mysql_cdc.add_tables('shop');
CALL mysql_cdc.wait('shop');
SELECT source, state, server, owner FROM mysql_cdc.sources;

SELECT mysql_cdc.pause('shop');
CALL mysql_cdc.wait('shop');
SELECT mysql_cdc.resume('shop');

-- A connection that does not work is refused, and the old one stays.
\set VERBOSITY sqlstate
SELECT mysql_cdc.alter_source('shop', replace(:'dsn', 'secret', 'wrong'));
\set VERBOSITY default
CALL mysql_cdc.wait('shop');

-- A foreign server of the user's takes over with no copy, and outlives the source.
CREATE SERVER own FOREIGN DATA WRAPPER mysql_cdc OPTIONS (password 'secret');
CREATE SERVER own FOREIGN DATA WRAPPER mysql_cdc
  OPTIONS (host '127.0.0.1', port :'port', database 'shop');
CREATE USER MAPPING FOR CURRENT_USER SERVER own OPTIONS (user 'cdc', password 'secret');
SELECT mysql_cdc.alter_source('shop', server => 'own');
\! mysql_sql "INSERT INTO item VALUES (2)"
CALL mysql_cdc.wait('shop');
SELECT copies, (SELECT count(*) FROM shop.item) FROM mysql_cdc.tables;

SELECT mysql_cdc.remove_source('shop');
SELECT mysql_cdc.remove_source('shop');
SELECT srvname FROM pg_foreign_server;
