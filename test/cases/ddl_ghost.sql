-- what: The steps of gh-ost, and a rebuild by two separate renames, in which the name is missing for a while.
-- recopy: _t_gho: MySQL converts a number to text.
-- recopy: t: It takes the place of a table that may not have been mended yet.
CREATE TABLE t (id INT PRIMARY KEY, v INT);
INSERT INTO t VALUES (1, 1), (2, 2);
-- stream
create /* gh-ost */ table `_t_ghc` (id bigint unsigned auto_increment, last_update timestamp not null DEFAULT CURRENT_TIMESTAMP ON UPDATE CURRENT_TIMESTAMP, hint varchar(64) charset ascii not null, value varchar(4096) charset ascii not null, primary key(id), unique key hint_uidx(hint)) auto_increment=256 comment='ghost-cut-over-sentry';
create /* gh-ost */ table `_t_gho` like `t`;
alter /* gh-ost */ table `_t_gho` modify v varchar(5), add w int not null default 3;
insert /* gh-ost */ ignore into `_t_gho` (id, v) (select id, v from t lock in share mode);
insert into _t_ghc (id, hint, value) values (2, 'state', 'done');
create /* gh-ost */ table `_t_del` (id int auto_increment primary key) engine=InnoDB comment='ghost-cut-over-sentry';
drop /* gh-ost */ table if exists `_t_del`;
rename /* gh-ost */ table `t` to `_t_del`, `_t_gho` to `t`;
drop /* gh-ost */ table if exists `_t_ghc`;
INSERT INTO t VALUES (3, 'three', 4);
DROP TABLE _t_del;
CREATE TABLE t_new LIKE t;
INSERT INTO t_new SELECT * FROM t WHERE id > 1;
DROP TABLE t;
ALTER TABLE t_new RENAME TO t, ADD x INT;
INSERT INTO t VALUES (4, 'four', 4, 4);
