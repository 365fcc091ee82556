\echo Use "ALTER EXTENSION mysql_cdc UPDATE" to load this file. \quit

/*
 * From version 1.0 to 1.1.  The first part changes the catalog's tables and what they hold.  The
 * second part is the install script's own functions and views, which replace the old ones.  The
 * last part gives roles their privileges on those.
 */
