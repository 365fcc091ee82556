
/*
 * The catalog refers to relations and roles by these two types.  They are regclass and regrole,
 * except that they do not take a number for an OID.  A dump has a number where the object had been
 * dropped, and after a restore that OID may be the one of anything else.
 */
CREATE TYPE stored_regclass;
CREATE FUNCTION stored_regclass_in(cstring) RETURNS stored_regclass
  AS 'MODULE_PATHNAME', 'mysql_cdc_stored_regclass_in' LANGUAGE c STABLE STRICT PARALLEL SAFE;
CREATE FUNCTION stored_regclass_out(stored_regclass) RETURNS cstring
  AS 'regclassout' LANGUAGE internal STABLE STRICT PARALLEL SAFE;
CREATE TYPE stored_regclass (INPUT = stored_regclass_in, OUTPUT = stored_regclass_out,
                             LIKE = oid, CATEGORY = 'N');
CREATE CAST (stored_regclass AS oid) WITHOUT FUNCTION AS IMPLICIT;
CREATE CAST (stored_regclass AS regclass) WITHOUT FUNCTION AS IMPLICIT;
CREATE CAST (oid AS stored_regclass) WITHOUT FUNCTION AS ASSIGNMENT;
CREATE CAST (regclass AS stored_regclass) WITHOUT FUNCTION AS ASSIGNMENT;
COMMENT ON FUNCTION stored_regclass_in IS 'internal: reads the name of a relation';
COMMENT ON FUNCTION stored_regclass_out IS 'internal: writes the name of a relation';

CREATE TYPE stored_regrole;
CREATE FUNCTION stored_regrole_in(cstring) RETURNS stored_regrole
  AS 'MODULE_PATHNAME', 'mysql_cdc_stored_regrole_in' LANGUAGE c STABLE STRICT PARALLEL SAFE;
CREATE FUNCTION stored_regrole_out(stored_regrole) RETURNS cstring
  AS 'regroleout' LANGUAGE internal STABLE STRICT PARALLEL SAFE;
CREATE TYPE stored_regrole (INPUT = stored_regrole_in, OUTPUT = stored_regrole_out,
                            LIKE = oid, CATEGORY = 'N');
CREATE CAST (stored_regrole AS oid) WITHOUT FUNCTION AS IMPLICIT;
CREATE CAST (stored_regrole AS regrole) WITHOUT FUNCTION AS IMPLICIT;
CREATE CAST (oid AS stored_regrole) WITHOUT FUNCTION AS ASSIGNMENT;
CREATE CAST (regrole AS stored_regrole) WITHOUT FUNCTION AS ASSIGNMENT;
COMMENT ON FUNCTION stored_regrole_in IS 'internal: reads the name of a role';
COMMENT ON FUNCTION stored_regrole_out IS 'internal: writes the name of a role';

