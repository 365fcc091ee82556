
/*
 * How many tables each source has, so that the view status need not count them.  Triggers on
 * table_progress keep these counts, also while a dump is restored.  A source has several rows, to be
 * added up, because thousands of updates of one row in one transaction take quadratic time.
 */
CREATE TABLE table_tallies (
  source_id integer,
  part integer,
  tables integer NOT NULL, -- all but the dropped ones
  copied integer NOT NULL,
  PRIMARY KEY (source_id, part)
);
