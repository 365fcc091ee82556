-- Reading, acknowledging and pruning events, and who may see them.
\i test/prelude.sql
\! mysql_sql "CREATE TABLE item (id INT PRIMARY KEY); CREATE TABLE wage (id INT PRIMARY KEY)"
SELECT mysql_cdc.add_source('shop', :'dsn');
SELECT mysql_cdc.add_tables('shop', feed => true);
CALL mysql_cdc.wait('shop');
\! mysql_sql "INSERT INTO item VALUES (1), (2); INSERT INTO wage VALUES (3); INSERT INTO item VALUES (4)"
CALL mysql_cdc.wait('shop');
SET search_path = mysql_cdc;

SELECT add_consumer('all'), add_consumer('items', 'shop', '{shop.item}'), add_consumer('late', after => 3);
SELECT consumer, acknowledged_id, backlog FROM consumers ORDER BY 1;
SELECT id, source_table, key FROM read_changes('items');
SELECT id FROM read_changes('late');

-- Events come again until an acknowledgement has committed.
BEGIN;
SELECT acknowledge('all', max(id)) FROM read_changes('all', 2);
SELECT id FROM read_changes('all');
ROLLBACK;
SELECT id FROM read_changes('all', 2);

-- An event goes once all of its consumers are done with it.
SELECT acknowledge('all', 4), acknowledge('all', 1), acknowledge('all', NULL);
SELECT id FROM changes ORDER BY id;
SELECT acknowledge('items', 4), prune_changes();
SELECT id FROM changes ORDER BY id;
SELECT remove_consumer('late');
SELECT id FROM changes ORDER BY id;
SELECT consumer, acknowledged_id, backlog FROM consumers ORDER BY 1;

-- A consumer keeps its table through a rename. Events that nobody reads stay until they are pruned.
SELECT remove_consumer('all');
\! mysql_sql "RENAME TABLE item TO article; INSERT INTO article VALUES (5); INSERT INTO wage VALUES (6)"
CALL wait('shop');
SELECT source_table, operation, key FROM read_changes('items');
SELECT acknowledge('items', max(id)) FROM changes;
SELECT source_table, key FROM changes;
SELECT prune_changes();

-- A role sees only the events of tables that it may read.
CREATE ROLE ann;
SELECT grant_consumer('ann'), grant_watcher('ann');
GRANT USAGE ON SCHEMA shop TO ann;
GRANT SELECT ON shop.article TO ann;
\! mysql_sql "INSERT INTO wage VALUES (7); INSERT INTO article VALUES (8)"
CALL wait('shop');
SET ROLE ann;
SELECT source_table, key FROM changes;
SELECT add_consumer('mine', tables => '{article}');
SELECT source_table, debezium(c) -> 'after' FROM read_changes('mine') c;
SELECT read_changes('items');
\set VERBOSITY sqlstate
SELECT * FROM feed_between(0, 100);
\set VERBOSITY default

-- Its consumers stop at any other event, and cannot be used to delete that.
SELECT add_consumer('greedy');
SELECT read_changes('greedy');
SELECT acknowledge('greedy', max(id)) FROM changes;
SELECT add_consumer('skipping', after => max(id)) FROM changes;
SELECT remove_consumer('greedy'), remove_consumer('skipping');
RESET ROLE;
ALTER TABLE shop.article ENABLE ROW LEVEL SECURITY;
REVOKE USAGE ON SCHEMA shop FROM ann;
SET ROLE ann;
SELECT count(*) FROM changes;
SELECT count(*) FROM read_changes('mine');
RESET ROLE;
SELECT source_table, key FROM changes ORDER BY id;

-- The events wait for the grant.
SELECT acknowledge('items', max(id)), prune_changes() FROM changes;
ALTER TABLE shop.article DISABLE ROW LEVEL SECURITY;
GRANT USAGE ON SCHEMA shop TO ann;
SELECT source_table, key FROM read_changes('mine');

-- A consumer gets the last events of a target that it could read until that was dropped.
SELECT alter_table('shop', t, on_drop => 'drop') FROM unnest('{article,wage}'::text[]) t;
SET ROLE ann;
SELECT add_consumer('wages', tables => '{wage}');
RESET ROLE;
\! mysql_sql "INSERT INTO wage VALUES (9); INSERT INTO article VALUES (10); DROP TABLE article, wage"
CALL wait('shop');
CALL public.poll_until($$SELECT to_regclass('shop.article') IS NULL AND to_regclass('shop.wage') IS NULL$$);
SELECT operation, key FROM read_changes('mine');

-- Those that it never could read are for their owner to discard.
SELECT read_changes('wages');
SELECT prune_changes();
SELECT count(*) FROM read_changes('wages');

-- What is refused.
SELECT add_consumer('items');
SELECT add_consumer('new', 'shopp');
SELECT add_consumer('new', tables => '{}');
SELECT read_changes('item');
SELECT read_changes('items', 0);
SELECT acknowledge('items', 1000);
