-- What a source must have, and what is said about connection strings that are wrong.
\i test/prelude.sql
\set at '@127.0.0.1:' :port

SELECT name, ok, fix FROM mysql_cdc.check_source(:'dsn');

-- The forms that people paste.
SELECT form, (SELECT bool_and(ok) FROM mysql_cdc.check_source(replace(form, 'PORT', :'port')))
FROM unnest(ARRAY['mariadb://cdc:s%65cret@127.0.0.1:PORT/shop?ssl-mode=DISABLED&charset=utf8',
                  'jdbc:mysql://127.0.0.1:PORT/shop?user=cdc&password=secret',
                  'cdc:secret@tcp(127.0.0.1:PORT)/shop?parseTime=true',
                  ' mysql://cdc:secret@127.0.0.1:PORT ']) form;

-- Every unmet requirement is named at once, with its remedy.
\! mysql_sql "CREATE USER bare@'%' IDENTIFIED BY 'hunter2'; SET GLOBAL binlog_format = 'MIXED'"
SELECT name, detail, substring(fix FROM 'GRANT.*|binlog_format = ''ROW''') AS fix
FROM mysql_cdc.check_source('mysql://bare:hunter2' || :'at' || '/shop')
WHERE NOT ok AND name <> 'lock_tables';
\! mysql_sql "SET GLOBAL binlog_format = 'ROW'"

SELECT name, ok, detail LIKE '%hunter2%' AS shows_password
FROM mysql_cdc.check_source('mysql://cdc:hunter2' || :'at' || '/shop');
SELECT name, detail, fix FROM mysql_cdc.check_source('mysql://cdc:secret' || :'at' || '/absent')
WHERE NOT ok;

-- No error quotes the password, wherever the mistake is.
SELECT mysql_cdc.check_source(NULL);
SELECT mysql_cdc.check_source('hunter2');
SELECT mysql_cdc.check_source('postgres://cdc:hunter2' || :'at' || '/shop');
SELECT mysql_cdc.check_source('mysql://cdc:hunter2@127.0.0.1:99999/shop');
SELECT mysql_cdc.check_source('mysql://cdc:hunter2' || :'at' || '/shop?ssl-mode=sometimes');
SELECT mysql_cdc.check_source('mysql://cdc:hunter2' || :'at' || '/shop?ssl-mod=REQUIRED');
SELECT mysql_cdc.check_source('mysql://cdc:hunter2%00' || :'at' || '/shop');

SELECT count(*) FROM mysql_cdc.sources;
